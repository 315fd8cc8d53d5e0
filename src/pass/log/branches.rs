//! Finds the commits that each merge brings into the branch, by way of any of its parents.

use std::collections::HashSet;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::commits::{IfShallow, LoggedCommit, RootFiles};
use crate::history::ObjectId;
use crate::outside::git::{Error, Store};

/// How many commits are read for one merge.
const MAX_MERGED_COMMITS: usize = 1000;

/// Fills in what each of the first-parent `commits` merges. False if the store lacks some of that.
pub(super) fn read_merged(
    store: &Store,
    commits: &[Arc<LoggedCommit>],
    reaches_root: bool,
    if_shallow: IfShallow,
) -> Result<bool, Error> {
    let mut walk = Walk {
        store,
        known: commits.iter().map(|logged| logged.commit.id).collect(),
        not_before: None,
        if_shallow,
    };
    if !reaches_root && let Some(oldest) = commits.last() {
        walk.known.extend(oldest.parents.first());
        walk.not_before = Some(oldest.commit.time);
    }
    for logged in commits.iter().rev() {
        if let Some(merged) = logged.merged.get() {
            walk.known.extend(merged.iter().map(|one| one.commit.id));
            continue;
        }
        let other_parents = logged.parents.get(1..).unwrap_or_default();
        let Some(merged) = walk.unknown_ancestors(other_parents)? else {
            return Ok(false);
        };
        logged.merged.get_or_init(|| merged);
    }
    Ok(true)
}

/// A walk down from the parents of merges, which are taken oldest first.
struct Walk<'a> {
    store: &'a Store<'a>,
    /// The first-parent commits, and those that earlier merges brought in.
    known: HashSet<ObjectId>,
    /// A commit from before this time may be an old first-parent commit that is not in the log.
    not_before: Option<DateTime<Utc>>,
    if_shallow: IfShallow,
}

enum Task {
    Read(ObjectId),
    /// The commit's ancestors have been listed, so it comes next.
    List(LoggedCommit),
}

impl Walk<'_> {
    /// The `heads` and their ancestors that are not known yet, each after its parents. `None` if
    /// more must be fetched.
    fn unknown_ancestors(
        &mut self,
        heads: &[ObjectId],
    ) -> Result<Option<Vec<LoggedCommit>>, Error> {
        let mut listed = Vec::new();
        let mut read_count = 0;
        let mut tasks: Vec<Task> = heads.iter().rev().copied().map(Task::Read).collect();
        while let Some(task) = tasks.pop() {
            let id = match task {
                Task::Read(id) => id,
                Task::List(logged) => {
                    listed.push(logged);
                    continue;
                }
            };
            if read_count == MAX_MERGED_COMMITS || !self.known.insert(id) {
                continue;
            }
            read_count += 1;
            let logged = match LoggedCommit::read(self.store, id, RootFiles::Skip)? {
                Some(logged) => logged,
                None if self.if_shallow == IfShallow::AskForMore => return Ok(None),
                None => continue,
            };
            if self
                .not_before
                .is_some_and(|time| logged.commit.time < time)
            {
                continue;
            }
            let parents = logged.parents.clone();
            tasks.push(Task::List(logged));
            tasks.extend(parents.into_iter().rev().map(Task::Read));
        }
        Ok(Some(listed))
    }
}
