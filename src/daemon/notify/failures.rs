//! Follows failures from one pass to the next, so that each is notified when it begins and ends.
//!
//! A failure that is missing from a report has not always ended: the pass may have been unable to
//! look, because the fetch failed or a file does not parse.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::audience::Audience;
use super::notification::NotifiedFailure;
use crate::config::OwnConfig;
use crate::decide::health::HealthState;
use crate::decide::vanished::PINNED_DIGEST_GONE;
use crate::decide::{Outcome, PlanEntry};
use crate::failure::Failure;
use crate::outside::cluster::ClusterFailed;
use crate::pass::PinsNotKept;
use crate::report::Report;
use crate::scan::Subject;

/// The subject of a failure of the whole pass.
const BRANCH_SUBJECT: &str = "the branch";
/// The subject of a failure beside the work on the branch.
const PULL_REQUESTS_SUBJECT: &str = "pull requests and state";

/// The failures of one repository that have begun and not ended. They are part of its
/// `NotifiedState`, and are saved with it.
///
/// A failure is identified by its subject, which is an image, a file's path or one of the two
/// constants above. So a failure whose message changes is still the same failure.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OngoingFailures {
    /// By subject, the message that each failure began with.
    #[serde(rename = "failures")]
    messages: BTreeMap<String, String>,
    /// By subject, the files in which each failing image is written.
    #[serde(default)]
    files: BTreeMap<String, BTreeSet<String>>,
}

impl OngoingFailures {
    /// The failures that are ongoing after the pass that gave `report`.
    pub fn after(&self, report: &Report, audience: &Audience) -> Self {
        let mut after = self.not_rechecked_by(report);
        if audience.hears_everything() {
            after.add_failures_of_pass(report, self);
        }
        for problem in &report.plan.problems {
            if audience.hears_of_problem(problem, report) {
                after.add(problem.path.to_string(), problem.message.clone(), self);
            }
        }
        let entries = report.plan.entries().iter();
        for entry in entries.filter(|entry| audience.hears_of(&entry.site.path)) {
            let health = entry.decision.health.as_ref();
            if let Some(health) = health.filter(|health| health.state == HealthState::Failed) {
                let subject = format!("the rollout of {} in {}", entry.label(), entry.site.path);
                after.add(subject, health.reason.clone(), self);
            }
            if has_failure_of_its_own(entry, report) {
                let files = after.files.entry(entry.label()).or_default();
                files.insert(entry.site.path.to_string());
                after.add(entry.label(), entry.decision.reason.to_string(), self);
            }
            if entry.decision.has_vanished_pin && !entry.is_push() {
                after.add_vanished_pin(entry, self);
            }
        }
        after
    }

    /// Adds the failures that belong to no file.
    fn add_failures_of_pass(&mut self, report: &Report, before: &Self) {
        if let Some(failure) = &report.failure {
            self.add(BRANCH_SUBJECT.into(), failure.to_string(), before);
        }
        for failure in report.other_failures.iter().chain(&report.blocker) {
            self.add(subject_of(failure), failure.to_string(), before);
        }
    }

    /// The failures that are in `self` and not in `other`.
    pub fn missing_from(&self, other: &Self) -> Vec<NotifiedFailure> {
        let mut missing = Vec::new();
        for (subject, message) in &self.messages {
            if !other.messages.contains_key(subject) {
                missing.push(NotifiedFailure {
                    subject: subject.clone(),
                    message: message.clone(),
                });
            }
        }
        missing
    }

    /// Adds a failure, unless its subject has one. One that was ongoing `before` keeps its message.
    fn add(&mut self, subject: String, message: String, before: &Self) {
        let first_message = before.messages.get(&subject).cloned().unwrap_or(message);
        self.messages.entry(subject).or_insert(first_message);
    }

    /// Adds that the site pins a digest which is gone, unless its image's own failure says so.
    fn add_vanished_pin(&mut self, entry: &PlanEntry, before: &Self) {
        let message = self.messages.get(&entry.label());
        if message.is_some_and(|message| message.contains(PINNED_DIGEST_GONE)) {
            return;
        }
        let subject = format!("the pinned digest of {}", entry.label());
        self.add(subject, entry.decision.reason.to_string(), before);
    }

    /// The failures of which the report cannot say whether they have ended.
    fn not_rechecked_by(&self, report: &Report) -> Self {
        let mut kept = self.clone();
        if report.failure.is_some() {
            return kept;
        }
        let problems = report.plan.problems.iter();
        let broken_files: BTreeSet<&str> = problems.map(|problem| &*problem.path).collect();
        if broken_files.iter().any(|path| OwnConfig::is_at(path)) {
            // Without the repository's own config no site is checked, but the fetch has worked.
            kept.messages.remove(BRANCH_SUBJECT);
            kept.messages.remove(PULL_REQUESTS_SUBJECT);
            return kept;
        }
        for (image, paths) in &mut kept.files {
            paths.retain(|path| may_be_hidden(image, path, &broken_files, report));
        }
        kept.files.retain(|_, paths| !paths.is_empty());
        kept.messages
            .retain(|subject, _| kept.files.contains_key(subject));
        kept
    }
}

/// The subject of a failure that belongs to no site.
fn subject_of(failure: &Failure) -> String {
    if let Some(failed) = failure.find::<ClusterFailed>() {
        format!("cluster {}", failed.cluster)
    } else if let Some(failed) = failure.find::<PinsNotKept>() {
        format!("the keep-tags of {}", failed.image)
    } else {
        PULL_REQUESTS_SUBJECT.into()
    }
}

/// True if the site failed, and not merely because the whole pass did.
fn has_failure_of_its_own(entry: &PlanEntry, report: &Report) -> bool {
    let shares_cause_with_pass = report.failure.is_some() && report.failure == entry.decision.cause;
    entry.decision.outcome == Outcome::Failed && !shares_cause_with_pass
}

/// True if the file at `path` may still hold `image`, though the pass did not see it there.
fn may_be_hidden(image: &str, path: &str, broken_files: &BTreeSet<&str>, report: &Report) -> bool {
    if broken_files.is_empty() {
        return false;
    }
    if broken_files.contains(path) {
        return true;
    }
    // A file that does not parse can keep a site in another file from being understood. That site
    // is skipped, and may be the image's.
    let mut has_skipped_site = false;
    for entry in entries_in_file(report, path) {
        if entry.settings.stopped_by().is_some() {
            return true;
        }
        if matches!(entry.site.subject, Subject::Skipped { .. }) {
            has_skipped_site = true;
        } else if entry.label() == image {
            return false;
        }
    }
    has_skipped_site
}

/// A plan's entries are sorted by path, so those of one file stand together.
fn entries_in_file<'a>(report: &'a Report, path: &str) -> &'a [PlanEntry] {
    let entries = report.plan.entries();
    let start = entries.partition_point(|entry| *entry.site.path < *path);
    let end = entries.partition_point(|entry| *entry.site.path <= *path);
    &entries[start..end]
}
