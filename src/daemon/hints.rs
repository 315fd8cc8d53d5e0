//! What webhooks ask us to look at again. Hints merge, and their size is bounded, so any burst becomes one.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::image::Name;

/// Past this many, asking about everything is no more work.
const MOST_IMAGES: usize = 4096;
const MOST_BRANCHES: usize = 64;
const LONGEST_NAME: usize = 512;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hints {
    pub everything: bool,
    /// As the events name them.
    pub images: BTreeSet<Name>,
    /// By repository, each branch that was pushed to.
    pub pushes: BTreeMap<String, BTreeMap<String, Head>>,
}

/// The commit that a branch now stands at, if the events agree on one.
pub type Head = Option<String>;

impl Hints {
    pub fn everything() -> Self {
        Self {
            everything: true,
            ..Self::default()
        }
    }

    pub fn images(images: impl IntoIterator<Item = Name>) -> Self {
        let images = images
            .into_iter()
            .filter(|image| image.as_str().len() <= LONGEST_NAME)
            .collect();
        Self {
            images,
            ..Self::default()
        }
    }

    pub fn push(repository: &str, branch: &str, head: Option<&str>) -> Self {
        if branch.len() > LONGEST_NAME {
            return Self::default();
        }
        let head = head
            .filter(|head| head.len() <= LONGEST_NAME)
            .map(String::from);
        Self {
            pushes: [(repository.into(), [(branch.into(), head)].into())].into(),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.everything && self.images.is_empty() && self.pushes.is_empty()
    }

    pub fn merge(&mut self, other: Self) {
        self.everything |= other.everything;
        self.images.extend(other.images);
        for (repository, branches) in other.pushes {
            let known = self.pushes.entry(repository).or_default();
            for (branch, head) in branches {
                let known = known.entry(branch).or_insert_with(|| head.clone());
                // Deliveries overtake one another, so neither is surely the later.
                known.take_if(|known| Some(&*known) != head.as_ref());
            }
            self.everything |= known.len() > MOST_BRANCHES;
        }
        if self.everything || self.images.len() > MOST_IMAGES {
            *self = Self::everything();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(all: impl IntoIterator<Item = Hints>) -> Hints {
        let mut sum = Hints::default();
        all.into_iter().for_each(|hints| sum.merge(hints));
        sum
    }

    #[test]
    fn repeats_merge_and_a_flood_of_names_becomes_one_hint() {
        let image = |n: usize| Hints::images([format!("a.example/app-{n}").parse().unwrap()]);
        assert_eq!(merged((0..9999).map(|_| image(0))), image(0));
        assert_eq!(merged((0..9999).map(image)), Hints::everything());
        assert_eq!(
            merged((0..99).map(|n| Hints::push("fleet", &n.to_string(), None))),
            Hints::everything()
        );
    }

    #[test]
    fn pushes_that_disagree_leave_the_head_unknown() {
        let push = |head| Hints::push("fleet", "main", head);
        assert_eq!(merged([push(Some("a")), push(Some("a"))]), push(Some("a")));
        assert_eq!(
            merged([push(Some("a")), push(Some("b")), push(Some("a"))]),
            push(None)
        );
    }
}
