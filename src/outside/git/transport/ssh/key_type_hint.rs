//! Makes libgit2 ask an SSH server for a type of host key that we trust.
//!
//! A server has keys of several types, and shows one. libgit2 picks the type from
//! `.ssh/known_hosts` in its home directory, and from nothing else. So it gets a home of its own,
//! which exists while any connection does. Trust never rests on that file:
//! [`SshSession::check_host`](super::SshSession::check_host) decides.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::{env, io};

/// Where the home may be made. libgit2 takes the first that exists. A container with a read-only
/// root can still write to `/dev/shm`.
static POSSIBLE_HOMES: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    let random = RandomState::new().hash_one(std::process::id());
    let name = format!("tagpin-ssh-{random:016x}");
    [env::temp_dir(), "/dev/shm".into()].map(|parent| parent.join(&name))
});

static HINT_FILE: Mutex<HintFile> = Mutex::new(HintFile {
    hints: Vec::new(),
    home: None,
});

/// The home directory to give libgit2, as a search path.
pub fn private_home() -> OsString {
    env::join_paths(POSSIBLE_HOMES.iter()).unwrap_or_default()
}

/// Keeps one connection's trusted keys in libgit2's `known_hosts` until it is dropped.
pub struct KeyTypeHint {
    lines: String,
}

impl KeyTypeHint {
    /// `lines` are in the format of `known_hosts`.
    pub fn new(lines: String) -> Self {
        let mut file = HintFile::lock();
        file.hints.push(lines.clone());
        file.save_or_log();
        Self { lines }
    }
}

impl Drop for KeyTypeHint {
    fn drop(&mut self) {
        let mut file = HintFile::lock();
        if let Some(position) = file.hints.iter().position(|lines| *lines == self.lines) {
            file.hints.swap_remove(position);
        }
        file.save_or_log();
    }
}

/// The one `known_hosts` file that all connections of this process share.
struct HintFile {
    /// The lines of each open connection.
    hints: Vec<String>,
    /// The home directory that holds the file, while it exists.
    home: Option<&'static Path>,
}

impl HintFile {
    fn lock() -> MutexGuard<'static, Self> {
        HINT_FILE.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn save_or_log(&mut self) {
        if let Err(cause) = self.save() {
            tracing::debug!(
                %cause,
                "cannot say which type of SSH host key is known; the server will choose"
            );
        }
    }

    /// Writes the file, or removes the whole home if no connection is open.
    fn save(&mut self) -> io::Result<()> {
        if self.hints.is_empty() {
            if let Some(home) = self.home.take() {
                fs::remove_dir_all(home)?;
            }
            return Ok(());
        }
        let home = match self.home {
            Some(home) => home,
            None => create_home()?,
        };
        self.home = Some(home);

        let folder = home.join(".ssh");
        fs::create_dir_all(&folder)?;
        // Another connection may be reading the file, so it is replaced in one step.
        let draft = folder.join("next");
        fs::write(&draft, self.hints.concat())?;
        fs::rename(draft, folder.join("known_hosts"))
    }
}

fn create_home() -> io::Result<&'static Path> {
    for home in POSSIBLE_HOMES.iter() {
        if DirBuilder::new().mode(0o700).create(home).is_ok() {
            return Ok(home);
        }
    }
    Err(io::ErrorKind::ReadOnlyFilesystem.into())
}
