//! Content by digest, on disk. It only saves downloads, so no failure here is an error.
//!
//! Files appear by rename and are hashed on every read, so processes can share the folder without a lock.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use crate::image::Digest;

const FOLDER: &str = "content-v1";
const CAPACITY: u64 = 64 << 20;
/// The least that a file takes on disk.
const BLOCK: u64 = 4096;

pub struct Cache {
    folder: Option<PathBuf>,
    capacity: u64,
    written: AtomicU64,
}

impl Cache {
    pub fn new(parent: Option<PathBuf>) -> Self {
        Self {
            folder: parent.map(|parent| parent.join(FOLDER)),
            capacity: CAPACITY,
            written: AtomicU64::new(0),
        }
    }

    pub fn has(&self, digest: &Digest) -> bool {
        self.path(digest).is_some_and(|path| path.is_file())
    }

    pub fn get(&self, digest: &Digest) -> Option<Vec<u8>> {
        let file = File::open(self.path(digest)?).ok()?;
        let mut content = Vec::new();
        (&file).take(self.capacity).read_to_end(&mut content).ok()?;
        // What was used last is dropped last.
        let _ = file.set_modified(SystemTime::now());
        digest.matches(&content).then_some(content)
    }

    pub fn put(&self, digest: &Digest, content: &[u8]) {
        let (Some(folder), Some(path)) = (&self.folder, self.path(digest)) else {
            return;
        };
        if let Err(cause) = self.write(folder, &path, content) {
            tracing::debug!(%cause, folder = %folder.display(), "cannot write to the content cache");
        }
    }

    fn path(&self, digest: &Digest) -> Option<PathBuf> {
        Some(
            self.folder
                .as_ref()?
                .join(format!("{}-{}", digest.algorithm(), digest.hex())),
        )
    }

    fn write(&self, folder: &Path, path: &Path, content: &[u8]) -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        // Room is made for a quarter of the capacity at a time, so the folder is seldom listed.
        let (size, batch) = (on_disk(content.len() as u64), self.capacity / 4);
        let before = self.written.fetch_add(size, Ordering::Relaxed);
        if before == 0 || before / batch != (before + size) / batch {
            shrink(folder, self.capacity - batch)?;
        }
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.persist(path)?;
        Ok(())
    }
}

fn on_disk(length: u64) -> u64 {
    length.max(1).next_multiple_of(BLOCK)
}

fn shrink(folder: &Path, room: u64) -> io::Result<()> {
    let describe = |entry: io::Result<std::fs::DirEntry>| {
        let entry = entry.ok()?;
        let file = entry.metadata().ok()?;
        Some((
            file.modified().ok()?,
            on_disk(file.len()),
            entry.file_name(),
        ))
    };
    let mut files: Vec<_> = std::fs::read_dir(folder)?.filter_map(describe).collect();
    files.sort_unstable();
    let mut total = 0;
    for (_, size, name) in files.iter().rev() {
        total += size;
        if total > room {
            let _ = std::fs::remove_file(folder.join(name));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_content_is_not_served_and_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, digest) = (Cache::new(Some(folder.path().into())), Digest::of(b"whole"));
        cache.put(&digest, b"whole");
        std::fs::write(cache.path(&digest).unwrap(), "who").unwrap();
        assert_eq!(cache.get(&digest), None);
        cache.put(&digest, b"whole");
        assert_eq!(cache.get(&digest).unwrap(), b"whole");
    }

    #[test]
    fn a_folder_that_cannot_be_made_only_means_no_cache() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (cache, digest) = (Cache::new(Some(file.path().into())), Digest::of(b"x"));
        cache.put(&digest, b"x");
        assert!(!cache.has(&digest) && cache.get(&digest).is_none());
    }

    #[test]
    fn the_folder_stays_within_its_capacity_and_keeps_the_newest() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache {
            capacity: 8 * BLOCK,
            ..Cache::new(Some(folder.path().into()))
        };
        for n in 0..50u8 {
            let digest = Digest::of(&[n]);
            cache.put(&digest, &[n]);
            let written = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(n.into());
            File::open(cache.path(&digest).unwrap())
                .unwrap()
                .set_modified(written)
                .unwrap();
            assert!(
                std::fs::read_dir(folder.path().join(FOLDER))
                    .unwrap()
                    .count()
                    <= 8
            );
        }
        assert!((44..50).all(|n| cache.has(&Digest::of(&[n]))));
    }
}
