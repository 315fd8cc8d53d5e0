//! Checks each registry that a selected site needs, and then each other entry of `registries`.
//! It also warns of moving tags on a registry that drops the digest which a tag has left.

use std::collections::{BTreeMap, HashSet};

use futures::{StreamExt, stream};

use super::MAX_CONCURRENT;
use super::finding::{Finding, Topic};
use super::repository::ExaminedRepository;
use crate::config::Config;
use crate::config::registry::Registry;
use crate::decide::keep::kept_at;
use crate::image::retention::looks_moving;
use crate::image::{Name, Tag};
use crate::outside::registry::{Probe, Registries};
use crate::scan::{Site, Subject};
use crate::survey::Settings;

/// One missing image says little about its registry, so up to this many are tried.
const MAX_SAMPLES: usize = 3;

/// One login to one registry. A host can have several entries, each with its own login.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RegistryLogin {
    host: String,
    /// The position in `registries`, or `None` if no entry matches.
    entry: Option<usize>,
}

/// An image with which to try a login.
struct Sample {
    name: Name,
    tag: Tag,
    /// True if a policy chooses among the image's tags, which the login must then be able to list.
    needs_tag_list: bool,
    /// True if `keep` gives the image's pinned digests tags of their own.
    is_kept: bool,
}

pub async fn examine(
    config: &Config,
    registries: &Registries,
    repositories: &[ExaminedRepository<'_>],
) -> Vec<Finding> {
    let samples = choose_samples(registries, repositories);
    let mut findings: Vec<Finding> = stream::iter(&samples)
        .map(|(login, samples)| try_samples(registries, &login.host, samples))
        .buffered(MAX_CONCURRENT)
        .filter_map(std::future::ready)
        .collect()
        .await;

    let tried_entries: HashSet<usize> = samples.keys().filter_map(|login| login.entry).collect();
    let other_entries = config
        .registries
        .iter()
        .enumerate()
        .filter(|(index, _)| !tried_entries.contains(index));
    let other_findings: Vec<Finding> = stream::iter(other_entries)
        .map(|(index, entry)| try_entry(registries, index, entry))
        .buffered(MAX_CONCURRENT)
        .collect()
        .await;

    findings.extend(other_findings);

    let retention_findings: Vec<Finding> = stream::iter(moving_tags_by_host(repositories).values())
        .map(|sample| warn_of_dropped_digests(registries, sample))
        .buffered(MAX_CONCURRENT)
        .filter_map(std::future::ready)
        .collect()
        .await;
    findings.extend(retention_findings);
    findings
}

/// The image of each site about which `run` would ask a registry.
fn tracked_images(repositories: &[ExaminedRepository<'_>]) -> impl Iterator<Item = Sample> {
    repositories
        .iter()
        .flat_map(|examined| &examined.contents)
        .flat_map(|contents| &contents.survey.sites)
        .filter_map(|(site, settings)| Sample::of_site(site, settings))
}

/// For each host, the first image whose tag looks as if it moves.
fn moving_tags_by_host(repositories: &[ExaminedRepository<'_>]) -> BTreeMap<String, Sample> {
    let mut by_host = BTreeMap::new();
    for sample in tracked_images(repositories) {
        if looks_moving(&sample.tag) && !sample.is_kept {
            let host = sample.name.host().to_owned();
            by_host.entry(host).or_insert(sample);
        }
    }
    by_host
}

/// `None` unless the sample's registry is known to drop a digest when its only tag moves.
async fn warn_of_dropped_digests(registries: &Registries, sample: &Sample) -> Option<Finding> {
    let dropper = registries.probe_digest_dropper(&sample.name).await?;
    let message = format!(
        "a pin of a tag such as {}:{} may stop working: {}",
        sample.name.path(),
        sample.tag,
        dropper.warning()
    );
    Some(Finding::warning(
        Topic::Registry,
        sample.name.host(),
        message,
    ))
}

/// A few images for each login that the repositories' sites need.
fn choose_samples(
    registries: &Registries,
    repositories: &[ExaminedRepository<'_>],
) -> BTreeMap<RegistryLogin, Vec<Sample>> {
    let mut samples = BTreeMap::new();
    for sample in tracked_images(repositories) {
        let login = RegistryLogin {
            host: sample.name.host().to_owned(),
            entry: registries.entry_for(&sample.name),
        };
        add_if_useful(samples.entry(login).or_default(), sample);
    }
    samples
}

impl Sample {
    /// The site's image, or `None` if `run` would ask no registry about this site.
    fn of_site(site: &Site, settings: &Settings) -> Option<Self> {
        let Subject::Image(image) = &site.subject else {
            return None;
        };
        let is_ignored = settings.switched_on_by(|policy| &policy.ignore).is_some();
        let is_in_registry = image.name().in_http_repository().is_none();
        if !settings.selected || is_ignored || !is_in_registry {
            return None;
        }
        Some(Self {
            name: image.name().clone(),
            tag: image.tag_or_latest(),
            needs_tag_list: settings.get(|policy| &policy.tags).is_some(),
            is_kept: kept_at(site, settings).is_some(),
        })
    }
}

/// A login may be able to read an image but not to list its tags. So as soon as one image needs a
/// list, only such images prove that the login works, and the others are dropped.
fn add_if_useful(samples: &mut Vec<Sample>, sample: Sample) {
    if sample.needs_tag_list {
        samples.retain(|other| other.needs_tag_list);
    } else if samples.iter().any(|other| other.needs_tag_list) {
        return;
    }
    let is_new_image = samples.iter().all(|other| other.name != sample.name);
    if is_new_image && samples.len() < MAX_SAMPLES {
        samples.push(sample);
    }
}

/// Reports the first sample that works, or else the first that failed. `None` if there are none.
async fn try_samples(registries: &Registries, host: &str, samples: &[Sample]) -> Option<Finding> {
    let mut first_failure = None;
    for sample in samples {
        let probe = probe_sample(registries, sample).await;
        let Err(error) = &probe.result else {
            return Some(probe_finding(host, probe));
        };
        // A denial may concern this image alone. Any other error would recur with the next image.
        let is_denied = error.is_about_access();
        first_failure.get_or_insert(probe);
        if !is_denied {
            break;
        }
    }
    first_failure.map(|probe| probe_finding(host, probe))
}

async fn probe_sample(registries: &Registries, sample: &Sample) -> Probe {
    let mut probe = registries.probe_image(&sample.name, &sample.tag).await;
    if sample.needs_tag_list
        && let Ok(proved) = &probe.result
    {
        let listing = registries.probe_listing(&sample.name).await;
        probe.result = listing.map(|()| format!("{proved}, and its tags listed"));
    }
    probe
}

/// Tries the login of an entry that no site gave an image for.
async fn try_entry(registries: &Registries, index: usize, entry: &Registry) -> Finding {
    let name = entry_name(index, entry);
    match registries.probe_entry(index).await {
        Some(probe) => probe_finding(&name, probe),
        None => {
            let message = "no selected site uses this entry, so it was not tried";
            Finding::warning(Topic::Registry, &name, message)
        }
    }
}

/// The entry's host and path or, if its host is a pattern, its position in the config.
fn entry_name(index: usize, entry: &Registry) -> String {
    let Some(host) = entry.host.literal() else {
        return format!("registries[{index}]");
    };
    let name = format!("{host}/{}", entry.host.literal_path());
    name.trim_end_matches('/').to_owned()
}

/// `name` is a host, perhaps with a path. If an `endpoint` sent the probe to another host, the
/// finding names that host too.
fn probe_finding(name: &str, probe: Probe) -> Finding {
    let named_host = name.split('/').next();
    let name = if named_host == Some(&probe.host) {
        name.to_owned()
    } else {
        format!("{name} at {}", probe.host)
    };
    let finding = match probe.result {
        Ok(proved) => Finding::ok(Topic::Registry, &name, proved),
        Err(error) => {
            // The finding's name has the host already.
            let message = error.to_string();
            let without_host = message.strip_prefix(&format!("{}: ", probe.host));
            Finding::failed(Topic::Registry, &name, without_host.unwrap_or(&message))
        }
    };
    finding.with_credential(probe.credential_source)
}
