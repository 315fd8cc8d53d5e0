//! `digest: freeze` pins each tag once, and keeps that digest even if the tag moves.

use super::{Candidate, GateResult, GateStatus};
use crate::config::gates::Follow;
use crate::decide::Missing;

pub fn check(candidate: &Candidate) -> Result<Option<GateResult>, Missing> {
    let settings = candidate.context.settings;
    let Some((Follow::Freeze, policy)) = settings.sourced(|policy| &policy.digest) else {
        return Ok(None);
    };
    let current = candidate.current;
    let is_tag_pinned = current.digest().is_some() && current.tag() == Some(&candidate.pin.tag);
    if !is_tag_pinned {
        return Ok(Some(GateResult::pass("this is the tag's first pin here")));
    }
    let reason = format!(
        "the tag has moved, but policy {policy} freezes its digest; delete the digest to pin it \
         afresh"
    );
    Ok(Some(GateResult::new(GateStatus::Unsuitable, reason)))
}
