//! Starts libgit2 with tagpin's process-wide settings.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CString, c_int};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use git2::{ConfigLevel, opts};

use super::Error;
use super::error::{Cause, InternalError};
use super::transport::deadline::LONGEST_SILENCE;
use super::transport::{http, ssh};

const MIB: usize = 1 << 20;
/// How much memory libgit2 may use for parsed objects.
const OBJECT_CACHE_BYTES: usize = 2 * MIB;
/// How much of a pack libgit2 maps into memory at a time, and how much of all packs together.
const PACK_WINDOW_BYTES: usize = MIB;
const MOST_MAPPED_BYTES: usize = 8 * MIB;

static CA_FILE: OnceLock<PathBuf> = OnceLock::new();

thread_local! {
    /// True while this thread makes a call whose panic is caught, and so must not be printed.
    static EXPECTS_PANIC: Cell<bool> = const { Cell::new(false) };
}

/// Starts libgit2, whose options are global. Call it before any other thread exists.
pub fn configure(ca_file: Option<&Path>) {
    if let Some(path) = ca_file {
        CA_FILE.get_or_init(|| path.into());
    }
    // A failure is kept, and reported by the first call that needs libgit2.
    let _ = ready();
    silence_expected_panics();
}

fn silence_expected_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !EXPECTS_PANIC.get() {
            report(panic);
        }
    }));
}

/// The name of a remote's ref, if it is UTF-8. git2 panics on any other name, and has no way to ask
/// first.
pub(super) fn utf8_name_of<'a>(advertised: &'a git2::RemoteHead<'_>) -> Option<&'a str> {
    EXPECTS_PANIC.set(true);
    let name = panic::catch_unwind(AssertUnwindSafe(|| advertised.name()));
    EXPECTS_PANIC.set(false);
    name.ok()
}

/// The file of further certificate authorities that [`configure`] was given.
pub(super) fn ca_file() -> Option<&'static Path> {
    CA_FILE.get().map(PathBuf::as_path)
}

/// Sets libgit2's options, the first time that it is called. Every way into libgit2 calls it first.
pub(super) fn ready() -> Result<(), Error> {
    static OUTCOME: OnceLock<Result<(), Cause>> = OnceLock::new();
    let outcome = OUTCOME.get_or_init(|| set_options().map_err(Cause::from_libgit2));
    outcome.clone().map_err(InternalError::Libgit2Setup)?;
    Ok(())
}

fn set_options() -> Result<(), git2::Error> {
    let timeout = LONGEST_SILENCE.as_millis().try_into().unwrap_or(i32::MAX);
    let home = CString::new(ssh::private_home().into_encoded_bytes())?;
    // SAFETY: these must not run beside other libgit2 calls, and all of those wait for `ready`. The
    // home option takes one C string, and copies it.
    unsafe {
        // The same repository gives the same commit on every machine, whatever its git config says.
        for level in [ConfigLevel::System, ConfigLevel::XDG, ConfigLevel::Global] {
            opts::set_search_path(level, "")?;
        }
        let set_home = libgit2_sys::GIT_OPT_SET_HOMEDIR as c_int;
        if libgit2_sys::git_libgit2_opts(set_home, home.as_ptr()) < 0 {
            return Err(git2::Error::from_str(
                "cannot give libgit2 a home directory",
            ));
        }
        // The check guards against another user's hooks and filters, and none is ever run.
        opts::set_verify_owner_validation(false)?;
        // The store checks each object that it reads against its id.
        opts::strict_hash_verification(false);
        opts::set_cache_max_size(OBJECT_CACHE_BYTES.cast_signed())?;
        opts::set_mwindow_size(PACK_WINDOW_BYTES)?;
        opts::set_mwindow_mapped_limit(MOST_MAPPED_BYTES)?;
        opts::set_server_connect_timeout_in_milliseconds(timeout)?;
        opts::set_server_timeout_in_milliseconds(timeout)?;
        git2::transport::register(http::SCHEME, http::new_transport)
    }
}
