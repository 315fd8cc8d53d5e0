//! Fetches from and pushes to a remote that is a path on this machine.
//!
//! libgit2's transport for these copies all history, and can overwrite a racing commit. So objects
//! are read where they lie, and the ref is swapped under git's own lock. No hook is run.

use std::fs;
use std::path::{Path, PathBuf};

use git2::{ErrorCode, Oid, PackBuilder, Repository};

use super::RefSwap;
use super::deadline::Deadline;
use super::refs::RefListing;
use crate::history::ObjectId;
use crate::outside::git::cache::{self, Cache};
use crate::outside::git::error::{Cause, InternalError, SettingError};
use crate::outside::git::settings::RemoteSettings;
use crate::outside::git::{Error, PushOutcome, Tip};

const CHECKED_OUT: &str = "the branch is checked out there; use a bare repository, or `tagpin pin`";

pub fn fetch_tip(path: &Path, settings: &RemoteSettings, cache: &Cache) -> Result<Tip, Error> {
    let remote = open(path)?;
    let listing = list_refs(&remote).map_err(|error| Error::local(path, error))?;
    let tip = listing.tip(settings)?;
    cache.borrow_objects(&objects_folder(&remote))?;
    let repository = cache.open()?;
    if !cache::has_tip(&repository, tip.commit) {
        cache.set_tip(&repository, tip.commit)?;
    }
    Ok(tip)
}

/// Lets the cache read every object of the remote.
pub fn share_objects(path: &Path, cache: &Cache) -> Result<(), Error> {
    let remote = open(path)?;
    cache.borrow_objects(&objects_folder(&remote))
}

pub fn list(path: &Path) -> Result<RefListing, Error> {
    list_refs(&open(path)?).map_err(|error| Error::local(path, error))
}

/// Fails if the tracked branch is checked out, or the remote's folder cannot be written to.
pub fn check_push(path: &Path, settings: &RemoteSettings) -> Result<(), Error> {
    let remote = open(path)?;
    let listing = list_refs(&remote).map_err(|error| Error::local(path, error))?;
    let branch = listing.tip(settings)?.branch;
    if is_checked_out(&remote, &format!("refs/heads/{branch}")) {
        return Err(Error::Setting(SettingError::CannotPush {
            path: path.into(),
            reason: CHECKED_OUT,
        }));
    }
    // This file has no name, so nobody else can see it, and it needs no removing.
    if let Err(error) = tempfile::tempfile_in(objects_folder(&remote)) {
        return Err(Error::Local {
            path: path.into(),
            cause: Cause::new(format!("cannot write there ({error})"), error),
        });
    }
    Ok(())
}

pub fn push(
    path: &Path,
    swap: &RefSwap,
    cache: &Cache,
    deadline: &Deadline,
) -> Result<PushOutcome, Error> {
    deadline.start_transfer();
    let remote = open(path)?;
    if let Some(outcome) = swap.outcome_if_settled(ref_target(&remote, &swap.name)) {
        return Ok(outcome);
    }
    if is_checked_out(&remote, &swap.name) {
        return Ok(PushOutcome::Refused(CHECKED_OUT.into()));
    }

    if let Some(new) = swap.new {
        cache.remove_cuts_for_push(swap.expected, new)?;
        let repository = cache.open()?;
        check_fast_forward(&repository, swap, new)?;
        copy_objects(&repository, new, swap.expected, &remote)?;
    }
    if !deadline.has_time() {
        return Err(deadline.timeout_error(path.display()));
    }

    let Err(error) = swap_ref(&remote, swap) else {
        return Ok(PushOutcome::Done);
    };
    if let Some(outcome) = swap.outcome_if_settled(ref_target(&remote, &swap.name)) {
        return Ok(outcome);
    }
    if error.code() == ErrorCode::Locked {
        // Somebody else is writing the ref. A connection error makes the caller try again.
        return Err(Error::Connection {
            url: path.display().to_string(),
            cause: Cause::from_libgit2(error),
        });
    }
    if let Some(branch) = swap.branch()
        && list(path)?.branch_in_the_way_of(branch).is_some()
    {
        return Ok(PushOutcome::Refused(error.message().into()));
    }
    Err(Error::local(path, error))
}

/// Moves or deletes the ref, and fails if it is not where it is expected.
fn swap_ref(remote: &Repository, swap: &RefSwap) -> Result<(), git2::Error> {
    let expected = swap.expected.map_or(Oid::ZERO_SHA1, Oid::from);
    if let Some(new) = swap.new {
        let may_overwrite = true;
        remote.reference_matching(&swap.name, new.into(), may_overwrite, expected, "push")?;
        return Ok(());
    }
    let mut reference = remote.find_reference(&swap.name)?;
    if reference.target() != Some(expected) {
        return Err(git2::Error::from_str("the ref has moved"));
    }
    // This fails if the ref has moved since it was found.
    reference.delete()
}

/// Fails if a swap that is not forced would drop commits.
fn check_fast_forward(cache: &Repository, swap: &RefSwap, new: ObjectId) -> Result<(), Error> {
    let Some(expected) = swap.expected else {
        return Ok(());
    };
    if swap.is_forced {
        return Ok(());
    }
    let is_descendant = cache
        .graph_descendant_of(new.into(), expected.into())
        .map_err(Error::damaged)?;
    if !is_descendant {
        return Err(InternalError::NotFastForward { new, expected }.into());
    }
    Ok(())
}

/// Gives the remote what it lacks of the commit `new`, as one pack.
fn copy_objects(
    cache: &Repository,
    new: ObjectId,
    expected: Option<ObjectId>,
    remote: &Repository,
) -> Result<(), Error> {
    let mut pack = pack_new_objects(cache, new, expected).map_err(Error::damaged)?;
    if pack.object_count() == 0 {
        return Ok(());
    }
    const DEFAULT_FILE_MODE: u32 = 0;
    pack.write(&objects_folder(remote).join("pack"), DEFAULT_FILE_MODE)
        .map_err(|error| Error::local(remote.commondir(), error))
}

/// Leaves out what the remote is known to have: the commit `expected`, and the cache's tip.
fn pack_new_objects(
    cache: &Repository,
    new: ObjectId,
    expected: Option<ObjectId>,
) -> Result<PackBuilder<'_>, git2::Error> {
    let mut walk = cache.revwalk()?;
    walk.push(new.into())?;
    for known in [expected, cache::tip(cache)].into_iter().flatten() {
        walk.hide(known.into())?;
    }
    let mut pack = cache.packbuilder()?;
    pack.insert_walk(&mut walk)?;
    Ok(pack)
}

fn open(path: &Path) -> Result<Repository, Error> {
    Repository::open(path).map_err(|error| Error::local(path, error))
}

fn objects_folder(remote: &Repository) -> PathBuf {
    remote.commondir().join("objects")
}

fn ref_target(remote: &Repository, name: &str) -> Option<ObjectId> {
    remote.refname_to_id(name).ok().map(ObjectId::from)
}

/// Skips any ref whose name is not UTF-8, or that leads nowhere.
fn list_refs(remote: &Repository) -> Result<RefListing, git2::Error> {
    let mut listing = RefListing::new(head_branch(remote));
    for reference in remote.references()? {
        let reference = reference?;
        if let Ok(name) = reference.name()
            && let Ok(resolved) = reference.resolve()
            && let Some(id) = resolved.target()
        {
            listing.add(name, ObjectId::from(id));
        }
    }
    Ok(listing)
}

/// The full name of the branch that `HEAD` names.
fn head_branch(repository: &Repository) -> Option<String> {
    let head = repository.find_reference("HEAD").ok()?;
    String::from_utf8(head.symbolic_target_bytes()?.into()).ok()
}

/// Whether any work tree of the remote is on this branch. Moving the branch would leave that work
/// tree looking as if somebody had undone the commit.
fn is_checked_out(remote: &Repository, name: &str) -> bool {
    let mut git_dirs = Vec::new();
    if let Ok(linked) = fs::read_dir(remote.commondir().join("worktrees")) {
        git_dirs.extend(linked.flatten().map(|entry| entry.path()));
    }
    git_dirs.push(remote.commondir().into());
    git_dirs
        .iter()
        .any(|git_dir| checked_out_branch(git_dir).as_deref() == Some(name))
}

fn checked_out_branch(git_dir: &Path) -> Option<String> {
    let repository = Repository::open(git_dir).ok()?;
    let has_work_tree = repository.is_worktree() || !repository.is_bare();
    if !has_work_tree {
        return None;
    }
    head_branch(&repository)
}
