//! Compares a branch with the edits that it should hold, and prepares the commits that it lacks.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::branch::{self, Branch};
use super::conflict::{self, MOST_SEARCHED};
use crate::config::repository::Repository;
use crate::decide::{Entry, Outcome, Plan};
use crate::history::ObjectId;
use crate::outside::git::{self, Store};
use crate::pass::publish::commits::build_sealed_commits;
use crate::pass::publish::{Rewritten, read_for_edit, rewrite_files};
use crate::scan::{self, FileScan, Site, Subject, rewrite};

/// The edits, and the branch as it stands.
pub struct Brief {
    pub base: ObjectId,
    pub updates: Vec<Entry>,
    /// The positions of those that the pull request has proposed already.
    pub proposed: HashSet<usize>,
    pub branch: Option<Branch>,
    pub is_open: bool,
    pub drops_an_edit: bool,
}

pub enum Work {
    /// The branch holds the edits, at this head.
    None(ObjectId),
    Commits(Draft),
    Stuck(Obstacle),
    /// No edit could be made.
    Impossible,
}

/// How a person's work is in the way.
#[derive(Clone)]
pub struct Obstacle {
    pub cause: String,
    /// A merge would not do what the body says, which needs telling even when there is nothing to add.
    pub belies_body: bool,
}

impl Work {
    fn stuck(cause: String) -> Self {
        Self::Stuck(Obstacle {
            cause,
            belies_body: false,
        })
    }

    fn astray(cause: String) -> Self {
        Self::Stuck(Obstacle {
            cause,
            belies_body: true,
        })
    }
}

/// Rewritten files, ready to be committed.
pub struct Draft {
    parent: ObjectId,
    /// Whether `parent` is the base, and not a person's commit on the branch.
    is_rebuild: bool,
    plan: Plan,
    files: Vec<Rewritten>,
}

impl Brief {
    /// Also gives the position and error of each update that cannot be written.
    pub fn work(self, store: &Store) -> Result<(Work, Vec<(usize, String)>), git::Error> {
        let rebuilt = Draft::new(store, self.base, self.updates, true)?;
        let failures = rebuilt
            .failures()
            .map(|(index, cause)| (index, cause.into()))
            .collect();
        let work = match &self.branch {
            _ if rebuilt.files.is_empty() => Work::Impossible,
            None => Work::Commits(rebuilt),
            Some(branch) => match branch.built_on {
                // A branch that is left over may have been merged already.
                Some(fork)
                    if (self.is_open || fork == self.base)
                        && rebuilt.is_on(store, fork, branch.head)? =>
                {
                    Work::None(branch.head)
                }
                Some(_) => Work::Commits(rebuilt),
                None => match rebuilt.conflict(store, branch.head)? {
                    Some(path) => Work::astray(format!("{path} conflicts with the base branch")),
                    None if self.drops_an_edit => {
                        Work::stuck("one of its edits no longer applies".into())
                    }
                    None => rebuilt.on_top_of(store, branch, &self.proposed)?,
                },
            },
        };
        Ok((work, failures))
    }
}

impl Draft {
    fn new(
        store: &Store,
        parent: ObjectId,
        entries: Vec<Entry>,
        is_rebuild: bool,
    ) -> Result<Self, git::Error> {
        let mut plan = Plan {
            entries,
            ..Plan::default()
        };
        let updates = plan.update_indices();
        let files = rewrite_files(&mut plan, updates, |path| {
            read_for_edit(store, parent, path)
        })?;
        Ok(Self {
            parent,
            is_rebuild,
            plan,
            files,
        })
    }

    /// Makes the commits, and gives the last.
    pub fn commit(&self, store: &Store, repository: &Repository) -> Result<ObjectId, git::Error> {
        let contents = self
            .files
            .iter()
            .map(|file| (&*file.path, file.after.as_slice()));
        let seal = if self.is_rebuild {
            branch::seal(self.parent, contents)
        } else {
            String::new()
        };
        let commits = build_sealed_commits(
            store,
            self.parent,
            &self.plan,
            &self.files,
            repository,
            &seal,
        )?;
        Ok(commits.last().map_or(self.parent, |commit| commit.id))
    }

    fn failures(&self) -> impl Iterator<Item = (usize, &str)> {
        let entries = self.plan.entries.iter().enumerate();
        entries
            .filter(|(_, entry)| entry.decision.outcome == Outcome::Failed)
            .map(|(at, e)| (at, &*e.decision.reason))
    }

    /// Whether the commits from `fork` to `head` make these very changes, and can be merged as they are.
    fn is_on(&self, store: &Store, fork: ObjectId, head: ObjectId) -> Result<bool, git::Error> {
        if store.changes(Some(fork), head)?.len() != self.files.len()
            || was_dropped(store, fork, self.parent)?
        {
            return Ok(false);
        }
        for file in &self.files {
            let holds = |commit, bytes| {
                read_file(store, commit, &file.path).map(|found| found.as_ref() == Some(bytes))
            };
            if !(holds(fork, &file.before)? && holds(head, &file.after)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The first of these files that keeps `head` from being merged.
    fn conflict(&self, store: &Store, head: ObjectId) -> Result<Option<&str>, git::Error> {
        let Some(fork) = conflict::fork(store, self.parent, head)? else {
            return Ok(None);
        };
        for file in &self.files {
            let versions =
                read_file(store, fork, &file.path)?.zip(read_file(store, head, &file.path)?);
            if versions
                .is_some_and(|(old, on_branch)| conflict::clash(&old, &file.before, &on_branch))
            {
                return Ok(Some(&file.path));
            }
        }
        Ok(None)
    }

    /// The same edits, made in the branch's own version of each file. A reference that a person set there stays, and
    /// an edit that they took out stays out.
    fn on_top_of(
        &self,
        store: &Store,
        branch: &Branch,
        proposed: &HashSet<usize>,
    ) -> Result<Work, git::Error> {
        let ours: HashSet<_> = branch.pins.iter().map(|(_, pin)| pin).collect();
        let mut entries = Vec::new();
        for file in &self.files {
            let stuck = || {
                Ok(Work::stuck(format!(
                    "{} differs there in a way that tagpin would undo",
                    file.path
                )))
            };
            let Some(bytes) = read_file(store, branch.head, &file.path)? else {
                return stuck();
            };
            if bytes == file.after {
                continue;
            }
            let (in_base, on_branch) = (
                scan::scan(&file.path, &file.before),
                scan::scan(&file.path, &bytes),
            );
            let twins = twins(&in_base, &on_branch);
            let updates = || file.entries.iter().map(|index| &self.plan.entries[*index]);
            if !stands_alone(file, &in_base, updates()) {
                return Ok(Work::stuck(format!(
                    "{} cannot be edited there, since other files or a policy say how to read it",
                    file.path
                )));
            }
            for (index, entry) in file.entries.iter().zip(updates()) {
                let Some((was, site)) = twins.get(&entry.site.id()) else {
                    return stuck();
                };
                let Subject::Image(image) = &site.subject else {
                    return stuck();
                };
                match image.pin() {
                    pin if pin == entry.decision.to => {}
                    pin if site.subject == was.subject
                        || pin.as_ref().is_some_and(|pin| ours.contains(pin)) =>
                    {
                        if proposed.contains(index) {
                            let (image, path) = (entry.label(), &file.path);
                            return Ok(Work::astray(format!(
                                "they take the update of {image} out of {path}"
                            )));
                        }
                        entries.push(Entry {
                            site: Arc::clone(site),
                            ..entry.clone()
                        });
                    }
                    _ => return stuck(),
                }
            }
        }
        if entries.is_empty() {
            return Ok(Work::None(branch.head));
        }
        let added = Self::new(store, branch.head, entries, false)?;
        let failure = added.failures().next().map(|(_, cause)| cause.into());
        Ok(failure.map_or(Work::Commits(added), Work::stuck))
    }
}

/// A link, or a file past the limit, is not the file that we knew.
fn read_file(store: &Store, commit: ObjectId, path: &str) -> Result<Option<Vec<u8>>, git::Error> {
    match store.read_path(commit, path) {
        Err(git::Error::Tree(_)) => Ok(None),
        result => result,
    }
}

/// Whether the file's own scan, which is all that we have of the branch's version, leads to the planned edits.
fn stands_alone<'a>(
    file: &Rewritten,
    scanned: &'a FileScan,
    updates: impl Iterator<Item = &'a Entry>,
) -> bool {
    let edit = |entry: &'a Entry| {
        let site = scanned
            .sites
            .iter()
            .find(|site| site.id() == entry.site.id())
            .filter(|site| site.subject == entry.site.subject)?;
        Some(rewrite::Edit {
            site,
            to: entry.decision.update()?,
        })
    };
    let edits: Option<Vec<_>> = updates.map(edit).collect();
    edits.is_some_and(|edits| {
        rewrite::apply(&file.path, &file.before, &edits).is_ok_and(|after| after == file.after)
    })
}

/// Pairs the sites of two versions of a file, by the first one's index, where a workload has as many of an image.
fn twins<'a>(
    old: &'a FileScan,
    new: &'a FileScan,
) -> HashMap<crate::scan::SiteId, (&'a Arc<Site>, &'a Arc<Site>)> {
    let by_kind = |file: &'a FileScan| {
        let mut kinds: HashMap<_, Vec<&Arc<Site>>> = HashMap::new();
        for site in &file.sites {
            if let Subject::Image(image) = &site.subject {
                kinds
                    .entry((site.workload.as_deref(), image.name()))
                    .or_default()
                    .push(site);
            }
        }
        kinds
    };
    let mut new = by_kind(new);
    let pairs = by_kind(old).into_iter().flat_map(|(kind, old)| {
        let new = new.remove(&kind).filter(|new| new.len() == old.len());
        old.into_iter().zip(new.unwrap_or_default())
    });
    pairs.map(|pair| (pair.0.id(), pair)).collect()
}

/// Whether the base was rewritten without `fork`, as far as the cache shows. Merging would bring that commit back.
fn was_dropped(store: &Store, fork: ObjectId, base: ObjectId) -> Result<bool, git::Error> {
    let Some(forked) = store.info(fork)? else {
        return Ok(false);
    };
    let mut commit = base;
    for _ in 0..MOST_SEARCHED {
        let Some(info) = store
            .info(commit)?
            .filter(|info| commit != fork && !info.parents.contains(&fork))
        else {
            break;
        };
        match info.parents.first() {
            Some(parent) if !forked.parents.contains(&commit) && info.time >= forked.time => {
                commit = *parent
            }
            _ => return Ok(true),
        }
    }
    Ok(false)
}
