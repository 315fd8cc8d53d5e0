//! Counts events by key, for the metrics.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::lock;

/// One counter for each key, which any task may increment.
pub struct Counters<K>(Mutex<BTreeMap<K, u64>>);

impl<K> Default for Counters<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Ord + Clone> Counters<K> {
    pub fn increment(&self, key: K) {
        let mut counts = lock(&self.0);
        *counts.entry(key).or_default() += 1;
    }

    /// The counts so far. A key that was never incremented is missing.
    pub fn read(&self) -> BTreeMap<K, u64> {
        lock(&self.0).clone()
    }
}
