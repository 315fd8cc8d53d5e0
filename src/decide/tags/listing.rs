//! An image's tags, and each rule's ranking of them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::packed::PackedTags;
use super::ranking::{Ranking, StoredRanking};
use super::sort_key::SortKey;
use crate::config::tags::Tags;
use crate::decide::facts::known_or_return;
use crate::decide::{Fact, Facts, MissingFacts};
use crate::image::order::{Bump, ShapedTag, Successor, runtime};
use crate::image::{Name, Tag};

/// How many successors of a tag are kept. Each may cost a request on every pass.
const MAX_SUCCESSORS: usize = 3;

/// Every tag that a registry lists for one image. Thousands of sites may ask about it, so it caches
/// what takes a walk through all of them.
#[derive(Debug)]
pub struct Listing {
    tags: PackedTags,
    /// The key is the rule as JSON.
    rankings: Mutex<HashMap<String, Arc<StoredRanking>>>,
    best_tags: Mutex<HashMap<BestTagsKey, Vec<Tag>>>,
    /// Whether a tag's bare number is a runtime's.
    runtimes: Mutex<BTreeMap<ShapedTag, bool>>,
    /// The key is the rule as JSON, and the tag that is succeeded.
    successors: Mutex<BTreeMap<(String, ShapedTag), Vec<Tag>>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct BestTagsKey {
    /// The rule as JSON.
    rule: String,
    current: Tag,
    limit: usize,
}

impl Listing {
    pub fn new(tags: Vec<Tag>) -> Self {
        Self {
            tags: PackedTags::new(tags),
            rankings: Mutex::default(),
            best_tags: Mutex::default(),
            runtimes: Mutex::default(),
            successors: Mutex::default(),
        }
    }

    /// The tags in bytewise order, each once.
    pub fn tags(&self) -> impl Iterator<Item = Tag> {
        self.tags.iter()
    }

    pub fn count(&self) -> usize {
        self.tags.count()
    }

    pub fn contains(&self, tag: &Tag) -> bool {
        self.tags.contains(tag)
    }

    /// What `find` gives as the best tags for a site that has `current`. It is called only once for
    /// these arguments, so it must depend on nothing else.
    pub(super) fn cached_best_tags(
        &self,
        rule: &Tags,
        current: &Tag,
        limit: usize,
        find: impl FnOnce() -> Vec<Tag>,
    ) -> Vec<Tag> {
        let key = BestTagsKey {
            rule: cache_key(rule),
            current: current.clone(),
            limit,
        };
        lock(&self.best_tags)
            .entry(key)
            .or_insert_with(find)
            .clone()
    }

    /// Whether the bare number after the version of `tag` is a runtime's, and so must stay.
    pub(super) fn names_a_runtime(&self, tag: &ShapedTag) -> bool {
        if !runtime::may_name_a_runtime(tag) {
            return false;
        }
        *lock(&self.runtimes)
            .entry(tag.clone())
            .or_insert_with(|| runtime::names_a_runtime(tag, &Vec::from_iter(self.tags())))
    }

    /// The best few of the `ranking` that seem to be later releases of `current`, although
    /// `bump` cannot reach them.
    pub(super) fn successors(
        &self,
        ranking: &Ranking,
        current: &ShapedTag,
        bump: Bump,
    ) -> Vec<Tag> {
        let keeps_number = self.names_a_runtime(current);
        let find = || {
            let mut best: Vec<(ShapedTag, Tag)> = Vec::new();
            for ranked in ranking.iter() {
                let SortKey::Shaped(shaped) = ranked.key else {
                    continue;
                };
                let has_other_runtime =
                    keeps_number && shaped.bare_number() != current.bare_number();
                let is_out_of_reach = has_other_runtime || !shaped.is_comparable_to(current);
                if !is_out_of_reach || Successor::new(&shaped, current, bump).is_none() {
                    continue;
                }
                let merit = (Successor::new(&shaped, current, bump), &ranked.tag);
                let place = best.partition_point(|(other, tag)| {
                    (Successor::new(other, current, bump), tag) > merit
                });
                best.insert(place, (shaped, ranked.tag));
                best.truncate(MAX_SUCCESSORS);
            }
            best.into_iter().map(|(_, tag)| tag).collect()
        };
        let key = (cache_key(ranking.rule), current.clone());
        lock(&self.successors)
            .entry(key)
            .or_insert_with(find)
            .clone()
    }

    pub(super) fn ranking<'a>(
        &'a self,
        rule: &'a Tags,
        name: &Name,
        facts: &Facts,
    ) -> Result<Fact<Ranking<'a>>, MissingFacts> {
        let tags = &self.tags;
        let cache_key = cache_key(rule);
        if let Some(stored) = lock(&self.rankings).get(&cache_key).cloned() {
            return Ok(Fact::Known(Ranking { rule, tags, stored }));
        }
        let stored = known_or_return!(StoredRanking::new(rule, tags, name, facts)?);
        let stored = Arc::new(stored);
        lock(&self.rankings).insert(cache_key, Arc::clone(&stored));
        Ok(Fact::Known(Ranking { rule, tags, stored }))
    }
}

fn cache_key(rule: &Tags) -> String {
    serde_json::to_string(rule).unwrap_or_default()
}

fn lock<T>(cache: &Mutex<T>) -> MutexGuard<'_, T> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}
