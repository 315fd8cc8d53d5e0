//! Reads a user's work tree on disk, and never writes to it.
//!
//! This file finds the checkout and reads its commits. `origin` reads its remote's URL.

mod origin;

use std::path::{Path, PathBuf};

use git2::{ErrorCode, Repository};

pub use self::origin::origin;
use super::error::{Cause, TreeError};
use super::{Error, Store, setup};
use crate::history::ObjectId;

/// Lets `work` read the checkout's commits. Any commits that it makes are thrown away.
pub fn with_store<T>(
    root: &Path,
    work: impl FnOnce(&Store<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let repository = open(root)?;
    let store = Store::open(&repository).map_err(|error| Error::local(root, error))?;
    match work(&store) {
        // A store blames the cache for an object that it cannot read, but a checkout is no cache.
        Err(Error::DamagedCache(cause) | Error::UnwritableCache(cause)) => {
            let root = root.into();
            Err(TreeError::UnreadableCheckout { root, cause }.into())
        }
        result => result,
    }
}

/// The commit that `revision` names, as `git rev-parse` reads it.
pub fn resolve(root: &Path, revision: &str) -> Result<ObjectId, Error> {
    let repository = open(root)?;
    let found = repository
        .revparse_single(revision)
        .and_then(|object| object.peel_to_commit());
    match found {
        Ok(commit) => Ok(ObjectId::from(commit.id())),
        Err(error) => Err(Error::NoRevision {
            path: root.into(),
            revision: revision.into(),
            advice: advice_for_missing_revision(&repository, &error),
            cause: Cause::from_libgit2(error),
        }),
    }
}

/// The branch that is checked out. `None` if there is none, or if the checkout cannot be read.
pub fn branch(root: &Path) -> Option<String> {
    let repository = open(root).ok()?;
    let head = repository.head().ok()?;
    let name = head.name_bytes().strip_prefix(b"refs/heads/")?;
    Some(String::from_utf8_lossy(name).into_owned())
}

fn advice_for_missing_revision(repository: &Repository, error: &git2::Error) -> &'static str {
    if error.code() == ErrorCode::Ambiguous {
        "several start like that, so give more digits"
    } else if repository.is_shallow() {
        "this clone is shallow, so fetch more of it: `git fetch --unshallow`"
    } else if repository.head().is_err() {
        "make a first commit"
    } else {
        "check the spelling, or fetch it first"
    }
}

fn open(root: &Path) -> Result<Repository, Error> {
    setup::ready()?;
    Repository::open(root).map_err(|error| Error::local(root, error))
}

/// The paths in the index. There are none outside a checkout, or in one that libgit2 cannot read.
pub fn tracked(root: &Path) -> Vec<String> {
    if !root.join(".git").exists() {
        return Vec::new();
    }
    let Ok(repository) = open(root) else {
        return Vec::new();
    };
    let Ok(index) = repository.index() else {
        return Vec::new();
    };
    index
        .iter()
        .filter_map(|entry| String::from_utf8(entry.path).ok())
        .collect()
}

/// The top of the work tree that holds this path.
pub fn root(from: &Path) -> Option<PathBuf> {
    let from = from.canonicalize().ok()?;
    from.ancestors()
        .find(|folder| folder.join(".git").exists())
        .map(Path::to_path_buf)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_linked_work_tree_has_its_own_root_and_the_shared_origin() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let config = "[remote \"origin\"]\n\turl = git@example.com:a.git\n";
        for (path, text) in [
            (".git/config", config),
            (".git/worktrees/linked/commondir", "../..\n"),
            ("linked/.git", "gitdir: ../.git/worktrees/linked\n"),
            ("linked/apps/web.yaml", ""),
        ] {
            fs::create_dir_all(top.join(path).parent().unwrap()).unwrap();
            fs::write(top.join(path), text).unwrap();
        }
        let linked = top.join("linked");
        assert_eq!(origin(&linked).as_deref(), Some("git@example.com:a.git"));
        assert_eq!(root(&linked.join("apps/web.yaml")), Some(linked));
    }
}
