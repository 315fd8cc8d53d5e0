//! Finds the images of a deployment that a person has written, and that are therefore no defaults.
//!
//! Most such sites have been tried already, which shows exactly what they feed. These are the rest:
//! a site that is ignored or excluded, or that stands in a template or a post-renderer.

use std::collections::HashSet;

use crate::config::Format;
use crate::image::{Name, Reference, Tag};
use crate::pass::render::group::Group;
use crate::scan::paths::has_part;
use crate::scan::site::WriteTarget;
use crate::scan::{Site, SiteId, Subject};
use crate::survey::Survey;

pub struct PersonsImage {
    /// `None` for a lone tag.
    name: Option<Name>,
    /// `None` for a name alone, which a person has ignored or excluded.
    tag: Option<Tag>,
}

/// Those of the object that has the deployment at `position`, apart from the `tried` sites.
pub fn persons_images(
    survey: &Survey,
    group: &Group,
    position: usize,
    tried: &HashSet<SiteId>,
) -> Vec<PersonsImage> {
    let deployment = &survey.deployments()[position];
    let readers = survey.charts_of_pins_in(deployment);
    let rendered = readers.iter().filter_map(|reader| group.rendered(*reader));
    let paths: HashSet<&str> = rendered
        .flat_map(|trials| trials.files.0.keys())
        .map(|path| &**path)
        .collect();
    let is_part = |site: &Site| match site.format {
        Format::Helm => survey
            .charts_of(site)
            .iter()
            .any(|reader| readers.contains(reader)),
        Format::Kustomize => site.workload.is_none() || site.workload == deployment.workload,
        _ => has_part(&site.path, "templates"),
    };
    let in_scope = survey
        .sites
        .iter()
        .map(|(site, settings)| (site, settings.ignores()));
    let excluded = survey.outside.iter().map(|site| (site, true));
    let mut images = Vec::new();
    for (site, is_left_out) in in_scope.chain(excluded) {
        let is_untried = paths.contains(&*site.path) && !tried.contains(&site.id());
        if is_untried && is_part(site) {
            images.extend(PersonsImage::at(site, is_left_out));
        }
    }
    images
}

/// Whether a kustomization's `images` would also select a manifest that is built with its charts.
/// That manifest has a site of its own, whose digest the entry would overrule.
pub fn selects_a_manifest(survey: &Survey, kustomization: &str, image: &Reference) -> bool {
    let roots = survey.roots().builds_including(kustomization);
    let is_built_with_it = |site: &Site| {
        let builds = survey.roots().builds_including(&site.path);
        builds
            .iter()
            .any(|build| roots.iter().any(|root| std::ptr::eq(*root, *build)))
    };
    let is_same = |other: &Reference| {
        other.name() == image.name() && other.tag_or_latest() == image.tag_or_latest()
    };
    let mut sites = survey
        .sites
        .iter()
        .map(|(site, _)| site)
        .chain(&survey.outside);
    sites.any(|site| {
        site.format != Format::Helm
            && site.subject.image().is_some_and(is_same)
            && is_built_with_it(site)
    })
}

impl PersonsImage {
    fn at(site: &Site, is_left_out: bool) -> Option<Self> {
        let name = site.subject.image().map(|image| image.name().clone());
        let tag = match (&site.subject, &site.place) {
            (Subject::Image(image), _) => Some(image.tag_or_latest()),
            (_, WriteTarget::Split(split)) => Some(split.tag().clone()),
            _ if is_left_out && name.is_some() => None,
            _ => return None,
        };
        Some(Self { name, tag })
    }

    /// Whether the chart may have made `image` of this, perhaps with a registry before its name or
    /// with more around its tag.
    pub fn may_be(&self, image: &Reference) -> bool {
        let deployed_tag = image.tag_or_latest();
        let ends_alike = |name: &Name| name.last_part() == image.name().last_part();
        let is_tag = |tag: &Tag| {
            let without_prefix = deployed_tag.as_str().strip_prefix('v');
            let spellings = [Some(deployed_tag.as_str()), without_prefix];
            let mut rests = spellings
                .into_iter()
                .flatten()
                .filter_map(|text| text.strip_prefix(tag.as_str()));
            rests.any(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        self.name.as_ref().is_none_or(ends_alike) && self.tag.as_ref().is_none_or(is_tag)
    }
}
