//! Records which manifests held an image's good signatures.
//!
//! Those manifests and their layers are in the content cache, so the next search verifies them again
//! without a request. No verdict is stored, so a changed key, policy or root applies at once. Nothing
//! is recorded of a search that fails, so a signature that comes later is found.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use crate::image::{Digest, Name};
use crate::outside::files;
use crate::outside::sweep::FolderLimit;

const FOLDER: &str = "signatures-v1";
const CAPACITY_BYTES: u64 = 16 << 20;
/// A signature that is deleted from the registry stops counting after this time.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// A folder with one file for each signed image. It only saves requests, so no failure is an error.
pub struct FoundBefore {
    /// `None` if caching is off.
    folder: Option<PathBuf>,
    limit: FolderLimit,
}

impl FoundBefore {
    pub fn new(parent: Option<&Path>) -> Self {
        Self {
            folder: parent.map(|parent| parent.join(FOLDER)),
            limit: FolderLimit::new(CAPACITY_BYTES),
        }
    }

    pub fn get(&self, name: &Name, image: &Digest) -> Vec<Digest> {
        let Some(folder) = &self.folder else {
            return Vec::new();
        };
        read_if_recent(&folder.join(file_name(name, image))).unwrap_or_default()
    }

    pub fn add(&self, name: &Name, image: &Digest, mut manifests: Vec<Digest>) {
        let Some(folder) = &self.folder else {
            return;
        };
        manifests.extend(self.get(name, image));
        manifests.sort();
        manifests.dedup();
        let write = || -> io::Result<()> {
            let content = serde_json::to_vec(&manifests)?;
            fs::create_dir_all(folder)?;
            self.limit.make_room(folder, content.len())?;
            files::replace(&folder.join(file_name(name, image)), &content)
        };
        if let Err(cause) = write() {
            tracing::debug!(%cause, folder = %folder.display(), "cannot record a signature");
        }
    }
}

fn file_name(name: &Name, image: &Digest) -> String {
    Digest::of(format!("{name}@{image}").as_bytes())
        .hex()
        .into()
}

fn read_if_recent(file: &Path) -> Option<Vec<Digest>> {
    let age = fs::metadata(file).ok()?.modified().ok()?.elapsed().ok()?;
    if age >= LIFETIME {
        return None;
    }
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}
