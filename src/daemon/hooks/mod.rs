//! The webhook port, where registries and forges report pushes.
//!
//! An event only makes the daemon ask its own registries and remotes again. Nothing in an event is
//! written to a repository, and no address in one is contacted.
//!
//! This file has the routes, and takes each request through these steps:
//! 1. `authentication` checks that the sender knows the secret.
//! 2. `body` reads the body, within limits on time and memory.
//! 3. `registry` or `git` turns the body into a [`RefreshRequest`], which goes to the loops.
//!    `git_events` has the format of each forge.
//!
//! Any step may end in a `Refusal`, which is in `refusal`.

mod authentication;
mod body;
#[cfg(test)]
mod fuzz;
mod git;
mod git_events;
mod refusal;
mod registry;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use secrecy::ExposeSecret;

use self::body::BodyReader;
use self::refusal::{Refusal, Unavailability};
use super::lock;
use super::refresh::RefreshRequest;
use super::state::{DaemonState, DispatchOutcome};
use crate::config::Config;

/// Refusals are logged no more often than this, so that a flood cannot fill the log.
const MIN_WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// The headers in which a forge names the type of its event. Gitea sends GitHub's as well, and the
/// last is Bitbucket's. Azure DevOps names the type in the body.
const EVENT_TYPE_HEADERS: [&str; 4] = [
    "x-gitea-event",
    "x-github-event",
    "x-gitlab-event",
    "x-event-key",
];

/// Which of the port's two paths a request was sent to.
#[derive(Debug, Clone, Copy)]
enum Hook {
    Registry,
    Git,
}

/// What a well-formed event means for the daemon.
#[derive(Debug, PartialEq, Eq)]
enum Event {
    /// An image or a branch was pushed.
    Push(RefreshRequest),
    /// The event calls for no pass. The sender's log of deliveries will show this reason.
    Ignored(&'static str),
}

/// The labels under which the metrics count a webhook.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct WebhookLabels {
    pub hook: &'static str,
    pub result: &'static str,
}

/// The answer to a webhook.
struct WebhookReply {
    status: StatusCode,
    /// One word, which begins the response's body and is a label in the metrics.
    result: &'static str,
    detail: String,
}

/// Answers the requests to both paths, and holds what those requests share.
struct WebhookHandler {
    daemon: Arc<DaemonState>,
    body_reader: BodyReader,
    /// When a refusal was last logged.
    last_warning: Mutex<Option<Instant>>,
}

pub fn routes(daemon: Arc<DaemonState>) -> Router {
    let handler = WebhookHandler {
        daemon,
        body_reader: BodyReader::default(),
        last_warning: Mutex::default(),
    };
    Router::new()
        .route("/hooks/registry", post(post_registry_hook))
        .route("/hooks/git", post(post_git_hook))
        .with_state(Arc::new(handler))
}

async fn post_registry_hook(
    State(handler): State<Arc<WebhookHandler>>,
    request: Request,
) -> (StatusCode, String) {
    handler.answer(Hook::Registry, request).await
}

async fn post_git_hook(
    State(handler): State<Arc<WebhookHandler>>,
    request: Request,
) -> (StatusCode, String) {
    handler.answer(Hook::Git, request).await
}

impl WebhookHandler {
    async fn answer(&self, hook: Hook, request: Request) -> (StatusCode, String) {
        let reply = match self.receive(hook, request).await {
            Ok(Event::Push(refresh)) => self.dispatch(refresh),
            Ok(Event::Ignored(reason)) => WebhookReply::ignored(reason.into()),
            Err(refusal) => self.refuse(hook, &refusal),
        };
        let result = reply.result;
        let detail = reply.detail;
        let hook = hook.label();
        tracing::debug!(hook, "webhook {result}: {detail}");
        let labels = WebhookLabels { hook, result };
        self.daemon.webhook_counts.increment(labels);
        (reply.status, format!("{result}: {detail}\n"))
    }

    /// Authenticates a request, and reads its event.
    async fn receive(&self, hook: Hook, request: Request) -> Result<Event, Refusal> {
        let config = self.daemon.config();
        let Some(webhooks) = &config.webhooks else {
            return Err(Unavailability::NotConfigured.into());
        };
        let Ok(secret) = webhooks.secret.read() else {
            return Err(Unavailability::SecretUnreadable.into());
        };
        let (head, body) = request.into_parts();
        // A request with neither the secret nor a signature is refused before its body is read.
        let needs_signature = !authentication::carries_secret(secret.expose_secret(), &head);
        if needs_signature && !authentication::has_signature(&head.headers) {
            return Err(Refusal::Unauthorized);
        }
        let body = self.body_reader.read(body).await?;
        let is_large = body.is_large();

        let verify_and_parse = move || {
            let secret = secret.expose_secret();
            if needs_signature
                && !authentication::is_signed_with(secret, &head.headers, body.bytes())
            {
                return Err(Refusal::Unauthorized);
            }
            hook.parse(&head, &body::payload(body.bytes()), &config)
        };
        if !is_large {
            return verify_and_parse();
        }
        // Hashing and parsing a large body would hold up the other tasks on this thread.
        match tokio::task::spawn_blocking(verify_and_parse).await {
            Ok(result) => result,
            Err(_) => Err(Unavailability::Stopping.into()),
        }
    }

    fn dispatch(&self, refresh: RefreshRequest) -> WebhookReply {
        let subject = describe(&refresh);
        match self.daemon.dispatch(refresh) {
            DispatchOutcome::Accepted => WebhookReply {
                status: StatusCode::ACCEPTED,
                result: "accepted",
                detail: subject,
            },
            DispatchOutcome::Forwarded => WebhookReply {
                status: StatusCode::ACCEPTED,
                result: "forwarded",
                detail: format!("{subject} goes to the leader"),
            },
            DispatchOutcome::Ignored => {
                WebhookReply::ignored(format!("nothing that is tracked depends on {subject}"))
            }
        }
    }

    fn refuse(&self, hook: Hook, refusal: &Refusal) -> WebhookReply {
        self.warn_at_intervals(hook, refusal);
        WebhookReply {
            status: refusal.status(),
            result: refusal.label(),
            detail: refusal.to_string(),
        }
    }

    fn warn_at_intervals(&self, hook: Hook, refusal: &Refusal) {
        let mut last_warning = lock(&self.last_warning);
        if last_warning.is_some_and(|time| time.elapsed() <= MIN_WARNING_INTERVAL) {
            return;
        }
        *last_warning = Some(Instant::now());
        drop(last_warning);
        tracing::warn!(hook = hook.label(), "refused a webhook: {refusal}");
    }
}

impl WebhookReply {
    fn ignored(detail: String) -> Self {
        Self {
            status: StatusCode::OK,
            result: "ignored",
            detail,
        }
    }
}

/// What the reply calls a request: its first image, or else its first repository.
fn describe(refresh: &RefreshRequest) -> String {
    if let Some(image) = refresh.images.first() {
        return image.to_string();
    }
    if let Some(repository) = refresh.pushes.keys().next() {
        return format!("this push to {repository}");
    }
    "this event".into()
}

impl Hook {
    fn label(self) -> &'static str {
        match self {
            Self::Registry => "registry",
            Self::Git => "git",
        }
    }

    fn parse(self, head: &Parts, json: &[u8], config: &Config) -> Result<Event, Refusal> {
        let event_type = forge_event_type(&head.headers);
        match self {
            Self::Registry => registry::read(event_type, json),
            Self::Git => {
                let named = repository_in_query(head);
                git::read(event_type, json, named.as_deref(), &config.repositories)
            }
        }
    }
}

/// The type that a forge gives its event, such as `push`. `None` if the sender is not a forge.
fn forge_event_type(headers: &HeaderMap) -> Option<&str> {
    EVENT_TYPE_HEADERS
        .into_iter()
        .find_map(|name| header_text(headers, name))
}

/// `None` if the header is missing, or is not ASCII text.
fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The name in `?repository=NAME`.
fn repository_in_query(head: &Parts) -> Option<String> {
    let query = head.uri.query()?;
    let mut pairs = url::form_urlencoded::parse(query.as_bytes());
    let (_, name) = pairs.find(|(key, _)| key == "repository")?;
    Some(name.into_owned())
}
