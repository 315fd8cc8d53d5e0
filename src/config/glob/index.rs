//! Searches many lists of patterns at once.

use globset::GlobSet;

use super::{Globs, Pattern, candidates, matched_patterns};

/// Many numbered lists of patterns, compiled together. [`Policies`](crate::config::Policies) uses
/// it to find the policies whose patterns match, in one search instead of one for each policy.
#[derive(Debug, Default)]
pub struct GlobIndex {
    /// There is one set, unless the patterns are too many for one.
    sets: Vec<CombinedSet>,
    covers_folders: bool,
}

/// The patterns of several lists in one set.
#[derive(Debug)]
struct CombinedSet {
    set: GlobSet,
    /// For each pattern in `set`, the number of the list that it came from.
    list_of_pattern: Vec<usize>,
    /// The text of each pattern in `set`.
    texts: Vec<String>,
}

impl GlobIndex {
    /// Each list comes with the number by which a search will name it.
    pub fn new<G: Pattern>(lists: &[(usize, &Globs<G>)]) -> Self {
        let mut index = Self {
            sets: Vec::new(),
            covers_folders: G::COVERS_FOLDERS,
        };
        index.add(lists);
        index
    }

    /// For each match of a pattern, the number of its list. A number may come several times.
    pub fn matching_lists(&self, text: &str) -> impl Iterator<Item = usize> {
        candidates(text, self.covers_folders).flat_map(move |candidate| {
            self.sets.iter().flat_map(move |combined| {
                let patterns = combined.set.matches(candidate).into_iter();
                patterns.map(|pattern| combined.list_of_pattern[pattern])
            })
        })
    }

    /// Each pattern that matches none of the `texts` themselves, after the number of its list.
    pub fn unmatched(&self, texts: &[&str]) -> Vec<(usize, &str)> {
        let mut unmatched = Vec::new();
        for combined in &self.sets {
            let is_matched = matched_patterns(&combined.set, texts);
            for (position, pattern) in combined.texts.iter().enumerate() {
                if !is_matched[position] {
                    unmatched.push((combined.list_of_pattern[position], pattern.as_str()));
                }
            }
        }
        unmatched
    }

    fn add<G: Pattern>(&mut self, lists: &[(usize, &Globs<G>)]) {
        if lists.is_empty() {
            return;
        }
        if let Some(combined) = CombinedSet::new(lists) {
            self.sets.push(combined);
            return;
        }
        // A single list always fits in a set, so halving comes to an end.
        let (first_half, second_half) = lists.split_at(lists.len().div_ceil(2));
        self.add(first_half);
        self.add(second_half);
    }
}

impl CombinedSet {
    /// `None` if the patterns are past the size limit of a set.
    fn new<G: Pattern>(lists: &[(usize, &Globs<G>)]) -> Option<Self> {
        let mut patterns = Vec::new();
        let mut list_of_pattern = Vec::new();
        let mut texts = Vec::new();
        for (number, list) in lists {
            texts.extend(list.patterns().map(String::from));
            for pattern in &list.patterns {
                patterns.push(pattern);
                list_of_pattern.push(*number);
            }
        }
        let set = match lists {
            [(_, only_list)] => only_list.set.clone(),
            _ => GlobSet::new(patterns).ok()?,
        };
        Some(Self {
            set,
            list_of_pattern,
            texts,
        })
    }
}
