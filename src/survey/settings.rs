use std::sync::Arc;

use crate::config::policy::{Policy, Publish};

/// The policies that match one site, in the order in which they apply.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    policies: Vec<Arc<Policy>>,
    /// Whether `run` may write the site.
    pub selected: bool,
}

impl Settings {
    pub fn new(policies: Vec<Arc<Policy>>, selected: bool) -> Self {
        Self { policies, selected }
    }

    /// A key's value, and the name of the policy that had the last word on it.
    pub fn sourced<'a, T>(
        &'a self,
        key: impl Fn(&'a Policy) -> &'a Option<T>,
    ) -> Option<(&'a T, &'a str)> {
        self.policies
            .iter()
            .rev()
            .find_map(|policy| Some((key(policy).as_ref()?, policy.name.as_str())))
    }

    pub fn get<'a, T>(&'a self, key: impl Fn(&'a Policy) -> &'a Option<T>) -> Option<&'a T> {
        self.sourced(key).map(|(value, _)| value)
    }

    pub fn policies(&self) -> &[Arc<Policy>] {
        &self.policies
    }

    /// Whether updates go by pull request.
    pub fn proposes(&self) -> bool {
        self.get(|policy| &policy.publish) == Some(&Publish::PullRequest)
    }

    pub fn takes_superseded(&self) -> bool {
        self.switched_on_by(|policy| &policy.allow_superseded)
            .is_some()
    }

    /// The name of the policy that switched a key on, if it is on.
    pub fn switched_on_by<'a>(
        &'a self,
        key: impl Fn(&'a Policy) -> &'a Option<bool>,
    ) -> Option<&'a str> {
        self.sourced(key)
            .filter(|(on, _)| **on)
            .map(|(_, policy)| policy)
    }
}
