//! Finds the sites that a promotion may take its pin from, and the pin that they agree on.

use std::collections::HashMap;

use super::Watched;
use super::moves::is_digest_alone;
use crate::config::promote::Promote;
use crate::failure::Failure;
use crate::image::{Name, Pin, Reference};
use crate::scan::{self, Problem, Site, Subject};
use crate::survey::Survey;
use crate::survey::tree::folder_prefix;

/// Why a source has no pin to promote. The message is the reason for which the promoted site is
/// held, and each site in it is written as `path:line`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NoSourcePin {
    #[error("{0}")]
    UnreadableRepository(#[source] Failure),
    #[error(
        "its source is in repository {name}, which is read only for a checkout of one of the \
         config's `repositories`"
    )]
    RepositoryNotRead { name: String },
    #[error("{path} cannot be read, and may be one of its sources; correct that first")]
    UnreadableFile { path: String },
    #[error("{site} is malformed, and may be one of its sources; correct that first")]
    MalformedSite { site: String },
    #[error("its source {site} is not pinned; select that site with a policy")]
    Unpinned { site: String },
    #[error("its source {site} has no tag; write name:tag@digest there")]
    Tagless { site: String },
    #[error("this image is used nowhere under {paths}; add it there, or correct `promote.from`")]
    NoSite { paths: Watched },
    #[error(
        "no use of this image under {paths} is its counterpart (the same workload, file name \
         or major version); add the same workload there, or update this one by hand"
    )]
    NoCounterpart { paths: Watched },
    #[error("its sources {first} and {other} disagree; it waits until they agree")]
    Disagreement { first: String, other: String },
}

/// The sites of a tree that may belong to a source.
pub(super) struct SourceSites<'a> {
    /// The name of the tree's repository, unless the promoted sites are in it too.
    repository: Option<&'a str>,
    problems: &'a [Problem],
    by_image: HashMap<&'a Name, Vec<SourceSite<'a>>>,
    malformed: Vec<&'a Site>,
}

pub(super) struct SourceSite<'a> {
    repository: Option<&'a str>,
    pub site: &'a Site,
    pub image: &'a Reference,
    /// `None` if the site lacks a tag or a digest.
    pub pin: Option<Pin>,
    /// The site's own promotion, if it has one.
    pub promote: Option<&'a Promote>,
}

impl<'a> SourceSites<'a> {
    /// `written` gives the new pin of the site at a position in the `survey`, if it has one.
    pub fn of(
        survey: &'a Survey,
        repository: Option<&'a str>,
        written: impl Fn(usize) -> Option<&'a Pin>,
    ) -> Self {
        let mut sites = Self {
            repository,
            problems: &survey.problems,
            by_image: HashMap::new(),
            malformed: Vec::new(),
        };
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
        sites
    }

    fn add(&mut self, site: &'a Site, written: Option<&Pin>, promote: Option<&'a Promote>) {
        // A Job is never updated, and a field that takes a tag alone says nothing about what runs.
        // A chart's version does, since it is all that can be written.
        if site.immutable || !(site.holds_digest() || site.is_version_alone()) {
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
            repository: self.repository,
            site,
            image,
            pin: site.promoted_pin(written),
            promote,
        };
        self.by_image
            .entry(image.name())
            .or_default()
            .push(source_site);
    }

    /// The sites of the image that `promote.from` matches.
    pub fn under(&self, image: &Name, promote: &Promote) -> Vec<&SourceSite<'a>> {
        let sites = self.by_image.get(image).into_iter().flatten();
        sites
            .filter(|one| promote.from.matches(&one.site.path))
            .collect()
    }

    /// A mistake in the settings of a folder concerns only the sources in that folder.
    fn may_affect_source(&self, problem: &Problem, image: &Name, promote: &Promote) -> bool {
        if !scan::is_folder_settings(&problem.path) {
            return promote.from.matches(&problem.path);
        }
        let folder = folder_prefix(scan::paths::folder(&problem.path));
        let sources = self.under(image, promote);
        sources.iter().any(|one| one.site.path.starts_with(&folder))
    }

    /// A mistake in one of the source's files that may hide a site of the image.
    pub fn mistake_in_source(&self, image: &Name, promote: &Promote) -> Option<NoSourcePin> {
        for problem in self.problems {
            if self.may_affect_source(problem, image, promote) {
                let path = in_repository(&problem.path, self.repository);
                return Some(NoSourcePin::UnreadableFile { path });
            }
        }
        for site in &self.malformed {
            if promote.from.matches(&site.path) && may_name(site, image) {
                let site = location(site, self.repository);
                return Some(NoSourcePin::MalformedSite { site });
            }
        }
        None
    }
}

impl SourceSite<'_> {
    fn location(&self) -> String {
        location(self.site, self.repository)
    }
}

/// The pin that all the `members` of a source hold. One that has a digest alone need only have the
/// same digest.
pub(super) fn agreed_pin(members: &[&SourceSite], promote: &Promote) -> Result<Pin, NoSourcePin> {
    let Some(first) = members.first() else {
        let paths = Watched::source_of(promote);
        return Err(NoSourcePin::NoSite { paths });
    };
    for member in members {
        if member.pin.is_none() && !is_digest_alone(member.image) {
            let site = member.location();
            return Err(NoSourcePin::Unpinned { site });
        }
    }
    let first_pinned = members
        .iter()
        .find_map(|member| Some((member, member.pin.as_ref()?)));
    let Some((pinned_site, pin)) = first_pinned else {
        let site = first.location();
        return Err(NoSourcePin::Tagless { site });
    };
    for member in members {
        let agrees = match &member.pin {
            Some(other) => other == pin,
            None => member.image.digest() == Some(&pin.digest),
        };
        if !agrees {
            return Err(NoSourcePin::Disagreement {
                first: pinned_site.location(),
                other: member.location(),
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

fn location(site: &Site, repository: Option<&str>) -> String {
    in_repository(&format!("{}:{}", site.path, site.line), repository)
}

fn in_repository(place: &str, repository: Option<&str>) -> String {
    match repository {
        Some(name) => format!("{place} of repository {name}"),
        None => place.into(),
    }
}
