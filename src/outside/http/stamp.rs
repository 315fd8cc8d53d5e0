//! Notices that a file has changed, without reading it.

use std::io;
use std::path::Path;
use std::time::SystemTime;

/// A value that changes when a file does. Code that caches a certificate or a login keeps the
/// file's stamp with it, and reads the file again once the stamp differs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stamp {
    Unreadable,
    File { modified: SystemTime, bytes: u64 },
}

impl Stamp {
    pub fn of(path: &Path) -> Self {
        Self::read(path).unwrap_or(Self::Unreadable)
    }

    fn read(path: &Path) -> io::Result<Self> {
        let metadata = std::fs::metadata(path)?;
        Ok(Self::File {
            modified: metadata.modified()?,
            bytes: metadata.len(),
        })
    }
}
