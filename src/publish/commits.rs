//! Groups updates into commits: one for each image, so that `git revert` rolls back that image alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::files::{Rewritten, apply};
use crate::config::repository::Repository;
use crate::git::{self, Id, Store};
use crate::image::{Name, Pin};
use crate::plan::{Entry, Plan};
use crate::report::commit::message;

/// A commit that was made in the cache.
#[derive(Debug, Clone)]
pub struct Commit {
    pub id: Id,
    pub subject: String,
}

/// First pins have no key, so they share the first commit.
type Key<'a> = Option<(&'a Name, &'a Pin)>;

fn key(entry: &Entry) -> Key<'_> {
    entry.image().map(|image| image.name()).zip(entry.decision.to.as_ref()).filter(|_| !entry.is_first_pin())
}

/// Makes the commits that lead from `base` to the rewritten files, in order.
pub fn build_commits(
    store: &Store,
    base: Id,
    plan: &Plan,
    files: &[Rewritten],
    repository: &Repository,
) -> Result<Vec<Commit>, git::Error> {
    build_sealed_commits(store, base, plan, files, repository, "")
}

/// The same, with `seal` as a further trailer of the last commit.
pub(super) fn build_sealed_commits(
    store: &Store,
    base: Id,
    plan: &Plan,
    files: &[Rewritten],
    repository: &Repository,
    seal: &str,
) -> Result<Vec<Commit>, git::Error> {
    let mut groups: BTreeMap<Key, Vec<(&Rewritten, &Entry)>> = BTreeMap::new();
    for file in files {
        for entry in file.entries.iter().map(|index| &plan.entries[*index]) {
            groups.entry(key(entry)).or_default().push((file, entry));
        }
    }
    let mut commits: Vec<Commit> = Vec::new();
    let last = groups.keys().next_back().copied();
    for (group, members) in groups {
        let touched = members.chunk_by(|a, b| a.0.path == b.0.path).map(|in_file| in_file[0].0);
        let contents: Vec<_> =
            touched.filter_map(|file| Some((Arc::clone(&file.path), up_to(plan, file, group)?))).collect();
        let entries: Vec<&Entry> = members.iter().map(|(_, entry)| *entry).collect();
        let message = message(&entries, &repository.name, repository.commit.message.as_ref());
        let message = if Some(group) == last { message + seal } else { message };
        let parent = commits.last().map_or(base, |commit| commit.id);
        let id = store.commit(parent, &contents, &repository.commit.author, &message)?;
        commits.push(Commit { id, subject: message.lines().next().unwrap_or_default().into() });
    }
    Ok(commits)
}

/// The file with the updates of `group` and of those before it. If that part cannot be written alone, it
/// arrives with the file's last group, whose result is already proven.
fn up_to(plan: &Plan, file: &Rewritten, group: Key) -> Option<Vec<u8>> {
    let so_far: Vec<usize> = file.entries.iter().copied().filter(|index| key(&plan.entries[*index]) <= group).collect();
    if so_far.len() == file.entries.len() {
        return Some(file.after.clone());
    }
    apply(plan, &file.path, &file.before, &so_far).ok()
}
