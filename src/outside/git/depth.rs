//! How much history a shallow cache has, and what to ask for to get more.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::{Error, Store};
use crate::history::ObjectId;

/// How far past a gap the first request goes. Most gaps are the few commits between two passes.
const FIRST_STEP: u32 = 8;
const GROWTH: u32 = 8;

/// How many first-parent commits from `tip` on are here, if that is fewer than `depth` and there are more.
pub fn first_gap(store: &Store<'_>, tip: ObjectId, depth: u32) -> Result<Option<u32>, Error> {
    let mut next = Some(tip);
    for present in 0..depth {
        let Some(commit) = next else { break };
        match store.info(commit)? {
            Some(info) => next = info.parents.first().copied(),
            None => return Ok(Some(present)),
        }
    }
    Ok(None)
}

/// The depth to ask for after `asked`, to close a gap at `gap` without fetching again much of what lies behind it.
pub fn next_request(gap: u32, asked: u32) -> u32 {
    gap.saturating_add(FIRST_STEP)
        .max(asked.saturating_mul(GROWTH))
}

/// Those of `refs` that lack a commit within `depth` of them, by any parent.
pub fn incomplete(
    store: &Store<'_>,
    refs: &[(String, ObjectId)],
    depth: u32,
) -> Result<Vec<(String, ObjectId)>, Error> {
    let mut parents = HashMap::new();
    let mut is_whole = |commit: ObjectId| {
        let (mut level, mut seen) = (vec![commit], HashSet::from([commit]));
        for _ in 0..depth {
            for commit in std::mem::take(&mut level) {
                let known = match parents.entry(commit) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(unknown) => {
                        unknown.insert(store.info(commit)?.map(|info| info.parents))
                    }
                };
                let Some(known) = known else { return Ok(false) };
                level.extend(known.iter().filter(|parent| seen.insert(**parent)));
            }
            if level.is_empty() {
                break;
            }
        }
        Ok::<_, Error>(true)
    };
    let mut incomplete = Vec::new();
    for (name, commit) in refs {
        if !is_whole(*commit)? {
            incomplete.push((name.clone(), *commit));
        }
    }
    Ok(incomplete)
}
