//! News in the form that each kind of receiver takes.

use std::collections::BTreeSet;

use aws_lc_rs::hmac;
use serde_json::{Value, json};

use super::news::{Change, Failure, News, Story};
use crate::config::service::ReceiverKind;
use crate::outside::http::quotable;
use crate::text::counted;

/// How many changes or failures a chat message lists.
const MOST_LINES: usize = 10;

pub struct Message {
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Message {
    pub fn new(kind: ReceiverKind, news: &News, secret: Option<&str>) -> Self {
        let (body, signature) = match kind {
            ReceiverKind::Flux => (
                json!({"repository": news.repository, "url": news.url}),
                "x-signature",
            ),
            ReceiverKind::Argocd => (github_push(news), "x-hub-signature-256"),
            ReceiverKind::Slack => (json!({"text": chat(news)}), "x-tagpin-signature"),
            ReceiverKind::Json => (versioned(news), "x-tagpin-signature"),
        };
        let (body, mut headers) = (
            body.to_string(),
            vec![("content-type", "application/json".to_owned())],
        );
        if kind == ReceiverKind::Argocd {
            headers.push(("x-github-event", "push".into()));
        }
        if let Some(secret) = secret {
            let mac = hmac::sign(
                &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
                body.as_bytes(),
            );
            headers.push((signature, format!("sha256={}", hex::encode(mac))));
        }
        Self { headers, body }
    }
}

fn versioned(news: &News) -> Value {
    let mut body = json!(news);
    body["version"] = json!(1);
    body
}

/// Argo CD takes only what a forge would send. An application on `HEAD` is refreshed only for the default branch, so
/// ours is always called that: a needless refresh does no harm.
fn github_push(news: &News) -> Value {
    let Story::Update {
        branch,
        before,
        after,
        changes,
        ..
    } = &news.story
    else {
        return json!({});
    };
    let modified: BTreeSet<_> = changes.iter().flat_map(|change| &change.paths).collect();
    json!({
        "ref": format!("refs/heads/{branch}"),
        "before": before,
        "after": after,
        "repository": {"html_url": news.url, "default_branch": branch},
        "commits": [{"id": after, "added": [], "modified": modified, "removed": []}],
    })
}

fn chat(news: &News) -> String {
    let repository = code(&news.repository);
    let (headline, lines): (String, Vec<String>) = match &news.story {
        Story::Update {
            branch,
            commits,
            changes,
            ..
        } => (
            format!(
                "tagpin pushed {} to {} of {repository}",
                counted(commits.len(), "commit"),
                code(branch)
            ),
            changes.iter().map(change).collect(),
        ),
        Story::PullRequest {
            number,
            link,
            changes,
        } => {
            let link = url::Url::parse(link)
                .ok()
                .filter(|link| matches!(link.scheme(), "http" | "https"));
            let link = link
                .map(|link| format!(": {}", escaped(link.as_str())))
                .unwrap_or_default();
            (
                format!("tagpin opened pull request {number} in {repository}{link}"),
                changes.iter().map(change).collect(),
            )
        }
        Story::Failure { failures } => (
            format!(
                "tagpin has {} in {repository}",
                counted(failures.len(), "new failure")
            ),
            failures
                .iter()
                .map(|Failure { subject, message }| format!("{}: {}", code(subject), code(message)))
                .collect(),
        ),
        Story::Recovery { failures } => (
            format!(
                "tagpin has recovered from {} in {repository}",
                counted(failures.len(), "failure")
            ),
            failures
                .iter()
                .map(|failure| code(&failure.subject))
                .collect(),
        ),
    };
    let more = (lines.len() > MOST_LINES).then(|| format!("and {} more", lines.len() - MOST_LINES));
    lines
        .into_iter()
        .take(MOST_LINES)
        .chain(more)
        .fold(headline, |text, line| text + "\n• " + &line)
}

fn change(
    Change {
        image,
        tag,
        to,
        paths,
        ..
    }: &Change,
) -> String {
    let from = tag.as_ref().map_or_else(
        || image.familiar().to_owned(),
        |tag| format!("{}:{tag}", image.familiar()),
    );
    let to = format!("{}@{}", to.tag, to.digest.short());
    format!(
        "{} → {} in {}",
        code(&from),
        code(&to),
        counted(paths.len(), "file")
    )
}

/// Outside text, where it can neither mention anyone nor become a link.
fn code(text: &str) -> String {
    format!("`{}`", escaped(&quotable(text, &[])).replace('`', "'"))
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chat_message_is_short_and_outside_text_stays_text() {
        let failure = |n| Failure {
            subject: format!("<!channel>{n}.yaml"),
            message: "a`\n@here <b|c>".into(),
        };
        let story = Story::Failure {
            failures: (0..12).map(failure).collect(),
        };
        let text = chat(&News {
            repository: "a&b".into(),
            url: String::new(),
            time: chrono::Utc::now(),
            story,
        });
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(lines[0], "tagpin has 12 new failures in `a&amp;b`");
        assert_eq!(
            lines[1],
            "• `&lt;!channel&gt;0.yaml`: `a' @here &lt;b|c&gt;`"
        );
        assert_eq!(lines[11..], ["• and 2 more"]);
    }
}
