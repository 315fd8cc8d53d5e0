//! Compares two configs, to tell what a reload must restart and what it cannot apply.

use std::collections::HashSet;
use std::net::SocketAddr;

use crate::config::Config;

/// The config's keys that the connections and logins to registries are made from.
const REGISTRY_KEYS: [&str; 4] = ["registries", "caFile", "sigstore", "stateDir"];

/// What a new config means for the running loops. The supervisor works it out at each reload, and
/// `RepositoryLoops` carries it out.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ConfigChange {
    /// The repositories whose loops must stop. Those that are still configured get new loops.
    pub outdated: HashSet<String>,
    /// The repositories whose status must be forgotten too, because they are no longer configured
    /// or their name now means another URL or branch.
    pub removed: HashSet<String>,
    /// True if the connections and logins to registries must be made anew.
    pub affects_registries: bool,
}

impl ConfigChange {
    pub fn between(old: &Config, new: &Config) -> Self {
        let has_changed = |key: &str| old.written()[key] != new.written()[key];
        let affects_registries = REGISTRY_KEYS.into_iter().any(has_changed);
        let affects_every_loop = affects_registries
            || [
                "defaults",
                "policies",
                "imageFields",
                "clusters",
                "releaseNotes",
            ]
            .into_iter()
            .any(has_changed);
        let has_changed_entry = |name: &str| written_entry(old, name) != written_entry(new, name);
        let mut change = Self {
            affects_registries,
            ..Self::default()
        };
        for before in &old.repositories {
            let name = &before.name;
            let Some(new_index) = index_of_repository(new, name) else {
                change.outdated.insert(name.clone());
                change.removed.insert(name.clone());
                continue;
            };
            let sources = old.upstream_of(name);
            let has_changed_source = sources.iter().any(|source| has_changed_entry(&source.name));
            if affects_every_loop || has_changed_entry(name) || has_changed_source {
                change.outdated.insert(name.clone());
            }
            let after = &new.repositories[new_index];
            if after.url != before.url || after.branch != before.branch {
                change.removed.insert(name.clone());
            }
        }
        change
    }
}

fn written_entry<'a>(config: &'a Config, name: &str) -> Option<&'a serde_yaml::Value> {
    let index = index_of_repository(config, name)?;
    Some(&config.written()["repositories"][index])
}

fn index_of_repository(config: &Config, name: &str) -> Option<usize> {
    let mut repositories = config.repositories.iter();
    repositories.position(|repository| repository.name == name)
}

/// The keys that the daemon reads only at startup, and that have changed since.
pub fn keys_that_need_restart(startup: &Config, new: &Config) -> Vec<&'static str> {
    let mut keys = Vec::new();
    if startup.listen != new.listen {
        keys.push("listen");
    }
    if webhook_address(startup) != webhook_address(new) {
        keys.push("webhooks.listen");
    }
    if startup.leader_election != new.leader_election {
        keys.push("leaderElection");
    }
    if startup.ca_file != new.ca_file {
        keys.push("caFile");
    }
    keys
}

fn webhook_address(config: &Config) -> Option<SocketAddr> {
    config.webhooks.as_ref().map(|webhooks| webhooks.listen)
}

#[cfg(test)]
mod tests {
    use super::*;

    const A_AND_B: &str = "repositories: [{name: a, url: /a}, {name: b, url: /b}]";

    fn config(text: &str) -> Config {
        let text = format!("version: 1\n{text}");
        Config::parse("c.yaml", text.as_bytes(), "/etc".as_ref()).unwrap()
    }

    fn change_to(new: &str) -> ConfigChange {
        ConfigChange::between(&config(A_AND_B), &config(new))
    }

    fn names(names: &[&str]) -> HashSet<String> {
        names.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_change_that_touches_no_repository_outdates_no_loop() {
        let reordered =
            "repositories: [{url: /b, name: b}, {name: c, url: /c}, {name: a, url: /a}] # moved";
        assert_eq!(change_to(reordered), ConfigChange::default());
        let with_receiver = format!("{A_AND_B}\nnotify: [{{kind: json, url: {{env: U}}}}]");
        assert_eq!(change_to(&with_receiver), ConfigChange::default());
    }

    #[test]
    fn a_change_to_one_repository_outdates_only_its_loop() {
        let new = "repositories: [{name: a, url: /a, schedule: 1h}, {name: b, url: /b}]";
        let expected = ConfigChange {
            outdated: names(&["a"]),
            ..ConfigChange::default()
        };
        assert_eq!(change_to(new), expected);
    }

    #[test]
    fn a_change_to_a_source_outdates_the_loop_that_is_promoted_from_it() {
        let policies = "policies: [{name: p, promote: {from: [s], repository: a}}]";
        let old = config(&format!("{A_AND_B}\n{policies}"));
        let moved = A_AND_B.replace("/a", "/moved");
        let new = config(&format!("{moved}\n{policies}"));
        let change = ConfigChange::between(&old, &new);
        assert_eq!(change.outdated, names(&["a", "b"]));
    }

    #[test]
    fn a_repository_with_another_branch_counts_as_removed() {
        let new = "repositories: [{name: a, url: /a, branch: next}]";
        let expected = ConfigChange {
            outdated: names(&["a", "b"]),
            removed: names(&["a", "b"]),
            affects_registries: false,
        };
        assert_eq!(change_to(new), expected);
    }

    #[test]
    fn policies_and_registries_outdate_every_loop() {
        for (added, affects_registries) in [
            ("policies: [{name: all}]", false),
            ("registries: [{host: a.example}]", true),
        ] {
            let expected = ConfigChange {
                outdated: names(&["a", "b"]),
                removed: names(&[]),
                affects_registries,
            };
            assert_eq!(
                change_to(&format!("{A_AND_B}\n{added}")),
                expected,
                "{added}"
            );
        }
    }

    #[test]
    fn ports_need_a_restart_and_the_webhook_secret_does_not() {
        let webhooks = |port: u16, variable: &str| {
            config(&format!(
                "webhooks: {{listen: '[::1]:{port}', secret: {{env: {variable}}}}}"
            ))
        };
        let startup = webhooks(1, "A");
        assert!(keys_that_need_restart(&startup, &webhooks(1, "B")).is_empty());
        assert_eq!(
            keys_that_need_restart(&startup, &webhooks(2, "A")),
            ["webhooks.listen"]
        );
    }
}
