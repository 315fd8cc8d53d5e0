//! Keeps a wrong password from being sent once for every image, which would lock the account.
//!
//! The first request with a password goes alone. A 401 may be about one repository only, so the
//! password is then tried once with no repository, as `docker login` does. If that is rejected too,
//! the rejection answers every later request in the server's place.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use reqwest::header::HeaderValue;

use crate::image::Digest;
use crate::outside::http::Response;
use crate::outside::registry::error::AttemptError;
use crate::outside::registry::locked;

/// How long a result is kept if no pass clears it, as for a user of the library.
const LONGEST_MEMORY: Duration = Duration::from_secs(15 * 60);

/// What one host has made of each password. Its `Session` sends every password through here.
#[derive(Default)]
pub struct PasswordGuard {
    /// By the hash of the `Authorization` header.
    trials: Mutex<HashMap<Digest, Trial>>,
    /// Held by the one request that is finding out about a password.
    turn: tokio::sync::Mutex<()>,
}

struct Trial {
    ended: Instant,
    status: PasswordStatus,
}

#[derive(Clone)]
enum PasswordStatus {
    /// It has been sent, and has not been rejected.
    Sent,
    /// It was rejected for a repository, but not by itself.
    Limited,
    /// It was rejected by itself, with this response.
    Wrong(Box<Response>),
}

impl PasswordGuard {
    /// Sends `request`, which carries `password`, unless that is known to be wrong. `bare_login`
    /// carries it too and names no repository. It is sent only after a 401.
    pub async fn send(
        &self,
        password: &HeaderValue,
        request: impl Future<Output = Result<Response, AttemptError>>,
        bare_login: impl Future<Output = Result<Response, AttemptError>>,
    ) -> Result<Response, AttemptError> {
        let key = Digest::of(password.as_bytes());
        let mut turn = None;
        if self.status(&key).is_none() {
            turn = Some(self.turn.lock().await);
        }
        match self.status(&key) {
            Some(PasswordStatus::Wrong(rejection)) => return Ok(*rejection),
            Some(PasswordStatus::Sent | PasswordStatus::Limited) => turn = None,
            None => {}
        }

        let result = request.await;
        if !result.as_ref().is_ok_and(is_rejection) {
            if turn.is_some() {
                self.record(key, PasswordStatus::Sent);
            }
            return result;
        }

        let _turn = match turn {
            Some(turn) => turn,
            None => self.turn.lock().await,
        };
        if matches!(self.status(&key), None | Some(PasswordStatus::Sent)) {
            let status = match bare_login.await {
                Ok(response) if is_rejection(&response) => PasswordStatus::Wrong(response.into()),
                _ => PasswordStatus::Limited,
            };
            self.record(key, status);
        }
        result
    }

    /// Lets the passwords that were tried before `time` be tried afresh.
    pub fn forget_before(&self, time: Instant) {
        locked(&self.trials).retain(|_, trial| trial.ended >= time);
    }

    fn status(&self, key: &Digest) -> Option<PasswordStatus> {
        let mut trials = locked(&self.trials);
        trials.retain(|_, trial| trial.ended.elapsed() < LONGEST_MEMORY);
        trials.get(key).map(|trial| trial.status.clone())
    }

    fn record(&self, key: Digest, status: PasswordStatus) {
        let ended = Instant::now();
        locked(&self.trials).insert(key, Trial { ended, status });
    }
}

fn is_rejection(response: &Response) -> bool {
    response.status == StatusCode::UNAUTHORIZED
}
