//! The notices that tagpin puts above a pull request's description. Each is one line.

use std::collections::BTreeSet;

use super::markdown::prose;

/// How each notice starts, so that it can be told from the text below it.
pub const NOTICE_START: &str = "> **tagpin ";

/// No notice is longer than this, in bytes.
pub const NOTICE_ROOM: usize = 2000;

const MAX_REASONS: usize = 3;
/// A reason or a cause grows where it is quoted. If it grows past its limit, it is left out.
const MAX_REASON_BYTES: usize = NOTICE_ROOM / (MAX_REASONS + 1);
const MAX_CAUSE_BYTES: usize = NOTICE_ROOM / 2;

/// Says that tagpin has closed the pull request, and why.
pub fn withdrawal_notice(reasons: &BTreeSet<String>) -> String {
    let reasons: Vec<String> = reasons
        .iter()
        .take(MAX_REASONS)
        .map(|reason| prose(reason))
        .filter(|reason| reason.len() <= MAX_REASON_BYTES)
        .collect();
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
pub fn approved_notice(newer_pins: &BTreeSet<String>) -> String {
    let named = newer_pins.iter().take(MAX_REASONS);
    let mut named: Vec<String> = named.map(|pin| format!("`{pin}`")).collect();
    if newer_pins.len() > MAX_REASONS {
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
pub fn cannot_update_notice(cause: &str) -> String {
    let mut cause = prose(cause);
    if cause.len() > MAX_CAUSE_BYTES {
        cause = "the new changes do not fit on top of them".into();
    }
    format!(
        "{NOTICE_START}cannot bring this up to date:** \
         the branch has commits by someone else, and {cause}. \
         Merge or close it, or take those commits off the branch, and tagpin goes on."
    )
}
