//! Each registry that a selected site needs, and each entry of `registries`.

use std::collections::{BTreeMap, HashSet};

use futures::StreamExt;
use futures::stream;

use super::AT_ONCE;
use super::finding::Finding;
use super::repository::Visit;
use crate::config::Config;
use crate::image::{Name, Tag};
use crate::outside::registry::{Probe, Registries};
use crate::scan::{Site, Subject};
use crate::survey::Settings;

/// One image that is missing says little about its registry, so a few are tried.
const SAMPLES: usize = 3;

struct Sample {
    name: Name,
    tag: Tag,
    needs_list: bool,
}

pub async fn examine(
    config: &Config,
    registries: &Registries,
    visits: &[Visit<'_>],
) -> Vec<Finding> {
    // One host can have several entries, each with its own login.
    let mut samples = BTreeMap::<_, Vec<Sample>>::new();
    let sites = visits
        .iter()
        .flat_map(|visit| &visit.contents)
        .flat_map(|contents| &contents.survey.sites);
    for sample in sites.filter_map(|(site, settings)| asked_about(site, settings)) {
        let images = samples
            .entry((
                sample.name.host().to_owned(),
                registries.entry_for(&sample.name),
            ))
            .or_default();
        // A login may read an image and not list its tags, so where a policy needs a list, only that is proof.
        images.retain(|other| other.needs_list >= sample.needs_list);
        let is_wanted = images
            .iter()
            .all(|other| other.name != sample.name && other.needs_list == sample.needs_list);
        if is_wanted && images.len() < SAMPLES {
            images.push(sample);
        }
    }
    let by_image = samples
        .iter()
        .map(|((host, _), images)| try_images(registries, host, images));
    let mut findings: Vec<_> = stream::iter(by_image)
        .buffered(AT_ONCE)
        .filter_map(std::future::ready)
        .collect()
        .await;

    let tried: HashSet<_> = samples.keys().filter_map(|(_, entry)| *entry).collect();
    let by_entry = config
        .registries
        .iter()
        .enumerate()
        .filter(|(index, _)| !tried.contains(index));
    let by_entry = by_entry.map(async |(index, entry)| {
        let literal = entry
            .host
            .literal()
            .map(|host| format!("{host}/{}", entry.host.literal_path()));
        let host = literal.map_or_else(
            || format!("registries[{index}]"),
            |host| host.trim_end_matches('/').into(),
        );
        match registries.probe_entry(index).await {
            Some(probe) => finding(&host, probe),
            None => Finding::warning(
                "registry",
                &host,
                "no selected site uses this entry, so it was not tried",
            ),
        }
    });
    findings.extend(
        stream::iter(by_entry)
            .buffered(AT_ONCE)
            .collect::<Vec<_>>()
            .await,
    );
    findings
}

/// The image that `run` would ask a registry about.
fn asked_about(site: &Site, settings: &Settings) -> Option<Sample> {
    let Subject::Image(image) = &site.subject else {
        return None;
    };
    let is_tracked =
        settings.selected && settings.switched_on_by(|policy| &policy.ignore).is_none();
    let needs_list = settings.get(|policy| &policy.tags).is_some();
    is_tracked.then(|| Sample {
        name: image.name().clone(),
        tag: image.tag_or_latest(),
        needs_list,
    })
}

async fn try_images(registries: &Registries, host: &str, images: &[Sample]) -> Option<Finding> {
    let mut first = None;
    for Sample {
        name,
        tag,
        needs_list,
    } in images
    {
        let mut probe = registries.probe_image(name, tag).await;
        if *needs_list && let Ok(proved) = &probe.result {
            probe.result = registries
                .probe_listing(name)
                .await
                .map(|()| format!("{proved}, and its tags listed"));
        }
        if probe.result.is_ok() {
            return Some(finding(host, probe));
        }
        let is_down = !matches!(
            probe.result,
            Err(crate::outside::registry::Error::Denied(_))
        );
        first.get_or_insert(probe);
        if is_down {
            break;
        }
    }
    first.map(|probe| finding(host, probe))
}

fn finding(host: &str, probe: Probe) -> Finding {
    let name = if host.split('/').next() == Some(&probe.host) {
        host.into()
    } else {
        format!("{host} at {}", probe.host)
    };
    Finding::of("registry", &name, probe.result).using(probe.credential_source)
}
