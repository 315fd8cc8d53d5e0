//! Whether a branch that cannot be rebuilt still merges into its base.

use std::collections::HashSet;
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::history::ObjectId;
use crate::outside::git::{self, Store};

/// How far back the base is searched for a commit that a branch has too.
pub const MOST_SEARCHED: usize = 1000;

/// The last commit of the base that the branch was built on or has merged, if the cache shows it.
pub fn fork(store: &Store, base: ObjectId, head: ObjectId) -> Result<Option<ObjectId>, git::Error> {
    let (mut line, mut next) = (HashSet::new(), Some(base));
    while let Some(commit) = next.filter(|_| line.len() < MOST_SEARCHED) {
        let Some(info) = store.info(commit)? else {
            break;
        };
        line.insert(commit);
        next = info.parents.first().copied();
    }
    let mut next = Some(head);
    for _ in 0..MOST_SEARCHED {
        let Some(info) = next.map(|commit| store.info(commit)).transpose()?.flatten() else {
            break;
        };
        if let Some(fork) = next
            .iter()
            .chain(info.parents.iter().rev())
            .find(|commit| line.contains(*commit))
        {
            return Ok(Some(*fork));
        }
        next = info.parents.first().copied();
    }
    Ok(None)
}

/// Whether two versions change the same or neighbouring lines of `old` in different ways, which git does not merge.
pub fn clash(old: &[u8], one: &[u8], other: &[u8]) -> bool {
    if old == one || old == other {
        return false;
    }
    let (one, other) = (hunks(old, one), hunks(old, other));
    one.iter().any(|a| {
        other
            .iter()
            .any(|b| a.0.start <= b.0.end && b.0.start <= a.0.end && a != b)
    })
}

/// Each stretch of old lines that changes, with what takes its place.
fn hunks(old: &[u8], new: &[u8]) -> Vec<(Range<usize>, Vec<u8>)> {
    let [old, new] = [old, new].map(|bytes| {
        bytes
            .split_inclusive(|byte| *byte == b'\n')
            .collect::<Vec<_>>()
    });
    let changes = capture_diff_slices(Algorithm::Myers, &old, &new)
        .into_iter()
        .filter(|op| op.tag() != DiffTag::Equal);
    changes
        .map(|op| {
            (
                op.old_range(),
                new.get(op.new_range()).unwrap_or_default().concat(),
            )
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_different_changes_that_touch_clash() {
        let lines = |letters: &str| {
            letters
                .bytes()
                .flat_map(|letter| [letter, b'\n'])
                .collect::<Vec<_>>()
        };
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
            assert_eq!(
                clash(&lines("abcde"), &lines("aXcde"), &lines(other)),
                expected,
                "{other}"
            );
        }
    }
}
