//! Keeps a long-lived map or a cache's folder from growing without end, by removing what is no
//! longer needed.

use std::collections::HashMap;
use std::fs::{self, DirEntry};
use std::hash::Hash;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

/// The least that a file takes on disk.
pub const BLOCK_BYTES: u64 = 4096;

/// Call this before each insert. If the map is full, it removes every value for which `is_needed`
/// is false.
///
/// It then reserves room for as many values as remain. The next sweep is therefore at least that
/// many inserts away, and sweeping costs little for each insert.
pub fn make_room<K: Eq + Hash, V>(map: &mut HashMap<K, V>, is_needed: impl Fn(&V) -> bool) {
    if map.len() == map.capacity() {
        map.retain(|_, value| is_needed(value));
        map.reserve(map.len());
    }
}

/// Keeps the files of a folder within a capacity, by evicting those with the oldest modification
/// time. A cache sets that time whenever it uses a file.
pub struct FolderLimit {
    capacity_bytes: u64,
    /// How much this process has written, which decides when to evict.
    written_bytes: AtomicU64,
}

impl FolderLimit {
    pub fn new(capacity_bytes: u64) -> Self {
        Self {
            capacity_bytes,
            written_bytes: AtomicU64::new(0),
        }
    }

    /// Call this before each write. It frees a quarter of the capacity at a time, so that the
    /// folder is seldom listed.
    pub fn make_room(&self, folder: &Path, length: usize) -> io::Result<()> {
        let size = size_on_disk(length as u64);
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
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_map_keeps_the_needed_values_at_a_few_checks_for_each_insert() {
        let mut map = HashMap::new();
        let checks = Cell::new(0);
        for number in 0..10_000 {
            make_room(&mut map, |value| {
                checks.update(|checks| checks + 1);
                *value < 100
            });
            map.insert(number, number);
        }
        assert!((0..100).all(|number| map.contains_key(&number)));
        assert!(map.len() < 500, "{} values are kept", map.len());
        assert!(checks.get() < 30_000, "{} checks were made", checks.get());
    }
}
