//! What the source of each promotion holds.
//!
//! A site with `promote.from: [staging/**]` follows the sites of the same image under `staging/`.
//! Together those sites are its source, and it is promoted only while they all hold the same pin.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::moves::is_digest_alone;
use super::{Observed, Watched};
use crate::config::gates::Promote;
use crate::image::{Name, Pin, Reference};
use crate::scan::{Site, Subject};
use crate::survey::Survey;

/// The source of every promotion in one tree, by image and `promote.from`. It is worked out once
/// for a pass, and each promoted site looks its own source up.
#[derive(Debug, Default)]
pub struct Sources(HashMap<(Name, Watched), Source>);

/// The sites of one image under one `promote.from`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    pub paths: Vec<Arc<str>>,
    /// The pin that all the sites hold.
    pub pin: Result<Pin, NoSourcePin>,
    /// The sources that these sites are promoted from in turn.
    upstream: Vec<Watched>,
}

/// Why a source has no pin to promote. The message is the reason for which the promoted site is
/// held, and each site in it is written as `path:line`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NoSourcePin {
    #[error("{path} cannot be read, and may be one of its sources; correct that first")]
    UnreadableFile { path: Arc<str> },
    #[error("{site} is malformed, and may be one of its sources; correct that first")]
    MalformedSite { site: String },
    #[error("its source {site} is not pinned; select that site with a policy")]
    Unpinned { site: String },
    #[error("its source {site} has no tag; write name:tag@digest there")]
    Tagless { site: String },
    #[error("this image stands nowhere under {paths}; add it there, or correct `promote.from`")]
    NoSite { paths: Watched },
    #[error("its sources {first} and {other} disagree; it waits until they agree")]
    Disagreement { first: String, other: String },
}

/// The sites of a tree that may belong to a source.
#[derive(Default)]
struct SourceSites<'a> {
    by_image: HashMap<&'a Name, Vec<SourceSite<'a>>>,
    malformed: Vec<&'a Site>,
}

struct SourceSite<'a> {
    site: &'a Site,
    image: &'a Reference,
    /// `None` if the site lacks a tag or a digest.
    pin: Option<Pin>,
    /// The site's own promotion, if it has one.
    promote: Option<&'a Promote>,
}

impl Sources {
    pub fn of(survey: &Survey) -> Self {
        Self::after_writes(survey, |_| None)
    }

    /// The sources once some sites have been updated. `written` gives the new pin of the site at a
    /// position in the survey, or `None` if that site is unchanged.
    pub fn after_writes<'a>(
        survey: &'a Survey,
        written: impl Fn(usize) -> Option<&'a Pin>,
    ) -> Self {
        let promotions = promotions_in(survey);
        if promotions.is_empty() {
            return Self::default();
        }
        let mut sites = SourceSites::default();
        for (position, (site, settings)) in survey.sites.iter().enumerate() {
            let is_ignored = settings.switched_on_by(|policy| &policy.ignore).is_some();
            if !is_ignored {
                let promote = settings.get(|policy| &policy.promote);
                sites.add(site, written(position), promote);
            }
        }
        for site in &survey.outside {
            sites.add(site, None, None);
        }
        let mut sources = HashMap::new();
        for ((image, watched), promote) in promotions {
            let source = sites.source(&image, promote, survey);
            sources.insert((image, watched), source);
        }
        Self(sources)
    }

    pub fn get(&self, image: &Name, watched: &Watched) -> Option<&Source> {
        self.0.get(&(image.clone(), watched.clone()))
    }

    /// What this source holds, in the form in which it is recorded as a sighting.
    pub(super) fn observe(&self, image: &Name, watched: &Watched) -> Observed {
        let Some(source) = self.get(image, watched) else {
            return Observed::Unknown;
        };
        match &source.pin {
            Ok(pin) => Observed::Pin(pin.clone()),
            Err(NoSourcePin::UnreadableFile { .. } | NoSourcePin::MalformedSite { .. }) => {
                Observed::Unknown
            }
            Err(_) => Observed::Nothing,
        }
    }

    /// Whether this source is itself promoted, however indirectly, from the file at `path`.
    pub fn is_promoted_from(&self, image: &Name, watched: &Watched, path: &Arc<str>) -> bool {
        let Some(start) = self.get(image, watched) else {
            return false;
        };
        let mut to_visit: Vec<&Watched> = start.upstream.iter().collect();
        let mut visited = HashSet::new();
        while let Some(next) = to_visit.pop() {
            if !visited.insert(next) {
                continue;
            }
            let Some(source) = self.get(image, next) else {
                continue;
            };
            if source.paths.contains(path) {
                return true;
            }
            to_visit.extend(&source.upstream);
        }
        false
    }
}

/// Each image and `promote.from` that some site is promoted by, once.
fn promotions_in(survey: &Survey) -> HashMap<(Name, Watched), &Promote> {
    let mut promotions = HashMap::new();
    for (site, settings) in &survey.sites {
        if let Subject::Image(image) = &site.subject
            && let Some(promote) = settings.get(|policy| &policy.promote)
        {
            promotions.insert((image.name().clone(), Watched::source_of(promote)), promote);
        }
    }
    promotions
}

impl<'a> SourceSites<'a> {
    fn add(&mut self, site: &'a Site, written: Option<&Pin>, promote: Option<&'a Promote>) {
        // A Job is never updated, and a field that takes a tag alone says nothing about what runs.
        if site.immutable || !site.holds_digest() {
            return;
        }
        let image = match &site.subject {
            Subject::Image(image) => image,
            // Tagpin cannot update a digest alone, but that digest is what runs.
            Subject::Skipped {
                image: Some(image), ..
            } if is_digest_alone(image) => image,
            Subject::Skipped { .. } => return,
            Subject::Malformed { .. } => {
                self.malformed.push(site);
                return;
            }
        };
        let source_site = SourceSite {
            site,
            image,
            pin: written.cloned().or_else(|| image.pin()),
            promote,
        };
        self.by_image
            .entry(image.name())
            .or_default()
            .push(source_site);
    }

    fn source(&self, image: &Name, promote: &Promote, survey: &Survey) -> Source {
        let mut members = Vec::new();
        let mut paths = Vec::new();
        let mut upstream = Vec::new();
        for member in self.by_image.get(image).into_iter().flatten() {
            if promote.from.matches(&member.site.path) {
                members.push(member);
                paths.push(Arc::clone(&member.site.path));
                upstream.extend(member.promote.map(Watched::source_of));
            }
        }
        paths.dedup();
        upstream.dedup();
        let pin = match self.mistake_in_source(image, promote, survey) {
            Some(mistake) => Err(mistake),
            None => agreed_pin(&members, promote),
        };
        Source {
            paths,
            pin,
            upstream,
        }
    }

    /// A mistake in one of the source's files that may hide a site of the image.
    fn mistake_in_source(
        &self,
        image: &Name,
        promote: &Promote,
        survey: &Survey,
    ) -> Option<NoSourcePin> {
        for problem in &survey.problems {
            if promote.from.matches(&problem.path) {
                let path = Arc::clone(&problem.path);
                return Some(NoSourcePin::UnreadableFile { path });
            }
        }
        for site in &self.malformed {
            if promote.from.matches(&site.path) && may_name(site, image) {
                let site = location(site);
                return Some(NoSourcePin::MalformedSite { site });
            }
        }
        None
    }
}

/// The pin that all the `members` of a source hold. One that has a digest alone need only have the
/// same digest.
fn agreed_pin(members: &[&SourceSite], promote: &Promote) -> Result<Pin, NoSourcePin> {
    let Some(first) = members.first() else {
        let paths = Watched::source_of(promote);
        return Err(NoSourcePin::NoSite { paths });
    };
    for member in members {
        if member.pin.is_none() && !is_digest_alone(member.image) {
            let site = location(member.site);
            return Err(NoSourcePin::Unpinned { site });
        }
    }
    let first_pinned = members
        .iter()
        .find_map(|member| Some((member.site, member.pin.as_ref()?)));
    let Some((pinned_site, pin)) = first_pinned else {
        let site = location(first.site);
        return Err(NoSourcePin::Tagless { site });
    };
    for member in members {
        let agrees = match &member.pin {
            Some(other) => other == pin,
            None => member.image.digest() == Some(&pin.digest),
        };
        if !agrees {
            return Err(NoSourcePin::Disagreement {
                first: location(pinned_site),
                other: location(member.site),
            });
        }
    }
    Ok(pin.clone())
}

/// Whether a malformed site may be meant for `image`. It is not if its text names another image.
/// Only the last part of the name is compared, because `resolveAs` may replace the rest.
fn may_name(site: &Site, image: &Name) -> bool {
    let text = site.subject.text().unwrap_or_default();
    let name_and_tag = text.split('@').next().unwrap_or_default();
    // A lone word may be a tag, and `sha256:…` is a digest.
    let has_name = name_and_tag.contains(['/', ':']) && !name_and_tag.starts_with("sha256:");
    if !has_name {
        return true;
    }
    let written_name = last_part(name_and_tag)
        .split(':')
        .next()
        .unwrap_or_default();
    // A placeholder such as `<none>` may stand for any image.
    let is_placeholder = written_name.contains('<');
    is_placeholder || written_name.eq_ignore_ascii_case(last_part(image.path()))
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

fn location(site: &Site) -> String {
    format!("{}:{}", site.path, site.line)
}
