//! One entry of `notify`: a service that the daemon tells about updates and failures.

use schemars::JsonSchema;
use serde::Deserialize;

use super::receiver_url::ReceiverUrl;
use crate::config::mistake::is_one_line_name;
use crate::config::{Glob, Globs, Mistake, Secret, nearest};

/// A service to tell about updates and failures.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Receiver {
    /// The receiver's name in logs and metrics. Default: its kind.
    name: Option<String>,
    /// The kind of receiver, which decides the form of the messages.
    pub kind: ReceiverKind,
    /// Where to post. A URL that is itself a secret, as Slack's and Flux's are, goes in `{file: PATH}` or `{env: NAME}`.
    pub url: ReceiverUrl,
    /// The key with which tagpin signs each message, using HMAC-SHA256. Default: messages are not
    /// signed.
    pub secret: Option<Secret>,
    /// The events that a `slack` or `json` receiver is told about. Default: all.
    events: Option<Vec<Topic>>,
    /// The names of the repositories that this receiver is told about. Default: all.
    repositories: Option<Vec<String>>,
    /// Tells it only about the files under these paths, such as `[teams/shop]`, and not about failures of a whole
    /// repository. Default: everything.
    pub paths: Option<Globs<Glob>>,
}

// The kind of service, which decides the form of the messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReceiverKind {
    /// A Flux Receiver of type `generic`, or with `secret`, `generic-hmac`.
    Flux,
    /// Argo CD's `/api/webhook`.
    Argocd,
    /// An incoming webhook of Slack, or of a service that takes the same messages.
    Slack,
    /// tagpin's own JSON.
    Json,
}

// What a notification is about: one item of `events`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Topic {
    /// Commits were pushed to the branch.
    Update,
    /// A pull request was opened.
    PullRequest,
    /// Something began to fail, or stopped failing.
    Failure,
    /// An image was rolled back, and is now kept from returning.
    Rollback,
    /// An update began to be held for a reason other than a wait, such as a pause or a missing signature.
    Hold,
}

impl Receiver {
    /// The configured name, or else the name of the kind.
    pub fn name(&self) -> &str {
        if let Some(name) = &self.name {
            return name;
        }
        match self.kind {
            ReceiverKind::Flux => "flux",
            ReceiverKind::Argocd => "argocd",
            ReceiverKind::Slack => "slack",
            ReceiverKind::Json => "json",
        }
    }

    /// Whether this receiver is to be told about `topic` in the repository of this name.
    pub fn wants(&self, repository: &str, topic: Topic) -> bool {
        if self.deploys() && topic != Topic::Update {
            return false;
        }
        if let Some(events) = &self.events
            && !events.contains(&topic)
        {
            return false;
        }
        match &self.repositories {
            Some(names) => names.iter().any(|name| name == repository),
            None => true,
        }
    }

    /// Whether the receiver deploys what is in git, and so needs to hear only of pushes.
    fn deploys(&self) -> bool {
        matches!(self.kind, ReceiverKind::Flux | ReceiverKind::Argocd)
    }

    /// Whether knowing the URL is all that it takes to post to the receiver.
    fn is_url_a_secret(&self) -> bool {
        match self.kind {
            ReceiverKind::Slack => true,
            ReceiverKind::Flux => self.secret.is_none(),
            ReceiverKind::Argocd | ReceiverKind::Json => false,
        }
    }

    /// `known_repositories` are the names of the config's `repositories`.
    pub(in crate::config) fn mistakes(&self, known_repositories: &[&str]) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        if !is_one_line_name(self.name()) {
            mistakes.push(Mistake::at(
                "name",
                "give the receiver a name of one line, or leave it out",
            ));
        }
        if self.is_url_a_secret() && matches!(self.url, ReceiverUrl::Plain(_)) {
            mistakes.push(Mistake::at(
                "url",
                "whoever knows this URL can post to it, so it is a secret; \
                 use `{file: PATH}` or `{env: NAME}`",
            ));
        }
        if self.kind == ReceiverKind::Slack && self.secret.is_some() {
            mistakes.push(Mistake::at(
                "secret",
                "Slack checks no signature; remove `secret`",
            ));
        }
        if self.deploys() && self.events.is_some() {
            mistakes.push(Mistake::at(
                "events",
                "Flux and Argo CD are told of pushes and nothing else; remove `events`",
            ));
        }
        if self.events.as_ref().is_some_and(Vec::is_empty) {
            mistakes.push(Mistake::at(
                "events",
                "nothing would be sent; \
                 list events such as `update` and `failure`, or leave the key out",
            ));
        }
        if let Some(paths) = &self.paths
            && paths.patterns().next().is_none()
        {
            mistakes.push(Mistake::at(
                "paths",
                "nothing would be sent; name a folder, or leave the key out",
            ));
        }
        if let Some(names) = &self.repositories {
            mistakes.extend(repository_mistakes(names, known_repositories));
        }
        mistakes
    }
}

/// A receiver's `repositories` must name at least one repository, and only known ones.
fn repository_mistakes(names: &[String], known: &[&str]) -> Vec<Mistake> {
    if names.is_empty() {
        return vec![Mistake::at(
            "repositories",
            "nothing would be sent; name a repository, or leave the key out",
        )];
    }
    let mut mistakes = Vec::new();
    for name in names {
        if known.contains(&name.as_str()) {
            continue;
        }
        let advice = match nearest(name, known) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "use a `name` from `repositories`".into(),
        };
        let message = format!("no repository is called {name:?}; {advice}");
        mistakes.push(Mistake::at("repositories", message));
    }
    mistakes
}
