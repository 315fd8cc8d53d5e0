//! A bare repository on disk that one caller owns, and that may be thrown away at any time.
//!
//! Nothing here is repaired. Whatever a crash or a bad disk leaves behind, a stale lock file included, makes some
//! later step fail, and the cache is then discarded and fetched again.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use git2::{Repository, RepositoryInitOptions};
use tempfile::TempDir;

use super::{Error, Store, Swap};
use crate::history::ObjectId;

/// How many processes can keep a cache of one remote in one state directory. Any more use a temporary one.
const SLOTS: u32 = 4;
/// Written last, so what it names is whole.
const TIP: &str = "refs/cache/tip";
/// This file says that more than tips was fetched.
const HISTORY: &str = "has-history";

pub struct Cache {
    path: PathBuf,
    claim: Claim,
}

enum Claim {
    /// The kernel releases the lock however the process ends.
    Slot {
        lock: File,
        lock_path: PathBuf,
    },
    Temporary {
        _folder: TempDir,
    },
}

impl Cache {
    /// The first free slot in `folder`, or else a temporary directory.
    pub fn claim(folder: &Path) -> Result<Self, Error> {
        Self::claim_slot(folder).or_else(|cause| {
            tracing::warn!(folder = %folder.display(), %cause, "cannot keep the git cache; using a temporary directory");
            Self::temporary()
        })
    }

    fn claim_slot(folder: &Path) -> io::Result<Self> {
        // The files of a private repository are in here.
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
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
                claim: Claim::Slot { lock, lock_path },
            };
            if cache.open().is_err() {
                cache.create()?;
            }
            return Ok(cache);
        }
        Err(io::Error::other("other processes hold every slot"))
    }

    pub fn temporary() -> Result<Self, Error> {
        let folder = TempDir::with_prefix("tagpin-").map_err(Error::unwritable)?;
        let path = folder.path().join("private/cache.git");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)
            .map_err(Error::unwritable)?;
        let cache = Self {
            path,
            claim: Claim::Temporary { _folder: folder },
        };
        cache.create().map_err(Error::unwritable)?;
        Ok(cache)
    }

    fn create(&self) -> io::Result<()> {
        self.remove()?;
        let mut options = RepositoryInitOptions::new();
        options.bare(true).external_template(false);
        Repository::init_opts(&self.path, &options)
            .map(drop)
            .map_err(|error| io::Error::other(error.message()))
    }

    fn remove(&self) -> io::Result<()> {
        match fs::symlink_metadata(&self.path) {
            Ok(found) if found.is_dir() => fs::remove_dir_all(&self.path),
            Ok(_) => fs::remove_file(&self.path),
            Err(_) => Ok(()),
        }
    }

    /// Opened for each call, so that an idle remote holds no memory or mapped file.
    pub fn open(&self) -> Result<Repository, Error> {
        // `open_bare` would ignore the `shallow` file.
        Repository::open(&self.path).map_err(Error::damaged)
    }

    pub fn read<T>(&self, work: impl FnOnce(&Store<'_>) -> Result<T, Error>) -> Result<T, Error> {
        work(&Store::new(
            self.open()?.odb().map_err(Error::damaged)?,
            None,
        ))
    }

    pub fn has_history(&self) -> bool {
        self.path.join(HISTORY).exists()
    }

    pub fn note_history(&self) -> Result<(), Error> {
        fs::write(self.path.join(HISTORY), "").map_err(Error::unwritable)
    }

    /// False once the state directory has been deleted, after which another process may own this path.
    pub fn is_ours(&self) -> bool {
        match &self.claim {
            Claim::Temporary { .. } => self.path.exists(),
            Claim::Slot { lock, lock_path } => match (lock.metadata(), fs::metadata(lock_path)) {
                (Ok(held), Ok(named)) => (held.dev(), held.ino()) == (named.dev(), named.ino()),
                _ => false,
            },
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn discard(self) {
        if self.is_ours() {
            // What cannot be removed fails again, and a temporary directory then takes over.
            let _ = self.remove();
        }
    }

    /// Reads objects straight from another repository on this machine.
    pub fn borrow_objects(&self, objects: &Path) -> Result<(), Error> {
        let line = [objects.as_os_str().as_encoded_bytes(), b"\n"].concat();
        fs::write(self.path.join("objects/info/alternates"), line).map_err(Error::unwritable)
    }

    /// Records that `commit` is here with its whole tree, and that the remote has it.
    pub fn set_tip(&self, repository: &Repository, commit: ObjectId) -> Result<(), Error> {
        self.cut_history_at(commit)?;
        repository
            .reference(TIP, commit.into(), true, "")
            .map(drop)
            .map_err(Error::damaged)
    }

    /// With history cut at the tip, a fetch offers one commit as common ground. Offered twenty or more, libgit2
    /// loses its place in a shallow negotiation over HTTP and downloads the whole tree.
    pub fn cut_history_at(&self, tip: ObjectId) -> Result<(), Error> {
        let (path, line) = (self.path.join("shallow"), format!("{tip}\n"));
        if fs::read_to_string(&path).is_ok_and(|edges| edges.contains(&line)) {
            return Ok(());
        }
        let shallow = File::options().create(true).append(true).open(path);
        shallow
            .and_then(|mut file| file.write_all(line.as_bytes()))
            .map_err(Error::unwritable)
    }

    /// Follows a push that went through, if it built on the tip.
    pub fn advance_tip(&self, swap: &Swap) -> Result<(), Error> {
        let repository = self.open()?;
        match swap.expected.zip(swap.new) {
            Some((before, new)) if !swap.forced && has_tip(&repository, before) => {
                self.set_tip(&repository, new)
            }
            _ => Ok(()),
        }
    }
}

pub fn tip(repository: &Repository) -> Option<ObjectId> {
    repository.refname_to_id(TIP).ok().map(ObjectId::from)
}

pub fn has_tip(repository: &Repository, commit: ObjectId) -> bool {
    tip(repository) == Some(commit) && repository.find_commit(commit.into()).is_ok()
}
