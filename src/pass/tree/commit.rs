//! Scans the files of a commit, each blob once.

use std::collections::HashMap;
use std::sync::Arc;

use crate::config::OwnConfig;
use crate::history::ObjectId;
use crate::outside::git::{self, Store};
use crate::scan::{self, FileScan};

/// Remembers the last commit's scans, by path and blob.
#[derive(Default)]
pub struct CommitScanner {
    scans: HashMap<Box<str>, (ObjectId, Arc<FileScan>)>,
}

pub struct ScannedCommit {
    pub files: Vec<Arc<FileScan>>,
    /// The text of `.tagpin.yaml`.
    pub own_config: Option<Vec<u8>>,
}

impl CommitScanner {
    pub fn scan(&mut self, store: &Store, commit: ObjectId) -> Result<ScannedCommit, git::Error> {
        let mut wanted: Vec<(Box<str>, ObjectId)> = Vec::with_capacity(self.scans.len());
        store.files(commit, |path, blob| {
            if scan::wants(path) {
                wanted.push((path.into(), blob));
            }
        })?;
        let mut scans = HashMap::with_capacity(wanted.len());
        let mut files = Vec::with_capacity(wanted.len());
        for (path, blob) in wanted {
            let file = match self.scans.remove(&path) {
                Some((scanned, file)) if scanned == blob => file,
                _ => Arc::new(scan_blob(store, &path, blob)?),
            };
            files.push(Arc::clone(&file));
            scans.insert(path, (blob, file));
        }
        self.scans = scans;
        Ok(ScannedCommit {
            files,
            own_config: store.read_path(commit, OwnConfig::PATH)?,
        })
    }
}

fn scan_blob(store: &Store, path: &str, blob: ObjectId) -> Result<FileScan, git::Error> {
    Ok(store
        .read(blob, scan::MAX_FILE_BYTES)?
        .map_or_else(|| scan::oversized(path), |bytes| scan::scan(path, &bytes)))
}
