//! Joins the scans of a tree's files, and decides what no file can tell alone.
//!
//! Each scan leaves *cross-file facts*, which matter to the sites of other files. [`link`] collects
//! them into [`Links`], which then settles one site at a time.
//!
//! - `split` finds the image's name and the digest's place for a tag that stands on its own.
//! - `replaced` finds the sites where a digest would do harm, because another file changes or
//!   builds the image. `overlays` judges for it what the kustomizations do, and `compose` what
//!   Compose does.
//! - `stacks` says which deployments read a Helm site, and `roles` scans the files again that only
//!   another file or the settings explain.
//! - `chart_names` finds the chart that a version belongs to.
//! - `first_digest` decides where a split site takes its digest, and `prerequisites` lists the edits
//!   that must land together.

mod chart_names;
mod compose;
mod first_digest;
mod overlays;
mod prerequisites;
mod replaced;
mod roles;
mod split;
mod stacks;

use std::sync::Arc;

use self::chart_names::ChartNames;
use super::deployment::{self, Search};
use super::inclusion::{Inclusions, Roots};
use super::rendered::ChartAnswer;
use super::{Tree, flux};
use crate::config::Format;
use crate::config::policy::Policy;
use crate::image::{Name, Reference};
use crate::scan::cross_file::CrossFileFact;
use crate::scan::formats::helm::ImageMap;
use crate::scan::site::WriteTarget;
use crate::scan::split::DigestTarget;
use crate::scan::{FileScan, Obstacle, Problem, Site, Subject};
use compose::ComposeBuilds;
use replaced::Replacements;

pub use prerequisites::Prerequisite;
pub use roles::Roles;
pub use stacks::Stacks;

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
    pub roots: Arc<Roots>,
    replacements: Replacements,
    pub stacks: Stacks,
    pub roles: Roles,
    pub chart_names: ChartNames,
}

/// What a site's policies and its chart say about how to read and write it. `None` means that they say nothing.
#[derive(Default)]
pub struct Choices<'a> {
    /// The image of the ImagePolicy that the site's marker names.
    pub flux_image: Option<Reference>,
    pub resolve_as: Option<Name>,
    pub digest_field: Option<&'a str>,
    pub digest_prefix: Option<bool>,
    pub chart: ChartAnswer<'a>,
}

/// What stands at a site, once the other files and the policies are taken into account.
struct Reading {
    subject: Subject,
    /// Where a split site takes its first digest. `None` if it needs no new place, or takes none.
    digest_target: Option<DigestTarget>,
    obstacle: Option<Obstacle>,
}

impl Reading {
    fn without_digest_target(subject: Subject) -> Self {
        Self {
            subject,
            digest_target: None,
            obstacle: None,
        }
    }
}

/// The inventory of these files. It does not depend on the order in which they come.
/// `chart_policies` are the policies that name a `chart`.
pub fn link<'a>(
    files: impl IntoIterator<Item = &'a FileScan>,
    tree: &dyn Tree,
    chart_policies: &[Arc<Policy>],
    mut roles: Roles,
) -> Inventory {
    let mut sites = Vec::new();
    let mut problems = Vec::new();
    let mut facts_by_file = Vec::new();
    for file in files {
        roles.add_image_fields(file);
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
    let search = Search {
        facts: &facts,
        sites: &sites,
        inclusions: &inclusions,
        tree,
    };
    let deployments = deployment::find(&search, chart_policies);
    let compose = ComposeBuilds::new(&facts);
    roles.add_values(&deployments);
    roles.add_dockerfiles(compose.dockerfiles());
    let rescans = roles.scan_again(tree);
    let other_facts = facts.iter().copied().filter(|(path, _)| !rescans.has(path));
    let stacks = Stacks::new(deployments, other_facts.chain(rescans.facts()));
    let links = Links::new(&search, stacks, roles, compose);
    rescans.replace(&mut sites, &mut problems);
    Inventory {
        sites,
        problems,
        links,
    }
}

impl Links {
    fn new(search: &Search, stacks: Stacks, roles: Roles, compose: ComposeBuilds) -> Self {
        let facts = search.facts.iter().copied();
        let flux_objects = facts.clone().filter_map(|(_, fact)| match fact {
            CrossFileFact::Flux(objects) => Some(objects.as_ref()),
            _ => None,
        });
        Self {
            flux: flux::Catalog::new(flux_objects),
            chart_names: ChartNames::new(search, &stacks.deployments),
            roots: Arc::clone(&search.inclusions.roots),
            replacements: Replacements::new(search, compose),
            stacks,
            roles,
        }
    }

    /// Whether the files show that a scanned site really is one. False for a lone `tag` in Helm
    /// values that only its chart could show to be an image's.
    pub fn confirms(&self, site: &Site) -> bool {
        let WriteTarget::Split(split) = &site.place else {
            return true;
        };
        let Some(map) = &split.helm else {
            return true;
        };
        site.is_marked() || map.possible_name.is_some() || !self.is_stray_tag(site, map)
    }

    /// Whether this is a lone `tag` that the values beneath give no image for.
    fn is_stray_tag(&self, site: &Site, map: &ImageMap) -> bool {
        map.is_tentative && self.stacks.naming(site, map).repository.is_none()
    }

    /// The image's name before any `resolveAs`, for policies to select by.
    pub fn name(&self, site: &Site, choices: &Choices) -> Option<Name> {
        match &site.place {
            WriteTarget::Split(split) => {
                let name = self.split_name(site, split, choices).name?;
                name.parse().ok()
            }
            _ => {
                let image = site.subject.image()?;
                Some(image.name().clone())
            }
        }
    }

    /// The site with the reference to ask the registry about and the place for its digest, or with
    /// the reason why it is skipped.
    pub fn settle(&self, site: &Arc<Site>, choices: &Choices) -> Arc<Site> {
        let site = &self.replacements.overlays.annotate(site);
        let Some(Reading {
            mut subject,
            digest_target,
            mut obstacle,
        }) = self.read(site, choices)
        else {
            return Arc::clone(site);
        };
        if let Some(objection) = self.replacements.objection(site) {
            subject = subject.skipped(&objection.to_string());
            obstacle = None;
        } else if let Some(flux_name) = conflicting_flux_name(site, choices) {
            subject = subject.skipped(&format!(
                "its marker's ImagePolicy is for {flux_name}; correct the name or the marker"
            ));
            obstacle = None;
        }
        if subject == site.subject && digest_target.is_none() && obstacle.is_none() {
            return Arc::clone(site);
        }
        Arc::new(Site {
            subject,
            digest_target,
            obstacle: obstacle.map(Arc::new).or_else(|| site.obstacle.clone()),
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
            Subject::Image(image) if !matches!(site.place, WriteTarget::ReadOnly) => {
                Some(Reading {
                    subject: apply_resolve_as(image, choices),
                    digest_target: None,
                    obstacle: choices.chart.obstacle(),
                })
            }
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

/// The image under the name that `resolveAs` or else its chart gives it, or as it is if there is no
/// other name.
fn apply_resolve_as(image: &Reference, choices: &Choices) -> Subject {
    let name_in_chart = choices
        .chart
        .image_name()
        .and_then(|name| name.parse().ok());
    if let Some(name) = choices.resolve_as.as_ref().or(name_in_chart.as_ref())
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
    let short_name = image.last_part();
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
        let inventory = link(
            &files,
            &crate::survey::Files::default(),
            &[],
            Roles::default(),
        );

        let describe = |site: &Arc<Site>| format!("{}:{} {}", site.path, site.line, site.format);
        let places: Vec<String> = inventory.sites.iter().map(describe).collect();
        let expected = ["a.yaml:1", "a.yaml:2", "b.yaml:1", "b.yaml:2"];
        assert_eq!(places, expected.map(|place| format!("{place} kubernetes")));

        let problems = inventory.problems.iter();
        let paths: Vec<&str> = problems.map(|problem| &*problem.path).collect();
        assert_eq!(paths, ["c.yaml", "z.yaml"]);
    }
}
