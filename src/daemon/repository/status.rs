//! Records what one repository's passes have come to.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::hold_totals::{self, HoldTotals};
use crate::pass::log::RecentChange;
use crate::report::Report;
use crate::report::commit::Commit;

const MAX_RECENT_COMMITS: usize = 5;

/// The results of one repository's passes so far. Its loop updates it after each pass, and the
/// status page, the metrics and the probes read it.
#[derive(Clone, Default)]
pub struct RepositoryStatus {
    /// The last pass's report. If that pass could not read the branch, the sites are those of the
    /// last pass that could.
    pub report: Arc<Report>,
    /// When the running pass began. `None` between passes.
    pub running_since: Option<Instant>,
    /// `None` until the first pass has ended.
    pub last_pass: Option<PassTiming>,
    pub last_success: Option<DateTime<Utc>>,
    pub next_pass: Option<DateTime<Utc>>,
    /// When the sites in `report` were read.
    pub sites_read: Option<DateTime<Utc>>,
    /// The last few commits that tagpin pushed, the newest first.
    pub recent_commits: VecDeque<PushedCommit>,
    /// The branch's latest commits by anybody, as git has them, the newest first.
    pub history: Arc<[RecentChange]>,
    pub holds: HoldTotals,
    pub successful_passes: u64,
    pub failed_passes: u64,
    pub commit_count: u64,
    /// How many sites were rolled back, by a push or in a new pull request.
    pub rollback_count: u64,
}

#[derive(Clone, Copy)]
pub struct PassTiming {
    pub ended: DateTime<Utc>,
    pub duration: Duration,
}

#[derive(Clone)]
pub struct PushedCommit {
    /// When the pass that pushed the commit ended.
    pub time: DateTime<Utc>,
    pub commit: Commit,
}

impl RepositoryStatus {
    /// Adds a pass that took `duration` and has ended `now`.
    pub fn record_pass(&mut self, mut report: Report, duration: Duration, now: DateTime<Utc>) {
        self.last_pass = Some(PassTiming {
            ended: now,
            duration,
        });
        if report.failure.is_some() {
            self.failed_passes += 1;
        } else {
            self.successful_passes += 1;
            self.last_success = Some(now);
        }
        let has_read_branch = report.tip.is_some();
        if has_read_branch {
            self.sites_read = Some(now);
            self.count_rollbacks(&report);
        } else {
            self.copy_last_known_branch(&mut report);
        }
        for commit in &report.commits {
            self.record_commit(commit, now);
        }
        let entries = report.plan.entries().iter();
        let holds = entries.filter_map(|entry| entry.decision.hold_details.as_deref());
        self.holds = hold_totals::sum_up(holds, &self.holds, now);
        self.report = Arc::new(report);
    }

    fn count_rollbacks(&mut self, report: &Report) {
        for entry in report.plan.updates().filter(|entry| entry.is_rollback()) {
            let is_new = match &entry.pull_request {
                _ if entry.is_push() => !report.commits.is_empty(),
                Some(pull) => !self.report.pull_requests.contains(pull),
                None => false,
            };
            self.rollback_count += u64::from(is_new);
        }
    }

    /// Fills in a report that lacks the branch with what the last report said about the branch.
    fn copy_last_known_branch(&self, report: &mut Report) {
        let last = &self.report;
        report.plan = last.plan.clone();
        report.tip = last.head();
        report.pull_requests.clone_from(&last.pull_requests);
        report.diff.clone_from(&last.diff);
    }

    fn record_commit(&mut self, commit: &Commit, time: DateTime<Utc>) {
        let commit = commit.clone();
        self.commit_count += 1;
        self.recent_commits
            .push_front(PushedCommit { time, commit });
        self.recent_commits.truncate(MAX_RECENT_COMMITS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::repository::{Dependencies, RepositoryState};
    use crate::history::ObjectId;
    use crate::report::BranchHead;
    use crate::testing::outage;

    #[test]
    fn a_failed_fetch_leaves_the_branch_shown_at_our_last_push() {
        let fetched: ObjectId = "1".repeat(40).parse().unwrap();
        let pushed: ObjectId = "2".repeat(40).parse().unwrap();
        let pushing = Report {
            tip: Some(BranchHead {
                branch: "main".into(),
                commit: fetched,
            }),
            commits: vec![Commit {
                id: pushed,
                subject: "Pin".into(),
                paths: ["web.yaml".into()].into(),
            }],
            ..Report::default()
        };
        let failing = Report {
            failure: Some(outage("no answer")),
            ..Report::default()
        };
        let repository = RepositoryState::default();
        for report in [pushing, failing] {
            let dependencies = Dependencies::new(&report, Default::default(), &[]);
            let shown = repository.end_pass(report, dependencies, None);
            assert_eq!(shown.head().unwrap().commit, pushed);
        }
    }
}
