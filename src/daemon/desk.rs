//! One repository's place between its loop and the ports. It outlives a reload.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use prometheus_client::metrics::histogram::Histogram;
use tokio::sync::Notify;

use super::hints::Hints;
use super::lock;
use super::tracked::{Concern, Tracked};
use crate::report::Report;
use crate::report::commit::Commit;

const RECENT_COMMITS: usize = 5;
const DURATION_BUCKETS: [f64; 10] = [0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0];

pub struct Desk {
    record: Mutex<Record>,
    inbox: Mutex<Inbox>,
    bell: Notify,
    pub durations: Histogram,
}

/// What the passes so far came to.
#[derive(Clone, Default)]
pub struct Record {
    /// If the last pass could not read the branch, its sites are those of the last that could.
    pub report: Arc<Report>,
    pub busy_since: Option<Instant>,
    pub last_pass: Option<(DateTime<Utc>, Duration)>,
    pub last_success: Option<DateTime<Utc>>,
    pub next_pass: Option<DateTime<Utc>>,
    /// When the sites were read.
    pub read: Option<DateTime<Utc>>,
    /// The newest first.
    pub recent_commits: VecDeque<(DateTime<Utc>, Commit)>,
    pub successes: u64,
    pub failures: u64,
    pub commits: u64,
}

#[derive(Default)]
struct Inbox {
    /// None while a pass is finding that out.
    tracked: Option<Tracked>,
    hints: Hints,
    arrivals: Option<Arrivals>,
}

/// When the first and the last of the waiting events came.
#[derive(Clone, Copy)]
pub struct Arrivals {
    pub first: Instant,
    pub last: Instant,
}

impl Default for Desk {
    fn default() -> Self {
        let durations = Histogram::new(DURATION_BUCKETS);
        Self {
            record: Mutex::default(),
            inbox: Mutex::default(),
            bell: Notify::new(),
            durations,
        }
    }
}

impl Desk {
    pub fn record(&self) -> Record {
        lock(&self.record).clone()
    }

    /// Says whether the hints may concern this repository. During a pass all may, and they are sifted after it.
    pub fn deliver(&self, hints: &Hints, at: Instant) -> bool {
        let mut inbox = lock(&self.inbox);
        if inbox
            .tracked
            .as_ref()
            .is_some_and(|tracked| tracked.concern(hints).is_none())
        {
            return false;
        }
        inbox.hints.merge(hints.clone());
        let known = inbox.arrivals.unwrap_or(Arrivals {
            first: at,
            last: at,
        });
        inbox.arrivals = Some(Arrivals {
            first: known.first,
            last: known.last.max(at),
        });
        self.bell.notify_one();
        true
    }

    /// Waits until there may be something to [`take`](Self::take).
    pub async fn rung(&self) {
        self.bell.notified().await;
    }

    pub fn take(&self) -> Option<(Concern, Arrivals)> {
        let mut inbox = lock(&self.inbox);
        let (hints, arrivals) = (std::mem::take(&mut inbox.hints), inbox.arrivals.take()?);
        Some((inbox.tracked.as_ref()?.concern(&hints)?, arrivals))
    }

    pub fn begin(&self) {
        lock(&self.inbox).tracked = None;
        lock(&self.record).busy_since = Some(Instant::now());
    }

    /// Gives the report as it is now shown.
    pub fn end(
        &self,
        mut report: Report,
        tracked: Tracked,
        next_pass: Option<DateTime<Utc>>,
    ) -> Arc<Report> {
        lock(&self.inbox).tracked = Some(tracked);
        let (mut record, now) = (lock(&self.record), Utc::now());
        let duration = record
            .busy_since
            .take()
            .map(|since| since.elapsed())
            .unwrap_or_default();
        self.durations.observe(duration.as_secs_f64());
        (record.last_pass, record.next_pass) = (Some((now, duration)), next_pass);
        if report.failure.is_some() {
            record.failures += 1;
        } else {
            (record.successes, record.last_success) = (record.successes + 1, Some(now));
        }
        if report.tip.is_some() {
            record.read = Some(now);
        } else {
            let Report {
                plan,
                pull_requests,
                diff,
                ..
            } = Report::clone(&record.report);
            report = Report {
                plan,
                tip: record.report.head(),
                pull_requests,
                diff,
                ..report
            };
        }
        record.commits += report.commits.len() as u64;
        for commit in &report.commits {
            record.recent_commits.push_front((now, commit.clone()));
            record.recent_commits.truncate(RECENT_COMMITS);
        }
        record.report = Arc::new(report);
        Arc::clone(&record.report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::ObjectId;
    use crate::report::BranchHead;

    #[test]
    fn a_failed_fetch_leaves_the_branch_shown_at_our_last_push() {
        let [fetched, pushed]: [ObjectId; 2] =
            ["1", "2"].map(|digit| digit.repeat(40).parse().unwrap());
        let tip = Some(BranchHead {
            branch: "main".into(),
            commit: fetched,
        });
        let pushing = Report {
            tip,
            commits: vec![Commit {
                id: pushed,
                subject: "Pin".into(),
            }],
            ..Report::default()
        };
        let (desk, failing) = (
            Desk::default(),
            Report {
                failure: Some(crate::testing::outage("no answer")),
                ..Report::default()
            },
        );
        for report in [pushing, failing] {
            let tracked = Tracked::new(&report, Default::default(), &[]);
            assert_eq!(
                desk.end(report, tracked, None).head().unwrap().commit,
                pushed
            );
        }
    }
}
