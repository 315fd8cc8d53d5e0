//! Finds the edits that are safe only together with another.

use std::collections::HashMap;
use std::sync::Arc;

use super::Links;
use crate::scan::formats::helm::ImageMap;
use crate::scan::site::WriteTarget;
use crate::scan::split::DigestTarget;
use crate::scan::{Site, SiteId};

/// Says that one site may be written only once another is, or along with it.
#[derive(Debug, Clone)]
pub struct Prerequisite {
    pub site: SiteId,
    /// `None` if there is no site whose edit would do.
    pub needs: Option<SiteId>,
    /// Why `site` is held without it.
    pub reason: Arc<str>,
}

impl Links {
    /// The prerequisites among `sites`, which are settled.
    pub fn prerequisites(&self, sites: &[&Site]) -> Vec<Prerequisite> {
        let mut prerequisites = self.tag_overrides(sites);
        prerequisites.extend(outdated_pins(sites));
        prerequisites
    }

    /// Charts prefer a digest to a tag. If only the base values got a digest under a key of its own,
    /// an override that sets another tag would silently run the base's image.
    fn tag_overrides(&self, sites: &[&Site]) -> Vec<Prerequisite> {
        let mut unpinned = Vec::new();
        let mut sites_by_field = HashMap::new();
        for site in sites {
            if let Some((map, field)) = first_field(site) {
                unpinned.push((site, map, field));
                sites_by_field.insert((std::ptr::from_ref(map), field), site.id());
            }
        }
        let mut prerequisites = Vec::new();
        for (base, map, field) in unpinned {
            for above in self.stacks.above(base, map) {
                if !above.map.sets_tag || above.map.sets(field) {
                    continue;
                }
                let reason = format!(
                    "a digest here would override the tag that {} sets; have that pinned \
                     first, or give it an empty `{field}`",
                    above.path
                );
                prerequisites.push(Prerequisite {
                    site: base.id(),
                    needs: sites_by_field
                        .get(&(std::ptr::from_ref(above.map), field))
                        .cloned(),
                    reason: reason.into(),
                });
            }
        }
        prerequisites
    }
}

/// The site's map and key, if it is unpinned and takes its digest in a field.
fn first_field(site: &Site) -> Option<(&ImageMap, &str)> {
    let WriteTarget::Split(split) = &site.place else {
        return None;
    };
    let Some(DigestTarget::Key(key, _)) = &site.digest_target else {
        return None;
    };
    let is_unpinned = split.digest(site.digest_target.as_ref()).is_none();
    is_unpinned.then_some((split.helm.as_deref()?, key))
}

/// A first pin was proven without the outdated default pins of its object, and may take the very key
/// that one of them has.
fn outdated_pins(sites: &[&Site]) -> Vec<Prerequisite> {
    let mut prerequisites = Vec::new();
    for in_file in sites.chunk_by(|one, other| one.path == other.path) {
        for outdated in in_file.iter().filter(|site| site.is_to_be_removed()) {
            let reason = format!(
                "the outdated pin on line {} must be removed first; fix that site",
                outdated.line
            );
            let reason: Arc<str> = reason.into();
            for site in in_file {
                let is_unpinned = site
                    .subject
                    .image()
                    .is_some_and(|image| image.digest().is_none());
                let is_same_object =
                    outdated.workload.is_none() || site.workload == outdated.workload;
                if is_unpinned && is_same_object && site.format == outdated.format {
                    prerequisites.push(Prerequisite {
                        site: site.id(),
                        needs: Some(outdated.id()),
                        reason: Arc::clone(&reason),
                    });
                }
            }
        }
    }
    prerequisites
}
