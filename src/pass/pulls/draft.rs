//! Compares a branch with the edits that it should hold, and prepares the commits that it lacks.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::branch::{self, Branch};
use super::conflict::{self, MOST_SEARCHED};
use crate::config::repository::Repository;
use crate::decide::Withdrawal;
use crate::decide::{Outcome, Plan, PlanEntry};
use crate::history::ObjectId;
use crate::outside::git::{self, Store};
use crate::pass::publish::{
    RewrittenFile, commit_rewritten, read_for_edit, read_regular_file, rewrite_updates,
};
use crate::scan::{self, FileScan, SiteId, Subject, rewrite};
use crate::survey::follow;

/// The edits, and the branch as it stands.
pub struct Brief {
    pub base: ObjectId,
    /// The part of the plan that goes into this pull request.
    pub plan: Plan,
    /// The sites whose edits the pull request has proposed already.
    pub proposed: HashSet<SiteId>,
    pub branch: Option<Branch>,
    pub is_open: bool,
    pub drops_an_edit: bool,
}

/// The updates that are not made after all, by their sites.
pub type Withdrawals = HashMap<SiteId, Withdrawal>;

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
    files: Vec<RewrittenFile>,
}

impl Brief {
    /// Also says why each update that cannot be written is withdrawn.
    pub fn work(self, store: &Store) -> Result<(Work, Withdrawals), git::Error> {
        let rebuilt = Draft::new(store, self.base, self.plan, true)?;
        let failures = rebuilt.withdrawals();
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
        plan: Plan,
        is_rebuild: bool,
    ) -> Result<Self, git::Error> {
        let (plan, files) = rewrite_updates(plan, |path| read_for_edit(store, parent, path))?;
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
        let commits = commit_rewritten(
            store,
            self.parent,
            &self.plan,
            &self.files,
            repository,
            &seal,
        )?;
        Ok(commits.last().map_or(self.parent, |commit| commit.id))
    }

    fn withdrawals(&self) -> Withdrawals {
        let mut withdrawals = Withdrawals::new();
        for entry in self
            .plan
            .entries()
            .iter()
            .filter(|entry| !entry.is_update())
        {
            let withdrawal = match &entry.decision.cause {
                Some(failure) => Withdrawal::Failed(failure.clone()),
                None => Withdrawal::Held(entry.decision.reason.to_string()),
            };
            withdrawals.insert(entry.site.id(), withdrawal);
        }
        withdrawals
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
                read_regular_file(store, commit, &file.path)
                    .map(|found| found.as_ref() == Some(bytes))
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
            let versions = read_regular_file(store, fork, &file.path)?
                .zip(read_regular_file(store, head, &file.path)?);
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
        proposed: &HashSet<SiteId>,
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
            let Some(bytes) = read_regular_file(store, branch.head, &file.path)? else {
                return stuck();
            };
            if bytes == file.after {
                continue;
            }
            let (in_base, on_branch) = (
                scan::scan(&file.path, &file.before),
                scan::scan(&file.path, &bytes),
            );
            let positions: HashMap<SiteId, usize> = in_base
                .sites
                .iter()
                .map(|site| site.id())
                .zip(0..)
                .collect();
            let updates: Vec<&PlanEntry> = self
                .plan
                .updates()
                .filter(|entry| entry.site.path == file.path)
                .collect();
            if !stands_alone(file, &in_base, &positions, &updates) {
                return Ok(Work::stuck(format!(
                    "{} cannot be edited there, since other files or a policy say how to read it",
                    file.path
                )));
            }
            let successors = follow(&in_base.sites, &on_branch.sites);
            for entry in updates {
                let successor = positions
                    .get(&entry.site.id())
                    .and_then(|position| successors[*position]);
                let site = match successor {
                    Some(successor) if successor.is_certain => &on_branch.sites[successor.position],
                    _ => return stuck(),
                };
                let Subject::Image(image) = &site.subject else {
                    return stuck();
                };
                match image.pin() {
                    pin if pin == entry.decision.to => {}
                    pin if site.subject == entry.site.subject
                        || pin.as_ref().is_some_and(|pin| ours.contains(pin)) =>
                    {
                        if proposed.contains(&entry.site.id()) {
                            let (image, path) = (entry.label(), &file.path);
                            return Ok(Work::astray(format!(
                                "they take the update of {image} out of {path}"
                            )));
                        }
                        entries.push(PlanEntry {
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
        let added = Self::new(store, branch.head, self.plan.part(entries), false)?;
        let failure = added
            .plan
            .entries()
            .iter()
            .find(|entry| entry.decision.outcome == Outcome::Failed)
            .map(|entry| entry.decision.reason.to_string());
        Ok(failure.map_or(Work::Commits(added), Work::stuck))
    }
}

/// Whether the file's own scan, which is all that we have of the branch's version, leads to the planned edits.
fn stands_alone<'a>(
    file: &RewrittenFile,
    scanned: &'a FileScan,
    positions: &HashMap<SiteId, usize>,
    updates: &[&'a PlanEntry],
) -> bool {
    let edit = |entry: &'a PlanEntry| {
        let site = scanned
            .sites
            .get(*positions.get(&entry.site.id())?)
            .filter(|site| site.subject == entry.site.subject)?;
        Some(rewrite::Edit {
            site,
            to: entry.decision.update()?,
        })
    };
    let edits: Option<Vec<_>> = updates.iter().copied().map(edit).collect();
    edits.is_some_and(|edits| {
        rewrite::apply(&file.path, &file.before, &edits).is_ok_and(|after| after == file.after)
    })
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
