//! What the sources of each promotion hold.

use std::collections::HashMap;
use std::sync::Arc;

use super::Place;
use crate::config::gates::Promote;
use crate::image::{Name, Pin, Reference};
use crate::scan::{Site, Subject};
use crate::tree::Survey;

#[derive(Debug, Default)]
pub struct Sources(HashMap<(Name, Place), Source>);

/// The sites of one image under one `promote.from`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    pub paths: Vec<Arc<str>>,
    /// What they all hold, or why there is no such thing.
    pub pin: Result<Pin, String>,
}

impl Sources {
    pub fn of(survey: &Survey) -> Self {
        Self::after(survey, |_| None)
    }

    /// `written` gives what the site at an index of the survey has been changed to since.
    pub fn after<'a>(survey: &'a Survey, written: impl Fn(usize) -> Option<&'a Pin>) -> Self {
        let targets = survey
            .sites
            .iter()
            .filter_map(|(site, settings)| Some((image(site)?, settings.get(|policy| &policy.promote)?)));
        let targets: HashMap<_, _> =
            targets.map(|(image, promote)| ((image.name().clone(), Place::of(promote)), promote)).collect();
        if targets.is_empty() {
            return Self::default();
        }
        let heeded = survey
            .sites
            .iter()
            .enumerate()
            .filter(|(_, (_, settings))| settings.switched_on_by(|policy| &policy.ignore).is_none());
        let ours = heeded.map(|(index, (site, _))| (site, written(index)));
        let mut by_image: HashMap<&Name, Vec<(&Site, Option<Pin>)>> = HashMap::new();
        for (site, written) in ours.chain(survey.outside.iter().map(|site| (site, None))) {
            // A field that takes a tag alone says nothing about what runs, and a Job is never updated.
            if let Some(image) = image(site).filter(|_| site.holds_digest() && !site.immutable) {
                by_image.entry(image.name()).or_default().push((site, written.cloned().or_else(|| image.pin())));
            }
        }
        let sources = targets.into_iter().map(|(key, promote)| {
            let sites = by_image.get(&key.0).into_iter().flatten().filter(|(site, _)| promote.from.matches(&site.path));
            let source = Source::new(&sites.collect::<Vec<_>>(), &key.1);
            (key, source)
        });
        Self(sources.collect())
    }

    pub fn get(&self, image: &Name, place: &Place) -> Option<&Source> {
        self.0.get(&(image.clone(), place.clone()))
    }
}

impl Source {
    fn new(sites: &[&(&Site, Option<Pin>)], place: &Place) -> Self {
        let mut paths: Vec<_> = sites.iter().map(|(site, _)| Arc::clone(&site.path)).collect();
        paths.dedup();
        let at = |site: &Site| format!("{}:{}", site.path, site.line);
        let unpinned = sites.iter().find(|(_, pin)| pin.is_none());
        let pin = match (unpinned, sites.first()) {
            (Some((site, _)), _) => {
                Err(format!("its source {} is not pinned; select that site with a policy", at(site)))
            }
            (_, Some((first, Some(pin)))) => match sites.iter().find(|(_, other)| other.as_ref() != Some(pin)) {
                Some((other, _)) => {
                    Err(format!("its sources {} and {} disagree; it waits until they agree", at(first), at(other)))
                }
                None => Ok(pin.clone()),
            },
            _ => Err(format!("this image stands nowhere under {place}; add it there, or correct `promote.from`")),
        };
        Self { paths, pin }
    }
}

impl Place {
    pub fn of(promote: &Promote) -> Self {
        Self::Paths(promote.from.patterns().map(String::from).collect())
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tag(tag) => tag.fmt(f),
            Self::Paths(paths) => f.write_str(&paths.join(", ")),
        }
    }
}

fn image(site: &Site) -> Option<&Reference> {
    match &site.subject {
        Subject::Image(image) => Some(image),
        _ => None,
    }
}
