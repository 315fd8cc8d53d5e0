//! Keeps out what a person rolled back in the site's file. This gate is always on.

use super::{Candidate, GateResult, GateStatus};
use crate::decide::{Missing, tags};
use crate::history::{Hold, LoadedHistory, StoredState, TagOrder, Version};
use crate::image::Tag;
use crate::image::order::compare_versions;
use crate::survey::Settings;

pub fn check(candidate: &Candidate) -> Result<Option<GateResult>, Missing> {
    let file = match candidate.file_history()? {
        LoadedHistory::Readable(file) => file,
        LoadedHistory::Unreadable(error) => return Ok(Some(GateResult::unknown(error))),
    };
    let current = Version::of(candidate.current);
    let order = tag_order(candidate.context.settings);
    if let Some(hold) = file.hold_against(candidate.name(), candidate.pin, &current, order) {
        return Ok(Some(GateResult {
            hold: Some(Box::new(hold.clone())),
            ..GateResult::new(GateStatus::Rejected, describe_hold(hold, candidate))
        }));
    }
    // Only the stored state knows of rollbacks from before the history that was read.
    if let StoredState::Unreadable(failure) = &candidate.context.memory.state
        && !file.history.is_whole
    {
        return Ok(Some(GateResult::new(
            GateStatus::Blocked,
            failure.to_string(),
        )));
    }
    Ok(None)
}

/// Compares tags by the site's `tags` rule, or as version numbers where that rule cannot tell.
pub fn tag_order(settings: &Settings) -> impl TagOrder {
    let rule = settings.get(|policy| &policy.tags);
    move |a: &Tag, b: &Tag| {
        let by_rule = rule.and_then(|rule| tags::compare(rule, a, b));
        by_rule.or_else(|| compare_versions(a, b))
    }
}

/// Says who rolled back what, and which update will be written again.
fn describe_hold(hold: &Hold, candidate: &Candidate) -> String {
    let left = &hold.left;
    let is_about_digest = hold.lowered_to.is_none() || candidate.keeps_tag();
    let rolled_back;
    let next_update;
    if let Some(digest) = &left.digest
        && is_about_digest
    {
        rolled_back = digest.short();
        next_update = "the next new digest".to_owned();
    } else if hold.lowers_tag(tag_order(candidate.context.settings)) {
        rolled_back = left.tag.as_str();
        next_update = format!("a tag above {}", left.tag);
    } else {
        rolled_back = left.tag.as_str();
        next_update = "the next new tag".to_owned();
    }
    format!(
        "{} took {rolled_back} back in commit {}; {next_update} flows again, \
         or put it back by hand",
        hold.author,
        hold.commit.short()
    )
}
