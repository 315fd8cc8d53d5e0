//! The state that the fake forges share: pull requests over a real repository.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;

use super::{Kind, Pull, State};
use crate::support::git_server::Remote;

/// The token that a fake accepts at first.
pub const TOKEN: &str = "forge-s3cret";
/// The name of tagpin's user.
pub const TAGPIN_USER: &str = "tagpin-bot";

/// All that a fake forge knows. Its API changes this for tagpin, and [`Fake`](super::Fake) changes
/// it for the person.
pub struct Model {
    kind: Kind,
    pub remote: Arc<Remote>,
    /// Every pull request. Number 1 comes first.
    pub records: Vec<PullRecord>,
    /// If true, a pull request waits for a check before it is merged automatically.
    pub requires_check: bool,
    /// If true, a pull request that is behind its base cannot be merged.
    pub requires_latest_base: bool,
    /// True if there is a merge queue, which GitLab calls a merge train.
    pub has_queue: bool,
    /// If true, GitLab merges only what it was asked to squash.
    pub requires_squash: bool,
    /// If true, anybody may read the repository and comment there.
    pub is_public: bool,
    /// The rules of GitHub's rulesets for the base, as its API lists them.
    pub rules: Vec<Value>,
    /// The commits whose check has passed.
    pub passed_commits: HashSet<String>,
    /// The one token that is accepted.
    pub token: String,
    /// The user to whom that token belongs.
    pub user: String,
    /// The GitHub App that tagpin logs in as, if one is installed.
    pub app: Option<GitHubApp>,
    /// What GitHub does wrong when it is asked to make a tree or a commit.
    pub object_fault: Option<super::ObjectFault>,
    /// The time of the latest change. Each change moves it on, so no two have the same time.
    clock: DateTime<Utc>,
}

/// A pull request, with the facts that the API shows to tagpin but tests do not compare.
#[derive(Clone, Default)]
pub struct PullRecord {
    pub pull: Pull,
    pub author: String,
    pub is_from_fork: bool,
    /// The branch that it asks to be merged into.
    pub base: String,
    /// The id of the newest commit of its own branch.
    pub head: String,
    pub merge_commit: Option<String>,
    pub created: DateTime<Utc>,
    pub updated: DateTime<Utc>,
    /// When it was last closed without a merge.
    pub closed: Option<DateTime<Utc>>,
    /// The person who closed it, if one did.
    pub closed_by: Option<&'static str>,
    /// The head whose trial merge last passed a pipeline on GitLab.
    pub trial_merged_head: Option<String>,
    pub approval: Option<Approval>,
    pub queue_state: QueueState,
    /// The tip of the base for which GitHub last worked out whether it can be merged.
    pub tested_base: Option<String>,
    /// True once GitLab has been asked to squash it.
    pub squash: bool,
    /// GitLab's last note about auto-merge.
    pub system_note: Option<SystemNote>,
}

/// How a pull request whose auto-merge is on stands to the merge queue.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum QueueState {
    /// It is merged directly once it is ready.
    #[default]
    Bypasses,
    JoinsWhenReady,
    Queued,
}

/// A note in which GitLab records what somebody did.
#[derive(Clone)]
pub struct SystemNote {
    pub author: String,
    pub body: &'static str,
}

/// What has become of the one reviewer's approval.
#[derive(Clone, Copy, PartialEq)]
pub enum Approval {
    Standing,
    Dismissed,
}

/// An installed GitHub App, which trades a signed JWT for a token.
pub struct GitHubApp {
    pub public_key: Vec<u8>,
    pub token_life: TimeDelta,
    pub tokens_issued: usize,
}

/// Why a pull request could not be opened.
#[derive(Debug)]
pub enum OpenError {
    /// Its branch or its base does not exist.
    NoBranch,
    /// Another is open between the same branches.
    Duplicate,
}

/// The order of a list of pull requests.
#[derive(Clone, Copy, PartialEq)]
pub enum SortBy {
    Creation,
    LastChange,
}

impl PullRecord {
    fn duplicates(&self, other: &Self) -> bool {
        self.pull.state == other.pull.state
            && self.pull.branch == other.pull.branch
            && self.base == other.base
            && self.is_from_fork == other.is_from_fork
    }

    /// The id of the repository that holds its branch. The forge's own repository is 1.
    pub fn source_repository_id(&self) -> u8 {
        if self.is_from_fork { 2 } else { 1 }
    }

    /// The description, which both APIs show as `null` if it is empty.
    pub fn description(&self) -> Option<&str> {
        if self.pull.body.is_empty() {
            None
        } else {
            Some(&self.pull.body)
        }
    }
}

impl Model {
    pub fn new(kind: Kind, remote: Arc<Remote>) -> Self {
        Self {
            kind,
            requires_latest_base: false,
            has_queue: false,
            requires_squash: false,
            is_public: false,
            rules: Vec::new(),
            remote,
            records: Vec::new(),
            requires_check: false,
            passed_commits: HashSet::new(),
            token: TOKEN.into(),
            user: TAGPIN_USER.into(),
            app: None,
            object_fault: None,
            clock: DateTime::default(),
        }
    }

    /// The id of each branch's newest commit, by the branch's name.
    pub fn branches(&self) -> HashMap<String, String> {
        let format = "--format=%(refname:strip=2) %(objectname)";
        let listing = self.remote.git(&["for-each-ref", format, "refs/heads"]);
        listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, id)| (name.into(), id.into()))
            .collect()
    }

    /// Does what a forge does by itself: it follows pushes, closes a pull request whose branch is
    /// gone, and merges one that was waiting for its check.
    pub fn catch_up(&mut self) {
        let branches = self.branches();
        let open: Vec<_> = self
            .records
            .iter()
            .filter(|record| record.pull.state == State::Open && !record.is_from_fork)
            .cloned()
            .collect();
        for record in open {
            let number = record.pull.number;
            let Some(pushed) = branches.get(&record.pull.branch) else {
                if !matches!(self.kind, Kind::BitbucketCloud | Kind::Azure) {
                    self.close(number);
                }
                continue;
            };
            let was_pushed = *pushed != record.head;
            if was_pushed {
                self.edit(number).head = pushed.clone();
            }
            if !record.pull.auto_merge {
                continue;
            }
            if self.kind == Kind::GitLab && (was_pushed || self.must_catch_up(&record)) {
                let user = self.user.clone();
                self.end_auto_merge(
                    number,
                    &user,
                    "aborted the automatic merge because of a push",
                );
            } else if self.kind == Kind::BitbucketDataCenter && was_pushed {
                self.edit(number).pull.auto_merge = false;
            } else if !was_pushed && self.requires_check && self.is_ready(&record) {
                self.merge_or_enqueue(&record);
            }
        }
    }

    /// Whether the base demands that the branch be brought up to date.
    pub fn must_catch_up(&self, record: &PullRecord) -> bool {
        if !self.requires_latest_base {
            return false;
        }
        let missing = format!("{}..{}", record.head, record.base);
        !self.remote.git(&["rev-list", &missing]).is_empty()
    }

    /// Whether the pull request has all that its base requires.
    pub fn is_ready(&self, record: &PullRecord) -> bool {
        let lacks_check = self.requires_check && !self.passed_commits.contains(&record.head);
        !lacks_check && !self.must_catch_up(record)
    }

    /// Does what auto-merge does with a pull request that is ready.
    pub fn merge_or_enqueue(&mut self, record: &PullRecord) {
        let number = record.pull.number;
        match record.queue_state {
            QueueState::Queued => {}
            QueueState::JoinsWhenReady => self.edit(number).queue_state = QueueState::Queued,
            QueueState::Bypasses if self.requires_squash && !record.squash => {}
            QueueState::Bypasses => self.merge(number),
        }
    }

    pub fn end_auto_merge(&mut self, number: u64, author: &str, note: &'static str) {
        let record = self.edit(number);
        record.pull.auto_merge = false;
        record.queue_state = QueueState::Bypasses;
        record.system_note = Some(SystemNote {
            author: author.into(),
            body: note,
        });
    }

    pub fn cancel_auto_merge(&mut self, number: u64, author: &str) {
        self.end_auto_merge(number, author, "canceled the automatic merge");
    }

    /// A copy of the pull request whose number is written in a request.
    pub fn find(&self, number: &str) -> Option<PullRecord> {
        let number: usize = number.parse().ok()?;
        let index = number.checked_sub(1)?;
        self.records.get(index).cloned()
    }

    /// Marks a pull request as the latest to change, and gives it to be changed.
    pub fn edit(&mut self, number: u64) -> &mut PullRecord {
        self.clock += TimeDelta::seconds(10);
        let record = &mut self.records[number as usize - 1];
        record.updated = self.clock;
        record
    }

    /// Adds a pull request if a forge would allow it, and gives it with its number and head.
    pub fn open(&mut self, mut record: PullRecord) -> Result<PullRecord, OpenError> {
        let branches = self.branches();
        let Some(head) = branches.get(&record.pull.branch) else {
            return Err(OpenError::NoBranch);
        };
        if !branches.contains_key(&record.base) {
            return Err(OpenError::NoBranch);
        }
        if self.records.iter().any(|other| record.duplicates(other)) {
            return Err(OpenError::Duplicate);
        }
        record.head = head.clone();
        Ok(self.add(record))
    }

    /// Adds a pull request unchecked, and gives it with its number.
    pub fn add(&mut self, mut record: PullRecord) -> PullRecord {
        let number = self.records.len() as u64 + 1;
        record.pull.number = number;
        self.records.push(record);
        let added = self.edit(number);
        added.created = added.updated;
        added.clone()
    }

    pub fn close(&mut self, number: u64) {
        let record = self.edit(number);
        if record.pull.state == State::Open {
            record.pull.state = State::Closed;
            record.pull.auto_merge = false;
            record.closed = Some(record.updated);
        }
    }

    /// Squashes a pull request into one commit on its base.
    pub fn merge(&mut self, number: u64) {
        let remote = Arc::clone(&self.remote);
        let git = |args: &[&str]| remote.git(args).trim().to_owned();
        let record = self.edit(number);
        let base = &record.base;
        let tree = git(&["merge-tree", "--write-tree", base, &record.head]);
        let message = format!("Merge #{number}");
        let commit = git(&["commit-tree", &tree, "-p", base, "-m", &message]);
        git(&["update-ref", &format!("refs/heads/{base}"), &commit]);
        record.pull.state = State::Merged;
        record.pull.auto_merge = false;
        record.merge_commit = Some(commit);
    }

    pub fn add_labels<'a>(&mut self, number: u64, labels: impl IntoIterator<Item = &'a str>) {
        let present = &mut self.edit(number).pull.labels;
        present.extend(labels.into_iter().map(Into::into));
        present.sort();
        present.dedup();
    }

    pub fn newest_first(&self, sort_by: SortBy) -> Vec<&PullRecord> {
        let mut records: Vec<_> = self.records.iter().rev().collect();
        if sort_by == SortBy::LastChange {
            records.sort_by_key(|record| Reverse(record.updated));
        }
        records
    }
}
