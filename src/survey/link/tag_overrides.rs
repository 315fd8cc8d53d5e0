//! Finds the Helm overrides that must take a digest together with the values beneath them.
//!
//! Charts prefer a digest to a tag. If only the base values got a digest, an override that sets
//! another tag would silently run the base image.

use std::collections::HashMap;
use std::sync::Arc;

use super::Links;
use crate::scan::formats::helm::ImageMap;
use crate::scan::site::WriteTarget;
use crate::scan::split::DigestTarget;
use crate::scan::{Site, SiteId, Subject};

/// An override whose tag would lose to a first digest in the `values.yaml` beneath it.
#[derive(Debug, Clone)]
pub struct TagOverride {
    /// The site beneath.
    pub base: SiteId,
    /// The key that would hold the digest.
    pub field: Box<str>,
    /// The file of the override.
    pub path: Arc<str>,
    /// The override's own site, if pinning that gives it the same field.
    pub site: Option<SiteId>,
}

impl Links {
    /// The overrides among `sites`, which are settled.
    pub fn tag_overrides<'a>(&self, sites: impl Iterator<Item = &'a Site>) -> Vec<TagOverride> {
        let mut unpinned = Vec::new();
        let mut sites_by_field = HashMap::new();
        for site in sites {
            if let Some((map, field)) = first_field(site) {
                unpinned.push((site, map, field));
                sites_by_field.insert((&*site.path, map.key, field), site);
            }
        }
        let mut tag_overrides = Vec::new();
        for (base, map, field) in unpinned {
            for path in self.charts.beaten(base, map, field) {
                let site = sites_by_field
                    .get(&(&**path, map.key, field))
                    .map(|site| site.id());
                tag_overrides.push(TagOverride {
                    base: base.id(),
                    field: field.into(),
                    path: Arc::clone(path),
                    site,
                });
            }
        }
        tag_overrides
    }
}

/// The site's map and key, if it is unpinned and takes its digest in a field.
fn first_field(site: &Site) -> Option<(&ImageMap, &str)> {
    match (&site.place, &site.digest_target, &site.subject) {
        (WriteTarget::Split(split), Some(DigestTarget::Key(key, _)), Subject::Image(image))
            if image.digest().is_none() =>
        {
            Some((split.helm.as_deref()?, key))
        }
        _ => None,
    }
}
