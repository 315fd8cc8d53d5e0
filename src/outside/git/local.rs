//! A remote that is a path on this machine.
//!
//! libgit2's transport for these copies all history and can overwrite a racing commit. So objects are read where
//! they lie, and the ref is swapped under git's own lock. No hook is run.

use std::path::Path;

use git2::{ErrorCode, Repository};

use super::cache::{self, Cache};
use super::deadline::Deadline;
use super::refs::Refs;
use super::settings::RemoteSettings;
use super::{Error, Pushed, Swap, Tip};
use crate::history::ObjectId;

const CHECKED_OUT: &str = "the branch is checked out there; use a bare repository, or `tagpin pin`";

pub fn fetch(path: &Path, settings: &RemoteSettings, cache: &Cache) -> Result<Tip, Error> {
    let failed = |error| Error::local(path, &error);
    let remote = Repository::open(path).map_err(failed)?;
    let tip = list(&remote).map_err(failed)?.tip(settings)?;
    cache.borrow_objects(&remote.commondir().join("objects"))?;
    let repository = cache.open()?;
    if !cache::has_tip(&repository, tip.commit) {
        cache.set_tip(&repository, tip.commit)?;
    }
    Ok(tip)
}

pub fn lend_objects(path: &Path, cache: &Cache) -> Result<(), Error> {
    let remote = Repository::open(path).map_err(|error| Error::local(path, &error))?;
    cache.borrow_objects(&remote.commondir().join("objects"))
}

fn list(remote: &Repository) -> Result<Refs, git2::Error> {
    let mut refs = Refs {
        head: checked_out(remote),
        ..Refs::default()
    };
    for reference in remote.references()? {
        let reference = reference?;
        if let (Ok(name), Some(id)) = (
            reference.name(),
            reference.resolve().ok().and_then(|found| found.target()),
        ) {
            refs.ids.insert(name.into(), ObjectId::from(id));
        }
    }
    Ok(refs)
}

fn checked_out(repository: &Repository) -> Option<String> {
    let head = repository.find_reference("HEAD").ok()?;
    String::from_utf8(head.symbolic_target_bytes()?.into()).ok()
}

pub fn look_up(path: &Path, name: &str) -> Result<Option<ObjectId>, Error> {
    let remote = Repository::open(path).map_err(|error| Error::local(path, &error))?;
    Ok(remote.refname_to_id(name).ok().map(ObjectId::from))
}

pub fn check_push(path: &Path, settings: &RemoteSettings) -> Result<(), Error> {
    let failed = |error| Error::local(path, &error);
    let remote = Repository::open(path).map_err(failed)?;
    if is_in_a_work_tree(
        &remote,
        &format!(
            "refs/heads/{}",
            list(&remote).map_err(failed)?.tip(settings)?.branch
        ),
    ) {
        return Err(Error::Setting(format!(
            "cannot push to {}: {CHECKED_OUT}",
            path.display()
        )));
    }
    // A file with no name, which nobody else can see and which needs no removing.
    let trial = tempfile::tempfile_in(remote.commondir().join("objects"));
    trial.map(drop).map_err(|cause| Error::Local {
        path: path.into(),
        cause: format!("cannot write there ({cause})"),
    })
}

pub fn push(path: &Path, swap: &Swap, cache: &Cache, deadline: &Deadline) -> Result<Pushed, Error> {
    deadline.start_transfer();
    let failed = |error| Error::local(path, &error);
    let remote = Repository::open(path).map_err(failed)?;
    let present = || remote.refname_to_id(&swap.name).ok().map(ObjectId::from);
    if let Some(outcome) = swap.settled_by(present()) {
        return Ok(outcome);
    }
    if is_in_a_work_tree(&remote, &swap.name) {
        return Ok(Pushed::Refused(CHECKED_OUT.into()));
    }

    if let Some(new) = swap.new {
        copy_objects(&cache.open()?, swap, new, &remote)?;
    }
    if !deadline.has_time() {
        return Err(Error::TimedOut {
            url: path.display().to_string(),
            after: deadline.allowed(),
        });
    }
    let expected = swap.expected.map_or(git2::Oid::ZERO_SHA1, Into::into);
    let swapped = match swap.new {
        Some(new) => remote
            .reference_matching(&swap.name, new.into(), true, expected, "push")
            .map(drop),
        // `delete` fails if the ref has moved since it was found.
        None => remote
            .find_reference(&swap.name)
            .and_then(|mut found| match found.target() {
                Some(target) if target == expected => found.delete(),
                _ => Err(git2::Error::from_str("the ref has moved")),
            }),
    };
    match swapped {
        Ok(()) => Ok(Pushed::Done),
        Err(error) => match swap.settled_by(present()) {
            Some(outcome) => Ok(outcome),
            // Somebody is writing the ref just now, which is worth another try.
            None if error.code() == ErrorCode::Locked => Err(Error::Connection {
                url: path.display().to_string(),
                cause: error.message().into(),
            }),
            None => Err(failed(error)),
        },
    }
}

fn copy_objects(
    repository: &Repository,
    swap: &Swap,
    new: ObjectId,
    remote: &Repository,
) -> Result<(), Error> {
    if let Some(expected) = swap.expected.filter(|_| !swap.forced)
        && !repository
            .graph_descendant_of(new.into(), expected.into())
            .map_err(Error::damaged)?
    {
        return Err(Error::Stopped(format!(
            "{new} does not descend from {expected}"
        )));
    }
    let mut walk = repository.revwalk().map_err(Error::damaged)?;
    walk.push(new.into()).map_err(Error::damaged)?;
    for there in swap.expected.into_iter().chain(cache::tip(repository)) {
        walk.hide(there.into()).map_err(Error::damaged)?;
    }
    let mut pack = repository.packbuilder().map_err(Error::damaged)?;
    pack.insert_walk(&mut walk).map_err(Error::damaged)?;
    if pack.object_count() == 0 {
        return Ok(());
    }
    pack.write(&remote.commondir().join("objects/pack"), 0)
        .map_err(|error| Error::local(remote.commondir(), &error))
}

/// Moving such a branch would leave its work tree looking as if somebody had undone the commit.
fn is_in_a_work_tree(remote: &Repository, name: &str) -> bool {
    let linked = std::fs::read_dir(remote.commondir().join("worktrees"))
        .into_iter()
        .flatten()
        .flatten();
    let folders = linked
        .map(|entry| entry.path())
        .chain([remote.commondir().into()]);
    let mut repositories = folders.filter_map(|folder| Repository::open(folder).ok());
    repositories.any(|found| {
        (found.is_worktree() || !found.is_bare()) && checked_out(&found).as_deref() == Some(name)
    })
}
