//! The step of a pass that warns of pinned digests which their registries no longer have.

use std::collections::HashMap;

use crate::decide::{Plan, PlanEntry, vanished};
use crate::pass::git_repository::GitRepository;
use crate::pass::{Worker, answering};

impl<Git: GitRepository> Worker<Git> {
    pub(in crate::pass) async fn warn_of_vanished_pins(&mut self, plan: Plan) -> Plan {
        let entries = plan.entries().iter();
        let suspects: Vec<&PlanEntry> = entries
            .filter(|entry| vanished::may_have_vanished(entry))
            .collect();
        let asking = answering::decide_all(&suspects, &mut self.fact_cache, |entry, facts| {
            vanished::warning(entry, facts)
        });
        let mut warnings = HashMap::new();
        for (entry, warning) in suspects.iter().zip(asking.await) {
            if let Some(warning) = warning {
                warnings.insert(entry.site.id(), warning);
            }
        }
        plan.with_vanished_pins(&warnings)
    }
}
