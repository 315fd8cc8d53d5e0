//! Finds the tree that holds a path from the command line.

use std::io;
use std::path::{Path, PathBuf};

use crate::outside::git::checkout;

/// A path from the command line does not exist, or cannot be reached.
#[derive(Debug, thiserror::Error)]
#[error("{}: {source}; name a file or folder that exists", path.display())]
pub struct ResolvePathError {
    path: PathBuf,
    source: io::Error,
}

/// A path that the user named, split into the root of its tree and the rest.
pub struct NamedPath {
    pub root: PathBuf,
    /// The path below the root. It is empty if the user named the root itself.
    pub relative: PathBuf,
    /// True for a file that lies neither in a git checkout nor under the current folder. Its root
    /// is merely the folder that holds it.
    pub is_lone_file: bool,
}

impl NamedPath {
    /// The root is the git checkout that holds `path`. Failing that, it is `current_folder` if the
    /// path lies under that, and otherwise the path's own folder.
    pub fn locate(path: &Path, current_folder: &Path) -> Result<Self, ResolvePathError> {
        let path = resolve_without_following_file_link(path)?;
        let folder = match path.parent() {
            Some(parent) if !path.is_dir() => parent,
            _ => &path,
        };

        let mut is_lone_file = false;
        let root = if let Some(git_root) = checkout::root(folder) {
            git_root
        } else if path.starts_with(current_folder) {
            current_folder.to_owned()
        } else {
            is_lone_file = !path.is_dir();
            folder.to_owned()
        };

        let relative = path.strip_prefix(&root).unwrap_or(&path).to_owned();
        Ok(Self {
            root,
            relative,
            is_lone_file,
        })
    }
}

/// The absolute path, with every link in it resolved.
pub fn resolve(path: &Path) -> Result<PathBuf, ResolvePathError> {
    path.canonicalize().map_err(|source| ResolvePathError {
        path: path.to_owned(),
        source,
    })
}

/// Like [`resolve`], but a link to a file keeps its own name, so that its target is not edited.
fn resolve_without_following_file_link(path: &Path) -> Result<PathBuf, ResolvePathError> {
    let is_file_link = path.is_symlink() && !path.is_dir();
    if is_file_link && let Some(name) = path.file_name() {
        tracing::warn!("{} is a link, and links are never followed", path.display());
        // The leading `.` gives a bare file name a folder.
        let folder = Path::new(".").join(path).with_file_name("");
        return Ok(resolve(&folder)?.join(name));
    }
    resolve(path)
}
