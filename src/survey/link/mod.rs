//! Joins the scans of a tree's files, and decides what no file can tell alone.
//!
//! Each scan leaves *cross-file facts*, which matter to the sites of other files. [`link`] collects
//! them into [`Links`], which then settles one site at a time.
//!
//! - `split` finds the image's name and the digest's place for a tag that stands on its own.
//! - `replaced` finds the sites where a digest would do harm, because another file changes or
//!   builds the image. `name_set` matches names for it as Kustomize does.
//! - `helm` and `partial` work out which Helm values are merged, and `tag_overrides` lists those
//!   that must be pinned together.

mod helm;
mod name_set;
mod partial;
mod replaced;
mod split;
mod tag_overrides;

use std::sync::Arc;

use super::deployment::{self, Deployment, Search};
use super::inclusion::Inclusions;
use super::{Tree, flux};
use crate::config::Format;
use crate::image::{Name, Reference};
use crate::scan::cross_file::CrossFileFact;
use crate::scan::site::WriteTarget;
use crate::scan::split::DigestTarget;
use crate::scan::{FileScan, Problem, Site, Subject};
use helm::Charts;
use replaced::Replacements;

pub use tag_overrides::TagOverride;

/// Every site and problem of a tree, ordered by path and then by line. The sites are not settled
/// yet: each is as its own file has it.
#[derive(Debug, Default)]
pub struct Inventory {
    pub sites: Vec<Arc<Site>>,
    pub problems: Vec<Problem>,
    pub links: Links,
}

/// What the files of a tree mean for each other's sites. The survey asks it for each site's name,
/// matches the policies by that name, and then has it settle the site.
#[derive(Debug, Default)]
pub struct Links {
    pub flux: flux::Catalog,
    pub deployments: Vec<Deployment>,
    replacements: Replacements,
    charts: Charts,
}

/// What a site's policies say about how to read and write it. `None` means that they say nothing.
#[derive(Default)]
pub struct Choices<'a> {
    /// The image of the ImagePolicy that the site's marker names.
    pub flux_image: Option<Reference>,
    pub resolve_as: Option<Name>,
    pub digest_field: Option<&'a str>,
    pub digest_prefix: Option<bool>,
}

/// The unpinned Helm values that an override lies over, as much as is needed to match policies.
pub struct BaseSite {
    pub site: Site,
    pub image: Name,
}

/// What stands at a site, once the other files and the policies are taken into account.
struct Reading {
    subject: Subject,
    /// Where a split site takes its first digest. `None` if it needs no new place, or takes none.
    digest_target: Option<DigestTarget>,
}

impl Reading {
    fn without_digest_target(subject: Subject) -> Self {
        Self {
            subject,
            digest_target: None,
        }
    }
}

/// The inventory of these files. It does not depend on the order in which they come.
pub fn link<'a>(files: impl IntoIterator<Item = &'a FileScan>, tree: &dyn Tree) -> Inventory {
    let mut sites = Vec::new();
    let mut problems = Vec::new();
    let mut facts_by_file = Vec::new();
    for file in files {
        sites.extend_from_slice(&file.sites);
        problems.extend_from_slice(&file.problems);
        if let Some(path_and_facts) = file.facts.as_deref() {
            facts_by_file.push(path_and_facts);
        }
    }
    // These sorts are stable, so each file keeps its own order.
    sites.sort_by(|one, other| one.path.cmp(&other.path));
    problems.sort_by(|one, other| one.path.cmp(&other.path));
    facts_by_file.sort_by(|(one, _), (other, _)| one.cmp(other));

    let facts: Vec<_> = facts_by_file
        .iter()
        .flat_map(|(path, facts)| facts.iter().map(move |fact| (path, fact)))
        .collect();
    let inclusions = Inclusions::new(&facts, tree);
    let links = Links::new(&Search {
        facts: &facts,
        sites: &sites,
        inclusions: &inclusions,
        tree,
    });
    Inventory {
        sites,
        problems,
        links,
    }
}

impl Links {
    fn new(search: &Search) -> Self {
        let facts = search.facts.iter().copied();
        let flux_objects = facts.clone().filter_map(|(_, fact)| match fact {
            CrossFileFact::Flux(objects) => Some(objects.as_ref()),
            _ => None,
        });
        Self {
            flux: flux::Catalog::new(flux_objects),
            deployments: deployment::find(search),
            replacements: Replacements::new(facts.clone()),
            charts: Charts::new(facts),
        }
    }

    /// Whether a scanned site really is one. False for a lone `tag` in Helm values that turns out
    /// to belong to no image.
    pub fn confirms(&self, site: &Site) -> bool {
        let WriteTarget::Split(split) = &site.place else {
            return true;
        };
        let map = split.helm.as_ref();
        let may_have_name = map.is_some_and(|map| map.possible_name.is_some());
        site.marker.is_some() || may_have_name || !self.charts.is_stray_tag(site, split)
    }

    /// The image's name before any `resolveAs`, for policies to select by.
    pub fn name(&self, site: &Site, choices: &Choices) -> Option<Name> {
        match &site.place {
            WriteTarget::Split(split) => {
                let name = self.split_name(site, split, choices).name?;
                name.parse().ok()
            }
            WriteTarget::WholeReference(_) | WriteTarget::ReadOnly | WriteTarget::Default(_) => {
                let image = site.subject.image()?;
                Some(image.name().clone())
            }
        }
    }

    /// The unpinned site that a Helm override lies over. `None` for any other site.
    pub fn base_site(&self, site: &Site) -> Option<BaseSite> {
        let WriteTarget::Split(split) = &site.place else {
            return None;
        };
        let (path, image) = self.charts.unpinned_base(site, split.helm.as_ref()?)?;
        let site = Site {
            path,
            marker: None,
            ..site.clone()
        };
        Some(BaseSite { site, image })
    }

    /// The site with the reference to ask the registry about and the place for its digest, or with
    /// the reason why it is skipped.
    pub fn settle(&self, site: &Arc<Site>, choices: &Choices) -> Arc<Site> {
        let Some(Reading {
            mut subject,
            digest_target,
        }) = self.read(site, choices)
        else {
            return Arc::clone(site);
        };
        if let Some(objection) = self.replacements.objection(site) {
            subject = subject.skipped(&objection.to_string());
        } else if let Some(flux_name) = conflicting_flux_name(site, choices) {
            subject = subject.skipped(&format!(
                "its marker's ImagePolicy is for {flux_name}; correct the name or the marker"
            ));
        }
        if subject == site.subject && digest_target.is_none() {
            return Arc::clone(site);
        }
        Arc::new(Site {
            subject,
            digest_target,
            scanned: Some(Arc::clone(site)),
            ..Site::clone(site)
        })
    }

    /// Returns `None` for a site that neither other files nor policies can change.
    fn read(&self, site: &Site, choices: &Choices) -> Option<Reading> {
        if let WriteTarget::Split(split) = &site.place {
            return Some(self.read_split(site, split, choices));
        }
        match &site.subject {
            Subject::Image(image) if matches!(site.place, WriteTarget::WholeReference(_)) => Some(
                Reading::without_digest_target(apply_resolve_as(image, choices)),
            ),
            // A digest with no tag stays skipped, but `tagpin check` asks the registry about it.
            Subject::Skipped {
                image: Some(image),
                reason,
                ..
            } if choices.resolve_as.is_some() && has_digest_but_no_tag(image) => {
                let subject = apply_resolve_as(image, choices).skipped(reason);
                Some(Reading::without_digest_target(subject))
            }
            _ => None,
        }
    }
}

fn has_digest_but_no_tag(image: &Reference) -> bool {
    image.tag().is_none() && image.digest().is_some()
}

/// The image under the name that `resolveAs` gives it, or as it is if there is no other name.
fn apply_resolve_as(image: &Reference, choices: &Choices) -> Subject {
    if let Some(name) = &choices.resolve_as
        && name != image.name()
    {
        let tag = image.tag().cloned();
        let digest = image.digest().cloned();
        if let Ok(renamed) = Reference::from_parts(name.as_str(), tag, digest) {
            return Subject::Image(renamed);
        }
    }
    Subject::Image(image.clone())
}

/// The image of the marker's ImagePolicy, if the site names another one.
///
/// Flux would overwrite the name there. We never do, so the policy's choice of tag would land on
/// the wrong image.
fn conflicting_flux_name<'a>(site: &Site, choices: &'a Choices) -> Option<&'a Name> {
    let written_name = site.subject.image()?.name();
    let flux_name = choices.flux_image.as_ref()?.name();
    let flux_writes_name =
        site.format == Format::Marker || matches!(site.place, WriteTarget::WholeReference(_));
    if flux_writes_name && written_name != flux_name && choices.resolve_as.is_none() {
        return Some(flux_name);
    }
    None
}

/// Suggests a policy with one setting for one image, ready to paste into the config.
fn suggested_policy(image: &Name, setting: &str) -> String {
    let short_name = image.path().rsplit('/').next().unwrap_or_default();
    format!("the policy {{name: \"{short_name}\", images: [\"{image}\"], {setting}}}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::{oversized, scan};

    #[test]
    fn the_inventory_is_ordered_by_path_then_line() {
        let two_sites = b"z: &z {image: a}\ncontainers: [{image: b}, *z]";
        let files = [
            scan("b.yaml", two_sites),
            oversized("z.yaml"),
            scan("a.yaml", two_sites),
            scan("c.yaml", b"image: ["),
        ];
        let inventory = link(&files, &crate::survey::Files::default());

        let describe = |site: &Arc<Site>| format!("{}:{} {}", site.path, site.line, site.format);
        let places: Vec<String> = inventory.sites.iter().map(describe).collect();
        let expected = ["a.yaml:1", "a.yaml:2", "b.yaml:1", "b.yaml:2"];
        assert_eq!(places, expected.map(|place| format!("{place} kubernetes")));

        let problems = inventory.problems.iter();
        let paths: Vec<&str> = problems.map(|problem| &*problem.path).collect();
        assert_eq!(paths, ["c.yaml", "z.yaml"]);
    }
}
