//! Sends requests to one host: a limited number at a time, each retried as its health allows.

use std::sync::Mutex;
use std::time::Instant;

use reqwest::Method;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::auth::Session;
use super::error::{AttemptError, Error};
use super::health::{Attempt, Health};
use super::locked;
use super::login::LoginSource;
use super::pull_reserve::PullReserve;
use super::request::ApiRequest;
use super::response::is_denial;
use super::transport::Transport;
use crate::outside::http::Response;

/// One registry host with one source of logins. All lookups of its images share it, and with it
/// the limit on concurrent requests.
pub struct Host {
    pub session: Session,
    permits: Semaphore,
    /// One for each list of tags that may be under way.
    listing_permits: Semaphore,
    /// While the host is pacing its clients, the requests queue for this one permit.
    paced_turn: Semaphore,
    health: Mutex<Health>,
    pull_reserve: PullReserve,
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
            listing_permits: Semaphore::new(concurrency),
            paced_turn: Semaphore::new(1),
            health: Mutex::new(Health::new(concurrency)),
            pull_reserve: PullReserve::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.session.transport.host
    }

    /// Waits until another list of tags may be read. Requests take turns, so without this limit
    /// every list would get its first page before any got its second, and all the unfinished lists
    /// would be in memory together.
    pub async fn begin_listing(&self) -> Option<SemaphorePermit<'_>> {
        self.listing_permits.acquire().await.ok()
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
        let mut turn = self.take_turn_if_paced().await;
        loop {
            self.wait_until_allowed(request.repository).await?;
            let failure = match self.attempt_outside_reserve(&request).await {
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
            let is_head = request.method == Method::HEAD;
            if is_head && attempt.number == 2 && is_server_failure_without_wait(&failure) {
                request.method = Method::GET;
            }
            let wait = locked(&self.health).record_failure(attempt, failure, Instant::now())?;
            tracing::debug!(
                host = self.name(),
                repository = request.repository,
                ?wait,
                "will ask again"
            );
            let retry_at = tokio::time::Instant::now() + wait;
            if turn.is_none() {
                turn = self.take_turn_if_paced().await;
            }
            tokio::time::sleep_until(retry_at).await;
            attempt.number += 1;
        }
    }

    /// If the host is pacing its clients, waits until the requests before this one are done. Sent
    /// together, all but one would be refused each time, until they had no attempts left.
    async fn take_turn_if_paced(&self) -> Option<SemaphorePermit<'_>> {
        if !locked(&self.health).is_paced(Instant::now()) {
            return None;
        }
        self.paced_turn.acquire().await.ok()
    }

    /// Makes one attempt, unless it would spend a pull that is left to others.
    async fn attempt_outside_reserve(
        &self,
        request: &ApiRequest<'_>,
    ) -> Result<Response, AttemptError> {
        let _pull = if request.is_pull() {
            Some(self.pull_reserve.begin_pull(self.name(), Instant::now())?)
        } else {
            None
        };
        let response = self.session.attempt(request).await?;
        if request.section == "manifests" {
            self.pull_reserve.record(&response, Instant::now());
        }
        Ok(response)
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
