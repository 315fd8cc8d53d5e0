//! Finds the Helm overrides that must take a digest together with the values beneath them.
//!
//! Charts prefer a digest to a tag. If only the base values got a digest, an override that sets
//! another tag would silently run the base image.

use std::collections::HashMap;
use std::sync::Arc;

use super::Links;
use crate::scan::formats::helm::ImageMap;
use crate::scan::site::Place;
use crate::scan::split::Home;
use crate::scan::{Site, Subject};

/// An override whose tag would lose to a first digest in the `values.yaml` beneath it.
#[derive(Debug)]
pub struct Overlay {
    /// The position of the site beneath.
    pub base: usize,
    /// The key that would hold the digest.
    pub field: Box<str>,
    /// The file of the override.
    pub path: Arc<str>,
    /// The position of the override's own site, if pinning that gives it the same field.
    pub site: Option<usize>,
}

impl Links {
    /// The overlays among `sites`, which are settled. Their positions count in `sites`.
    pub fn overlays<'a>(&self, sites: impl Iterator<Item = &'a Site>) -> Vec<Overlay> {
        let mut unpinned = Vec::new();
        let mut positions = HashMap::new();
        for (position, site) in sites.enumerate() {
            if let Some((map, field)) = first_field(site) {
                unpinned.push((position, site, map, field));
                positions.insert((&*site.path, map.key, field), position);
            }
        }
        let mut overlays = Vec::new();
        for (base, site, map, field) in unpinned {
            for path in self.charts.beaten(site, map, field) {
                let site = positions.get(&(&**path, map.key, field)).copied();
                overlays.push(Overlay {
                    base,
                    field: field.into(),
                    path: Arc::clone(path),
                    site,
                });
            }
        }
        overlays
    }
}

/// The site's map and key, if it is unpinned and takes its digest in a field.
fn first_field(site: &Site) -> Option<(&ImageMap, &str)> {
    match (&site.place, &site.home, &site.subject) {
        (Place::Split(split), Some(Home::Key(key, _)), Subject::Image(image))
            if image.digest().is_none() =>
        {
            Some((split.helm.as_deref()?, key))
        }
        _ => None,
    }
}
