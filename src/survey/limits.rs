//! Keeps a folder's `.tagpin.yaml` from weakening the operator's `policies` by way of another key.
//!
//! The operator's policies apply last, which settles every key that both set. That is not enough
//! for these keys of a folder's:
//!
//! - `pullRequest.autoMerge` would merge what the operator wants a person to see.
//! - `allowSuperseded` would let through what the operator's wait keeps out.
//! - `promote` would take a tag that the operator's `tags` rule out.
//! - `resolveAs` would bring the site under the operator's policies for another image, or take
//!   digests from an image that the operator ignores.
//! - `tags.extract` would make an update look too small for the operator's `review`.

use std::sync::Arc;

use super::Settings;
use crate::config::policy::{Policy, Publish};
use crate::config::pulls::PullRequest;
use crate::config::tags::Tags;
use crate::config::{Origin, Overruled};

impl Settings {
    /// The same settings, without the keys of a folder's that would weaken the operator's.
    pub(super) fn within_limits(mut self) -> Self {
        let limits = [self.auto_merge_limit(), self.superseded_limit()];
        for limit in limits.into_iter().flatten() {
            self = self.followed_by(Arc::new(limit));
        }
        self
    }

    fn auto_merge_limit(&self) -> Option<Policy> {
        let team = self.set_by_folder(|policy| policy.pull_request.is_some())?;
        let options = team.pull_request.as_ref()?;
        if options.auto_merge != Some(true) {
            return None;
        }
        let operator = self.set_by_operator(|policy| policy.publish.is_some())?;
        if operator.publish != Some(Publish::PullRequest) {
            return None;
        }
        Some(Policy {
            pull_request: Some(PullRequest {
                auto_merge: Some(false),
                ..options.clone()
            }),
            ..limit(team, "pullRequest.autoMerge", operator, "publish")?
        })
    }

    fn superseded_limit(&self) -> Option<Policy> {
        let team = self.set_by_folder(|policy| policy.allow_superseded.is_some())?;
        if team.allow_superseded != Some(true) {
            return None;
        }
        let (operator, key) = match self.set_by_operator(|policy| policy.min_age.is_some()) {
            Some(operator) => (operator, "minAge"),
            None => (
                self.set_by_operator(|policy| policy.promote.is_some())?,
                "promote",
            ),
        };
        Some(Policy {
            allow_superseded: Some(false),
            ..limit(team, "allowSuperseded", operator, key)?
        })
    }

    /// The `tags` that a promoted tag must fit, and the name of the policy that sets them. There are
    /// none unless a folder sets `promote` and the operator sets `tags`.
    pub fn tags_limiting_promotion(&self) -> Option<(&Tags, &str)> {
        self.set_by_folder(|policy| policy.promote.is_some())?;
        let operator = self.set_by_operator(|policy| policy.tags.is_some())?;
        Some((operator.tags.as_ref()?, &operator.name))
    }

    /// The same settings, in which the operator's policies that `written` has too come after the
    /// operator's others. `written` are the settings of the image's name before `resolveAs`.
    pub(super) fn with_last_word_for(&self, written: &Self) -> Self {
        let is_operators = |policy: &Arc<Policy>| policy.origin == Origin::Operator;
        let is_for_written_name = |policy: &Arc<Policy>| {
            let mut others = written.policies().iter();
            others.any(|other| Arc::ptr_eq(other, policy))
        };
        let mut policies = self.policies().to_vec();
        policies.retain(|policy| !matches!(policy.origin, Origin::Limit(_)));
        for run in policies.chunk_by_mut(|one, next| is_operators(one) && is_operators(next)) {
            run.sort_by_key(is_for_written_name);
        }
        Self::new(policies, self.selected).within_limits()
    }

    /// The same settings, but paused if the operator ignores the image that a folder's `resolveAs`
    /// names. `resolved` are the settings of that name alone. To ignore the site instead would take
    /// it out of `check`.
    pub(super) fn paused_if_ignored(self, resolved: &Self) -> Self {
        match self.resolved_name_limit(resolved) {
            Some(limit) => self.followed_by(Arc::new(limit)),
            None => self,
        }
    }

    fn resolved_name_limit(&self, resolved: &Self) -> Option<Policy> {
        if self.ignores() || !resolved.ignores() {
            return None;
        }
        let team = self.set_by_folder(|policy| policy.resolve_as.is_some())?;
        let operator = resolved.set_by_operator(|policy| policy.ignore.is_some())?;
        Some(Policy {
            pause: Some(true),
            ..limit(team, "resolveAs", operator, "ignore")?
        })
    }

    /// Whether the operator sets `review`, while a folder's `tags.extract` says which part of a tag
    /// is its version.
    pub fn reviews_whole_tags(&self) -> bool {
        let is_operators_review =
            |policy: &Arc<Policy>| policy.origin == Origin::Operator && policy.review.is_some();
        let tags = self.get(|policy| &policy.tags);
        tags.is_some_and(|tags| tags.extract.is_some())
            && self.set_by_folder(|policy| policy.tags.is_some()).is_some()
            && self.policies().iter().any(is_operators_review)
    }

    /// The last policy that sets a key, if it is a folder's.
    pub(super) fn set_by_folder(&self, sets_key: impl Fn(&Policy) -> bool) -> Option<&Policy> {
        let last = self.policies().iter().rfind(|policy| sets_key(policy))?;
        last.origin.is_folder().then_some(&**last)
    }

    /// The last policy that sets a key, if it is one of the operator's `policies`.
    pub(super) fn set_by_operator(&self, sets_key: impl Fn(&Policy) -> bool) -> Option<&Policy> {
        let last = self.policies().iter().rfind(|policy| sets_key(policy))?;
        (last.origin == Origin::Operator).then_some(&**last)
    }
}

/// A policy with no keys yet, which records that `by_key` of the `operator` overrules `key` of the
/// `team`. It has a name of its own, so its sites share no pull request with the team's others.
fn limit(team: &Policy, key: &str, operator: &Policy, by_key: &str) -> Option<Policy> {
    let overruled = Overruled {
        file: Arc::clone(team.origin.file()?),
        policy: team.name.clone(),
        key: key.into(),
        by_policy: operator.name.clone(),
        by_key: by_key.into(),
    };
    Some(Policy {
        name: format!("{} under {}", team.label(), operator.name),
        origin: Origin::Limit(Arc::new(overruled)),
        ..Policy::default()
    })
}
