//! Words a notification as a Slack message: a headline, and a short list below it.

use url::Url;

use super::notification::{ImageChange, Notification, NotifiedFailure, NotifiedHold, PassEvent};
use crate::outside::http::quotable;
use crate::text::counted;

/// How many changes or failures a message lists.
const MAX_ITEMS: usize = 10;

pub fn text(notification: &Notification) -> String {
    let mut items = list_items(&notification.event);
    if items.len() > MAX_ITEMS {
        let left_out = items.len() - MAX_ITEMS;
        items.truncate(MAX_ITEMS);
        items.push(format!("and {left_out} more"));
    }
    let mut text = headline(notification);
    for item in items {
        text.push_str("\n• ");
        text.push_str(&item);
    }
    text
}

fn headline(notification: &Notification) -> String {
    let repository = code_span(&notification.repository);
    match &notification.event {
        PassEvent::Update {
            branch, commits, ..
        } => {
            let commits = counted(commits.len(), "commit");
            let branch = code_span(branch);
            format!("tagpin pushed {commits} to {branch} of {repository}")
        }
        PassEvent::PullRequest { number, link, .. } => {
            let opened = format!("tagpin opened pull request {number} in {repository}");
            match web_link(link) {
                Some(link) => format!("{opened}: {link}"),
                None => opened,
            }
        }
        PassEvent::Failure { failures } => {
            let failures = counted(failures.len(), "new failure");
            format!("tagpin has {failures} in {repository}")
        }
        PassEvent::Recovery { failures } => {
            let failures = counted(failures.len(), "failure");
            format!("tagpin has recovered from {failures} in {repository}")
        }
        PassEvent::Rollback { holds } => {
            let images = counted(holds.len(), "image");
            format!("tagpin holds {images} in {repository} after a rollback")
        }
        PassEvent::Hold { holds } => {
            let images = counted(holds.len(), "image");
            format!("tagpin holds {images} in {repository}")
        }
    }
}

fn list_items(event: &PassEvent) -> Vec<String> {
    match event {
        PassEvent::Update { changes, .. } | PassEvent::PullRequest { changes, .. } => {
            changes.iter().map(describe_change).collect()
        }
        PassEvent::Failure { failures } => failures.iter().map(describe_failure).collect(),
        PassEvent::Rollback { holds } | PassEvent::Hold { holds } => {
            holds.iter().map(describe_hold).collect()
        }
        PassEvent::Recovery { failures } => failures
            .iter()
            .map(|failure| code_span(&failure.subject))
            .collect(),
    }
}

fn describe_change(change: &ImageChange) -> String {
    let image = change.image.familiar();
    let from = match &change.tag {
        Some(tag) => code_span(&format!("{image}:{tag}")),
        None => code_span(image),
    };
    let to = code_span(&format!("{}@{}", change.to.tag, change.to.digest.short()));
    let files = counted(change.paths.len(), "file");
    let description = match &change.rollback_cause {
        Some(cause) => format!(
            "Rollback: {from} → {to} in {files}, since {}",
            code_span(cause)
        ),
        None => format!("{from} → {to} in {files}"),
    };
    match &change.warning {
        Some(warning) => format!("{description}; {warning}"),
        None => description,
    }
}

fn describe_hold(hold: &NotifiedHold) -> String {
    let image = code_span(&hold.image);
    let files = counted(hold.paths.len(), "file");
    format!("{image} in {files}: {}", code_span(&hold.reason))
}

fn describe_failure(failure: &NotifiedFailure) -> String {
    let subject = code_span(&failure.subject);
    let message = code_span(&failure.message);
    format!("{subject}: {message}")
}

/// A link that a forge gave, escaped. `None` unless it is an HTTP or HTTPS URL.
fn web_link(link: &str) -> Option<String> {
    let url = Url::parse(link).ok()?;
    match url.scheme() {
        "http" | "https" => Some(escape(url.as_str())),
        _ => None,
    }
}

/// Formats text from outside as code, where it can neither mention anyone nor become a link.
fn code_span(text: &str) -> String {
    let escaped = escape(&quotable(text, &[]));
    format!("`{}`", escaped.replace('`', "'"))
}

/// Escapes the three characters that have a meaning in Slack's markup.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chat_message_is_short_and_outside_text_stays_text() {
        let failure = |number| NotifiedFailure {
            subject: format!("<!channel>{number}.yaml"),
            message: "a`\n@here <b|c>".into(),
        };
        let failures = (0..12).map(failure).collect();
        let text = text(&Notification {
            repository: "a&b".into(),
            url: String::new(),
            time: chrono::Utc::now(),
            event: PassEvent::Failure { failures },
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
