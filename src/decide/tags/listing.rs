//! An image's tags, and each rule's ranking of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::sort_key::{self, SortKey};
use crate::config::tags::{Order, Tags};
use crate::decide::facts::known_or_return;
use crate::decide::{Fact, Facts, MissingFacts};
use crate::image::{Name, Tag};

/// The tags that a rule may choose, best first. Tags with equal keys are in bytewise order.
pub(super) type Ranking = Arc<Vec<RankedTag>>;

#[derive(Debug)]
pub(super) struct RankedTag {
    pub key: SortKey,
    pub tag: Tag,
}

/// Every tag that a registry lists for one image. Thousands of sites may ask about it, so it caches
/// each rule's ranking.
#[derive(Debug)]
pub struct Listing {
    /// Sorted, each once.
    tags: Vec<Tag>,
    /// The key is the rule as JSON.
    rankings: Mutex<HashMap<String, Ranking>>,
}

impl Listing {
    pub fn new(mut tags: Vec<Tag>) -> Self {
        tags.sort_unstable();
        tags.dedup();
        Self {
            tags,
            rankings: Mutex::default(),
        }
    }

    pub fn tags(&self) -> &[Tag] {
        &self.tags
    }

    pub fn contains(&self, tag: &Tag) -> bool {
        self.tags.binary_search(tag).is_ok()
    }

    pub(super) fn ranking(
        &self,
        rule: &Tags,
        name: &Name,
        facts: &Facts,
    ) -> Result<Fact<Ranking>, MissingFacts> {
        let cache_key = serde_json::to_string(rule).unwrap_or_default();
        if let Some(ranking) = self.rankings().get(&cache_key) {
            return Ok(Fact::Known(Arc::clone(ranking)));
        }
        let mut ranked = match rule.order() {
            Some(Order::Newest) => known_or_return!(self.keyed_by_build_time(rule, name, facts)?),
            _ => self.keyed_by_name(rule),
        };
        // There may be a million tags, so they are sorted in place, and not copied after.
        ranked.sort_unstable_by(|a, b| b.key.cmp(&a.key).then_with(|| a.tag.cmp(&b.tag)));
        ranked.shrink_to_fit();
        let ranking = Arc::new(ranked);
        self.rankings().insert(cache_key, Arc::clone(&ranking));
        Ok(Fact::Known(ranking))
    }

    fn keyed_by_name(&self, rule: &Tags) -> Vec<RankedTag> {
        let mut keyed = Vec::new();
        for tag in &self.tags {
            if let Ok(key) = SortKey::of_candidate(rule, tag) {
                let tag = tag.clone();
                keyed.push(RankedTag { key, tag });
            }
        }
        keyed
    }

    /// The result is unknown if the build time of any matching tag is, since that tag may be the
    /// newest.
    fn keyed_by_build_time(
        &self,
        rule: &Tags,
        name: &Name,
        facts: &Facts,
    ) -> Result<Fact<Vec<RankedTag>>, MissingFacts> {
        let matching: Vec<&Tag> = self
            .tags
            .iter()
            .filter(|tag| sort_key::check_patterns(rule, tag).is_ok())
            .collect();
        let lookups = matching.iter().map(|tag| build_time_key(name, tag, facts));
        let keys = MissingFacts::all(lookups)?;
        let mut keyed = Vec::new();
        for (tag, key) in matching.into_iter().zip(keys) {
            match key {
                Fact::Known(Some(key)) => {
                    let tag = tag.clone();
                    keyed.push(RankedTag { key, tag });
                }
                Fact::Known(None) | Fact::Absent => {}
                Fact::Unknown(error) => return Ok(Fact::Unknown(error)),
            }
        }
        Ok(Fact::Known(keyed))
    }

    fn rankings(&self) -> MutexGuard<'_, HashMap<String, Ranking>> {
        self.rankings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The key by which `newest` sorts a tag. It is known to be `None` if the image states no build
/// time.
pub(super) fn build_time_key(
    name: &Name,
    tag: &Tag,
    facts: &Facts,
) -> Result<Fact<Option<SortKey>>, MissingFacts> {
    let digest = known_or_return!(facts.digest(name, tag)?);
    let variants = known_or_return!(facts.variants(name, digest)?);
    let Some(image) = variants.representative() else {
        return Ok(Fact::Known(None));
    };
    let details = known_or_return!(facts.details(name, &image.digest)?);
    Ok(Fact::Known(details.created.map(SortKey::Built)))
}
