//! A bare repository on disk that one caller owns, and that may be thrown away at any time.
//!
//! Nothing here is repaired. Whatever a crash or a bad disk leaves behind, a stale lock file
//! included, makes some later step fail, and the cache is then discarded and fetched again.
//!
//! This file has the [`Cache`] itself. `manager` keeps one between calls and replaces it when it
//! fails, `cuts` keeps its list of where the history ends, and `upkeep` keeps its size in bounds.

mod cuts;
mod manager;
pub mod upkeep;

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{Repository, RepositoryInitOptions};
use tempfile::TempDir;

pub use self::manager::CacheManager;
use super::error::Cause;
use super::{Error, KeyLoader, Store};
use crate::history::ObjectId;

/// How many processes can keep a cache of one remote in one state directory. Any more use a
/// temporary directory.
const SLOTS: u32 = 4;
/// The ref of the last tip that was fetched. It is written last, so the commit it names is whole.
const TIP_REF: &str = "refs/cache/tip";
/// A file whose presence says that more than tips was fetched.
const HISTORY_MARKER: &str = "has-history";
/// A file whose presence says that the cache is not shallow: each commit is here with all its
/// ancestors.
const COMPLETE_MARKER: &str = "complete";
/// git's list of the commits at which the history is cut.
const SHALLOW_FILE: &str = "shallow";

/// The folder of one bare repository, and the right to use it. The transports download into it, and
/// a [`Store`] reads and writes its objects.
pub struct Cache {
    path: PathBuf,
    ownership: Ownership,
}

/// What keeps other processes out of a cache.
enum Ownership {
    /// A numbered cache in the state directory. The kernel releases its lock however the process
    /// ends.
    Slot { lock: File, lock_path: PathBuf },
    /// A directory of our own, which is deleted when this is dropped.
    Temporary { _folder: TempDir },
}

impl Drop for Ownership {
    /// Closing the file is not enough. A child process that is just starting has a copy of it, and
    /// would keep the slot locked for a moment.
    fn drop(&mut self) {
        if let Self::Slot { lock, .. } = self {
            // If this fails, closing the file releases the lock a little later.
            let _ = lock.unlock();
        }
    }
}

impl Cache {
    /// Takes the first free slot in `folder`, or else a temporary directory.
    pub fn claim(folder: &Path) -> Result<Self, Error> {
        match Self::claim_slot(folder) {
            Ok(cache) => Ok(cache),
            Err(cause) => {
                tracing::warn!(
                    folder = %folder.display(),
                    %cause,
                    "cannot keep the git cache; using a temporary directory"
                );
                Self::temporary()
            }
        }
    }

    fn claim_slot(folder: &Path) -> io::Result<Self> {
        create_private_folder(folder)?;
        for slot in 0..SLOTS {
            let lock_path = folder.join(format!("{slot}.lock"));
            let lock = File::create(&lock_path)?;
            match lock.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => continue,
                Err(TryLockError::Error(error)) => return Err(error),
            }
            let cache = Self {
                path: folder.join(format!("{slot}.git")),
                ownership: Ownership::Slot { lock, lock_path },
            };
            if cache.open().is_err() {
                cache.create_empty()?;
            }
            return Ok(cache);
        }
        Err(io::Error::other(
            "other processes are using every cache directory",
        ))
    }

    /// Makes an empty cache outside the state directory.
    pub fn temporary() -> Result<Self, Error> {
        let folder = TempDir::with_prefix("tagpin-").map_err(Error::unwritable)?;
        let path = folder.path().join("private/cache.git");
        create_private_folder(&path).map_err(Error::unwritable)?;
        let cache = Self {
            path,
            ownership: Ownership::Temporary { _folder: folder },
        };
        cache.create_empty().map_err(Error::unwritable)?;
        Ok(cache)
    }

    /// Replaces whatever is at the cache's path with an empty repository.
    fn create_empty(&self) -> io::Result<()> {
        self.remove()?;
        let mut options = RepositoryInitOptions::new();
        options.bare(true).external_template(false);
        Repository::init_opts(&self.path, &options)
            .map_err(|error| io::Error::other(Cause::from_libgit2(error)))?;
        Ok(())
    }

    fn remove(&self) -> io::Result<()> {
        match fs::symlink_metadata(&self.path) {
            Ok(found) if found.is_dir() => fs::remove_dir_all(&self.path),
            Ok(_) => fs::remove_file(&self.path),
            Err(_) => Ok(()),
        }
    }

    /// Each call opens the repository anew, so that an idle remote holds no memory or mapped file.
    pub fn open(&self) -> Result<Repository, Error> {
        // `open_bare` would ignore the `shallow` file.
        Repository::open(&self.path).map_err(Error::damaged)
    }

    /// Lets `work` read the cache's objects.
    pub fn read<T>(&self, work: impl FnOnce(&Store<'_>) -> Result<T, Error>) -> Result<T, Error> {
        let repository = self.open()?;
        work(&Store::open(&repository).map_err(Error::damaged)?)
    }

    /// Lets `work` read and add objects. What it adds is saved if it succeeds.
    pub fn write<T>(
        &self,
        signing_key: Option<Arc<KeyLoader>>,
        work: impl FnOnce(&Store<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let repository = self.open()?;
        let store = Store::open(&repository).map_err(Error::damaged)?;
        let store = store.signing_with(signing_key);
        let result = work(&store)?;
        store.save_pending()?;
        Ok(result)
    }

    /// Whether the history below a tip has ever been downloaded into this cache.
    pub fn has_history(&self) -> bool {
        self.path.join(HISTORY_MARKER).exists()
    }

    pub fn mark_has_history(&self) -> Result<(), Error> {
        fs::write(self.path.join(HISTORY_MARKER), "").map_err(Error::unwritable)
    }

    /// Whether every download into this cache must bring the whole history.
    pub fn is_complete(&self) -> bool {
        self.path.join(COMPLETE_MARKER).exists()
    }

    /// Replaces a shallow cache with an empty one that will hold the whole history.
    fn make_complete(&self) -> Result<(), Error> {
        if self.is_complete() {
            return Ok(());
        }
        self.create_empty().map_err(Error::unwritable)?;
        fs::write(self.path.join(COMPLETE_MARKER), "").map_err(Error::unwritable)
    }

    /// False once the state directory has been deleted, after which another process may own this
    /// path.
    fn is_still_owned(&self) -> bool {
        match &self.ownership {
            Ownership::Temporary { .. } => self.path.exists(),
            Ownership::Slot { lock, lock_path } => is_same_file(lock, lock_path).unwrap_or(false),
        }
    }

    /// Deletes the cache from the disk.
    fn discard(self) {
        if self.is_still_owned() {
            // A cache that cannot be removed fails again, and a temporary one then takes over.
            let _ = self.remove();
        }
    }

    /// Makes the cache read objects straight from another repository on this machine.
    pub fn borrow_objects(&self, objects_folder: &Path) -> Result<(), Error> {
        let line = [objects_folder.as_os_str().as_encoded_bytes(), b"\n"].concat();
        fs::write(self.path.join("objects/info/alternates"), line).map_err(Error::unwritable)
    }

    /// Records that `commit` is here with its whole tree, and that the remote has it.
    pub fn set_tip(&self, repository: &Repository, commit: ObjectId) -> Result<(), Error> {
        self.cut_history_at(commit)?;
        let may_overwrite = true;
        repository
            .reference(TIP_REF, commit.into(), may_overwrite, "")
            .map_err(Error::damaged)?;
        Ok(())
    }

    /// Moves the tip to a commit that was pushed, if the tip is the commit that it was built on.
    pub fn advance_tip(&self, from: ObjectId, to: ObjectId) -> Result<(), Error> {
        let repository = self.open()?;
        if has_tip(&repository, from) {
            self.set_tip(&repository, to)?;
        }
        Ok(())
    }
}

/// The commit that [`Cache::set_tip`] last recorded in an opened cache.
pub fn tip(repository: &Repository) -> Option<ObjectId> {
    repository.refname_to_id(TIP_REF).ok().map(ObjectId::from)
}

/// Whether `commit` is the recorded tip of an opened cache, and can be read there.
pub fn has_tip(repository: &Repository, commit: ObjectId) -> bool {
    tip(repository) == Some(commit) && repository.find_commit(commit.into()).is_ok()
}

/// Only its owner may enter the folder, because it will hold the files of a private repository.
fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    let opened = file.metadata()?;
    let named = fs::metadata(path)?;
    Ok(opened.dev() == named.dev() && opened.ino() == named.ino())
}
