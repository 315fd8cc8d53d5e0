//! The tags of an image that a rule may choose, in the rule's order.
//!
//! A sort key takes hundreds of bytes, so only the order is kept. A tag's key is worked out again
//! when the tag is looked at, and most choices look at few.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::build_time::stated_time_of_tag;
use super::packed::PackedTags;
use super::sort_key::{self, SortKey};
use crate::config::tags::{Order, Tags};
use crate::decide::facts::known_or_return;
use crate::decide::{Fact, Facts, MissingFacts};
use crate::image::{Name, Tag};

/// The position of a tag in its list. A list has a million tags at most.
type Position = u32;

/// The keys of this many tags take about 20 MiB.
const TAGS_PER_BATCH: usize = 50_000;

#[derive(Debug)]
pub(super) struct RankedTag {
    pub key: SortKey,
    pub tag: Tag,
}

/// What is kept of a ranking. The `Listing` has one for each rule.
#[derive(Debug)]
pub(super) struct StoredRanking {
    /// Best first. Tags with equal keys are in bytewise order.
    positions: Box<[Position]>,
    /// The keys under `newest`, which cannot be worked out from a tag's name.
    build_times: HashMap<Position, DateTime<Utc>>,
}

/// Reads a stored ranking. A tag's *rank* is its place there, and the best tag has rank 0.
pub(super) struct Ranking<'a> {
    pub rule: &'a Tags,
    pub tags: &'a PackedTags,
    pub stored: Arc<StoredRanking>,
}

impl StoredRanking {
    pub fn new(
        rule: &Tags,
        tags: &PackedTags,
        name: &Name,
        facts: &Facts,
    ) -> Result<Fact<Self>, MissingFacts> {
        let mut build_times = HashMap::new();
        if matches!(rule.order(), Some(Order::Newest)) {
            build_times = known_or_return!(read_build_times(rule, tags, name, facts)?);
        }
        let key_at = |position: Position| {
            let tag = tags.get(position as usize)?;
            key_of(rule, &tag, build_times.get(&position))
        };
        let positions = best_first(tags.count(), TAGS_PER_BATCH, key_at);
        Ok(Fact::Known(Self {
            positions,
            build_times,
        }))
    }
}

/// The positions that have a key, in the order of the ranking. The positions are sorted in batches,
/// which are then merged, so that only the keys of one batch are in memory at a time.
fn best_first<Key: Ord>(
    count: usize,
    batch_size: usize,
    key_at: impl Fn(Position) -> Option<Key>,
) -> Box<[Position]> {
    // Of two tags with equal keys, the one at the earlier position is the better.
    let merit = |position: Position| Some((key_at(position)?, Reverse(position)));

    // Each batch has its best position last.
    let mut batches: Vec<Vec<Position>> = Vec::new();
    let all_positions = Vec::from_iter((0..).take(count));
    for positions in all_positions.chunks(batch_size) {
        let mut merits = Vec::from_iter(positions.iter().copied().filter_map(merit));
        merits.sort_unstable();
        let sorted = merits.iter().map(|(_, Reverse(position))| *position);
        batches.push(sorted.collect());
    }
    if let [only_batch] = batches.as_slice() {
        return only_batch.iter().rev().copied().collect();
    }

    let batch_count = batches.len();
    let mut take_best_of = |batch: usize| Some((merit(batches[batch].pop()?)?, batch));
    let mut best_of_each = BinaryHeap::from_iter((0..batch_count).filter_map(&mut take_best_of));
    let mut merged = Vec::new();
    while let Some(((_, Reverse(position)), batch)) = best_of_each.pop() {
        merged.push(position);
        best_of_each.extend(take_best_of(batch));
    }
    merged.into()
}

impl Ranking<'_> {
    pub fn count(&self) -> usize {
        self.stored.positions.len()
    }

    /// All the tags, best first.
    pub fn iter(&self) -> impl Iterator<Item = RankedTag> {
        self.at_ranks(0..self.count())
    }

    pub fn at_ranks(&self, ranks: Range<usize>) -> impl Iterator<Item = RankedTag> {
        let positions = self.stored.positions.get(ranks).unwrap_or_default();
        positions.iter().filter_map(|position| self.at(*position))
    }

    /// How many of the best tags have a key that passes the test. If a key passes, every better
    /// one must too, because this is a binary search.
    pub fn count_while(&self, test: impl Fn(&SortKey) -> bool) -> usize {
        let passes = |position: &Position| self.at(*position).is_some_and(|one| test(&one.key));
        self.stored.positions.partition_point(passes)
    }

    fn at(&self, position: Position) -> Option<RankedTag> {
        let tag = self.tags.get(position as usize)?;
        let key = key_of(self.rule, &tag, self.stored.build_times.get(&position))?;
        Some(RankedTag { key, tag })
    }
}

/// `None` if the rule may not choose the tag.
fn key_of(rule: &Tags, tag: &Tag, build_time: Option<&DateTime<Utc>>) -> Option<SortKey> {
    match rule.order() {
        Some(Order::Newest) => build_time.copied().map(SortKey::Built),
        _ => SortKey::of_candidate(rule, tag).ok(),
    }
}

/// The result is unknown if an outage hides the build time of any matching tag, since that tag may
/// be the newest. A tag that is broken or forbidden could not be written, so it is left out.
fn read_build_times(
    rule: &Tags,
    tags: &PackedTags,
    name: &Name,
    facts: &Facts,
) -> Result<Fact<HashMap<Position, DateTime<Utc>>>, MissingFacts> {
    let matching: Vec<(Position, Tag)> = (0..)
        .zip(tags.iter())
        .filter(|(_, tag)| sort_key::check_patterns(rule, tag).is_ok())
        .collect();
    let lookups = matching
        .iter()
        .map(|(_, tag)| stated_time_of_tag(name, tag, facts));
    let times = MissingFacts::all(lookups)?;
    let mut build_times = HashMap::new();
    for ((position, _), time) in matching.iter().zip(times) {
        match time.absent_if_lasting() {
            Fact::Known(Some(time)) => {
                build_times.insert(*position, *time);
            }
            Fact::Known(None) | Fact::Absent => {}
            Fact::Unknown(error) => return Ok(Fact::Unknown(error.clone())),
        }
    }
    Ok(Fact::Known(build_times))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_the_same_for_every_size_of_batch() {
        let keys = [
            Some(2),
            None,
            Some(7),
            Some(2),
            None,
            None,
            Some(9),
            Some(7),
        ];
        let key_at = |position: Position| keys[position as usize];
        for batch_size in 1..=keys.len() {
            let positions = best_first(keys.len(), batch_size, key_at);
            assert_eq!(*positions, [6, 2, 7, 0, 3], "{batch_size}");
        }
        assert!(best_first(0, 1, key_at).is_empty());
    }
}
