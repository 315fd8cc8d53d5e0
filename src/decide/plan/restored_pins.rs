//! Keeps the outdated pin of a default image that a person has put back.
//!
//! After a chart's upgrade, tagpin replaces the pin in one commit. If a person reverts that commit,
//! the new digest is held. Removing the old pin again would deploy that very image through its tag.

use super::{Plan, PlanEntry, Withdrawal};
use crate::decide::HoldKind;

impl Plan {
    pub(super) fn with_restored_pins_kept(mut self) -> Self {
        let is_rolled_back =
            |entry: &&PlanEntry| entry.site.replaces_default_pin && entry.decision.hold.is_some();
        let successors: Vec<PlanEntry> = self
            .entries
            .iter()
            .filter(is_rolled_back)
            .cloned()
            .collect();
        for entry in &mut self.entries {
            if entry.site.is_to_be_removed()
                && let Some(successor) = successors
                    .iter()
                    .find(|successor| replaces(successor, entry))
            {
                let reason = format!(
                    "this pin is outdated, but its replacement is held: {}",
                    successor.decision.reason
                );
                entry.withdraw(Withdrawal::Held(HoldKind::Rollback, reason));
            }
        }
        self
    }
}

fn replaces(successor: &PlanEntry, outdated: &PlanEntry) -> bool {
    let name = |entry: &PlanEntry| entry.image().map(|image| image.name().clone());
    successor.site.path == outdated.site.path
        && successor.site.workload == outdated.site.workload
        && name(successor) == name(outdated)
}
