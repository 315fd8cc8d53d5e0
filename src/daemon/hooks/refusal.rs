//! The reasons to refuse a webhook, with the status and the message that the sender gets for each.

use axum::http::StatusCode;

/// Why a webhook is refused. The message goes into the response and the log.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "the secret is missing or wrong; send it as `Authorization`, as `?token=`, \
         or as the sender's signature"
    )]
    Unauthorized,
    #[error(transparent)]
    Malformed(#[from] MalformedBody),
    #[error("the body is larger than the limit of 25 MiB")]
    TooLarge,
    #[error("the body did not arrive within 10 seconds")]
    TooSlow,
    #[error(transparent)]
    Unavailable(#[from] Unavailability),
}

/// What is wrong with a body. No variant keeps a parser's error as its source, because that may
/// quote any part of the body, a secret included.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MalformedBody {
    #[error("the connection ended before the whole body arrived")]
    Truncated,
    #[error("the body is empty; send an event in JSON")]
    Empty,
    #[error("the body is not an event in JSON; see its line {line}, column {column}")]
    NotJson { line: usize, column: usize },
    #[error(r#"no known sender writes this; send {{"image": "name:tag"}}"#)]
    UnknownSender,
    /// The body's `image` is no image reference. The message has been made safe to log.
    #[error("{message}")]
    InvalidImage { message: String },
}

/// Why the daemon cannot take a webhook at present. The sender has not proved who it is yet, so no
/// variant gives details of the config.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailability {
    #[error("the config no longer has `webhooks`")]
    NotConfigured,
    #[error("`webhooks.secret` cannot be read")]
    SecretUnreadable,
    #[error("too many large events are arriving; send it again")]
    TooManyLargeBodies,
    #[error("tagpin is stopping")]
    Stopping,
}

impl Refusal {
    /// Keeps only the position of a JSON error, because serde's message may quote the body.
    pub fn not_json(error: serde_json::Error) -> Self {
        let line = error.line();
        let column = error.column();
        let is_before_first_byte = line == 1 && column == 0;
        if is_before_first_byte {
            return MalformedBody::Empty.into();
        }
        MalformedBody::NotJson { line, column }.into()
    }

    pub fn status(&self) -> StatusCode {
        match self {
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    /// The word for this refusal in the response and in the metrics.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Unauthorized => "unauthorized",
            Self::Malformed(_) => "malformed",
            Self::TooLarge => "too_large",
            Self::TooSlow => "too_slow",
            Self::Unavailable(_) => "unavailable",
        }
    }
}
