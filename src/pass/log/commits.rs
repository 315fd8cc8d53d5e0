//! The first-parent commits of a branch, with the files that each one changed.

use std::collections::HashMap;
use std::sync::Arc;

use super::merges;
use super::renames::DeletedFiles;
use super::splits::RemovedImages;
use crate::history::{Commit, ObjectId};
use crate::outside::git::{Error, FileChange, Store};
use crate::scan;

/// The first-parent commits of one branch. The daemon keeps it between passes, so that each commit
/// is read once however often the tip moves.
#[derive(Default)]
pub struct Log {
    /// Newest first. A commit's position here is called its age.
    commits: Vec<Arc<LoggedCommit>>,
    /// True if the oldest of the commits has no parent.
    reaches_root: bool,
    /// The ages of the commits that changed each path, ascending.
    ages_by_path: HashMap<Arc<str>, Vec<usize>>,
}

/// One commit of the [`Log`], with its changes to the files that tagpin can scan.
pub(super) struct LoggedCommit {
    pub commit: Arc<Commit>,
    parent: Option<ObjectId>,
    /// Sorted by path.
    pub changes: Vec<FileChange>,
    pub deleted: DeletedFiles,
    pub removed_images: RemovedImages,
}

/// Whether the files of a branch's first commit are listed as added. That commit rolls nothing
/// back, so only `tagpin history` needs them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RootFiles {
    List,
    Skip,
}

/// How far [`Log::update`] got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// It read as many commits as were asked for, or all that the branch has.
    Complete,
    /// The store lacks older commits.
    CutShort,
}

/// A commit's change of one file, as [`Log::last_change`] finds it.
pub(super) struct LoggedChange<'a> {
    pub age: usize,
    pub logged: &'a LoggedCommit,
    pub change: &'a FileChange,
}

impl Log {
    fn new(commits: Vec<Arc<LoggedCommit>>, reaches_root: bool) -> Self {
        let mut ages_by_path: HashMap<Arc<str>, Vec<usize>> = HashMap::new();
        for (age, logged) in commits.iter().enumerate() {
            for change in &logged.changes {
                let path = Arc::clone(&change.path);
                ages_by_path.entry(path).or_default().push(age);
            }
        }
        Self {
            commits,
            reaches_root,
            ages_by_path,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.commits.is_empty()
    }

    pub(super) fn reaches_root(&self) -> bool {
        self.reaches_root
    }

    /// Newest first.
    pub(super) fn commits(&self) -> &[Arc<LoggedCommit>] {
        &self.commits
    }

    pub(super) fn contains(&self, id: ObjectId) -> bool {
        self.commits.iter().any(|logged| logged.commit.id == id)
    }

    /// Makes this the log of the last `max_commits` commits up to `tip`.
    ///
    /// If that is cut short, a log that has commits stays as it is: after a deeper fetch, the new
    /// commits will lead to the old ones, which then need not be read again.
    pub(super) fn update(
        &mut self,
        store: &Store,
        tip: ObjectId,
        max_commits: usize,
        root_files: RootFiles,
    ) -> Result<Extent, Error> {
        let cached: HashMap<ObjectId, &Arc<LoggedCommit>> = self
            .commits
            .iter()
            .map(|logged| (logged.commit.id, logged))
            .collect();
        let mut commits = Vec::new();
        let mut next = Some(tip);
        while let Some(id) = next
            && commits.len() < max_commits
        {
            let logged = match cached.get(&id) {
                Some(&logged) => Some(Arc::clone(logged)),
                None => LoggedCommit::read(store, id, root_files)?.map(Arc::new),
            };
            let Some(logged) = logged else {
                if self.is_empty() {
                    *self = Self::new(commits, false);
                }
                return Ok(Extent::CutShort);
            };
            next = logged.parent;
            commits.push(logged);
        }
        let reaches_root = next.is_none();
        *self = Self::new(commits, reaches_root);
        Ok(Extent::Complete)
    }

    /// The newest change of `path` in a commit whose age is at least `min_age`.
    pub(super) fn last_change(&self, path: &str, min_age: usize) -> Option<LoggedChange<'_>> {
        let ages = self.ages_by_path.get(path)?;
        let newer_count = ages.partition_point(|age| *age < min_age);
        let age = *ages.get(newer_count)?;
        let logged = self.commits.get(age)?;
        Some(LoggedChange {
            age,
            logged,
            change: logged.change_of(path)?,
        })
    }
}

impl LoggedCommit {
    /// `None` if the store lacks the commit or its parent.
    fn read(store: &Store, id: ObjectId, root_files: RootFiles) -> Result<Option<Self>, Error> {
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
            commit: Arc::new(merges::describe_commit(store, id, info)?),
            parent,
            deleted: DeletedFiles::among(&changes),
            removed_images: RemovedImages::default(),
            changes,
        }))
    }

    /// Whether the store still has this commit and its parent, so that their files can be read.
    pub fn is_in(&self, store: &Store) -> bool {
        store.has(self.commit.id) && self.parent.is_none_or(|parent| store.has(parent))
    }

    fn change_of(&self, path: &str) -> Option<&FileChange> {
        let found = self
            .changes
            .binary_search_by(|change| (*change.path).cmp(path));
        self.changes.get(found.ok()?)
    }
}
