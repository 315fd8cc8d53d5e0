//! Sends requests to one host: a limited number at a time, each retried as its health allows.

use std::sync::Mutex;
use std::time::Instant;

use reqwest::Method;
use tokio::sync::Semaphore;

use super::auth::Session;
use super::error::{AttemptError, Error};
use super::health::{Attempt, Health};
use super::locked;
use super::login::LoginSource;
use super::request::ApiRequest;
use super::response::is_denial;
use super::transport::Transport;
use crate::outside::http::Response;

/// One registry host with one source of logins. All lookups of its images share it, and with it
/// the limit on concurrent requests.
pub struct Host {
    pub session: Session,
    permits: Semaphore,
    health: Mutex<Health>,
}

/// A response, and the method that brought it. A HEAD that fails may be sent again as a GET.
pub struct ApiResponse {
    pub method: Method,
    pub response: Response,
}

impl Host {
    pub fn new(transport: Transport, login_source: LoginSource, concurrency: usize) -> Self {
        Self {
            session: Session::new(transport, login_source),
            permits: Semaphore::new(concurrency),
            health: Mutex::new(Health::new(concurrency)),
        }
    }

    pub fn name(&self) -> &str {
        &self.session.transport.host
    }

    /// Waits for a permit, and sends the request until it is answered or has finally failed.
    pub async fn send(&self, request: ApiRequest<'_>) -> Result<ApiResponse, Error> {
        // The permit is kept between retries, so that a failing host gets fewer requests, not more.
        let _permit = self.permits.acquire().await;
        // Thousands of lookups may be queued. With the box, only those that have a permit take the
        // memory for a request under way.
        Box::pin(self.send_with_retries(request)).await
    }

    async fn send_with_retries(&self, mut request: ApiRequest<'_>) -> Result<ApiResponse, Error> {
        let mut attempt = Attempt {
            repository: request.repository,
            number: 1,
            began_while_failing: locked(&self.health).is_failing(),
        };
        loop {
            self.wait_until_allowed(request.repository).await?;
            let failure = match self.session.attempt(&request).await {
                // A HEAD has no body to say why it is denied, and some proxies forbid the method.
                Ok(response) if request.method == Method::HEAD && is_denial(response.status) => {
                    request.method = Method::GET;
                    continue;
                }
                Ok(response) => {
                    locked(&self.health).record_answer();
                    return Ok(ApiResponse {
                        method: request.method,
                        response,
                    });
                }
                Err(failure) => failure,
            };
            // A server's second failure may be about HEAD itself, and only a GET brings the
            // server's explanation.
            if attempt.number == 2 && is_server_failure_without_wait(&failure) {
                request.method = Method::GET;
            }
            let wait = locked(&self.health).record_failure(attempt, failure, Instant::now())?;
            tracing::debug!(
                host = self.name(),
                repository = request.repository,
                ?wait,
                "will ask again"
            );
            tokio::time::sleep(wait).await;
            attempt.number += 1;
        }
    }

    /// Waits while the host is paused. Fails if requests about this repository are suspended.
    async fn wait_until_allowed(&self, repository: &str) -> Result<(), Error> {
        loop {
            let wait = locked(&self.health).wait_before_request(repository, Instant::now())?;
            if wait.is_zero() {
                return Ok(());
            }
            tokio::time::sleep(wait).await;
        }
    }
}

/// True if the server said that it has failed, and named no time at which to try again.
fn is_server_failure_without_wait(failure: &AttemptError) -> bool {
    matches!(
        failure,
        AttemptError::Busy {
            error: Error::Unavailable { .. },
            retry_after: None
        }
    )
}
