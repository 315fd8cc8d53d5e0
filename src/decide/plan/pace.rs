//! `maxChanges`: limits how many change sets one pass pushes, and chooses which go first.
//!
//! Change sets that write the same pins share a slot, so an image takes one slot however many files
//! name it. The slot whose sites have gone longest without a change is served first. The history
//! tells that, so every process finds the same order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::num::NonZeroUsize;

use super::{Plan, PlanEntry, Withdrawal};
use crate::decide::HoldKind;
use crate::decide::gates::MAX_CHANGES;
use crate::history::{LoadedHistory, Memory, Version};
use crate::image::{Name, Pin};

/// The updates that share one slot of `maxChanges`. They are whole change sets.
pub type Slot = Vec<PlanEntry>;

impl Plan {
    /// Holds the pushes that do not fit into `most` slots, of which the pass has `already_used`
    /// some. Also gives what was held, next in turn first, for the case that a slot becomes free.
    pub fn limited_to(
        self,
        most: NonZeroUsize,
        already_used: usize,
        memory: &Memory,
    ) -> (Self, Vec<Slot>) {
        let room = most.get().saturating_sub(already_used);
        let mut slots = self.slots();
        slots.sort_by_cached_key(|slot| {
            let ages = slot.iter().map(|entry| commits_since_change(entry, memory));
            Reverse(ages.min())
        });
        let mut waiting = Vec::new();
        let mut held = HashSet::new();
        for slot in slots.into_iter().skip(room) {
            held.extend(slot.iter().map(|entry| entry.site.id()));
            waiting.push(slot.into_iter().cloned().collect());
        }
        let reason =
            format!("maxChanges allows {most} a pass; this update waits for the next pass");
        let plan = self.withdrawing(|entry| {
            let is_held = held.contains(&entry.site.id());
            is_held.then(|| Withdrawal::Held(HoldKind::Key(MAX_CHANGES), reason.clone()))
        });
        (plan, waiting)
    }

    /// How many slots of `maxChanges` the plan's pushes take.
    pub fn used_slots(&self) -> usize {
        self.slots().len()
    }

    /// The pushes of each slot, by the names of their images.
    fn slots(&self) -> Vec<Vec<&PlanEntry>> {
        let mut slots: BTreeMap<BTreeSet<(&Name, &Pin)>, Vec<&PlanEntry>> = BTreeMap::new();
        for change_set in self.pushed_change_sets() {
            if change_set.iter().any(|entry| must_not_wait(entry)) {
                continue;
            }
            let pins = change_set.iter().filter_map(|entry| entry.target());
            slots.entry(pins.collect()).or_default().extend(change_set);
        }
        slots.into_values().collect()
    }
}

/// A person's upgrade of a chart is rolling out already, so the pins that it outdates do not wait.
/// Nor does the digest of a tag that a person typed, or a rollback.
fn must_not_wait(entry: &PlanEntry) -> bool {
    let entry = entry.chart_or_self();
    entry.is_rollback()
        || entry.is_upkeep()
        || entry.site.replaces_default_pin
        || entry.decision.edited_tag.is_some()
}

/// How many commits ago the site got what it holds now. If the history does not show that, it was
/// before all that the history does show.
fn commits_since_change(entry: &PlanEntry, memory: &Memory) -> usize {
    if let Some(image) = entry.image()
        && let Ok(LoadedHistory::Readable(file)) = memory.history(&entry.site.path)
        && let Some(arrival) = file.history.arrival(image.name(), &Version::of(image))
    {
        return arrival.age;
    }
    usize::MAX
}
