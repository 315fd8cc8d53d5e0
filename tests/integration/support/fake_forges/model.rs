//! What the fakes of GitHub and GitLab share: pull requests over a real repository.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;

use super::front::Reply;
use super::{Pull, State};
use crate::support::git_server::{Remote, Request};

pub const TOKEN: &str = "forge-s3cret";
pub const US: &str = "tagpin-bot";

pub struct Model {
    pub remote: Arc<Remote>,
    /// A record's number is its place here, from 1.
    pub records: Vec<Record>,
    pub requires_check: bool,
    pub passed: HashSet<String>,
    pub token: String,
    pub user: String,
    pub app: Option<App>,
    clock: DateTime<Utc>,
}

#[derive(Clone, Default)]
pub struct Record {
    pub pull: Pull,
    pub author: String,
    pub is_from_fork: bool,
    pub base: String,
    pub head: String,
    pub merge_commit: Option<String>,
    pub updated: DateTime<Utc>,
    /// The head whose trial merge last passed a pipeline on GitLab.
    pub tried: Option<String>,
}

pub struct App {
    pub public_key: Vec<u8>,
    pub token_life: TimeDelta,
    pub tokens_issued: usize,
}

pub enum Unopened {
    NoBranch,
    Duplicate,
}

impl Model {
    pub fn new(remote: Arc<Remote>) -> Self {
        let (records, passed, clock) = Default::default();
        Self {
            remote,
            records,
            requires_check: false,
            passed,
            token: TOKEN.into(),
            user: US.into(),
            app: None,
            clock,
        }
    }

    pub fn branches(&self) -> HashMap<String, String> {
        let listing = self.remote.git(&[
            "for-each-ref",
            "--format=%(refname:strip=2) %(objectname)",
            "refs/heads",
        ]);
        listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, id)| (name.into(), id.into()))
            .collect()
    }

    /// Follows pushes, closes what has lost its branch, and merges what was waiting for its check.
    pub fn catch_up(&mut self) {
        let branches = self.branches();
        let is_live = |record: &&Record| record.pull.state == State::Open && !record.is_from_fork;
        for Record { pull, head, .. } in
            Vec::from_iter(self.records.iter().filter(is_live).cloned())
        {
            match branches.get(&pull.branch) {
                None => self.close(pull.number),
                Some(pushed) if *pushed != head => self.edit(pull.number).head = pushed.clone(),
                Some(_) if pull.auto_merge && self.passed.contains(&head) => {
                    self.merge(pull.number)
                }
                Some(_) => {}
            }
        }
    }

    pub fn find(&self, number: &str) -> Option<Record> {
        self.records
            .get(number.parse::<usize>().ok()?.checked_sub(1)?)
            .cloned()
    }

    pub fn edit(&mut self, number: u64) -> &mut Record {
        self.clock += TimeDelta::seconds(10);
        let record = &mut self.records[number as usize - 1];
        record.updated = self.clock;
        record
    }

    pub fn open(&mut self, mut record: Record) -> Result<Record, Unopened> {
        let branches = self.branches();
        let head = branches
            .get(&record.pull.branch)
            .filter(|_| branches.contains_key(&record.base));
        record.head = head.ok_or(Unopened::NoBranch)?.clone();
        let key = |record: &Record| {
            (
                record.pull.state,
                record.pull.branch.clone(),
                record.base.clone(),
                record.is_from_fork,
            )
        };
        if self.records.iter().any(|other| key(other) == key(&record)) {
            return Err(Unopened::Duplicate);
        }
        Ok(self.add(record))
    }

    pub fn add(&mut self, mut record: Record) -> Record {
        let number = self.records.len() as u64 + 1;
        record.pull.number = number;
        self.records.push(record);
        self.edit(number).clone()
    }

    pub fn close(&mut self, number: u64) {
        let pull = &mut self.edit(number).pull;
        if pull.state == State::Open {
            (pull.state, pull.auto_merge) = (State::Closed, false);
        }
    }

    pub fn merge(&mut self, number: u64) {
        let remote = self.remote.clone();
        let record = self.edit(number);
        let git = |args: &[&str]| remote.git(args).trim().to_owned();
        let tree = git(&["merge-tree", "--write-tree", &record.base, &record.head]);
        let commit = git(&[
            "commit-tree",
            &tree,
            "-p",
            &record.base,
            "-m",
            &format!("Merge #{number}"),
        ]);
        git(&[
            "update-ref",
            &format!("refs/heads/{}", record.base),
            &commit,
        ]);
        (
            record.pull.state,
            record.pull.auto_merge,
            record.merge_commit,
        ) = (State::Merged, false, Some(commit));
    }

    pub fn add_labels<'a>(&mut self, number: u64, labels: impl Iterator<Item = &'a str>) {
        let present = &mut self.edit(number).pull.labels;
        present.extend(labels.map(Into::into));
        present.sort();
        present.dedup();
    }

    /// Newest first, by change or by creation.
    pub fn sorted(&self, by_change: bool) -> Vec<&Record> {
        let mut records: Vec<_> = self.records.iter().rev().collect();
        if by_change {
            records.sort_by_key(|record| std::cmp::Reverse(record.updated));
        }
        records
    }
}

/// The page of `items` that the request asks for.
pub fn page(request: &Request, usual_size: usize, items: impl Iterator<Item = Value>) -> Reply {
    let number = |name, usual| {
        request
            .parameter(name)
            .map_or(usual, |text| text.parse().unwrap())
    };
    let (size, page) = (number("per_page", usual_size).min(100), number("page", 1));
    let mut items = items.skip(size * (page - 1));
    let body = items.by_ref().take(size).collect();
    let link =
        |page, relation| format!("<https://elsewhere.invalid/?page={page}>; rel=\"{relation}\"");
    let link = items
        .next()
        .map(|_| link(page + 1, "next"))
        .or((page > 1).then(|| link(page - 1, "prev")));
    Reply {
        status: 200,
        link,
        body,
    }
}

pub fn text(fields: &Value, name: &str) -> Option<String> {
    fields[name].as_str().map(Into::into)
}
