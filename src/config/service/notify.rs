use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::{Deserialize, Deserializer, de};
use url::Url;

use crate::config::{Mistake, Secret, nearest};

/// A service to tell about updates and failures.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Receiver {
    /// What logs and metrics call it. Default: its kind.
    name: Option<String>,
    /// The form of the messages.
    pub kind: ReceiverKind,
    /// Where to post. A URL that is itself a secret, as Slack's and Flux's are, goes in `{file: PATH}` or `{env: NAME}`.
    pub url: ReceiverUrl,
    /// The key that signs each message, with HMAC-SHA256.
    pub secret: Option<Secret>,
    /// What to tell `slack` and `json` receivers. Default: everything.
    events: Option<Vec<Topic>>,
    /// The names of the repositories to tell it about. Default: all.
    repositories: Option<Vec<String>>,
}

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Topic {
    /// Commits were pushed to the branch.
    Update,
    /// A pull request was opened.
    PullRequest,
    /// Something began to fail, or stopped failing.
    Failure,
}

/// A URL, or the secret that holds one.
#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
#[schemars(untagged)]
pub enum ReceiverUrl {
    Plain(#[schemars(with = "String")] Url),
    Secret(Secret),
}

impl Receiver {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(match self.kind {
            ReceiverKind::Flux => "flux",
            ReceiverKind::Argocd => "argocd",
            ReceiverKind::Slack => "slack",
            ReceiverKind::Json => "json",
        })
    }

    pub fn wants(&self, repository: &str, topic: Topic) -> bool {
        (topic == Topic::Update || !self.deploys())
            && self
                .events
                .as_ref()
                .is_none_or(|events| events.contains(&topic))
            && self
                .repositories
                .as_ref()
                .is_none_or(|names| names.iter().any(|name| name == repository))
    }

    fn deploys(&self) -> bool {
        matches!(self.kind, ReceiverKind::Flux | ReceiverKind::Argocd)
    }

    pub(in crate::config) fn mistakes(&self, repositories: &[&str]) -> Vec<Mistake> {
        let is_slack = self.kind == ReceiverKind::Slack;
        let url_is_secret = is_slack || (self.kind == ReceiverKind::Flux && self.secret.is_none());
        let rules = [
            (
                self.name().trim().is_empty() || self.name().contains(char::is_control),
                "name",
                "give the receiver a name of one line, or leave it out",
            ),
            (
                url_is_secret && matches!(self.url, ReceiverUrl::Plain(_)),
                "url",
                "whoever knows this URL can post to it, so it is a secret; use `{file: PATH}` or `{env: NAME}`",
            ),
            (
                is_slack && self.secret.is_some(),
                "secret",
                "Slack checks no signature; remove `secret`",
            ),
            (
                self.deploys() && self.events.is_some(),
                "events",
                "Flux and Argo CD are told of pushes and nothing else; remove `events`",
            ),
            (
                self.events.as_ref().is_some_and(Vec::is_empty),
                "events",
                "nothing would be sent; list `update`, `pullRequest` or `failure`, or leave the key out",
            ),
            (
                self.repositories.as_ref().is_some_and(Vec::is_empty),
                "repositories",
                "nothing would be sent; name a repository, or leave the key out",
            ),
        ];
        let unknown = self
            .repositories
            .iter()
            .flatten()
            .filter(|name| !repositories.contains(&name.as_str()));
        let unknown = unknown.map(|name| {
            let advice = nearest(name, repositories)
                .map_or("use a `name` from `repositories`".into(), |meant| {
                    format!("did you mean `{meant}`?")
                });
            Mistake::at(
                "repositories",
                format!("no repository is called {name:?}; {advice}"),
            )
        });
        Mistake::of_rules(rules)
            .into_iter()
            .chain(unknown)
            .collect()
    }
}

impl ReceiverUrl {
    /// No error quotes the URL.
    pub fn read(&self) -> Result<Url, String> {
        match self {
            Self::Plain(url) => Ok(url.clone()),
            Self::Secret(secret) => {
                let text = secret.read().map_err(|error| error.to_string())?;
                web_url(text.expose_secret())
                    .ok_or_else(|| format!("{secret} holds no http or https URL; put one in"))
            }
        }
    }
}

impl<'de> Deserialize<'de> for ReceiverUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_yaml::Value::deserialize(deserializer)?;
        let Some(text) = value.as_str() else {
            return Secret::deserialize(value)
                .map(Self::Secret)
                .map_err(de::Error::custom);
        };
        let url = web_url(text)
            .ok_or_else(|| de::Error::custom("this is not a URL; begin it with `https://`"))?;
        if url.query().is_some() || !url.username().is_empty() || url.password().is_some() {
            let advice = "a URL with a login or a query may hold a secret; use `{file: PATH}` or `{env: NAME}`";
            return Err(de::Error::custom(advice));
        }
        Ok(Self::Plain(url))
    }
}

fn web_url(text: &str) -> Option<Url> {
    Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
}
