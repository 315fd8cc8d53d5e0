//! Puts a notification into the form that each kind of receiver takes, and signs it.

use std::collections::BTreeSet;

use aws_lc_rs::hmac;
use serde_json::{Value, json};

use super::chat;
use super::notification::{Notification, PassEvent};
use crate::config::service::ReceiverKind;

/// The version of the format that `json` receivers get.
const JSON_VERSION: u32 = 1;

/// The headers and the body of the request that notifies one receiver.
pub struct Message {
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Message {
    /// The body is signed with `secret`, if the receiver has one.
    pub fn new(kind: ReceiverKind, notification: &Notification, secret: Option<&str>) -> Self {
        let body = body(kind, notification).to_string();
        let mut headers = vec![("content-type", "application/json".to_owned())];
        if kind == ReceiverKind::Argocd {
            headers.push(("x-github-event", "push".into()));
        }
        if let Some(secret) = secret {
            headers.push((signature_header(kind), signature(secret, &body)));
        }
        Self { headers, body }
    }
}

fn body(kind: ReceiverKind, notification: &Notification) -> Value {
    match kind {
        ReceiverKind::Flux => {
            json!({"repository": notification.repository, "url": notification.url})
        }
        ReceiverKind::Argocd => github_push_event(notification),
        ReceiverKind::Slack => json!({"text": chat::text(notification)}),
        ReceiverKind::Json => {
            let mut body = json!(notification);
            body["version"] = json!(JSON_VERSION);
            body
        }
    }
}

/// Argo CD takes only what a forge would send, so it gets a push event in GitHub's format.
///
/// It refreshes an application that follows `HEAD` only for a push to the default branch. So the
/// event always calls the pushed branch the default one: a needless refresh does no harm.
fn github_push_event(notification: &Notification) -> Value {
    let PassEvent::Update {
        branch,
        before,
        after,
        changes,
        ..
    } = &notification.event
    else {
        return json!({});
    };
    let modified: BTreeSet<_> = changes.iter().flat_map(|change| &change.paths).collect();
    json!({
        "ref": format!("refs/heads/{branch}"),
        "before": before,
        "after": after,
        "repository": {"html_url": notification.url, "default_branch": branch},
        "commits": [{"id": after, "added": [], "modified": modified, "removed": []}],
    })
}

fn signature_header(kind: ReceiverKind) -> &'static str {
    match kind {
        ReceiverKind::Flux => "x-signature",
        ReceiverKind::Argocd => "x-hub-signature-256",
        ReceiverKind::Slack | ReceiverKind::Json => "x-tagpin-signature",
    }
}

fn signature(secret: &str, body: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let mac = hmac::sign(&key, body.as_bytes());
    format!("sha256={}", hex::encode(mac))
}
