//! Adds to the reasons of a plan that has been published. These remarks are for the report alone,
//! so they change no commit and no pull request.

use std::collections::HashMap;

use super::Plan;
use crate::image::Name;
use crate::scan::SiteId;

impl Plan {
    /// The same plan, in which each of these sites warns that its pinned digest is gone.
    pub fn with_vanished_pins(mut self, warnings: &HashMap<SiteId, String>) -> Self {
        if warnings.is_empty() {
            return self;
        }
        for entry in &mut self.entries {
            if let Some(warning) = warnings.get(&entry.site.id()) {
                entry.decision.reason = format!("{}; {warning}", entry.decision.reason).into();
                entry.decision.has_vanished_pin = true;
            }
        }
        self
    }

    /// The same plan, with a remark on the keep-tags of each of these images at its updates.
    pub fn with_keep_remarks(mut self, remarks: &HashMap<Name, String>) -> Self {
        if remarks.is_empty() {
            return self;
        }
        for entry in &mut self.entries {
            if let Some((name, _)) = entry.digest_to_keep()
                && let Some(remark) = remarks.get(name)
            {
                entry.decision.reason = format!("{}; {remark}", entry.decision.reason).into();
            }
        }
        self
    }
}
