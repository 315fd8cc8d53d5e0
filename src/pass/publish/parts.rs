//! Chooses which change sets to push next, after the remote has refused some of them together.
//!
//! Rules protect folders and files, so a refused part is split where its paths differ most.

use std::cmp::Reverse;
use std::collections::VecDeque;

use crate::decide::PlanEntry;
use crate::failure::Failure;

/// Whole change sets that are pushed together, in the order of their paths.
pub struct Part {
    pub change_sets: Vec<Vec<PlanEntry>>,
    /// The last refusal of a push that had these change sets in it.
    pub refusal: Failure,
}

/// The parts that are still to be tried, larger ones first.
#[derive(Default)]
pub struct PartQueue(VecDeque<Part>);

impl PartQueue {
    /// Queues a part of several change sets as two. `words` are those of the server that refused it.
    pub fn add_halves(&mut self, part: Part, words: &str) {
        let paths = paths_in(words);
        let (named, mut first): (Vec<_>, Vec<_>) = part
            .change_sets
            .into_iter()
            .partition(|change_set| touches_any(change_set, &paths));
        let second = if named.is_empty() || first.is_empty() {
            first.extend(named);
            first.split_off(best_split(&first))
        } else {
            named
        };
        for change_sets in [first, second] {
            self.0.push_back(Part {
                change_sets,
                refusal: part.refusal.clone(),
            });
        }
    }

    pub fn take_next(&mut self) -> Option<Part> {
        self.0.pop_front()
    }

    /// Takes one change set out of its part. `choose` gives its position, from how many are queued.
    pub fn take_change_set(&mut self, choose: impl FnOnce(usize) -> usize) -> Option<Part> {
        let total = self.0.iter().map(|part| part.change_sets.len()).sum();
        let mut position = choose(total);
        let mut taken = None;
        for part in &mut self.0 {
            if position < part.change_sets.len() {
                taken = Some(Part {
                    change_sets: vec![part.change_sets.remove(position)],
                    refusal: part.refusal.clone(),
                });
                break;
            }
            position -= part.change_sets.len();
        }
        self.0.retain(|part| !part.change_sets.is_empty());
        taken
    }
}

/// The words of a refusal, without the punctuation that may stand around a path.
fn paths_in(words: &str) -> Vec<&str> {
    let is_separator = |c: char| c.is_whitespace() || "\"'`,:;()[]".contains(c);
    let words = words.split(is_separator);
    words.map(|word| word.trim_end_matches('.')).collect()
}

/// Whether the change set edits one of these files, or a file in one of these folders.
fn touches_any(change_set: &[PlanEntry], paths: &[&str]) -> bool {
    change_set.iter().any(|entry| {
        let file = &*entry.site.path;
        let is_named =
            |path: &&str| *path == file || (path.contains('/') && file.starts_with(path));
        paths.iter().any(is_named)
    })
}

/// The position at which neighbours share the fewest folders, and of those the nearest to the middle.
fn best_split(change_sets: &[Vec<PlanEntry>]) -> usize {
    let middle = change_sets.len() / 2;
    let cost = |position: &usize| {
        let before = components(&change_sets[position - 1]);
        let after = components(&change_sets[*position]);
        let shared = before.zip(after).take_while(|(one, other)| one == other);
        (
            shared.count(),
            position.abs_diff(middle),
            Reverse(*position),
        )
    };
    (1..change_sets.len()).min_by_key(cost).unwrap_or(middle)
}

/// The folders and the name of a change set's first file.
fn components(change_set: &[PlanEntry]) -> impl Iterator<Item = &str> {
    let first = change_set.iter().take(1);
    first.flat_map(|entry| entry.site.path.split('/'))
}
