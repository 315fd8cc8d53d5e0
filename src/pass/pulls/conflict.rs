//! Tells whether a branch that cannot be rebuilt still merges into its base.

use std::collections::HashSet;

use crate::history::ObjectId;
use crate::outside::git::{self, Store, compare};

/// How many commits of the base, and of the branch, are searched for one that they share.
pub const MOST_SEARCHED: usize = 1000;

/// The last commit of the base that the branch was built on or has merged. `None` if the cache does
/// not reach back to it.
///
/// libgit2's merge base will not do in a shallow cache. It stops where the history is cut, which is
/// at every tip, and if it ignores the cuts, it fails when the shared commit's parent is missing.
pub fn fork(store: &Store, base: ObjectId, head: ObjectId) -> Result<Option<ObjectId>, git::Error> {
    let on_base = first_parent_line(store, base)?;
    let mut commit = head;
    for _ in 0..MOST_SEARCHED {
        let Some(info) = store.info(commit)? else {
            break;
        };
        if on_base.contains(&commit) {
            return Ok(Some(commit));
        }
        // A merge of the base into the branch has the newer commit of the base as its last parent.
        if let Some(parent) = info.parents.iter().rfind(|id| on_base.contains(*id)) {
            return Ok(Some(*parent));
        }
        let Some(first_parent) = info.parents.first() else {
            break;
        };
        commit = *first_parent;
    }
    Ok(None)
}

/// `tip` and its ancestors by first parent, as far as the cache has them.
fn first_parent_line(store: &Store, tip: ObjectId) -> Result<HashSet<ObjectId>, git::Error> {
    let mut line = HashSet::new();
    let mut commit = tip;
    while line.len() < MOST_SEARCHED
        && let Some(info) = store.info(commit)?
    {
        line.insert(commit);
        let Some(first_parent) = info.parents.first() else {
            break;
        };
        commit = *first_parent;
    }
    Ok(line)
}

/// Whether git finds a conflict between two versions of `old`: they change the same or neighbouring
/// lines in different ways. A merge that libgit2 fails to work out counts as a conflict.
pub fn clash(old: &[u8], one: &[u8], other: &[u8]) -> bool {
    !compare::merges_cleanly(old, one, other).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file with one letter on each line.
    fn lines(letters: &str) -> Vec<u8> {
        letters.bytes().flat_map(|letter| [letter, b'\n']).collect()
    }

    #[test]
    fn only_different_changes_that_touch_clash() {
        for (other, expected) in [
            ("abcde", false),
            ("aXcde", false),
            ("abcYe", false),
            ("aXcdY", false),
            ("aYcde", true),
            ("abYde", true),
            ("abYcde", true),
            ("bcde", true),
        ] {
            let is_conflict = clash(&lines("abcde"), &lines("aXcde"), &lines(other));
            assert_eq!(is_conflict, expected, "{other}");
        }
    }
}
