//! The first-parent line of a branch, with the files that each commit changed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::renames::Deleted;
use super::splits::Losses;
use crate::history::{
    Commit, Contents, FileHistory, Move, ObjectId, Version, moves_between, trailers,
};
use crate::image::{Name, Pin, Reference};
use crate::outside::git::{CommitInfo, Error, FileChange, Store};
use crate::scan::{self, Subject};
use crate::survey::Survey;

/// How many commits of a merged branch are read.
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
    parent: Option<ObjectId>,
    /// Ordered by path.
    pub changes: Vec<FileChange>,
    deleted: Deleted,
    losses: Losses,
}

/// One commit's change of one file, with the path and blob on each side.
struct Edit<'a> {
    age: usize,
    entry: &'a Entry,
    before: (Arc<str>, Option<ObjectId>),
    after: &'a FileChange,
    /// The images whose past this is, before and after it. `None` is all; a split leaves only those that it brought.
    traced: [Option<Arc<[Name]>>; 2],
}

/// What is needed to make sense of a file's old text.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub store: &'a Store<'a>,
    pub survey: &'a Survey,
    /// The commits that merged our pull requests.
    pub merges: &'a HashSet<ObjectId>,
}

impl Log {
    fn of(line: Vec<Arc<Entry>>, reaches_root: bool) -> Self {
        let mut ages: HashMap<Arc<str>, Vec<usize>> = HashMap::new();
        for (age, entry) in line.iter().enumerate() {
            entry
                .changes
                .iter()
                .for_each(|change| ages.entry(Arc::clone(&change.path)).or_default().push(age));
        }
        Self {
            line,
            reaches_root,
            ages,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.line.is_empty()
    }

    /// Follows the line from `tip` for `most` commits, and says whether the store had them all. The first commit
    /// of all takes nothing back, so its files are listed only on request.
    pub fn follow(
        &mut self,
        store: &Store,
        tip: ObjectId,
        most: usize,
        lists_root: bool,
    ) -> Result<bool, Error> {
        let known: HashMap<ObjectId, &Arc<Entry>> = self
            .line
            .iter()
            .map(|entry| (entry.commit.id, entry))
            .collect();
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
    pub fn history(
        &self,
        reading: Reading,
        path: &Arc<str>,
        from: usize,
    ) -> Result<Option<FileHistory>, Error> {
        let Some(edits) = self.edits(reading, path, from)? else {
            return Ok(None);
        };
        let former_paths = edits.iter().filter(|edit| edit.before.0 != edit.after.path);
        let former_paths = former_paths
            .map(|edit| Arc::clone(&edit.before.0))
            .collect();
        let mut history = FileHistory {
            is_whole: self.reaches_root,
            former_paths,
            ..FileHistory::default()
        };
        // What one commit left is what the next change found, so each version is scanned once.
        let mut left: Option<(Option<ObjectId>, Contents)> = None;
        for edit in edits.iter().rev() {
            let before = match left.take() {
                Some((blob, contents)) if blob == edit.before.1 => contents,
                _ => reading.moved_contents(path, &edit.before.0, edit.before.1)?,
            };
            let mut after = reading.moved_contents(path, &edit.after.path, edit.after.after)?;
            after.fill_in(&before);
            let (commit, merges_ours) = (
                &edit.entry.commit,
                reading.merges.contains(&edit.entry.commit.id),
            );
            for (image, mut step) in moves_between(&before, &after, commit, edit.age, merges_ours) {
                let [was_traced, is_traced] = edit
                    .traced
                    .each_ref()
                    .map(|it| it.as_ref().is_none_or(|it| it.contains(&image)));
                step.from = step.from.filter(|_| was_traced);
                if !is_traced || (step.from.is_none() && step.to.is_none()) {
                    continue;
                }
                // Only a message tells a reverted first pin from a request for a fresh one.
                if step.drops_digest() && !commit.is_revert {
                    match self.merges_revert(reading, edit, &image, &step)? {
                        Some(true) => {
                            step.commit = Arc::new(Commit {
                                is_revert: true,
                                ..Commit::clone(commit)
                            })
                        }
                        Some(false) => {}
                        None => {
                            history.wants_depth =
                                history.wants_depth.max(Some(edit.age + LONGEST_BRANCH + 2))
                        }
                    }
                }
                history.moves.entry(image).or_default().push(step);
            }
            left = Some((edit.after.after, after));
        }
        Ok(Some(history))
    }

    /// Newest first.
    fn edits(
        &self,
        reading: Reading,
        path: &Arc<str>,
        mut from: usize,
    ) -> Result<Option<Vec<Edit<'_>>>, Error> {
        let (mut path, mut edits, mut only) = (Arc::clone(path), Vec::new(), None::<Arc<[Name]>>);
        while let Some((age, entry, change)) = self.last_change(&path, from) {
            if !entry.is_in(reading.store) {
                return Ok(None);
            }
            let only_after = only.clone();
            let origin = match entry.deleted.origin_of(reading.store, change)? {
                None => entry.losses.donor_of(reading, change, &entry.changes)?.map(
                    |(donor, mut names)| {
                        names.retain(|name| only.as_ref().is_none_or(|only| only.contains(name)));
                        only = Some(names.into());
                        donor
                    },
                ),
                renamed => renamed,
            };
            let before =
                origin.map_or((path, change.before), |(former, blob)| (former, Some(blob)));
            (path, from) = (Arc::clone(&before.0), age + 1);
            edits.push(Edit {
                age,
                entry,
                before,
                after: change,
                traced: [only.clone(), only_after],
            });
        }
        Ok(Some(edits))
    }

    /// Whether the commit merges a branch on which a revert made this very move. `None` if the store lacks some of it.
    fn merges_revert(
        &self,
        reading: Reading,
        edit: &Edit,
        image: &Name,
        step: &Move,
    ) -> Result<Option<bool>, Error> {
        let (store, path) = (reading.store, &edit.after.path);
        let count_left = |blob| {
            let is_left = |it: &Reference| it.name() == image && Some(Version::of(it)) == step.from;
            Ok::<_, Error>(
                reading
                    .contents(path, blob)?
                    .images()
                    .filter(|it| is_left(it))
                    .count(),
            )
        };
        let mut next = store
            .info(edit.entry.commit.id)?
            .and_then(|info| info.parents.get(1).copied());
        for _ in 0..LONGEST_BRANCH {
            let Some(id) = next.filter(|id| self.line.iter().all(|entry| entry.commit.id != *id))
            else {
                break;
            };
            let Some(info) = store.info(id)? else {
                return Ok(None);
            };
            next = info.parents.first().copied();
            if says_revert(&info.message)
                && next.is_some_and(|parent| store.has(parent))
                && let Some(change) = store
                    .changes(next, id)?
                    .iter()
                    .find(|change| change.path == *path)
                && count_left(change.after)? < count_left(change.before)?
            {
                return Ok(Some(true));
            }
        }
        Ok(Some(false))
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
    fn read(store: &Store, id: ObjectId, lists_root: bool) -> Result<Option<Self>, Error> {
        let Some(info) = store.info(id)? else {
            return Ok(None);
        };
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
            losses: Losses::default(),
            changes,
        }))
    }

    fn change(&self, path: &str) -> Option<&FileChange> {
        self.changes.get(
            self.changes
                .binary_search_by(|change| (*change.path).cmp(path))
                .ok()?,
        )
    }

    fn is_in(&self, store: &Store) -> bool {
        store.has(self.commit.id) && self.parent.is_none_or(|parent| store.has(parent))
    }
}

impl Reading<'_> {
    pub(super) fn contents(&self, path: &str, blob: Option<ObjectId>) -> Result<Contents, Error> {
        let bytes = blob
            .map(|blob| self.store.read(blob, scan::MAX_FILE_BYTES))
            .transpose()?
            .flatten();
        let file = bytes
            .map(|bytes| scan::scan(path, &bytes))
            .unwrap_or_default();
        let sites = self.survey.relink(&file);
        let malformed = sites
            .iter()
            .filter(|site| matches!(site.subject, Subject::Malformed { .. }))
            .count();
        Ok(Contents {
            // A skipped site counts too, since a rollback may well be written as a digest alone.
            sites: sites
                .into_iter()
                .filter(|site| site.subject.image().is_some())
                .collect(),
            hidden: if file.problems.is_empty() {
                malformed
            } else {
                usize::MAX
            },
        })
    }

    /// Old text is linked with the present tree, where its neighbours are those of the file's `present` path.
    fn moved_contents(
        &self,
        present: &str,
        then: &str,
        blob: Option<ObjectId>,
    ) -> Result<Contents, Error> {
        let contents = self.contents(present, blob)?;
        if present == then || !contents.sites.is_empty() {
            return Ok(contents);
        }
        // The name may have meant another format.
        let former = self.contents(then, blob)?;
        Ok(if former.sites.is_empty() {
            contents
        } else {
            former
        })
    }
}

/// A merge speaks for the branch that it brings in: for a revert at its end, or for an unbroken run of our commits.
fn describe(store: &Store, id: ObjectId, info: CommitInfo) -> Result<Commit, Error> {
    let (mut claims, mut is_revert) = (claims_in(&info.message), says_revert(&info.message));
    let mut merged = info.parents.get(1).copied();
    for depth in 0..LONGEST_BRANCH {
        let Some(side) = merged
            .filter(|id| Some(id) != info.parents.first())
            .map(|id| store.info(id))
            .transpose()?
            .flatten()
        else {
            break;
        };
        is_revert |= depth == 0 && says_revert(&side.message);
        let more = claims_in(&side.message);
        merged = side.parents.first().copied().filter(|_| !more.is_empty());
        claims.extend(more);
    }
    let subject = info.message.lines().next().unwrap_or_default().to_owned();
    Ok(Commit {
        id,
        time: info.time,
        author: info.author,
        subject,
        claims,
        is_revert,
    })
}

fn claims_in(message: &str) -> Vec<Pin> {
    trailers::updates(message).map(|(_, pin)| pin).collect()
}

fn says_revert(message: &str) -> bool {
    message.starts_with("Revert ") || message.contains("This reverts commit ")
}
