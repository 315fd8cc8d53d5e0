//! Works out how much history a shallow cache has, and what to ask for to get more.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use crate::history::ObjectId;
use crate::outside::git::transport::ListedRef;
use crate::outside::git::{Error, Store};

/// How far past a gap the first request goes. Most gaps are the few commits between two passes.
const FIRST_STEP: u32 = 8;
/// How many times deeper each further request goes.
const GROWTH: u32 = 8;

/// How many first-parent commits from `tip` on are here before one is missing. `None` if none of
/// the first `depth` is missing.
pub fn first_gap(store: &Store<'_>, tip: ObjectId, depth: u32) -> Result<Option<u32>, Error> {
    let mut commit = tip;
    for present in 0..depth {
        let Some(info) = store.info(commit)? else {
            return Ok(Some(present));
        };
        let Some(parent) = info.parents.first() else {
            break;
        };
        commit = *parent;
    }
    Ok(None)
}

/// The depth to ask for next, to close a gap at depth `gap` without fetching again much of what
/// lies behind it.
pub fn next_request(gap: u32, last_request: u32) -> u32 {
    let just_past_gap = gap.saturating_add(FIRST_STEP);
    just_past_gap.max(last_request.saturating_mul(GROWTH))
}

/// Those of `refs` for which the store lacks a commit within `depth`, by way of any parent.
pub fn incomplete_refs(
    store: &Store<'_>,
    refs: &[ListedRef],
    depth: u32,
) -> Result<Vec<ListedRef>, Error> {
    let mut graph = CommitGraph {
        store,
        parents: HashMap::new(),
    };
    let mut incomplete = Vec::new();
    for (name, commit) in refs {
        if !graph.is_complete(*commit, depth)? {
            incomplete.push((name.clone(), *commit));
        }
    }
    Ok(incomplete)
}

/// Reads each commit's parents only once, since branches share most of their history.
struct CommitGraph<'a> {
    store: &'a Store<'a>,
    /// `None` for a commit that the store lacks.
    parents: HashMap<ObjectId, Option<Vec<ObjectId>>>,
}

impl CommitGraph<'_> {
    /// Whether the store has `depth` generations of commits, counting `head` as the first.
    fn is_complete(&mut self, head: ObjectId, depth: u32) -> Result<bool, Error> {
        let mut generation = vec![head];
        let mut seen = HashSet::from([head]);
        for _ in 0..depth {
            let mut next_generation = Vec::new();
            for commit in generation {
                let Some(parents) = self.parents_of(commit)? else {
                    return Ok(false);
                };
                for &parent in parents {
                    if seen.insert(parent) {
                        next_generation.push(parent);
                    }
                }
            }
            if next_generation.is_empty() {
                break;
            }
            generation = next_generation;
        }
        Ok(true)
    }

    /// `None` if the store lacks the commit.
    fn parents_of(&mut self, commit: ObjectId) -> Result<Option<&[ObjectId]>, Error> {
        let parents = match self.parents.entry(commit) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let info = self.store.info(commit)?;
                unknown.insert(info.map(|info| info.parents))
            }
        };
        Ok(parents.as_deref())
    }
}
