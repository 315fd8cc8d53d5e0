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
    tag: Tag,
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
    let sites = survey
        .sites
        .iter()
        .map(|(site, _)| site)
        .chain(&survey.outside);
    let untried = sites.filter(|site| paths.contains(&*site.path) && !tried.contains(&site.id()));
    untried
        .filter(|site| is_part(site))
        .filter_map(|site| PersonsImage::at(site))
        .collect()
}

impl PersonsImage {
    fn at(site: &Site) -> Option<Self> {
        match (&site.subject, &site.place) {
            (Subject::Image(image), _) => Some(Self {
                name: Some(image.name().clone()),
                tag: image.tag_or_latest(),
            }),
            (_, WriteTarget::Split(split)) => Some(Self {
                name: None,
                tag: split.tag().clone(),
            }),
            _ => None,
        }
    }

    /// Whether the chart may have made `image` of this, perhaps with a registry before it.
    pub fn may_be(&self, image: &Reference) -> bool {
        let ends_alike = |name: &Name| name.last_part() == image.name().last_part();
        self.tag == image.tag_or_latest() && self.name.as_ref().is_none_or(ends_alike)
    }
}
