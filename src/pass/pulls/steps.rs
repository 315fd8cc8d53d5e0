//! From one pull request as it is and as it should be, to the writes that lead there. Nothing here does I/O.

use super::marker::Body;
use crate::history::ObjectId;

/// One write. They come in an order that is safe to stop in, and the next pass makes those that are missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Disarm,
    Push,
    /// Writes the text afresh, and opens the pull request if there is none.
    Describe,
    /// Adds labels and reviewers.
    Request,
    Arm,
    /// Writes the notice and the record, if they differ from what the body has.
    Save,
}

/// What a pull request should be.
#[derive(Debug, Clone, Default)]
pub struct Aim {
    /// `None` leaves its branch and text as they are.
    pub content: Option<Content>,
    pub notice: Option<String>,
    pub auto_merge: bool,
}

#[derive(Debug, Clone)]
pub struct Content {
    /// The branch's head, if it holds the edits already.
    pub head: Option<ObjectId>,
    /// A fingerprint of the edits.
    pub shown: String,
    /// And of their verdicts.
    pub gates: String,
    /// A site that is held or failed has lost its verdicts, which is no reason to write.
    pub has_all_verdicts: bool,
    /// And of the labels and reviewers, if there are any.
    pub requested: Option<String>,
    /// The registry now describes an image that it could not when the text was written.
    pub knows_more: bool,
}

/// `body` is that of the open pull request, if there is one.
pub fn steps(body: Option<&Body>, aim: &Aim) -> Vec<Step> {
    let record = body.map(|body| &body.record);
    let may_be_armed = record.is_some_and(|record| record.auto_merge);
    let mut steps = Vec::new();
    let mut add = |step, is_needed: bool| steps.extend(is_needed.then_some(step));
    // Some forges keep auto-merge across a push, but whoever armed it has not seen the new edits.
    let replaces = aim
        .content
        .as_ref()
        .zip(record)
        .is_some_and(|(content, record)| {
            content.head.is_none() && (may_be_armed || content.shown != record.shown)
        });
    add(Step::Disarm, replaces || (may_be_armed && !aim.auto_merge));
    if let Some(content) = &aim.content {
        let is_described = record.is_some_and(|record| {
            record.shown == content.shown
                && (record.gates == content.gates || !content.has_all_verdicts)
        });
        let describes = !is_described || content.knows_more;
        // Only what the body says may be armed is ever disarmed, so it says so first.
        add(Step::Save, aim.auto_merge && !may_be_armed && !describes);
        add(Step::Push, content.head.is_none());
        add(Step::Describe, describes);
        add(
            Step::Request,
            content.requested.is_some()
                && content.requested != record.and_then(|r| r.requested.clone()),
        );
        // Arming once for each head leaves it off where a person has cancelled it.
        add(
            Step::Arm,
            aim.auto_merge
                && (content.head.is_none() || content.head != record.and_then(|r| r.armed)),
        );
    }
    let is_stale = body.is_some_and(|body| body.notice != aim.notice || body.record.withdrawn);
    if is_stale || !steps.is_empty() {
        steps.push(Step::Save);
    }
    steps
}
