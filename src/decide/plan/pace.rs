//! `maxChanges`: limits how many images one pass pushes.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroUsize;

use super::{Plan, PlanEntry, Withdrawal};
use crate::image::{Name, Pin};

impl Plan {
    /// Holds the pushes of all but the first `most` images. The pass has pushed `already_pushed` of
    /// them before.
    pub fn limited_to(mut self, most: NonZeroUsize, already_pushed: usize) -> Self {
        let room = most.get().saturating_sub(already_pushed);
        let over_limit = self.images_in_turn().into_iter().skip(room);
        let over_limit: HashSet<(Name, Pin)> = over_limit
            .map(|(image, pin)| (image.clone(), pin.clone()))
            .collect();
        let reason = format!("maxChanges allows {most} a pass; it waits for the next");
        for entry in self.entries.iter_mut().filter(|entry| takes_a_slot(entry)) {
            let target = entry
                .target()
                .map(|(image, pin)| (image.clone(), pin.clone()));
            if target.is_some_and(|target| over_limit.contains(&target)) {
                entry.withdraw(Withdrawal::Held(reason.clone()));
            }
        }
        self.with_prerequisites_met()
    }

    /// How many images the plan pushes, as `maxChanges` counts them.
    pub fn pushed_images(&self) -> usize {
        self.images_in_turn().len()
    }

    /// Each image and pin that is pushed, once. Those with a prerequisite come last, because they
    /// cannot go before it and would otherwise use up the limit in every pass.
    fn images_in_turn(&self) -> Vec<(&Name, &Pin)> {
        let dependent = self.dependent_sites();
        let pushes = || self.entries.iter().filter(|entry| takes_a_slot(entry));
        let dependent_pushes = pushes().filter(|entry| dependent.contains(&entry.site.id()));
        let last: BTreeSet<_> = dependent_pushes.filter_map(PlanEntry::target).collect();
        let all: BTreeSet<_> = pushes().filter_map(PlanEntry::target).collect();
        all.difference(&last).chain(&last).copied().collect()
    }
}

/// A person's upgrade of a chart is rolling out already, so the pins that it outdates do not wait.
/// Nor does the digest of a tag that a person typed.
fn takes_a_slot(entry: &PlanEntry) -> bool {
    entry.is_push()
        && entry.decision.edited_tag.is_none()
        && !entry.is_upkeep()
        && !entry.site.replaces_default_pin
}
