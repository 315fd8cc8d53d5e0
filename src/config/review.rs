//! A policy's `review`: from which size on an update waits for a person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mistake;
use super::policy::Policy;
use super::repository::Repository;
use crate::image::order::UpdateSize;

// The value of a policy's `review`. The strictest comes first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum Review {
    /// Every new tag waits for a person. A new digest of the same tag does not.
    Patch,
    /// Minor and major updates wait for a person.
    Minor,
    /// Major updates wait for a person, and so does a step such as 0.3 to 0.4.
    Major,
}

impl Review {
    /// Whether an update of this size waits for a person.
    pub fn covers(self, size: UpdateSize) -> bool {
        let smallest = match self {
            Self::Patch => UpdateSize::Patch,
            Self::Minor => UpdateSize::Minor,
            Self::Major => UpdateSize::MinorBeforeOne,
        };
        size >= smallest
    }
}

/// The mistake of an operator's policy that has `review`, although none of its repositories could
/// have a pull request.
pub(super) fn missing_forge(policy: &Policy, repositories: &[Repository]) -> Option<Mistake> {
    policy.review?;
    let mut selected = Vec::from_iter(repositories);
    if let Some(names) = &policy.repositories {
        selected.retain(|repository| names.matches(&repository.name));
    }
    if selected.is_empty() || selected.iter().any(|one| one.forge.is_some()) {
        return None;
    }
    Some(Mistake::at(
        "review",
        "a review needs a pull request, but none of this policy's repositories has a `forge`; \
         add one, such as `forge: {kind: github}`",
    ))
}
