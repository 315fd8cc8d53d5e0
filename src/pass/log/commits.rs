//! The commits of a branch, with the files that each one changed.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use chrono::{DateTime, Utc};

use super::branches;
use crate::history::{Commit, ObjectId, trailers};
use crate::outside::git::{CommitInfo, Error, FileChange, Store};
use crate::scan;

/// The first-parent commits of one branch, each with the commits that it merges. The daemon keeps
/// it between passes, so that each commit is read once however often the tip moves.
#[derive(Default)]
pub(super) struct Log {
    /// Newest first. A commit's position here is called its age.
    commits: Vec<Arc<LoggedCommit>>,
    /// True if the oldest of the commits has no parent.
    reaches_root: bool,
    /// The age of each commit. A merged one has that of the commit that merges it.
    ages: Arc<HashMap<ObjectId, usize>>,
    /// The ages of the commits that changed each path, ascending.
    ages_by_path: HashMap<Arc<str>, Vec<usize>>,
    /// The first of each path's `ages_by_path`.
    last_changes: Arc<HashMap<Arc<str>, usize>>,
}

/// One commit of the [`Log`], with its changes to the files that tagpin can scan.
pub(super) struct LoggedCommit {
    pub commit: Arc<Commit>,
    pub parents: Vec<ObjectId>,
    /// Against the first parent, and sorted by path.
    pub changes: Vec<FileChange>,
    /// The commits that a first-parent commit merges, oldest first. It is unset while the store
    /// lacks some of them.
    pub merged: OnceLock<Vec<LoggedCommit>>,
}

/// Whether the files of a branch's first commit are listed as added. That commit rolls nothing
/// back, so only `tagpin history` needs them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RootFiles {
    List,
    Skip,
}

/// What to do if the store lacks some of the commits that are searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfShallow {
    AskForMore,
    /// No fetch can bring more, because the repository is itself shallow.
    UseWhatIsThere,
}

/// How far [`Log::update`] got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// It read as many commits as were asked for, or all that the branch has.
    Complete,
    /// The store lacks older first-parent commits.
    CutShort,
    /// The store lacks commits of a merged branch.
    LacksBranches,
}

impl Log {
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty()
    }

    pub fn reaches_root(&self) -> bool {
        self.reaches_root
    }

    /// Newest first.
    pub fn commits(&self) -> &[Arc<LoggedCommit>] {
        &self.commits
    }

    pub fn ages(&self) -> &Arc<HashMap<ObjectId, usize>> {
        &self.ages
    }

    pub fn last_changes(&self) -> &Arc<HashMap<Arc<str>, usize>> {
        &self.last_changes
    }

    /// The age of a commit on the first-parent line.
    pub fn first_parent_age(&self, id: ObjectId) -> Option<usize> {
        let age = *self.ages.get(&id)?;
        (self.commits.get(age)?.commit.id == id).then_some(age)
    }

    /// A commit of the log, on the first-parent line or on a merged branch.
    pub fn find(&self, id: ObjectId) -> Option<&Arc<Commit>> {
        let landed = &*self.commits[*self.ages.get(&id)?];
        let mut candidates = [landed].into_iter().chain(landed.merged());
        Some(&candidates.find(|one| one.commit.id == id)?.commit)
    }

    /// Whether the branch has lost a commit that was its tip at the time `seen_at`. It has not if
    /// the commit is merely older than the log.
    pub fn has_dropped(&self, id: ObjectId, seen_at: DateTime<Utc>) -> bool {
        let Some(oldest) = self.commits.last() else {
            return false;
        };
        let reaches_that_time = self.reaches_root || oldest.commit.time < seen_at;
        reaches_that_time && !self.ages.contains_key(&id)
    }

    /// Makes this the log of the last `max_commits` first-parent commits up to `tip`.
    ///
    /// If that is cut short and more can be fetched, a log that has commits stays as it is: the new
    /// commits will then lead to the old ones, which need not be read again.
    pub fn update(
        &mut self,
        store: &Store,
        tip: ObjectId,
        max_commits: usize,
        root_files: RootFiles,
        if_shallow: IfShallow,
    ) -> Result<Extent, Error> {
        let mut commits = Vec::new();
        let mut next = Some(tip);
        let mut extent = Extent::Complete;
        while let Some(id) = next
            && commits.len() < max_commits
        {
            let logged = match self.first_parent_age(id) {
                Some(age) => Some(Arc::clone(&self.commits[age])),
                None => LoggedCommit::read(store, id, root_files)?.map(Arc::new),
            };
            let Some(logged) = logged else {
                extent = Extent::CutShort;
                break;
            };
            next = logged.parents.first().copied();
            commits.push(logged);
        }
        if extent == Extent::CutShort && if_shallow == IfShallow::AskForMore {
            return Ok(extent);
        }
        self.reaches_root = next.is_none();
        let has_branches = branches::read_merged(store, &commits, self.reaches_root, if_shallow)?;
        self.commits = commits;
        self.index();
        Ok(if has_branches {
            extent
        } else {
            Extent::LacksBranches
        })
    }

    fn index(&mut self) {
        let mut ages = HashMap::new();
        let mut last_changes = HashMap::new();
        self.ages_by_path.clear();
        for (age, logged) in self.commits.iter().enumerate() {
            let mut paths = BTreeSet::new();
            for landed in logged.merged().iter().chain([&**logged]) {
                ages.insert(landed.commit.id, age);
                paths.extend(landed.changes.iter().map(|change| &change.path));
            }
            for path in paths {
                let of_path = self.ages_by_path.entry(Arc::clone(path)).or_default();
                of_path.push(age);
                last_changes.entry(Arc::clone(path)).or_insert(age);
            }
        }
        self.ages = Arc::new(ages);
        self.last_changes = Arc::new(last_changes);
    }

    /// The age of the oldest commit that is newer than `older_age` and that changed `path`, itself
    /// or on a branch that it merges.
    pub fn next_change(&self, path: &str, older_age: usize) -> Option<usize> {
        let ages = self.ages_by_path.get(path)?;
        let newer_count = ages.partition_point(|age| *age < older_age);
        ages.get(newer_count.checked_sub(1)?).copied()
    }
}

impl LoggedCommit {
    /// `None` if the store lacks the commit or its first parent.
    pub fn read(store: &Store, id: ObjectId, root_files: RootFiles) -> Result<Option<Self>, Error> {
        let Some(info) = store.info(id)? else {
            return Ok(None);
        };
        let parent = info.parents.first().copied();
        let mut changes = match parent {
            Some(parent) if !store.has(parent) => return Ok(None),
            None if root_files == RootFiles::Skip => Vec::new(),
            _ => store.changes(parent, id)?,
        };
        changes.retain(|change| scan::wants(&change.path));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes.shrink_to_fit();
        Ok(Some(Self {
            commit: Arc::new(describe_commit(id, &info)),
            parents: info.parents,
            changes,
            merged: OnceLock::new(),
        }))
    }

    /// The commits that this one merges, oldest first.
    pub fn merged(&self) -> &[Self] {
        self.merged.get().map_or(&[], Vec::as_slice)
    }

    /// Whether the store still has this commit, its parent and what it merges, so that their files
    /// can be read.
    pub fn is_in(&self, store: &Store) -> bool {
        let has_parent = self.parents.first().is_none_or(|parent| store.has(*parent));
        let has_merged = self.merged().iter().all(|merged| merged.is_in(store));
        store.has(self.commit.id) && has_parent && has_merged
    }

    pub fn change_of(&self, path: &str) -> Option<&FileChange> {
        let found = self
            .changes
            .binary_search_by(|change| (*change.path).cmp(path));
        self.changes.get(found.ok()?)
    }
}

fn describe_commit(id: ObjectId, info: &CommitInfo) -> Commit {
    let message = &info.message;
    Commit {
        id,
        time: info.time,
        author: info.author.clone(),
        committer: info.actual_committer().into(),
        subject: message.lines().next().unwrap_or_default().to_owned(),
        claims: trailers::claims(message),
        failed: trailers::failed(message),
        is_revert: message.starts_with("Revert ") || message.contains("This reverts commit "),
    }
}
