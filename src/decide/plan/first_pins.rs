//! `maxChanges` in a pull request: limits how many images get their first pin there.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;

use super::{Plan, PlanEntry};
use crate::image::{Name, Pin};
use crate::scan::SiteId;

impl Plan {
    /// The sites whose first pins do not fit among the first `most` images. A change set takes one
    /// slot, and is in or out as a whole.
    ///
    /// The images of the `preferred` sites come first, so that a pull request keeps what it has.
    pub fn first_pins_past(&self, most: NonZeroUsize, preferred: &HashSet<SiteId>) -> Vec<SiteId> {
        let mut sites_by_slot: BTreeMap<(&Name, &Pin), Vec<SiteId>> = BTreeMap::new();
        for change_set in self.change_sets() {
            let members = change_set.members.iter();
            let members: Vec<&PlanEntry> = members.map(|member| &self.entries[*member]).collect();
            if members.iter().all(|entry| takes_a_slot(entry))
                && let Some(slot) = members.iter().filter_map(|entry| entry.target()).min()
            {
                let sites = members.iter().map(|entry| entry.site.id());
                sites_by_slot.entry(slot).or_default().extend(sites);
            }
        }
        let mut slots: Vec<Vec<SiteId>> = sites_by_slot.into_values().collect();
        slots.sort_by_cached_key(|sites| !sites.iter().any(|site| preferred.contains(site)));
        slots.into_iter().skip(most.get()).flatten().collect()
    }
}

/// A person's upgrade of a chart is rolling out already, so the pins that it outdates do not wait.
fn takes_a_slot(entry: &PlanEntry) -> bool {
    entry.is_first_pin() && !entry.is_upkeep() && !entry.site.replaces_default_pin
}
