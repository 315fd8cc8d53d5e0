//! The webhook port. An event is only a hint to ask again: nothing in it is written or contacted.

mod body;
#[cfg(test)]
mod fuzz;
mod git;
mod proof;
mod registry;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use secrecy::ExposeSecret;

use self::body::Budget;
use super::board::{Board, Delivery};
use super::hints::Hints;
use super::lock;
use crate::config::Config;
use crate::outside::http::quotable;

/// Refusals are logged this seldom, so that a flood cannot fill the log.
const WARN_EVERY: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy)]
enum Hook {
    Registry,
    Git,
}

/// What an event comes to.
#[derive(Debug, PartialEq, Eq)]
enum Event {
    Push(Hints),
    /// With the reason, which the sender's log of deliveries will show.
    Ignored(&'static str),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum Refusal {
    #[error(
        "the secret is missing or wrong; send it as `Authorization`, as `?token=`, or as the sender's signature"
    )]
    Unauthorized,
    #[error("{0}")]
    Malformed(String),
    #[error("the body is larger than the limit of 25 MiB")]
    TooLarge,
    #[error("the body did not arrive within 10 seconds")]
    TooSlow,
    #[error("{0}")]
    Unavailable(&'static str),
}

struct Door {
    board: Arc<Board>,
    budget: Budget,
    warned: Mutex<Option<Instant>>,
}

pub fn routes(board: Arc<Board>) -> Router {
    let hook = |hook| {
        post(async move |State(door): State<Arc<Door>>, request| door.answer(hook, request).await)
    };
    let door = Door {
        board,
        budget: Budget::default(),
        warned: Mutex::default(),
    };
    Router::new()
        .route("/hooks/registry", hook(Hook::Registry))
        .route("/hooks/git", hook(Hook::Git))
        .with_state(Arc::new(door))
}

impl Door {
    async fn answer(&self, hook: Hook, request: Request) -> (StatusCode, String) {
        let (status, result, words) = match self.receive(hook, request).await {
            Ok(Event::Push(hints)) => self.deliver(hints),
            Ok(Event::Ignored(reason)) => (StatusCode::OK, "ignored", reason.into()),
            Err(refusal) => {
                if self.may_warn() {
                    tracing::warn!(hook = hook.word(), "refused a webhook: {refusal}");
                }
                let (status, result) = refusal.kind();
                (status, result, refusal.to_string())
            }
        };
        tracing::debug!(hook = hook.word(), "webhook {result}: {words}");
        self.board.webhooks.count((hook.word(), result));
        (status, format!("{result}: {words}\n"))
    }

    async fn receive(&self, hook: Hook, request: Request) -> Result<Event, Refusal> {
        let config = self.board.config();
        let webhooks = config
            .webhooks
            .as_ref()
            .ok_or(Refusal::Unavailable("the config no longer has `webhooks`"))?;
        let secret = webhooks
            .secret
            .read()
            .map_err(|_| Refusal::Unavailable("`webhooks.secret` cannot be read"))?;
        let (head, body) = request.into_parts();
        let shows_secret = proof::shows(secret.expose_secret(), &head);
        if !shows_secret && !proof::is_signed(&head.headers) {
            return Err(Refusal::Unauthorized);
        }
        let body = self.budget.read(body).await?;
        let is_large = body.is_large();
        let judge = move || {
            if !shows_secret && !proof::signed_with(secret.expose_secret(), &head.headers, &body) {
                return Err(Refusal::Unauthorized);
            }
            hook.read(&head, &body::payload(&body), &config)
        };
        if !is_large {
            return judge();
        }
        tokio::task::spawn_blocking(judge)
            .await
            .unwrap_or(Err(Refusal::Unavailable("tagpin is stopping")))
    }

    fn deliver(&self, hints: Hints) -> (StatusCode, &'static str, String) {
        let subject = match (hints.images.first(), hints.pushes.first_key_value()) {
            (Some(image), _) => image.to_string(),
            (_, Some((repository, _))) => format!("this push to {repository}"),
            _ => "this event".into(),
        };
        match self.board.deliver(hints) {
            Delivery::Accepted => (StatusCode::ACCEPTED, "accepted", subject),
            Delivery::Forwarded => (
                StatusCode::ACCEPTED,
                "forwarded",
                format!("{subject} goes to the leader"),
            ),
            Delivery::Ignored => (
                StatusCode::OK,
                "ignored",
                format!("nothing that is tracked depends on {subject}"),
            ),
        }
    }

    fn may_warn(&self) -> bool {
        let mut warned = lock(&self.warned);
        warned.take_if(|warned| warned.elapsed() > WARN_EVERY);
        warned.is_none() && warned.replace(Instant::now()).is_none()
    }
}

impl Hook {
    fn word(self) -> &'static str {
        match self {
            Self::Registry => "registry",
            Self::Git => "git",
        }
    }

    fn read(self, head: &Parts, payload: &[u8], config: &Config) -> Result<Event, Refusal> {
        match self {
            Self::Registry => registry::read(forge_event(&head.headers), payload),
            Self::Git => {
                let mut query =
                    url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
                let named = query
                    .find(|(key, _)| key == "repository")
                    .map(|(_, name)| name);
                git::read(
                    forge_event(&head.headers),
                    payload,
                    named.as_deref(),
                    &config.repositories,
                )
            }
        }
    }
}

/// What a forge says that its event is. Gitea sends GitHub's header too.
fn forge_event(headers: &HeaderMap) -> Option<&str> {
    ["x-gitea-event", "x-github-event", "x-gitlab-event"]
        .into_iter()
        .find_map(|name| headers.get(name)?.to_str().ok())
}

impl Refusal {
    fn malformed(cause: impl std::fmt::Display) -> Self {
        Self::Malformed(quotable(&cause.to_string(), &[]))
    }

    /// serde's own message may quote the body.
    fn not_json(error: serde_json::Error) -> Self {
        let (line, column) = (error.line(), error.column());
        if (line, column) == (1, 0) {
            return Self::malformed("the body is empty; send an event in JSON");
        }
        Self::malformed(format_args!(
            "the body is not an event in JSON; see its line {line}, column {column}"
        ))
    }

    fn kind(&self) -> (StatusCode, &'static str) {
        match self {
            Self::Unauthorized => (StatusCode::UNAUTHORIZED, "unauthorized"),
            Self::Malformed(_) => (StatusCode::BAD_REQUEST, "malformed"),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, "too_slow"),
            Self::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        }
    }
}
