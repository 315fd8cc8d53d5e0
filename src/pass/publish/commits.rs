//! Groups updates into commits: one for each image, so that `git revert` rolls back that image alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::files::{Rewritten, apply, rewrite_each};
use crate::config::repository::Repository;
use crate::decide::{Entry, Plan};
use crate::history::ObjectId;
use crate::image::{Name, Pin};
use crate::outside::git::{self, Store};
use crate::report::commit::{Commit, message};

/// A rewritten file whose content is in the cache, and no longer in memory.
struct Staged {
    path: Arc<str>,
    blob: ObjectId,
    entries: Vec<usize>,
}

/// First pins have no key, so they share the first commit.
type Key<'a> = Option<(&'a Name, &'a Pin)>;

fn key(entry: &Entry) -> Key<'_> {
    entry
        .image()
        .map(|image| image.name())
        .zip(entry.decision.to.as_ref())
        .filter(|_| !entry.is_first_pin())
}

/// Writes these updates of the plan into the files of `base`, and gives the commits in order.
pub fn commit_updates(
    store: &Store,
    base: ObjectId,
    plan: &mut Plan,
    updates: Vec<usize>,
    repository: &Repository,
) -> Result<Vec<Commit>, git::Error> {
    let files = rewrite_each(plan, updates, |path| read_for_edit(store, base, path));
    let files: Vec<Staged> = files
        .map(|file| stage(store, &file?))
        .collect::<Result<_, _>>()?;
    build(store, base, plan, &files, repository, "")
}

/// The same for files that are rewritten already, with `seal` as a further trailer of the last commit.
pub fn build_sealed_commits(
    store: &Store,
    base: ObjectId,
    plan: &Plan,
    files: &[Rewritten],
    repository: &Repository,
    seal: &str,
) -> Result<Vec<Commit>, git::Error> {
    let files: Vec<Staged> = files
        .iter()
        .map(|file| stage(store, file))
        .collect::<Result<_, _>>()?;
    build(store, base, plan, &files, repository, seal)
}

/// A file that has gone no longer fits its edits, and fails for that.
pub fn read_for_edit(store: &Store, commit: ObjectId, path: &str) -> Result<Vec<u8>, git::Error> {
    store.read_path(commit, path).map(Option::unwrap_or_default)
}

fn stage(store: &Store, file: &Rewritten) -> Result<Staged, git::Error> {
    Ok(Staged {
        path: Arc::clone(&file.path),
        blob: store.add_blob(file.after.clone())?,
        entries: file.entries.clone(),
    })
}

fn build(
    store: &Store,
    base: ObjectId,
    plan: &Plan,
    files: &[Staged],
    repository: &Repository,
    seal: &str,
) -> Result<Vec<Commit>, git::Error> {
    let mut groups: BTreeMap<Key, Vec<(&Staged, &Entry)>> = BTreeMap::new();
    for file in files {
        for entry in file.entries.iter().map(|index| &plan.entries[*index]) {
            groups.entry(key(entry)).or_default().push((file, entry));
        }
    }
    let mut commits: Vec<Commit> = Vec::new();
    let last = groups.keys().next_back().copied();
    for (group, members) in groups {
        let mut blobs = Vec::new();
        for file in members
            .chunk_by(|a, b| a.0.path == b.0.path)
            .map(|in_file| in_file[0].0)
        {
            blobs.extend(up_to(store, base, plan, file, group)?.map(|blob| (&*file.path, blob)));
        }
        let entries: Vec<&Entry> = members.iter().map(|(_, entry)| *entry).collect();
        let message = message(
            &entries,
            &repository.name,
            repository.commit.message.as_ref(),
        );
        let message = if Some(group) == last {
            message + seal
        } else {
            message
        };
        let parent = commits.last().map_or(base, |commit| commit.id);
        let id = store.commit(parent, &blobs, &repository.commit.author, &message)?;
        commits.push(Commit {
            id,
            subject: message.lines().next().unwrap_or_default().into(),
        });
    }
    Ok(commits)
}

/// The file with the updates of `group` and of those before it. If that part cannot be written alone, it
/// arrives with the file's last group, whose result is already proven.
fn up_to(
    store: &Store,
    base: ObjectId,
    plan: &Plan,
    file: &Staged,
    group: Key,
) -> Result<Option<ObjectId>, git::Error> {
    let so_far: Vec<usize> = file
        .entries
        .iter()
        .copied()
        .filter(|index| key(&plan.entries[*index]) <= group)
        .collect();
    if so_far.len() == file.entries.len() {
        return Ok(Some(file.blob));
    }
    let content = apply(
        plan,
        &file.path,
        &read_for_edit(store, base, &file.path)?,
        &so_far,
    )
    .ok();
    content.map(|content| store.add_blob(content)).transpose()
}
