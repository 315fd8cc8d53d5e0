//! What webhooks ask the daemon to look at again.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::image::Name;

/// Past these limits a request becomes one for everything, which by then is no more work.
const MAX_IMAGES: usize = 4096;
const MAX_BRANCHES: usize = 64;
/// The limit on an image's name, a branch's name and a commit's id.
const MAX_NAME_BYTES: usize = 512;

/// The images and branches that webhooks say have changed. The webhook port makes one for each
/// event, and a repository's loop turns it into a pass.
///
/// Requests merge and their size is bounded, so any burst of events becomes one request. A standby
/// forwards it to the leader as JSON, so other releases of tagpin read these field names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RefreshRequest {
    /// True if any image or branch may have changed.
    pub everything: bool,
    /// The images that were pushed, as the events name them.
    pub images: BTreeSet<Name>,
    /// The branches that were pushed to, by the repository's name in the config.
    pub pushes: BTreeMap<String, PushedBranches>,
}

/// By a branch's name, the commit that was pushed. `None` if the events name none, or disagree.
pub type PushedBranches = BTreeMap<String, Option<String>>;

impl RefreshRequest {
    pub fn everything() -> Self {
        Self {
            everything: true,
            ..Self::default()
        }
    }

    /// A request for these images, less any whose name is too long.
    pub fn images(images: impl IntoIterator<Item = Name>) -> Self {
        let images = images
            .into_iter()
            .filter(|image| image.as_str().len() <= MAX_NAME_BYTES)
            .collect();
        Self {
            images,
            ..Self::default()
        }
    }

    /// A request for a branch that was pushed to. It is empty if the branch's name is too long.
    pub fn push(repository: &str, branch: &str, commit: Option<&str>) -> Self {
        let mut request = Self::default();
        if branch.len() > MAX_NAME_BYTES {
            return request;
        }
        let commit = commit.filter(|commit| commit.len() <= MAX_NAME_BYTES);
        let branches = PushedBranches::from([(branch.into(), commit.map(String::from))]);
        request.pushes.insert(repository.into(), branches);
        request
    }

    pub fn is_empty(&self) -> bool {
        !self.everything && self.images.is_empty() && self.pushes.is_empty()
    }

    /// Adds what `other` asks for.
    pub fn merge(&mut self, other: Self) {
        self.everything |= other.everything;
        self.images.extend(other.images);
        for (repository, branches) in other.pushes {
            let known = self.pushes.entry(repository).or_default();
            merge_branches(known, branches);
            if known.len() > MAX_BRANCHES {
                self.everything = true;
            }
        }
        if self.everything || self.images.len() > MAX_IMAGES {
            *self = Self::everything();
        }
    }
}

fn merge_branches(known: &mut PushedBranches, more: PushedBranches) {
    for (branch, commit) in more {
        let known_commit = known.entry(branch).or_insert_with(|| commit.clone());
        // Webhooks can arrive out of order, so neither of two commits is surely the later one.
        if *known_commit != commit {
            *known_commit = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(requests: impl IntoIterator<Item = RefreshRequest>) -> RefreshRequest {
        let mut sum = RefreshRequest::default();
        for request in requests {
            sum.merge(request);
        }
        sum
    }

    fn image(number: usize) -> RefreshRequest {
        RefreshRequest::images([format!("a.example/app-{number}").parse().unwrap()])
    }

    #[test]
    fn repeats_merge_and_a_flood_of_names_becomes_one_request() {
        assert_eq!(merged(std::iter::repeat_n(image(0), 9999)), image(0));
        assert_eq!(merged((0..9999).map(image)), RefreshRequest::everything());
        let branch = |number: usize| RefreshRequest::push("fleet", &number.to_string(), None);
        assert_eq!(merged((0..99).map(branch)), RefreshRequest::everything());
    }

    #[test]
    fn pushes_that_disagree_leave_the_commit_unknown() {
        let push = |commit| RefreshRequest::push("fleet", "main", commit);
        assert_eq!(merged([push(Some("a")), push(Some("a"))]), push(Some("a")));
        assert_eq!(
            merged([push(Some("a")), push(Some("b")), push(Some("a"))]),
            push(None)
        );
    }
}
