//! Keeps a cache's size in bounds. libgit2 never repacks, and each fetch or commit adds a pack.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use git2::Odb;

use super::{Cache, SHALLOW_FILE};
use crate::outside::git::Error;
use crate::outside::git::store::OWN_PACK_PREFIX;

/// How many packs a cache may have. Each look-up of an object may search them all.
const MOST_PACKS: usize = 64;
/// How many of the largest packs a merge leaves as they are.
const KEPT_PACKS: usize = 16;
/// How many small packs of its own commits a cache may have, and what counts as small.
const MOST_SMALL_OWN_PACKS: usize = 8;
const SMALL_PACK_BYTES: u64 = 512 << 10;
/// If no pack has this size, fetching the cache again costs less than merging its packs.
const WORTH_MERGING_BYTES: u64 = 1 << 20;
/// How far the packs together may grow past twice the largest, which is about one whole tree.
const SPARE_BYTES: u64 = 32 << 20;
/// How large the `shallow` file may grow. It gains a line with each tip.
const MOST_SHALLOW_BYTES: u64 = 256 << 10;
/// The folder that packs are moved to while they are merged. If it is there at any other time, a
/// merge was cut short, and objects are missing.
const MERGING_FOLDER: &str = "merging";

/// What the caller of [`tidy`] must do with the cache.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Keep,
    Discard,
}

/// What a cache of some size needs.
#[derive(Debug, PartialEq, Eq)]
enum Need {
    Nothing,
    Merge,
    FreshStart,
}

/// One `.pack` file. These order by size.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PackFile {
    bytes: u64,
    path: PathBuf,
}

impl PackFile {
    fn is_own(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().starts_with(OWN_PACK_PREFIX)
    }
}

/// Merges the cache's small packs if there are many, and says whether the cache is worth keeping.
pub fn tidy(cache: &Cache) -> Verdict {
    if cache.path.join(MERGING_FOLDER).exists() {
        return Verdict::Discard;
    }
    let packs = packs_largest_first(cache);
    let pack_sizes: Vec<u64> = packs.iter().map(|pack| pack.bytes).collect();
    let shallow_bytes = fs::metadata(cache.path.join(SHALLOW_FILE)).map_or(0, |file| file.len());
    match need(&pack_sizes, shallow_bytes) {
        Need::Nothing => Verdict::Keep,
        Need::FreshStart => Verdict::Discard,
        Need::Merge => match merge(cache, &packs[KEPT_PACKS..]) {
            Ok(()) => Verdict::Keep,
            Err(error) => {
                tracing::debug!(%error, "cannot merge packs");
                Verdict::Discard
            }
        },
    }
}

/// Merges packs in the middle of a pass, where each pull request that is opened adds one. Unlike
/// [`tidy`], this never starts afresh, because the pass needs what the cache holds. So it leaves
/// downloaded packs alone: their objects may be too large to merge, however small the pack.
pub fn merge_if_crowded(cache: &Cache) -> Result<(), Error> {
    let mut packs = packs_largest_first(cache);
    packs.retain(|pack| pack.is_own() && pack.bytes < SMALL_PACK_BYTES);
    if packs.len() > MOST_SMALL_OWN_PACKS {
        merge(cache, &packs)?;
    }
    Ok(())
}

fn packs_largest_first(cache: &Cache) -> Vec<PackFile> {
    let Ok(files) = fs::read_dir(cache.path.join("objects/pack")) else {
        return Vec::new();
    };
    let mut packs = Vec::new();
    for file in files.flatten() {
        let path = file.path();
        let is_pack = path.extension().is_some_and(|ending| ending == "pack");
        if is_pack && let Ok(metadata) = file.metadata() {
            let bytes = metadata.len();
            packs.push(PackFile { bytes, path });
        }
    }
    packs.sort_unstable();
    packs.reverse();
    packs
}

fn need(pack_sizes: &[u64], shallow_bytes: u64) -> Need {
    let largest = pack_sizes.iter().max().copied().unwrap_or(0);
    let total: u64 = pack_sizes.iter().sum();
    if total > 2 * largest + SPARE_BYTES || shallow_bytes > MOST_SHALLOW_BYTES {
        Need::FreshStart
    } else if pack_sizes.len() <= MOST_PACKS {
        Need::Nothing
    } else if largest < WORTH_MERGING_BYTES {
        Need::FreshStart
    } else {
        Need::Merge
    }
}

/// Moves these packs out of the cache, and copies their objects back in as few packs.
fn merge(cache: &Cache, packs: &[PackFile]) -> Result<(), Error> {
    let folder = cache.path.join(MERGING_FOLDER);
    move_packs(packs, &folder).map_err(Error::unwritable)?;

    let moved = Odb::new().map_err(Error::damaged)?;
    moved
        .add_disk_alternate(&folder.to_string_lossy())
        .map_err(Error::damaged)?;
    cache.write(None, |store| store.copy_all(&moved, SPARE_BYTES))?;
    fs::remove_dir_all(folder).map_err(Error::unwritable)
}

/// Moves packs and their indexes to a new folder, laid out as git's `objects` folder is.
fn move_packs(packs: &[PackFile], objects_folder: &Path) -> io::Result<()> {
    let pack_folder = objects_folder.join("pack");
    fs::create_dir(objects_folder)?;
    fs::create_dir(&pack_folder)?;
    for pack in packs {
        let index = pack.path.with_extension("idx");
        for file in [&index, &pack.path] {
            let name = file.file_name().unwrap_or_default();
            fs::rename(file, pack_folder.join(name))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes of one large pack and many small ones.
    fn sizes(largest: u64, small_packs: usize) -> Vec<u64> {
        [vec![largest], vec![1000; small_packs]].concat()
    }

    #[test]
    fn many_packs_are_merged_only_where_a_download_would_cost_more() {
        assert_eq!(need(&sizes(1 << 20, 63), 0), Need::Nothing);
        assert_eq!(need(&sizes(1 << 20, 64), 0), Need::Merge);
        assert_eq!(need(&sizes(1000, 64), 0), Need::FreshStart);
        assert_eq!(need(&[20 << 20; 4], 0), Need::FreshStart);
        assert_eq!(need(&[], 1 << 20), Need::FreshStart);
    }
}
