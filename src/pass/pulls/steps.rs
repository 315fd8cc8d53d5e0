//! Lists the writes that take one pull request from what it is to what it should be. It does no
//! I/O.
//!
//! The order of the steps makes a crash at any point safe. Each part of a pull request is compared
//! on its own, so the next pass finds the writes that are still missing.

use super::marker::{MarkerRecord, PullBody};
use crate::history::ObjectId;

/// One write to a pull request or to its branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Turns auto-merge off.
    Disarm,
    /// Commits the edits, and pushes the branch.
    Push,
    /// Writes the title and the text anew, and opens the pull request if there is none.
    Describe,
    /// Adds labels and reviewers.
    Request,
    /// Turns auto-merge on.
    Arm,
    /// Writes the notice and the marker, if they differ from what the body has.
    Save,
}

/// What a pull request should be. The writer fills it in, and [`steps`] compares it with the body.
#[derive(Debug, Clone, Default)]
pub struct DesiredPull {
    /// `None` leaves the branch and the text as they are.
    pub content: Option<DesiredContent>,
    pub notice: Option<String>,
    pub auto_merge: bool,
}

/// What a pull request should hold and say, in a form that can be compared with its marker.
#[derive(Debug, Clone)]
pub struct DesiredContent {
    /// The branch's head if it holds the edits already, and `None` if they have to be pushed.
    pub head: Option<ObjectId>,
    /// True if a person has changed the branch since tagpin built it.
    pub is_persons_head: bool,
    /// `None` unless a template shapes the title.
    pub title_fingerprint: Option<String>,
    pub edits_fingerprint: String,
    pub verdicts_fingerprint: String,
    /// False if a site is held or failed. It has then lost its verdicts, which is no reason to
    /// write the text again. It is false too while new verdicts must wait for the registry.
    pub has_all_verdicts: bool,
    /// A fingerprint of the labels and reviewers. `None` if there are none.
    pub requests_fingerprint: Option<String>,
    /// True if the registry describes an image that it could not when the text was written.
    pub has_more_details: bool,
}

/// The writes that are needed, in their order. `body` is that of the open pull request, if any.
pub fn steps(body: Option<&PullBody>, desired: &DesiredPull) -> Vec<Step> {
    let record = body.map(|body| &body.record);
    let mut steps = Vec::new();
    if record.is_some_and(|record| must_disarm(record, desired)) {
        steps.push(Step::Disarm);
    }
    if let Some(content) = &desired.content {
        steps.extend(content_steps(record, content, desired.auto_merge));
    }
    let is_body_stale =
        body.is_some_and(|body| body.notice != desired.notice || body.record.withdrawn);
    if is_body_stale || !steps.is_empty() {
        steps.push(Step::Save);
    }
    steps
}

fn must_disarm(record: &MarkerRecord, desired: &DesiredPull) -> bool {
    if record.may_be_armed && !desired.auto_merge {
        return true;
    }
    let Some(content) = &desired.content else {
        return false;
    };
    // Some forges keep auto-merge across a push, but whoever armed it has not seen the new edits.
    let will_push = content.head.is_none();
    let has_new_edits = content.edits_fingerprint != record.edits_fingerprint;
    will_push && (record.may_be_armed || has_new_edits)
}

/// The writes that bring the branch, the text, the requests and auto-merge up to date.
fn content_steps(
    record: Option<&MarkerRecord>,
    content: &DesiredContent,
    auto_merge: bool,
) -> Vec<Step> {
    let must_push = content.head.is_none();
    let is_described = record.is_some_and(|record| describes(record, content));
    let must_describe = !is_described || content.has_more_details;
    let may_be_armed = record.is_some_and(|record| record.may_be_armed);
    let requested = record.and_then(|record| record.requests_fingerprint.as_ref());
    let armed_head = record.and_then(|record| record.armed_head);

    let mut steps = Vec::new();
    // A later pass disarms only what the marker says may be armed, so the marker must say so before
    // auto-merge is armed. `Describe` writes the marker too.
    if auto_merge && !may_be_armed && !must_describe {
        steps.push(Step::Save);
    }
    if must_push {
        steps.push(Step::Push);
    }
    if must_describe {
        steps.push(Step::Describe);
    }
    if let Some(requests) = &content.requests_fingerprint
        && Some(requests) != requested
    {
        steps.push(Step::Request);
    }
    // Auto-merge is armed once for each of our pushes, so it stays off where a person has cancelled
    // it.
    let was_armed_before = if content.is_persons_head {
        armed_head.is_some()
    } else {
        armed_head == content.head
    };
    if auto_merge && (must_push || !was_armed_before) {
        steps.push(Step::Arm);
    }
    steps
}

/// Whether the text that was written with this record describes the content.
fn describes(record: &MarkerRecord, content: &DesiredContent) -> bool {
    let has_new_wording = record.verdicts_fingerprint != content.verdicts_fingerprint
        || record.title_fingerprint != content.title_fingerprint;
    let must_reword = content.has_all_verdicts && has_new_wording;
    record.edits_fingerprint == content.edits_fingerprint && !must_reword
}
