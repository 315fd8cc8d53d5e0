//! Remembers the Helm image maps that set only a repository or only a tag.
//!
//! When Helm merges such a map with another, it takes the part that it lacks from that one. A
//! digest could then end up beside a repository or a tag that it does not belong to.

use std::collections::HashMap;
use std::sync::Arc;

use crate::scan::formats::helm::ImageMap;

/// By key. Each path is that of the first file that says so.
#[derive(Debug, Default)]
pub struct Partials(HashMap<u64, Parts>);

#[derive(Debug, Default)]
struct Parts {
    /// Repositories that are set with no tag. Of two, one differs from any other.
    renames: Vec<(String, Arc<str>)>,
    /// Where a tag is set with no repository and no digest.
    retag: Option<Arc<str>>,
    /// A whole map with its digest in a field.
    pinned: Option<Arc<ImageMap>>,
}

impl Partials {
    pub fn add(&mut self, key: u64, path: &Arc<str>, map: &Arc<ImageMap>) {
        let parts = self.0.entry(key).or_default();
        match (&map.naming.repository, map.sets_tag) {
            (Some(name), false)
                if parts.renames.len() < 2
                    && parts.renames.iter().all(|(other, _)| other != name) =>
            {
                parts.renames.push((name.clone(), Arc::clone(path)));
            }
            (None, true) if !map.sets("digest") => {
                parts.retag.get_or_insert_with(|| Arc::clone(path));
            }
            (Some(_), true) if map.held_digest().is_some() => {
                parts.pinned.get_or_insert_with(|| Arc::clone(map));
            }
            _ => {}
        }
    }

    /// The file that would take this map's tag and digest to another repository.
    pub fn renamer(&self, map: &ImageMap) -> Option<&Arc<str>> {
        let own = map.naming.repository.as_ref()?;
        self.0
            .get(&map.key)?
            .renames
            .iter()
            .find(|(name, _)| name != own)
            .map(|(_, path)| path)
    }

    /// The file whose tag would lose to this map's `digest`.
    pub fn retagger(&self, map: &ImageMap) -> Option<&Arc<str>> {
        if map.naming.repository.is_some() {
            self.0.get(&map.key)?.retag.as_ref()
        } else {
            None
        }
    }

    /// The map whose digest would beat this lone tag.
    pub fn pinned_beneath(&self, map: &ImageMap) -> Option<&ImageMap> {
        if map.naming.repository.is_some() {
            return None;
        }
        self.0.get(&map.key)?.pinned.as_deref()
    }
}
