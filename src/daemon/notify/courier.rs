//! Carries messages to one receiver, in order.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode};
use secrecy::ExposeSecret;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::message::Message;
use super::news::News;
use crate::config::Secret;
use crate::config::service::Receiver;
use crate::daemon::lock;
use crate::daemon::metrics::Tally;
use crate::failure::Backoff;
use crate::outside::http::{self, Client, Reach, Request, Settings};

const QUEUE: usize = 100;
const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub struct Courier {
    route: Arc<Route>,
    queue: mpsc::Sender<Arc<News>>,
    task: JoinHandle<()>,
}

struct Route {
    receiver: Receiver,
    client: Client,
    results: Tally<&'static str>,
    trouble: Mutex<Option<String>>,
}

/// Why a message did not arrive. It quotes neither the URL nor the answer, which may repeat the URL.
struct Miss {
    cause: String,
    /// The least wait before another try, if one could help.
    retry: Option<Duration>,
}

impl Courier {
    pub fn start(receiver: Receiver, ca_file: Option<PathBuf>, attempts: usize) -> Self {
        let client = Client::new(Settings {
            ca_files: Vec::from_iter(ca_file),
            timeout: TIMEOUT,
        });
        let route = Arc::new(Route {
            receiver,
            client,
            results: Tally::default(),
            trouble: Mutex::default(),
        });
        let (queue, mut waiting) = mpsc::channel::<Arc<News>>(QUEUE);
        let driven = Arc::clone(&route);
        let task = tokio::spawn(async move {
            while let Some(news) = waiting.recv().await {
                driven.deliver(&news, attempts).await;
            }
        });
        Self { route, queue, task }
    }

    pub fn receiver(&self) -> &Receiver {
        &self.route.receiver
    }

    pub fn enqueue(&self, news: Arc<News>) {
        if self.queue.try_send(news).is_err() {
            self.route.results.count("dropped");
            tracing::warn!(
                "dropped a notification, since {QUEUE} are waiting for `{}`",
                self.receiver().name()
            );
        }
    }

    pub async fn finish(self, patience: Duration) {
        drop(self.queue);
        if tokio::time::timeout(patience, self.task).await.is_err() {
            tracing::warn!(
                "stopped waiting for `{}` to take its notifications",
                self.route.receiver.name()
            );
        }
    }

    pub fn trouble(&self) -> Option<String> {
        lock(&self.route.trouble).clone()
    }

    /// Every result is there from the start, so that an alert sees the first failure as an increase.
    pub fn counts(&self) -> [(&'static str, u64); 3] {
        let counts = self.route.results.counts();
        ["sent", "failed", "dropped"]
            .map(|result| (result, counts.get(result).copied().unwrap_or_default()))
    }
}

impl Route {
    async fn deliver(&self, news: &News, attempts: usize) {
        let backoff = Backoff::starting_at(Duration::from_secs(1));
        for attempt in 1..=attempts {
            let Err(Miss { cause, retry }) = self.post(news).await else {
                *lock(&self.trouble) = None;
                return self.results.count("sent");
            };
            let trouble = format!("cannot notify `{}`: {cause}", self.receiver.name());
            if lock(&self.trouble).replace(trouble.clone()).as_ref() != Some(&trouble) {
                tracing::warn!("{trouble}");
            }
            let Some(least) = retry.filter(|_| attempt < attempts) else {
                break;
            };
            tokio::time::sleep(
                backoff
                    .wait_with_jitter(attempt as u32 - 1)
                    .max(least.min(LONGEST_WAIT)),
            )
            .await;
        }
        self.results.count("failed");
    }

    async fn post(&self, news: &News) -> Result<(), Miss> {
        let request = self
            .request(news)
            .map_err(|cause| Miss { cause, retry: None })?;
        // The client's debug log has each request's path, which here may be the secret.
        let response = match self
            .client
            .send(&request, Reach::Anywhere)
            .with_subscriber(NoSubscriber::new())
            .await
        {
            Ok(response) if !response.status.is_success() => response,
            Ok(_) => return Ok(()),
            Err(error) => {
                return Err(Miss {
                    cause: format!("{error}; check its `url`, and that it is up"),
                    retry: Some(Duration::ZERO),
                });
            }
        };
        let passes =
            response.status.is_server_error() || response.status == StatusCode::TOO_MANY_REQUESTS;
        let advice = if passes {
            "see its own log"
        } else {
            "check its `url` and `secret`"
        };
        let retry = passes.then(|| response.retry_after().unwrap_or_default());
        Err(Miss {
            cause: format!("it answered {}; {advice}", response.status),
            retry,
        })
    }

    fn request(&self, news: &News) -> Result<Request, String> {
        let secret = self
            .receiver
            .secret
            .as_ref()
            .map(Secret::read)
            .transpose()
            .map_err(|error| error.to_string())?;
        let message = Message::new(
            self.receiver.kind,
            news,
            secret.as_ref().map(ExposeSecret::expose_secret),
        );
        let mut url = self
            .receiver
            .url
            .read()
            .map_err(|error| error.to_string())?;
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        let (user, password) = (
            decoded(url.username()),
            decoded(url.password().unwrap_or_default()),
        );
        let login = http::basic_authorization(&user, &password)
            .filter(|_| !user.is_empty() || !password.is_empty());
        let _ = (url.set_username(""), url.set_password(None));
        let mut request = Request::new(Method::POST, url, http::NO_BODY);
        request
            .headers
            .extend(login.map(|login| (reqwest::header::AUTHORIZATION, login)));
        for (name, value) in message.headers {
            request.headers.insert(
                name,
                HeaderValue::try_from(value).map_err(|error| error.to_string())?,
            );
        }
        request.body = Some(message.body);
        Ok(request)
    }
}
