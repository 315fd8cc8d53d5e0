//! The first-parent line of a branch, with the files that each commit changed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::renames::Deleted;
use crate::git::{CommitInfo, Error, FileChange, Id, Store};
use crate::image::Reference;
use crate::memory::{Commit, History, TRAILER, moves_between};
use crate::scan;
use crate::tree::Survey;

/// How many of our commits a merge is searched for.
const LONGEST_BRANCH: usize = 100;

/// Each commit is read once, however often the tip moves.
#[derive(Default)]
pub struct Log {
    /// Newest first.
    line: Vec<Arc<Entry>>,
    reaches_root: bool,
    /// The ages of the commits that changed each path, ascending.
    ages: HashMap<Arc<str>, Vec<usize>>,
}

pub(super) struct Entry {
    pub commit: Arc<Commit>,
    parent: Option<Id>,
    /// Ordered by path.
    pub changes: Vec<FileChange>,
    deleted: Deleted,
}

/// What is needed to make sense of a file's old text.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub store: &'a Store<'a>,
    pub survey: &'a Survey,
    /// The commits that merged our pull requests.
    pub merges: &'a HashSet<Id>,
}

impl Log {
    fn of(line: Vec<Arc<Entry>>, reaches_root: bool) -> Self {
        let mut ages: HashMap<Arc<str>, Vec<usize>> = HashMap::new();
        for (age, entry) in line.iter().enumerate() {
            entry.changes.iter().for_each(|change| ages.entry(Arc::clone(&change.path)).or_default().push(age));
        }
        Self { line, reaches_root, ages }
    }

    pub fn is_empty(&self) -> bool {
        self.line.is_empty()
    }

    /// Follows the line from `tip` for `most` commits, and says whether the store had them all. The first commit
    /// of all takes nothing back, so its files are listed only on request.
    pub fn follow(&mut self, store: &Store, tip: Id, most: usize, lists_root: bool) -> Result<bool, Error> {
        let known: HashMap<Id, &Arc<Entry>> = self.line.iter().map(|entry| (entry.commit.id, entry)).collect();
        let (mut line, mut next) = (Vec::new(), Some(tip));
        while let Some(id) = next.filter(|_| line.len() < most) {
            let entry = match known.get(&id) {
                Some(entry) => Arc::clone(entry),
                None => match Entry::read(store, id, lists_root)? {
                    Some(entry) => Arc::new(entry),
                    None => return Ok(self.cut_short(line)),
                },
            };
            next = entry.parent;
            line.push(entry);
        }
        *self = Self::of(line, next.is_none());
        Ok(true)
    }

    /// Keeps the old line if there is one: after a deeper fetch, the new commits will lead to it.
    fn cut_short(&mut self, line: Vec<Arc<Entry>>) -> bool {
        if self.line.is_empty() {
            *self = Self::of(line, false);
        }
        false
    }

    pub(super) fn entries(&self) -> &[Arc<Entry>] {
        &self.line
    }

    /// The history of the file that is at `path` after the commit of age `from`, through its renames. It is `None`
    /// if the store has lost commits that were read before.
    pub fn history(&self, reading: Reading, path: &Arc<str>, from: usize) -> Result<Option<History>, Error> {
        let mut history = History { is_whole: self.reaches_root, ..History::default() };
        let (mut path, mut from) = (Arc::clone(path), from);
        // What one commit found is what the change before it left, so each version is scanned once.
        let mut found: Option<(Option<Id>, Vec<Reference>)> = None;
        while let Some((age, entry, change)) = self.last_change(&path, from) {
            from = age + 1;
            if !entry.is_in(reading.store) {
                return Ok(None);
            }
            let after = match found.take() {
                Some((blob, images)) if blob == change.after => images,
                _ => reading.images(&path, change.after)?,
            };
            let mut former_blob = change.before;
            if let Some((former, blob)) = entry.deleted.origin_of(reading.store, change)? {
                history.former_paths.push(Arc::clone(&former));
                (path, former_blob) = (former, Some(blob));
            }
            let (_, before) = found.insert((former_blob, reading.images(&path, former_blob)?));
            let merges_ours = reading.merges.contains(&entry.commit.id);
            for (image, step) in moves_between(before, &after, &entry.commit, age, merges_ours) {
                history.moves.entry(image).or_default().push(step);
            }
        }
        history.moves.values_mut().for_each(|moves| moves.reverse());
        Ok(Some(history))
    }

    fn last_change(&self, path: &str, from: usize) -> Option<(usize, &Entry, &FileChange)> {
        let ages = self.ages.get(path)?;
        let age = *ages.get(ages.partition_point(|age| *age < from))?;
        let entry = self.line.get(age)?;
        Some((age, entry, entry.change(path)?))
    }
}

impl Entry {
    /// `None` if the store lacks the commit or its parent.
    fn read(store: &Store, id: Id, lists_root: bool) -> Result<Option<Self>, Error> {
        let Some(info) = store.info(id)? else { return Ok(None) };
        let parent = info.parents.first().copied();
        let mut changes = match parent {
            Some(parent) if !store.has(parent) => return Ok(None),
            None if !lists_root => Vec::new(),
            _ => store.changes(parent, id)?,
        };
        changes.retain(|change| scan::wants(&change.path));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes.shrink_to_fit();
        Ok(Some(Self {
            commit: Arc::new(describe(store, id, info)?),
            parent,
            deleted: Deleted::among(&changes),
            changes,
        }))
    }

    fn change(&self, path: &str) -> Option<&FileChange> {
        self.changes.get(self.changes.binary_search_by(|change| (*change.path).cmp(path)).ok()?)
    }

    fn is_in(&self, store: &Store) -> bool {
        store.has(self.commit.id) && self.parent.is_none_or(|parent| store.has(parent))
    }
}

impl Reading<'_> {
    pub(super) fn images(&self, path: &str, blob: Option<Id>) -> Result<Vec<Reference>, Error> {
        let bytes = blob.map(|blob| self.store.read(blob, scan::MAX_FILE_BYTES)).transpose()?.flatten();
        let sites = bytes.map(|bytes| self.survey.relink(&scan::scan(path, &bytes))).unwrap_or_default();
        // A skipped site counts too, since a rollback may well be written as a digest alone.
        Ok(sites.iter().filter_map(|site| site.subject.image().cloned()).collect())
    }
}

/// A merge speaks for the branch that it brings in: for a revert at its end, or for an unbroken run of our commits.
fn describe(store: &Store, id: Id, info: CommitInfo) -> Result<Commit, Error> {
    let (mut claims, mut is_revert) = (claims_in(&info.message), says_revert(&info.message));
    let mut merged = info.parents.get(1).copied();
    for depth in 0..LONGEST_BRANCH {
        let Some(side) =
            merged.filter(|id| Some(id) != info.parents.first()).map(|id| store.info(id)).transpose()?.flatten()
        else {
            break;
        };
        is_revert |= depth == 0 && says_revert(&side.message);
        let more = claims_in(&side.message);
        merged = side.parents.first().copied().filter(|_| !more.is_empty());
        claims.extend(more);
    }
    let subject = info.message.lines().next().unwrap_or_default().to_owned();
    Ok(Commit { id, time: info.time, author: info.author, subject, claims, is_revert })
}

/// A squash indents the messages that it joins, so a trailer counts on any line.
fn claims_in(message: &str) -> Vec<crate::image::Pin> {
    let values = message.lines().filter_map(|line| line.trim().strip_prefix(TRAILER)?.strip_prefix(':'));
    values.filter_map(|value| value.trim().parse::<Reference>().ok()?.pin()).collect()
}

fn says_revert(message: &str) -> bool {
    message.starts_with("Revert ") || message.contains("This reverts commit ")
}
