//! Keeps out a digest that a person rejected by closing its pull request. This gate is always on.

use super::{Candidate, GateResult, GateStatus};
use crate::decide::{Missing, SiteContext};

pub fn check(candidate: &Candidate) -> Result<Option<GateResult>, Missing> {
    let SiteContext { memory, site, .. } = candidate.context;
    let Some(reason) = memory.rejection(site, &candidate.pin.digest) else {
        return Ok(None);
    };
    Ok(Some(GateResult::new(GateStatus::Rejected, reason)))
}
