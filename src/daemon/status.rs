//! What `/api/v1/status` serves and the page shows: the JSON report, and the daemon's own state.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::board::{Board, Role};
use super::desk::Record;
use crate::decide::{Outcome, PullLink};
use crate::report::json::Document;

/// The outcomes that `run` gives, the most pressing first.
pub const OUTCOMES: [Outcome; 5] = [
    Outcome::Failed,
    Outcome::Held,
    Outcome::Update,
    Outcome::Current,
    Outcome::Skipped,
];

/// The board at one moment. Reports are shared, so it is cheap to take.
pub struct Snapshot {
    time: DateTime<Utc>,
    role: Role,
    dry_run: bool,
    warnings: Vec<String>,
    records: Vec<(String, Record)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status<'a> {
    #[serde(flatten)]
    pub report: Document<'a>,
    pub time: DateTime<Utc>,
    pub role: &'static str,
    pub leader: Option<&'a str>,
    pub dry_run: bool,
    /// What is wrong with the daemon itself.
    pub warnings: &'a [String],
    pub repositories: Vec<Repository<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Repository<'a> {
    name: &'a str,
    branch: Option<&'a str>,
    commit: Option<String>,
    failing: bool,
    running: bool,
    last_pass: Option<DateTime<Utc>>,
    last_pass_seconds: Option<f64>,
    last_success: Option<DateTime<Utc>>,
    next_pass: Option<DateTime<Utc>>,
    sites_read: Option<DateTime<Utc>>,
    sites: BTreeMap<&'static str, usize>,
    pull_requests: Vec<&'a PullLink>,
    recent_commits: Vec<Commit<'a>>,
}

#[derive(Serialize)]
struct Commit<'a> {
    id: String,
    subject: &'a str,
    time: DateTime<Utc>,
}

impl Snapshot {
    pub fn of(board: &Board) -> Self {
        let receivers = board.notifier.troubles();
        let state = board.state();
        let invalid = state
            .config_error
            .iter()
            .map(|error| format!("The config in force is an earlier one: {error}"));
        let restart = state
            .needs_restart
            .iter()
            .map(|key| format!("`{key}` has changed; restart tagpin to apply it"));
        Self {
            time: Utc::now(),
            role: state.role.clone(),
            dry_run: board.dry_run,
            warnings: state
                .lease_error
                .iter()
                .cloned()
                .chain(invalid)
                .chain(restart)
                .chain(receivers)
                .collect(),
            records: state
                .desks
                .iter()
                .map(|(name, desk)| (name.clone(), desk.record()))
                .collect(),
        }
    }

    pub fn status(&self) -> Status<'_> {
        let (role, leader) = match &self.role {
            Role::Alone => ("single", None),
            Role::Leader(identity) => ("leader", Some(identity.as_str())),
            Role::Standby(leader) => ("standby", leader.as_deref()),
        };
        Status {
            report: Document::new(
                self.records
                    .iter()
                    .map(|(_, record)| record.report.as_ref()),
            ),
            time: self.time,
            role,
            leader,
            dry_run: self.dry_run,
            warnings: &self.warnings,
            repositories: self
                .records
                .iter()
                .map(|(name, record)| Repository::new(name, record))
                .collect(),
        }
    }
}

impl<'a> Repository<'a> {
    fn new(name: &'a str, record: &'a Record) -> Self {
        let (report, tip) = (&record.report, record.report.tip.as_ref());
        let head = report.head().map(|head| head.commit);
        let commits = record.recent_commits.iter();
        Self {
            name,
            branch: tip.map(|tip| tip.branch.as_str()),
            commit: head.map(|head| head.to_string()),
            failing: report.failure.is_some(),
            running: record.busy_since.is_some(),
            last_pass: record.last_pass.map(|(ended, _)| ended),
            last_pass_seconds: record.last_pass.map(|(_, duration)| duration.as_secs_f64()),
            last_success: record.last_success,
            next_pass: record.next_pass,
            sites_read: record.read,
            sites: OUTCOMES
                .into_iter()
                .map(|outcome| (outcome.word(), report.count(outcome)))
                .collect(),
            pull_requests: report.pull_requests.iter().map(AsRef::as_ref).collect(),
            recent_commits: commits
                .map(|(time, commit)| Commit {
                    id: commit.id.to_string(),
                    subject: &commit.subject,
                    time: *time,
                })
                .collect(),
        }
    }
}
