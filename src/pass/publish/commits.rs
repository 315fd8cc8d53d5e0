//! Makes the commits that a plan calls for, in the git cache.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::files::{RewrittenFile, apply, edits_of, rewrite_and_keep};
use crate::config::repository::Repository;
use crate::decide::{Plan, PlanEntry};
use crate::history::ObjectId;
use crate::outside::git::{self, Store};
use crate::pass::tree::CommitScanner;
use crate::report::commit::{Commit, message};
use crate::scan::rewrite::SeparateEdits;

/// What a plan's pushes are committed on.
pub struct CommitBase {
    /// The commit in which the plan's sites were found.
    pub planned_on: ObjectId,
    /// That commit, or the last of those that this pass has pushed on top of it.
    pub parent: ObjectId,
    /// The updates between the two. A site knows its place only in the file as it was planned on,
    /// so these are made again when their file gets another update.
    pub landed: Vec<PlanEntry>,
}

/// Commits the plan's pushes on top of `base`, and gives the commits in order.
pub fn commit_pushes(
    store: &Store,
    base: &CommitBase,
    plan: Plan,
    repository: &Repository,
    scanner: &CommitScanner,
) -> Result<(Plan, Vec<Commit>), git::Error> {
    let read = |path: &str| read_for_edit(store, base.planned_on, path);
    let store_blob = |file: RewrittenFile| Ok((file.path, store.add_blob(file.after)?));
    let (plan, blobs) = rewrite_and_keep(
        plan,
        PlanEntry::is_push,
        &base.landed,
        scanner,
        read,
        store_blob,
    )?;
    let mut builder = CommitBuilder {
        store,
        base,
        repository,
        final_blobs: blobs.into_iter().collect(),
        last_original: None,
    };
    let commits = builder.build(&plan.commits(PlanEntry::is_push), "")?;
    Ok((plan, commits))
}

/// Commits all the plan's updates, whose `files` are rewritten already. The last commit also gets
/// `last_trailer`.
pub fn commit_rewritten(
    store: &Store,
    base: ObjectId,
    plan: &Plan,
    files: &[RewrittenFile],
    repository: &Repository,
    last_trailer: &str,
) -> Result<Vec<Commit>, git::Error> {
    let mut final_blobs = HashMap::new();
    for file in files {
        final_blobs.insert(Arc::clone(&file.path), store.add_blob(file.after.clone())?);
    }
    let mut builder = CommitBuilder {
        store,
        base: &CommitBase {
            planned_on: base,
            parent: base,
            landed: Vec::new(),
        },
        repository,
        final_blobs,
        last_original: None,
    };
    builder.build(&plan.commits(PlanEntry::is_update), last_trailer)
}

/// A file that has gone reads as empty. It then no longer fits its edits, and fails for that.
pub fn read_for_edit(store: &Store, commit: ObjectId, path: &str) -> Result<Vec<u8>, git::Error> {
    store.read_path(commit, path).map(Option::unwrap_or_default)
}

/// `None` if the path leads to nothing, to a link, or to a file past the size limit.
pub fn read_regular_file(
    store: &Store,
    commit: ObjectId,
    path: &str,
) -> Result<Option<Vec<u8>>, git::Error> {
    match store.read_path(commit, path) {
        Err(git::Error::Tree(_)) => Ok(None),
        result => result,
    }
}

/// Builds a line of commits on `base`. Several of them may edit one file.
struct CommitBuilder<'a> {
    store: &'a Store<'a>,
    base: &'a CommitBase,
    repository: &'a Repository,
    /// Each file as it is after all the commits. A scan has proven these.
    final_blobs: HashMap<Arc<str>, ObjectId>,
    /// The file that was read last, and its content as it was planned on.
    last_original: Option<(String, Vec<u8>)>,
}

/// How far the commits have got with the updates of one file.
#[derive(Default)]
struct FileProgress<'a> {
    /// In the order in which they are committed.
    updates: Vec<&'a PlanEntry>,
    /// How many of them are committed.
    made: usize,
    /// This is found when the file first needs a version short of its last.
    separate_edits: OnceCell<Option<SeparateEdits>>,
}

/// The progress of each file that gets its updates in more than one step. The one commit of any
/// other file takes that file's final blob.
fn files_edited_in_steps<'a>(
    landed: &'a [PlanEntry],
    updates_by_commit: &[Vec<&'a PlanEntry>],
) -> HashMap<&'a str, FileProgress<'a>> {
    let mut progress: HashMap<&str, FileProgress> = HashMap::new();
    for entry in landed {
        let file = progress.entry(&entry.site.path).or_default();
        file.updates.push(entry);
        file.made += 1;
    }
    let mut edited: HashSet<&str> = HashSet::new();
    for updates in updates_by_commit {
        for in_file in updates.chunk_by(|a, b| a.site.path == b.site.path) {
            let first: &'a PlanEntry = in_file[0];
            if !edited.insert(&first.site.path) {
                progress.entry(&first.site.path).or_default();
            }
        }
    }
    for &entry in updates_by_commit.iter().flatten() {
        if let Some(file) = progress.get_mut(&*entry.site.path) {
            file.updates.push(entry);
        }
    }
    progress
}

impl CommitBuilder<'_> {
    fn build(
        &mut self,
        updates_by_commit: &[Vec<&PlanEntry>],
        last_trailer: &str,
    ) -> Result<Vec<Commit>, git::Error> {
        let base = self.base;
        let mut progress = files_edited_in_steps(&base.landed, updates_by_commit);
        let mut commits: Vec<Commit> = Vec::new();
        for updates in updates_by_commit {
            let mut blobs = Vec::new();
            for in_file in updates.chunk_by(|a, b| a.site.path == b.site.path) {
                let path = &*in_file[0].site.path;
                let blob = match progress.get_mut(path) {
                    Some(file) => {
                        file.made += in_file.len();
                        self.blob_so_far(path, file)?
                    }
                    None => self.final_blobs.get(path).copied(),
                };
                if let Some(blob) = blob {
                    blobs.push((path, blob));
                }
            }
            let settings = &self.repository.commit;
            let mut message = message(updates, &self.repository.name, settings.message.as_ref());
            if commits.len() + 1 == updates_by_commit.len() {
                message.push_str(last_trailer);
            }
            let parent = commits.last().map_or(self.base.parent, |commit| commit.id);
            let id = self
                .store
                .commit(parent, &blobs, &settings.author, &message)?;
            let subject = message.lines().next().unwrap_or_default().into();
            let paths = updates
                .iter()
                .map(|entry| entry.site.path.clone())
                .collect();
            commits.push(Commit { id, subject, paths });
        }
        Ok(commits)
    }

    /// The file with the updates that are made so far. `None` if those cannot be written without
    /// the rest. They then arrive with the file's last commit, whose result is already proven.
    fn blob_so_far(
        &mut self,
        path: &str,
        file: &FileProgress,
    ) -> Result<Option<ObjectId>, git::Error> {
        if file.made == file.updates.len() {
            return Ok(self.final_blobs.get(path).copied());
        }
        let store = self.store;
        let original = self.original(path)?;
        let find = || SeparateEdits::find(path, original, &edits_of(&file.updates));
        let separate_edits = file.separate_edits.get_or_init(find).as_ref();
        let content = separate_edits
            .and_then(|edits| edits.apply_first(file.made, original))
            .or_else(|| apply(path, original, None, &file.updates[..file.made]).ok());
        content.map(|content| store.add_blob(content)).transpose()
    }

    /// The file as it was planned on.
    fn original(&mut self, path: &str) -> Result<&[u8], git::Error> {
        let original = match self.last_original.take() {
            Some((last_path, content)) if last_path == path => content,
            _ => read_for_edit(self.store, self.base.planned_on, path)?,
        };
        let (_, original) = self.last_original.insert((path.into(), original));
        Ok(original)
    }
}
