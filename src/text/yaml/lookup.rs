//! Looks a key up in a map and in the maps that it merges with `<<`, or an index up in a list.

use std::cell::RefCell;
use std::collections::HashMap;

use super::Node;
use super::document::MERGE_KEY;
use super::stored_node::NodeId;
use super::tree::MapEntry;

/// A map with at most this many entries, and no merge key, is searched without the cache. So
/// are this many items at the start of a list.
const MAX_UNCACHED_ENTRIES: usize = 16;

/// The results of a document's lookups that could be slow.
///
/// Any number of aliases and merge keys can lead to one map, so each such lookup is made only once.
#[derive(Default)]
pub(super) struct LookupCache {
    entries: RefCell<HashMap<Lookup, Option<MapEntry>>>,
    items_by_list: RefCell<HashMap<NodeId, Vec<NodeId>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Lookup {
    map: NodeId,
    key: Box<str>,
}

impl<'d> Node<'d> {
    /// The key and the value of an entry of this map, its own or a merged one.
    pub fn entry(self, key: &str) -> Option<(Self, Self)> {
        if !self.is_map() {
            return None;
        }
        let entry = self.search(key)?;
        Some(self.key_and_value(entry))
    }

    /// The value under a key of this map, its own or a merged one.
    pub fn get(self, key: &str) -> Option<Self> {
        self.entry(key).map(|(_, value)| value)
    }

    /// The value under these keys, each within the one before.
    pub fn at(self, keys: &[&str]) -> Option<Self> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    /// The text of the scalar under these keys, unless it is null.
    pub fn text_at(self, keys: &[&str]) -> Option<&'d str> {
        let node = self.at(keys)?;
        if node.is_null() {
            return None;
        }
        node.text()
    }

    pub fn item(self, index: usize) -> Option<Self> {
        if index < MAX_UNCACHED_ENTRIES {
            return self.items().nth(index);
        }
        let mut cache = self.tree().lookups.items_by_list.borrow_mut();
        let list_items = || self.tree().items(self.id()).collect();
        let items = cache.entry(self.id()).or_insert_with(list_items);
        Some(self.document.node(*items.get(index)?))
    }

    /// Looks in a map, or in a list of maps to merge.
    fn search(self, key: &str) -> Option<MapEntry> {
        if self.is_small_map_without_merges() {
            return self.own_entries(key).next();
        }

        let cache = &self.tree().lookups.entries;
        let lookup = Lookup {
            map: self.id(),
            key: key.into(),
        };
        if let Some(&cached) = cache.borrow().get(&lookup) {
            return cached;
        }
        let found = self.search_with_merges(key);
        cache.borrow_mut().insert(lookup, found);
        found
    }

    fn is_small_map_without_merges(self) -> bool {
        for (position, entry) in self.tree().written_entries(self.id()).enumerate() {
            let key = self.document.node(entry.key);
            if position >= MAX_UNCACHED_ENTRIES || key.text() == Some(MERGE_KEY) {
                return false;
            }
        }
        self.is_map()
    }

    /// A map's own key wins over a merged one. Of several `<<` keys the last wins, and of the maps
    /// in one list the first.
    fn search_with_merges(self, key: &str) -> Option<MapEntry> {
        if let Some(entry) = self.own_entries(key).next() {
            return Some(entry);
        }
        let merges: Vec<MapEntry> = self.own_entries(MERGE_KEY).collect();
        let merged = merges
            .iter()
            .rev()
            .map(|entry| self.document.node(entry.value));
        merged
            .chain(self.items())
            .find_map(|source| source.search(key))
    }

    /// The entries with this key that are written in the map itself.
    fn own_entries(self, key: &str) -> impl Iterator<Item = MapEntry> {
        let entries = self.tree().entries(self.id());
        entries.filter(move |entry| self.document.node(entry.key).text() == Some(key))
    }
}
