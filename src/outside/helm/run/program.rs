//! Finds `helm` and `kustomize` on PATH, and tells one build from another without running it.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{env, fmt, fs};

use serde::{Deserialize, Serialize};

const ANY_EXECUTE_BIT: u32 = 0o111;

/// A program that tagpin runs. It is displayed as its command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Program {
    Helm,
    Kustomize,
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Helm => "helm",
            Self::Kustomize => "kustomize",
        })
    }
}

/// A program's file. It is part of a rendering's cache key, so that an upgrade renders anew.
#[derive(Serialize)]
pub struct Executable {
    pub program: Program,
    /// An `OsString` can be serialised even if it is not UTF-8.
    pub path: OsString,
    size: u64,
    /// The seconds and the nanoseconds.
    modified: (i64, i64),
}

impl Executable {
    /// A relative folder on PATH is skipped: it may be in the checkout that is being pinned.
    pub fn find(program: Program, search_path: &OsStr) -> Option<Self> {
        let mut folders = env::split_paths(search_path).filter(|folder| folder.is_absolute());
        folders.find_map(|folder| Self::at(program, folder.join(program.to_string())))
    }

    fn at(program: Program, path: PathBuf) -> Option<Self> {
        let metadata = fs::metadata(&path).ok()?;
        if !metadata.is_file() || metadata.mode() & ANY_EXECUTE_BIT == 0 {
            return None;
        }
        Some(Self {
            program,
            path: path.into(),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
        })
    }
}

pub fn search_path() -> OsString {
    env::var_os("PATH").unwrap_or_default()
}

/// Whether the program is on PATH. Nothing is run to find out.
pub fn is_on_path(program: Program) -> bool {
    Executable::find(program, &search_path()).is_some()
}
