//! What a push asks of a remote.

use crate::history::ObjectId;
use crate::outside::git::PushOutcome;

/// A compare-and-swap of one ref: set it to `new` only if it is at `expected`. Every push, forced
/// push and deletion is one of these.
#[derive(Debug, Clone)]
pub struct RefSwap {
    /// The ref's full name.
    pub name: String,
    /// `None` if the ref must not exist yet.
    pub expected: Option<ObjectId>,
    /// `None` deletes the ref.
    pub new: Option<ObjectId>,
    /// True if `new` need not descend from `expected`.
    pub is_forced: bool,
}

impl RefSwap {
    /// The branch's short name, or `None` if the ref is not a branch.
    pub fn branch(&self) -> Option<&str> {
        self.name.strip_prefix("refs/heads/")
    }

    /// Whether it creates or moves a branch. Only such a push carries the push options.
    pub fn writes_to_branch(&self) -> bool {
        self.branch().is_some() && self.new.is_some()
    }

    /// The outcome on a remote that has the ref at `present`, if that alone decides it. `None`
    /// means that the swap is still to be made.
    pub fn outcome_if_settled(&self, present: Option<ObjectId>) -> Option<PushOutcome> {
        if present == self.new {
            Some(PushOutcome::Done)
        } else if present != self.expected {
            Some(PushOutcome::LostRace)
        } else {
            None
        }
    }

    /// The swap as `git push` would be given it.
    pub(super) fn refspec(&self) -> String {
        let force = if self.is_forced { "+" } else { "" };
        let new = self.new.map(|id| id.to_string()).unwrap_or_default();
        format!("{force}{new}:{}", self.name)
    }
}
