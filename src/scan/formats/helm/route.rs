//! The way from the top of a set of Helm values to one of its nodes.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::scan::value::clipped;

/// The keys and list positions that lead to a node. The default is the top of the values.
///
/// Only the last two keys are kept as text, and the whole way as a hash, so a step allocates
/// nothing. Maps in different files with the same hash are the same value to Helm.
#[derive(Clone, Copy, Default)]
pub struct Route<'d> {
    /// The hash of all the steps.
    pub hash: u64,
    /// The last key. It is empty for an item of a list.
    pub key: &'d str,
    /// The key before the last.
    pub parent_key: &'d str,
    /// Where the last key is written, if it is written as a key of its own.
    pub key_offset: Option<usize>,
}

impl<'d> Route<'d> {
    /// The route through keys that are joined by dots, as in `db.image`.
    pub fn of(dotted_keys: &'d str) -> Self {
        let keys = dotted_keys.split('.').filter(|key| !key.is_empty());
        keys.fold(Self::default(), Self::under)
    }

    /// The route to the value of `key` in the map that this route leads to.
    pub fn under(self, key: &'d str) -> Self {
        let key = clipped(key);
        self.extended(key, key)
    }

    /// The route to an item of the list that this route leads to.
    pub fn item(self, position: usize) -> Self {
        self.extended("", position)
    }

    /// Whether the keys say that the node is an image, as `initImage` and `images.proxy` do.
    pub fn names_image(self) -> bool {
        self.key.to_ascii_lowercase().ends_with("image") || self.parent_key == "images"
    }

    fn extended(self, key: &'d str, step: impl Hash) -> Self {
        Self {
            hash: hash_with(self.hash, &step),
            key,
            parent_key: self.key,
            key_offset: None,
        }
    }
}

fn hash_with(earlier_steps: u64, step: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    earlier_steps.hash(&mut hasher);
    step.hash(&mut hasher);
    hasher.finish()
}
