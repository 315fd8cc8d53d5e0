//! Caches manifests and small blobs on disk, by digest.
//!
//! The cache only saves downloads, so no failure here is an error. Every read checks the file's
//! hash, so processes can share the folder without a lock.

use std::fs::{self, DirEntry, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use crate::image::Digest;

const FOLDER: &str = "content-v1";
const CAPACITY_BYTES: u64 = 64 << 20;
/// The least that a file takes on disk.
const BLOCK_BYTES: u64 = 4096;
/// The content may be that of a private image, so only the file's owner may read it.
const OWNER_ONLY: u32 = 0o600;

/// A folder with one file for each digest, from which the least recently used files are evicted.
/// `Registries` looks here before it downloads anything by digest.
pub struct ContentCache {
    /// `None` if caching is off.
    folder: Option<PathBuf>,
    capacity_bytes: u64,
    /// How much this process has written, which decides when to evict.
    written_bytes: AtomicU64,
}

impl ContentCache {
    pub fn new(parent: Option<PathBuf>) -> Self {
        Self {
            folder: parent.map(|parent| parent.join(FOLDER)),
            capacity_bytes: CAPACITY_BYTES,
            written_bytes: AtomicU64::new(0),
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
        let mut reader = (&file).take(self.capacity_bytes);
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
        self.make_room(folder, size_on_disk(content.len() as u64))?;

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

    /// Frees a quarter of the capacity at a time, so that the folder is seldom listed.
    fn make_room(&self, folder: &Path, size: u64) -> io::Result<()> {
        let quarter = self.capacity_bytes / 4;
        let written_before = self.written_bytes.fetch_add(size, Ordering::Relaxed);
        let is_first_write = written_before == 0;
        let starts_next_quarter = written_before / quarter != (written_before + size) / quarter;
        if is_first_write || starts_next_quarter {
            evict_down_to(folder, self.capacity_bytes - quarter)?;
        }
        Ok(())
    }
}

fn file_name(digest: &Digest) -> String {
    format!("{}-{}", digest.algorithm(), digest.hex())
}

fn size_on_disk(length: u64) -> u64 {
    length.max(1).next_multiple_of(BLOCK_BYTES)
}

/// A file in the cache's folder. The least recently used one sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CachedFile {
    last_used: SystemTime,
    size: u64,
    path: PathBuf,
}

impl CachedFile {
    /// `None` if the file cannot be examined, as when another process has just evicted it.
    fn of(entry: DirEntry) -> Option<Self> {
        let metadata = entry.metadata().ok()?;
        Some(Self {
            last_used: metadata.modified().ok()?,
            size: size_on_disk(metadata.len()),
            path: entry.path(),
        })
    }
}

/// Keeps the most recently used files that fit in `max_bytes`, and removes the others.
fn evict_down_to(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let entries = fs::read_dir(folder)?.flatten();
    let mut files: Vec<CachedFile> = entries.filter_map(CachedFile::of).collect();
    files.sort_unstable();
    let mut total = 0;
    for file in files.iter().rev() {
        total += file.size;
        if total > max_bytes {
            let _ = fs::remove_file(&file.path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::Duration;

    use super::*;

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
            capacity_bytes: 8 * BLOCK_BYTES,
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
