//! Reads a site's settings from the policies that match it.

use std::sync::Arc;

use crate::config::Origin;
use crate::config::chart::Render;
use crate::config::policy::{Policy, Publish};
use crate::config::review::Review;
use crate::config::signature::SignerRule;

/// The policies that match one site. If several set a key, the last one wins.
///
/// The [`Selector`](super::Selector) makes the settings. The planner reads a key by passing a
/// function that picks its field, as in `settings.get(|policy| &policy.publish)`.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    policies: Vec<Arc<Policy>>,
    /// True if a policy or a marker selects the site, so that `tagpin run` may write it.
    pub selected: bool,
    is_for_review: bool,
}

impl Settings {
    pub fn new(policies: Vec<Arc<Policy>>, selected: bool) -> Self {
        Self {
            policies,
            selected,
            is_for_review: false,
        }
    }

    /// A key's value, and the label of the policy that it comes from. `None` if no policy sets it.
    pub fn sourced<'a, T>(
        &'a self,
        key: impl Fn(&'a Policy) -> &'a Option<T>,
    ) -> Option<(&'a T, &'a str)> {
        for policy in self.policies.iter().rev() {
            if let Some(value) = key(policy) {
                return Some((value, policy.label()));
            }
        }
        None
    }

    /// A key's value, or `None` if no policy sets it.
    pub fn get<'a, T>(&'a self, key: impl Fn(&'a Policy) -> &'a Option<T>) -> Option<&'a T> {
        self.sourced(key).map(|(value, _)| value)
    }

    /// The policies, in the order in which they apply.
    pub fn policies(&self) -> &[Arc<Policy>] {
        &self.policies
    }

    pub fn has_same_policies(&self, other: &Self) -> bool {
        let own = self.policies.iter().map(Arc::as_ptr);
        own.eq(other.policies.iter().map(Arc::as_ptr))
    }

    /// Whether updates are published as pull requests.
    pub fn proposes(&self) -> bool {
        self.is_for_review || self.proposes_every_update()
    }

    /// Whether `publish` is `pullRequest`.
    pub fn proposes_every_update(&self) -> bool {
        self.get(|policy| &policy.publish) == Some(&Publish::PullRequest)
    }

    /// Whether any update of the site can go by pull request.
    pub fn may_propose(&self) -> bool {
        self.proposes() || self.review().is_some()
    }

    /// The value of `review`.
    pub fn review(&self) -> Option<Review> {
        self.get(|policy| &policy.review).copied()
    }

    /// The same settings, for the plan of the updates that wait for a review.
    pub fn for_review(&self) -> Self {
        Self {
            is_for_review: true,
            ..self.clone()
        }
    }

    /// Whether these settings come from [`Self::for_review`].
    pub fn is_for_review(&self) -> bool {
        self.is_for_review
    }

    /// The name of the policy that sets `pullRequest`, or else `review`. It is empty if no policy
    /// sets either.
    pub fn review_policy(&self) -> &str {
        if let Some((_, policy)) = self.sourced(|policy| &policy.pull_request) {
            return policy;
        }
        let review = self.sourced(|policy| &policy.review);
        review.map_or("", |(_, policy)| policy)
    }

    /// The name of the policy that sets `pullRequest`, or else `publish`. It is empty if no policy
    /// sets either. For an update that waits for a review, this is [`Self::review_policy`].
    pub fn pull_request_policy(&self) -> &str {
        if self.is_for_review {
            return self.review_policy();
        }
        self.publish_policy()
    }

    pub(super) fn publish_policy(&self) -> &str {
        if let Some((_, policy)) = self.sourced(|policy| &policy.pull_request) {
            return policy;
        }
        let publish = self.sourced(|policy| &policy.publish);
        publish.map_or("", |(_, policy)| policy)
    }

    /// The same settings with one more policy, which wins over the others.
    pub fn followed_by(&self, policy: Arc<Policy>) -> Self {
        let mut settings = self.clone();
        settings.policies.push(policy);
        settings
    }

    /// The value of `render`.
    pub fn render(&self) -> Render {
        self.get(|policy| &policy.render)
            .copied()
            .unwrap_or_default()
    }

    /// Whether charts may be fetched and rendered.
    pub fn renders(&self) -> bool {
        self.render() != Render::None
    }

    /// The mistake in a `.tagpin.yaml` that has stopped the site's folder, with its place.
    pub fn stopped_by(&self) -> Option<&str> {
        let mut policies = self.policies.iter();
        policies.find_map(|policy| match &policy.origin {
            Origin::Mistake { description } => Some(&**description),
            _ => None,
        })
    }

    pub fn ignores(&self) -> bool {
        self.switched_on_by(|policy| &policy.ignore).is_some()
    }

    /// Whether `signer: same` applies.
    pub fn wants_same_signer(&self) -> bool {
        self.get(|policy| &policy.signer) == Some(&SignerRule::Same)
    }

    /// Whether `allowSuperseded` is on.
    pub fn takes_superseded(&self) -> bool {
        self.get(|policy| &policy.allow_superseded) == Some(&true)
    }

    /// The name of the policy that switched a key on, or `None` if the key is off.
    pub fn switched_on_by<'a>(
        &'a self,
        key: impl Fn(&'a Policy) -> &'a Option<bool>,
    ) -> Option<&'a str> {
        match self.sourced(key) {
            Some((true, policy_name)) => Some(policy_name),
            _ => None,
        }
    }
}
