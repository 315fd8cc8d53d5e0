//! `digest: freeze` pins each tag once, and keeps that digest even if the tag moves.

use super::{Candidate, GateResult, GateStatus};
use crate::config::gates::Follow;
use crate::decide::Missing;
use crate::history::{LoadedHistory, Version};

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
    if was_retagged(candidate)? {
        let reason = "a person changed the tag, so it is pinned afresh";
        return Ok(Some(GateResult::pass(reason)));
    }
    let reason = format!(
        "the tag has moved, but policy {policy} freezes its digest; delete the digest to pin it \
         afresh"
    );
    Ok(Some(GateResult::new(GateStatus::Unsuitable, reason)))
}

/// Whether a person changed the tag and left the old tag's digest behind it, as in
/// `1.0@aaa` → `1.1@aaa`.
fn was_retagged(candidate: &Candidate) -> Result<bool, Missing> {
    let LoadedHistory::Readable(file) = candidate.file_history()? else {
        return Ok(false);
    };
    let current = Version::of(candidate.current);
    let Some(edit) = file.history.arrival(candidate.name(), &current) else {
        return Ok(false);
    };
    let kept_digest = edit
        .from
        .as_ref()
        .is_some_and(|from| from.digest == current.digest);
    Ok(edit.by_person && kept_digest)
}
