//! Caches manifests and small blobs on disk, by digest.
//!
//! The cache only saves downloads, so no failure here is an error. Every read checks the file's
//! hash, so processes can share the folder without a lock.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::image::Digest;
use crate::outside::sweep::FolderLimit;

const FOLDER: &str = "content-v1";
const CAPACITY_BYTES: u64 = 64 << 20;
/// The content may be that of a private image, so only the file's owner may read it.
const OWNER_ONLY: u32 = 0o600;

/// A folder with one file for each digest, from which the least recently used files are evicted.
/// `Registries` looks here before it downloads anything by digest.
pub struct ContentCache {
    /// `None` if caching is off.
    folder: Option<PathBuf>,
    limit: FolderLimit,
}

impl ContentCache {
    pub fn new(parent: Option<PathBuf>) -> Self {
        Self {
            folder: parent.map(|parent| parent.join(FOLDER)),
            limit: FolderLimit::new(CAPACITY_BYTES),
        }
    }

    /// True if there is a file for this digest. Its content is not checked.
    pub fn has(&self, digest: &Digest) -> bool {
        self.path(digest).is_some_and(|path| path.is_file())
    }

    /// The content, unless its file is missing or damaged.
    pub fn get(&self, digest: &Digest) -> Option<Vec<u8>> {
        let file = File::open(self.path(digest)?).ok()?;
        let mut content = Vec::new();
        let mut reader = (&file).take(CAPACITY_BYTES);
        reader.read_to_end(&mut content).ok()?;
        // Eviction goes by this time, so the file that was used last is evicted last.
        let _ = file.set_modified(SystemTime::now());
        digest.matches(&content).then_some(content)
    }

    pub fn put(&self, digest: &Digest, content: &[u8]) {
        let Some(folder) = &self.folder else {
            return;
        };
        // Writing an intact file again would hide it from other readers for a moment.
        if self.get(digest).is_some() {
            return;
        }
        if let Err(cause) = self.write(folder, digest, content) {
            let folder = folder.display();
            tracing::debug!(%cause, %folder, "cannot write to the content cache");
        }
    }

    fn path(&self, digest: &Digest) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(file_name(digest)))
    }

    /// The write is neither atomic nor synced. A half-written file is harmless, because
    /// [`Self::get`] checks the hash and the content is then downloaded again.
    fn write(&self, folder: &Path, digest: &Digest, content: &[u8]) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        self.limit.make_room(folder, content.len())?;

        // `fs::write` would let the umask choose the permissions, and would follow a symbolic
        // link. So any damaged file is removed, and a new one is created.
        let path = folder.join(file_name(digest));
        let _ = fs::remove_file(&path);
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(OWNER_ONLY)
            .open(path)?;
        file.write_all(content)
    }
}

fn file_name(digest: &Digest) -> String {
    format!("{}-{}", digest.algorithm(), digest.hex())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::Duration;

    use super::*;
    use crate::outside::sweep::BLOCK_BYTES;

    fn cache_in(parent: &Path) -> ContentCache {
        ContentCache::new(Some(parent.into()))
    }

    #[test]
    fn damaged_content_is_not_served_and_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path());
        let digest = Digest::of(b"whole");
        cache.put(&digest, b"whole");
        fs::write(cache.path(&digest).unwrap(), "who").unwrap();
        assert_eq!(cache.get(&digest), None);
        cache.put(&digest, b"whole");
        assert_eq!(cache.get(&digest).unwrap(), b"whole");
    }

    #[test]
    fn only_its_owner_may_read_a_cached_file() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path());
        let digest = Digest::of(b"private");
        cache.put(&digest, b"private");
        let metadata = fs::metadata(cache.path(&digest).unwrap()).unwrap();
        assert_eq!(metadata.permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_folder_that_cannot_be_made_only_means_no_cache() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = cache_in(file.path());
        let digest = Digest::of(b"x");
        cache.put(&digest, b"x");
        assert!(!cache.has(&digest));
        assert_eq!(cache.get(&digest), None);
    }

    #[test]
    fn the_folder_stays_within_its_capacity_and_keeps_the_newest() {
        let folder = tempfile::tempdir().unwrap();
        let cache = ContentCache {
            limit: FolderLimit::new(8 * BLOCK_BYTES),
            ..cache_in(folder.path())
        };
        for number in 0..50u8 {
            let digest = Digest::of(&[number]);
            cache.put(&digest, &[number]);
            let file = File::open(cache.path(&digest).unwrap()).unwrap();
            let written = SystemTime::UNIX_EPOCH + Duration::from_secs(number.into());
            file.set_modified(written).unwrap();

            let files = fs::read_dir(folder.path().join(FOLDER)).unwrap();
            assert!(files.count() <= 8);
        }
        assert!((44..50).all(|number| cache.has(&Digest::of(&[number]))));
    }
}
