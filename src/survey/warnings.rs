//! The warnings about a tree's settings, and among them those about keys that the operator overrules.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::sync::Arc;

use super::{Rules, Settings, Survey, Tree, unmatched};
use crate::config::{Origin, Overruled};

/// A setting that does not do what its author must have meant. Every report shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Warning {
    pub kind: WarningKind,
    /// The `.tagpin.yaml` that has the setting, or `None` if it is in the operator's config.
    pub file: Option<Arc<str>>,
    pub(super) message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WarningKind {
    UnmatchedGlob,
    OverruledKey,
}

impl Survey {
    /// A warning for each key of a `.tagpin.yaml` that the operator overrules at one of the sites.
    pub(super) fn overruled_keys(&self) -> Vec<Warning> {
        let has_team_policies = self.own_configs().any(|own| !own.policies.is_empty());
        if !has_team_policies {
            return Vec::new();
        }
        let mut seen = HashSet::new();
        let mut overruled = BTreeSet::new();
        for (_, settings) in self.sites.iter().chain(&self.possible_sites) {
            if seen.insert(Arc::as_ptr(settings)) {
                overruled.extend(overruled_in(settings));
            }
        }
        overruled.into_iter().map(Warning::from).collect()
    }

    /// Adds a warning for each glob of paths that matches no file. `tree` must be whole.
    pub fn warn_of_unmatched_globs(&mut self, tree: &dyn Tree, rules: Rules) {
        let warnings = unmatched::globs(self, tree, rules);
        self.warnings.extend(warnings);
    }

    /// Adds a warning for each pause that matches no image. The survey must be of a whole tree.
    pub fn warn_of_idle_pauses(&mut self, rules: Rules) {
        let warnings = unmatched::idle_pauses(self, rules);
        self.warnings.extend(warnings);
    }
}

/// This compares the keys as a config would write them, so it covers every key that a policy has.
fn overruled_in(settings: &Settings) -> Vec<Overruled> {
    let mut overruled = Vec::new();
    let mut of_teams = BTreeMap::new();
    let mut of_operator = BTreeMap::new();
    for policy in settings.policies() {
        let last_values = match &policy.origin {
            Origin::Root { .. } | Origin::Folder { .. } => &mut of_teams,
            Origin::Operator if !of_teams.is_empty() => &mut of_operator,
            Origin::Limit(limited) => {
                overruled.push(Overruled::clone(limited));
                continue;
            }
            _ => continue,
        };
        for (key, value) in policy.settings() {
            last_values.insert(key, (value, policy));
        }
    }
    for (key, (value, team)) in of_teams {
        if let Some((operators_value, operator)) = of_operator.get(&key)
            && *operators_value != value
            && let Some(file) = team.origin.file()
        {
            overruled.push(Overruled {
                file: Arc::clone(file),
                policy: team.name.clone(),
                by_policy: operator.name.clone(),
                by_key: key.clone(),
                key,
            });
        }
    }
    overruled
}

impl From<Overruled> for Warning {
    fn from(overruled: Overruled) -> Self {
        let Overruled {
            file,
            policy,
            key,
            by_policy,
            by_key,
        } = overruled;
        let message = format!(
            "`{key}` of policy {policy} is overruled by `{by_key}` of the operator's policy \
             {by_policy}; remove it, or ask the operator to move theirs to `defaults`"
        );
        Self {
            kind: WarningKind::OverruledKey,
            file: Some(file),
            message,
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
