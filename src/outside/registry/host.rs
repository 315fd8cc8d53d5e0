//! The request loop: a bounded number at a time, retried as the host's health allows.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use reqwest::Method;
use tokio::sync::Semaphore;

use super::auth::{Call, Session};
use super::credentials::Credentials;
use super::error::{Error, Fault, is_denial};
use super::health::Health;
use super::locked;
use super::transport::Transport;
use crate::outside::http::Response;

pub struct Host {
    pub session: Session,
    turns: Semaphore,
    health: Mutex<Health>,
}

/// An image's place on the host that is asked about it.
pub struct Repository {
    pub host: Arc<Host>,
    pub path: String,
}

/// A response, and the method that brought it, which need not be the one that was asked for.
pub struct Answer {
    pub method: Method,
    pub response: Response,
}

impl Host {
    pub fn new(transport: Transport, credentials: Credentials, concurrency: usize) -> Self {
        let session = Session::new(transport, credentials);
        Self {
            session,
            turns: Semaphore::new(concurrency),
            health: Mutex::new(Health::new(concurrency)),
        }
    }

    pub fn name(&self) -> &str {
        &self.session.transport.name
    }

    /// A question keeps its turn while it waits to retry, so a failing host is asked less, not more.
    pub async fn ask(&self, call: Call<'_>) -> Result<Answer, Error> {
        let _turn = self.turns.acquire().await;
        // Thousands of questions may be queued, and only those with a turn need the room for a request.
        Box::pin(self.persist(call)).await
    }

    async fn persist(&self, mut call: Call<'_>) -> Result<Answer, Error> {
        let began_in_doubt = locked(&self.health).is_in_doubt();
        let mut attempt = 1;
        loop {
            self.admitted(call.repository).await?;
            let fault = match self.session.attempt(&call).await {
                // A HEAD has no body to say why, and some proxies forbid the method itself.
                Ok(response) if call.method == Method::HEAD && is_denial(response.status) => {
                    call.method = Method::GET;
                    continue;
                }
                Ok(response) => {
                    locked(&self.health).answered();
                    return Ok(Answer {
                        method: call.method,
                        response,
                    });
                }
                Err(fault) => fault,
            };
            // A server's second failure may be about HEAD itself, and only a GET brings its own words.
            if attempt == 2 && matches!(fault, Fault::Busy(Error::Unavailable(_), None)) {
                call.method = Method::GET;
            }
            let wait = locked(&self.health).failed(
                call.repository,
                fault,
                attempt,
                began_in_doubt,
                Instant::now(),
            )?;
            tracing::debug!(
                host = self.name(),
                repository = call.repository,
                ?wait,
                "will ask again"
            );
            tokio::time::sleep(wait).await;
            attempt += 1;
        }
    }

    async fn admitted(&self, repository: &str) -> Result<(), Error> {
        loop {
            let wait = locked(&self.health).admit(repository, Instant::now())?;
            if wait.is_zero() {
                return Ok(());
            }
            tokio::time::sleep(wait).await;
        }
    }
}
