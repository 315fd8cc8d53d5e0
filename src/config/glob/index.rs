//! Searches many lists of patterns at once.

use globset::GlobSet;

use super::Globs;

/// Many numbered lists of patterns, compiled together. [`Policies`](crate::config::Policies) uses
/// it to find the policies whose patterns match, in one search instead of one for each policy.
#[derive(Debug, Default)]
pub struct GlobIndex {
    /// There is one set, unless the patterns are too many for one.
    sets: Vec<CombinedSet>,
}

/// The patterns of several lists in one set.
#[derive(Debug)]
struct CombinedSet {
    set: GlobSet,
    /// For each pattern in `set`, the number of the list that it came from.
    list_of_pattern: Vec<usize>,
}

impl GlobIndex {
    /// Each list comes with the number by which a search will name it.
    pub fn new<G: AsRef<globset::Glob>>(lists: &[(usize, &Globs<G>)]) -> Self {
        let mut index = Self::default();
        index.add(lists);
        index
    }

    /// For each pattern that matches `text`, the number of its list.
    pub fn matching_lists(&self, text: &str) -> impl Iterator<Item = usize> {
        self.sets.iter().flat_map(move |combined| {
            let patterns = combined.set.matches(text).into_iter();
            patterns.map(|pattern| combined.list_of_pattern[pattern])
        })
    }

    fn add<G: AsRef<globset::Glob>>(&mut self, lists: &[(usize, &Globs<G>)]) {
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
    fn new<G: AsRef<globset::Glob>>(lists: &[(usize, &Globs<G>)]) -> Option<Self> {
        let mut patterns = Vec::new();
        let mut list_of_pattern = Vec::new();
        for (number, list) in lists {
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
        })
    }
}
