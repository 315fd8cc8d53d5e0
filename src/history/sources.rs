//! What the sources of each promotion hold.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Place;
use crate::config::gates::Promote;
use crate::image::{Name, Pin, Reference};
use crate::scan::{Site, Subject};
use crate::survey::Survey;

#[derive(Debug, Default)]
pub struct Sources(HashMap<(Name, Place), Source>);

/// The sites of one image under one `promote.from`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    pub paths: Vec<Arc<str>>,
    /// What they all hold, or why there is no such thing.
    pub pin: Result<Pin, String>,
    /// False if a mistake in a file may hide one of them.
    is_legible: bool,
    /// Where they are promoted from in turn.
    upstream: Vec<Place>,
}

/// A site that may be a source.
struct Member<'a> {
    site: &'a Site,
    image: &'a Reference,
    pin: Option<Pin>,
    promote: Option<&'a Promote>,
}

impl Sources {
    pub fn of(survey: &Survey) -> Self {
        Self::after(survey, |_| None)
    }

    /// `written` gives what the site at an index of the survey has been changed to since.
    pub fn after<'a>(survey: &'a Survey, written: impl Fn(usize) -> Option<&'a Pin>) -> Self {
        let targets = survey.sites.iter().filter_map(|(site, settings)| {
            Some((image(site)?, settings.get(|policy| &policy.promote)?))
        });
        let targets: HashMap<_, _> = targets
            .map(|(image, promote)| ((image.name().clone(), Place::of(promote)), promote))
            .collect();
        if targets.is_empty() {
            return Self::default();
        }
        let heeded = survey
            .sites
            .iter()
            .enumerate()
            .filter(|(_, (_, settings))| {
                settings.switched_on_by(|policy| &policy.ignore).is_none()
            });
        let ours = heeded.map(|(index, (site, settings))| {
            (site, written(index), settings.get(|policy| &policy.promote))
        });
        let (mut by_image, mut malformed) =
            (HashMap::<&Name, Vec<Member>>::new(), Vec::<&Site>::new());
        for (site, written, promote) in
            ours.chain(survey.outside.iter().map(|site| (site, None, None)))
        {
            let image = match &site.subject {
                // A field that takes a tag alone says nothing about what runs, and a Job is never updated.
                _ if site.immutable || !site.holds_digest() => continue,
                Subject::Image(image) => image,
                // We cannot follow a digest alone, but it is what runs.
                Subject::Skipped {
                    image: Some(image), ..
                } if is_digest_alone(image) => image,
                Subject::Skipped { .. } => continue,
                Subject::Malformed { .. } => {
                    malformed.push(site);
                    continue;
                }
            };
            let pin = written.cloned().or_else(|| image.pin());
            by_image.entry(image.name()).or_default().push(Member {
                site,
                image,
                pin,
                promote,
            });
        }
        let sources = targets.into_iter().map(|(key, Promote { from, .. })| {
            let members = by_image
                .get(&key.0)
                .into_iter()
                .flatten()
                .filter(|member| from.matches(&member.site.path));
            let broken = survey
                .problems
                .iter()
                .find(|problem| from.matches(&problem.path));
            let mistake = broken
                .map(|problem| format!("{} cannot be read", problem.path))
                .or_else(|| {
                    let site = malformed
                        .iter()
                        .find(|site| from.matches(&site.path) && may_mean(site, &key.0))?;
                    Some(format!("{} is malformed", at(site)))
                });
            let source = Source::new(&members.collect::<Vec<_>>(), mistake, &key.1);
            (key, source)
        });
        Self(sources.collect())
    }

    pub fn get(&self, image: &Name, place: &Place) -> Option<&Source> {
        self.0.get(&(image.clone(), place.clone()))
    }

    /// Whether the sources at `place` are themselves promoted, however indirectly, from the file at `path`.
    pub fn lead_back_to(&self, image: &Name, place: &Place, path: &Arc<str>) -> bool {
        let mut ahead: Vec<&Place> = self
            .get(image, place)
            .iter()
            .flat_map(|source| &source.upstream)
            .collect();
        let mut seen = HashSet::new();
        while let Some(place) = ahead.pop() {
            let Some(source) = self.get(image, place).filter(|_| seen.insert(place)) else {
                continue;
            };
            if source.paths.contains(path) {
                return true;
            }
            ahead.extend(&source.upstream);
        }
        false
    }
}

impl Source {
    fn new(members: &[&Member], mistake: Option<String>, place: &Place) -> Self {
        let mut paths: Vec<_> = members
            .iter()
            .map(|member| Arc::clone(&member.site.path))
            .collect();
        paths.dedup();
        let mut upstream: Vec<_> = members
            .iter()
            .filter_map(|member| member.promote)
            .map(Place::of)
            .collect();
        upstream.dedup();
        let pin = match &mistake {
            Some(mistake) => Err(format!(
                "{mistake}, and may be one of its sources; correct that first"
            )),
            None => agreed(members, place),
        };
        Self {
            paths,
            pin,
            is_legible: mistake.is_none(),
            upstream,
        }
    }

    /// What they all hold, if anything. `None` if that is unknown.
    pub(super) fn seen(&self) -> Option<Option<&Pin>> {
        self.is_legible.then(|| self.pin.as_ref().ok())
    }
}

fn agreed(members: &[&Member], place: &Place) -> Result<Pin, String> {
    if let Some(bare) = members
        .iter()
        .find(|member| member.pin.is_none() && !is_digest_alone(member.image))
    {
        return Err(format!(
            "its source {} is not pinned; select that site with a policy",
            at(bare.site)
        ));
    }
    let Some((first, pin)) = members
        .iter()
        .find_map(|member| Some((member.site, member.pin.as_ref()?)))
    else {
        return Err(match members.first() {
            Some(member) => format!(
                "its source {} has no tag; write name:tag@digest there",
                at(member.site)
            ),
            None => format!(
                "this image stands nowhere under {place}; add it there, or correct `promote.from`"
            ),
        });
    };
    let agrees = |member: &Member| match &member.pin {
        Some(other) => other == pin,
        None => member.image.digest() == Some(&pin.digest),
    };
    match members.iter().find(|member| !agrees(member)) {
        Some(other) => Err(format!(
            "its sources {} and {} disagree; it waits until they agree",
            at(first),
            at(other.site)
        )),
        None => Ok(pin.clone()),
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

fn is_digest_alone(image: &Reference) -> bool {
    image.tag().is_none() && image.digest().is_some()
}

/// False if what can be read of a malformed site names another image. Only the last part counts, for `resolveAs`.
fn may_mean(site: &Site, image: &Name) -> bool {
    let tagged = site
        .subject
        .text()
        .and_then(|text| text.split('@').next())
        .unwrap_or_default();
    // A lone word may be a tag, and `sha256:…` is a digest.
    let has_name = tagged.contains(['/', ':']) && !tagged.starts_with("sha256:");
    let last = tagged
        .rsplit('/')
        .next()
        .and_then(|last| last.split(':').next())
        .unwrap_or_default();
    !has_name
        || last.contains('<')
        || image
            .path()
            .rsplit('/')
            .next()
            .is_some_and(|own| own.eq_ignore_ascii_case(last))
}

fn at(site: &Site) -> String {
    format!("{}:{}", site.path, site.line)
}
