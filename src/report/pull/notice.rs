//! The notices that tagpin puts above a pull request's description. Each is one line.

use std::collections::BTreeSet;

use super::markdown::prose;

/// How each notice starts, so that it can be told from the text below it.
pub const NOTICE_START: &str = "> **tagpin ";

/// The bytes that a notice may take, unless the forge allows only a short body.
pub const NOTICE_ROOM: usize = 2000;

const MAX_REASONS: usize = 3;
/// The bytes that a notice takes without its reasons, its cause or its pins.
const OWN_WORDS_BYTES: usize = 200;

/// The first few of the quoted items that fit into a notice of `room` bytes.
fn fitting(quoted: impl Iterator<Item = String>, room: usize) -> Vec<String> {
    let mut left = room.saturating_sub(OWN_WORDS_BYTES);
    let mut kept = Vec::new();
    for item in quoted.take(MAX_REASONS) {
        if let Some(rest) = left.checked_sub(item.len() + "; ".len()) {
            left = rest;
            kept.push(item);
        }
    }
    kept
}

/// Says that tagpin has closed the pull request, and why, in at most `room` bytes.
pub fn withdrawal_notice(reasons: &BTreeSet<String>, room: usize) -> String {
    let reasons = fitting(reasons.iter().map(|reason| prose(reason)), room);
    let because = if reasons.is_empty() {
        "it is no longer needed".into()
    } else {
        reasons.join("; ")
    };
    format!(
        "{NOTICE_START}withdrew this:** {because}. \
         That refuses nothing: it is proposed again if it is needed."
    )
}

/// Says that an approved pull request keeps its digest, and names some of the pins that wait. A pin
/// is a tag and a digest, so it needs no quoting inside a code span.
pub fn approved_notice(newer_pins: &BTreeSet<String>, room: usize) -> String {
    let mut named = fitting(newer_pins.iter().map(|pin| format!("`{pin}`")), room);
    if newer_pins.len() > named.len() {
        named.push("more".into());
    }
    format!(
        "{NOTICE_START}keeps this as it was approved.** \
         What is newer waits for the next pull request: {}. \
         Merge this one, or dismiss the approval to have it updated.",
        named.join(", ")
    )
}

/// Says why tagpin cannot update a branch that has a person's work on it.
pub fn cannot_update_notice(cause: &str, room: usize) -> String {
    let mut cause = prose(cause);
    if cause.len() + OWN_WORDS_BYTES > room {
        cause = "the new changes do not fit on top of them".into();
    }
    format!(
        "{NOTICE_START}cannot bring this up to date:** \
         the branch has commits by someone else, and {cause}. \
         Merge or close it, or take those commits off the branch, and tagpin goes on."
    )
}
