//! The failure of one attempt at a request, sorted by how the request should be retried.

use std::time::Duration;

use reqwest::StatusCode;

use super::{Error, is_outage};
use crate::outside::http::{self, Response};
use crate::outside::registry::response::{self, PullLimit, ResponseSummary};

/// An error, and whether the request that met it should be sent again right away. The layers that
/// make one attempt return it, and the host's `Health` turns it into a wait or a final [`Error`].
#[derive(Debug, Clone)]
pub enum AttemptError {
    /// No response came, but one may come next time.
    NoResponse(Error),
    /// The server says that it cannot answer now.
    Busy {
        error: Error,
        /// How long the server asks tagpin to wait, if it says so.
        retry_after: Option<Duration>,
    },
    /// The password itself is rejected. Trying it for every image could get the account locked.
    WrongLogin(Error),
    /// The request is not retried. The error's own kind says whether a later pass may do better.
    Final(Error),
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl AttemptError {
    /// For a request to `server` that brought no response.
    pub fn of_request(server: &str, cause: http::Error) -> Self {
        let may_retry = is_outage(&cause);
        let error = Error::Request {
            server: server.into(),
            cause,
        };
        if may_retry {
            Self::NoResponse(error)
        } else {
            Self::Final(error)
        }
    }

    /// Fails with [`Self::Busy`] if the response is a rate limit or a failure of the server.
    pub fn check_not_busy(server: &str, response: &Response) -> Result<(), Self> {
        if !response::is_busy(response.status) {
            return Ok(());
        }
        let error = if response.status == StatusCode::TOO_MANY_REQUESTS {
            Error::RateLimited {
                server: server.into(),
                limit: PullLimit::stated_in(response),
                response: ResponseSummary::of(response),
            }
        } else {
            Error::Unavailable {
                server: server.into(),
                response: ResponseSummary::of(response),
            }
        };
        Err(Self::Busy {
            error,
            retry_after: response.retry_after(),
        })
    }

    pub fn into_error(self) -> Error {
        match self {
            Self::NoResponse(error)
            | Self::Busy { error, .. }
            | Self::WrongLogin(error)
            | Self::Final(error) => error,
        }
    }
}
