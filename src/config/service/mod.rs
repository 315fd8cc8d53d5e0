//! The sections that only the daemon uses.
//!
//! This file holds `webhooks`. `notify` holds the receivers of notifications, `receiver_url` their
//! addresses, and `election` holds `leaderElection`.

mod election;
mod notify;
mod receiver_url;

use std::net::SocketAddr;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::election::LeaderElection;
pub use self::notify::{Receiver, ReceiverKind, Topic};
pub use self::receiver_url::ReceiverUrlError;
use super::Secret;

/// A port for `POST /hooks/registry` and `POST /hooks/git`. It serves nothing else.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Webhooks {
    /// The port's address, such as `0.0.0.0:8081`.
    pub listen: SocketAddr,
    /// The secret that a sender must present, or sign its events with.
    pub secret: Secret,
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    /// What is wrong with a config that has this section and one repository, called `fleet`.
    fn mistakes(section: &str) -> String {
        let repositories = "repositories: [{name: fleet, url: 'https://example.com/a'}]";
        let text = format!("version: 1\n{repositories}\n{section}");
        match Config::parse("c.yaml", text.as_bytes(), "/etc".as_ref()) {
            Ok(_) => String::new(),
            Err(invalid) => invalid.to_string(),
        }
    }

    #[test]
    fn the_usual_sections_are_valid() {
        for section in [
            "webhooks: {listen: '0.0.0.0:8081', secret: {env: S}}",
            "leaderElection: {lease: tagpin}",
            "leaderElection: {lease: tagpin.prod, namespace: flux-system, \
             identity: a, leaseDuration: 2s}",
            "notify: [{kind: flux, url: {file: u}}, \
             {kind: slack, url: {env: U}, events: [failure]}]",
            "notify: [{kind: flux, url: 'http://a/hook/b', \
             secret: {env: S}, repositories: [fleet]}]",
            "notify: [{kind: argocd, url: 'https://a/api/webhook'}, \
             {name: b, kind: argocd, url: 'https://b/'}]",
        ] {
            assert_eq!(mistakes(section), "", "{section}");
        }
    }

    #[test]
    fn each_mistake_names_its_key_and_repeats_no_secret() {
        for (section, expected) in [
            (
                "webhooks: {listen: '0.0.0.0:8081'}",
                "webhooks: `secret` is missing",
            ),
            ("webhooks:", "webhooks: "),
            (
                "listen: 0.0.0.0:80\nwebhooks: {listen: '127.0.0.1:80', secret: {env: S}}",
                "webhooks.listen: ",
            ),
            ("leaderElection:", "leaderElection: "),
            ("leaderElection: {lease: Tag_pin}", "leaderElection.lease: "),
            (
                "leaderElection: {lease: a, namespace: a/b}",
                "leaderElection.namespace: ",
            ),
            (
                "leaderElection: {lease: a, identity: ' '}",
                "leaderElection.identity: ",
            ),
            (
                "leaderElection: {lease: a, leaseDuration: 1500ms}",
                "leaderElection.leaseDuration: ",
            ),
            (
                "notify: [{kind: slack, url: 'https://a/hunter2'}]",
                "notify[0].url: ",
            ),
            (
                "notify: [{kind: flux, url: 'https://a/hunter2'}]",
                "notify[0].url: ",
            ),
            (
                "notify: [{kind: json, url: 'https://a/?token=hunter2'}]",
                "notify[0].url: ",
            ),
            (
                "notify: [{kind: json, url: 'https://me:hunter2@a/'}]",
                "notify[0].url: ",
            ),
            ("notify: [{kind: json, url: hunter2}]", "notify[0].url: "),
            (
                "notify: [{kind: slack, url: {env: U}, secret: {env: S}}]",
                "notify[0].secret: ",
            ),
            (
                "notify: [{kind: flux, url: {env: U}, events: [failure]}]",
                "notify[0].events: ",
            ),
            (
                "notify: [{kind: json, url: {env: U}, events: []}]",
                "notify[0].events: ",
            ),
            (
                "notify: [{kind: json, url: {env: U}, repositories: [flet]}]",
                "did you mean `fleet`?",
            ),
            (
                "notify: [{kind: json, url: {env: U}}, {kind: json, url: {env: V}}]",
                "notify[1].name: ",
            ),
        ] {
            let found = mistakes(section);
            assert!(found.contains(expected), "{section}: {found}");
            assert!(!found.contains("hunter2"), "{section}: {found}");
        }
    }
}
