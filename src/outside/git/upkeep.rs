//! Keeps a cache's size in bounds. libgit2 never repacks, and each fetch or commit adds a pack.

use std::fs;
use std::path::PathBuf;

use git2::Odb;

use super::cache::Cache;
use super::{Error, Store};

/// Each look-up of an object may search them all.
const MOST_PACKS: usize = 64;
/// How many of the largest a merge leaves as they are.
const KEPT_PACKS: usize = 16;
/// With no pack of this size, a cache is fetched again at less cost than merging is worth.
const WORTH_KEEPING_BYTES: u64 = 1 << 20;
/// How far the packs may grow past twice the largest, which is about one whole tree.
const SPARE_BYTES: u64 = 32 << 20;
const MOST_SHALLOW_BYTES: u64 = 256 << 10;
/// The folder that packs are moved to while they are merged.
const ASIDE: &str = "merging";

#[derive(Debug, PartialEq, Eq)]
enum Need {
    Nothing,
    Merge,
    FreshStart,
}

/// Merges the cache's small packs if there are many. False if it should be thrown away instead.
pub fn tidy(cache: &Cache) -> bool {
    if cache.path().join(ASIDE).exists() {
        return false;
    }
    let packs = packs(cache);
    let sizes = Vec::from_iter(packs.iter().map(|(size, _)| *size));
    match need(
        &sizes,
        fs::metadata(cache.path().join("shallow")).map_or(0, |file| file.len()),
    ) {
        Need::Nothing => true,
        Need::Merge => merge(cache, &packs)
            .inspect_err(|error| tracing::debug!(%error, "cannot merge packs"))
            .is_ok(),
        Need::FreshStart => false,
    }
}

/// For the middle of a pass, which needs what the cache holds. Each pull request that is opened adds a pack.
pub fn merge_if_crowded(cache: &Cache) -> Result<(), Error> {
    let packs = packs(cache);
    if packs.len() > MOST_PACKS + KEPT_PACKS {
        merge(cache, &packs)
    } else {
        Ok(())
    }
}

/// Each with its size, the largest first.
fn packs(cache: &Cache) -> Vec<(u64, PathBuf)> {
    let files = fs::read_dir(cache.path().join("objects/pack"))
        .into_iter()
        .flatten()
        .flatten();
    let packs = files.filter(|file| {
        file.path()
            .extension()
            .is_some_and(|extension| extension == "pack")
    });
    let mut packs: Vec<_> = packs
        .filter_map(|file| Some((file.metadata().ok()?.len(), file.path())))
        .collect();
    packs.sort_unstable_by(|one, another| another.cmp(one));
    packs
}

fn need(pack_sizes: &[u64], shallow_bytes: u64) -> Need {
    let largest = pack_sizes.iter().max().copied().unwrap_or(0);
    if pack_sizes.iter().sum::<u64>() > 2 * largest + SPARE_BYTES
        || shallow_bytes > MOST_SHALLOW_BYTES
    {
        Need::FreshStart
    } else if pack_sizes.len() <= MOST_PACKS {
        Need::Nothing
    } else if largest < WORTH_KEEPING_BYTES {
        Need::FreshStart
    } else {
        Need::Merge
    }
}

/// Moves the smaller packs aside and copies their objects back. After a crash in between, their folder tells that
/// some are lost.
fn merge(cache: &Cache, packs: &[(u64, PathBuf)]) -> Result<(), Error> {
    let aside = cache.path().join(ASIDE);
    fs::create_dir(&aside)
        .and_then(|()| fs::create_dir(aside.join("pack")))
        .map_err(Error::unwritable)?;
    for file in packs
        .iter()
        .skip(KEPT_PACKS)
        .flat_map(|(_, pack)| [pack.with_extension("idx"), pack.clone()])
    {
        let name = file.file_name().unwrap_or_default();
        fs::rename(&file, aside.join("pack").join(name)).map_err(Error::unwritable)?;
    }
    let old = Odb::new().map_err(Error::damaged)?;
    old.add_disk_alternate(&aside.to_string_lossy())
        .map_err(Error::damaged)?;
    Store::new(cache.open()?.odb().map_err(Error::damaged)?, None)
        .saving(|store| store.copy_all(&old, SPARE_BYTES))?;
    fs::remove_dir_all(aside).map_err(Error::unwritable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_packs_are_merged_only_where_a_download_would_cost_more() {
        let with = |largest: u64, small: usize| [vec![largest], vec![1000; small]].concat();
        assert_eq!(need(&with(1 << 20, 63), 0), Need::Nothing);
        assert_eq!(need(&with(1 << 20, 64), 0), Need::Merge);
        assert_eq!(need(&with(1000, 64), 0), Need::FreshStart);
        assert_eq!(need(&[20 << 20; 4], 0), Need::FreshStart);
        assert_eq!(need(&[], 1 << 20), Need::FreshStart);
    }
}
