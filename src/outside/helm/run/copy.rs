//! Writes a program's input to a private temporary folder, as regular files only.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use tempfile::TempDir;

use crate::outside::helm::error::Error;
use crate::outside::helm::sharing::blocking;
use crate::outside::helm::store::private_folder;
use crate::survey::Files;

/// The folder in which a program runs. It is removed when this is dropped.
///
/// With no HOME, Helm looks for plugins below its working folder. So callers put whatever comes
/// from a repository in a subfolder, under a name of their own choice.
pub struct WorkFolder(TempDir);

impl WorkFolder {
    pub async fn with(files: Files) -> Result<Self, Error> {
        let written = blocking(move || Self::write(&files)).await;
        written.map_err(|cause| Error::Copy(Arc::new(cause)))
    }

    fn write(files: &Files) -> io::Result<Self> {
        let folder = private_folder()?;
        for (path, content) in &files.0 {
            // git can store a tree with an entry named `..`.
            if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
                return Err(io::ErrorKind::InvalidFilename.into());
            }
            let target = folder.path().join(&**path);
            if let Some(parent) = target.parent() {
                fs::create_dir_all(parent)?;
            }
            fs::write(target, content)?;
        }
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// A program's message, with the paths in it made relative to this folder.
    pub fn without_own_path(&self, message: &str) -> String {
        let resolved = fs::canonicalize(self.path()).unwrap_or_else(|_| self.path().into());
        let mut message = message.to_owned();
        for path in [resolved.as_path(), self.path()] {
            let path = path.to_string_lossy();
            message = message.replace(&format!("{path}/"), "");
            message = message.replace(&*path, ".");
        }
        message
    }
}

/// The path that `relative` leads to from `folder`. `None` if it is absolute, or climbs above the
/// root on its way.
pub fn joined_within(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}
