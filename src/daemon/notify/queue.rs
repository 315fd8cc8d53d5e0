//! Sends one receiver's notifications in order, and retries those that fail.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::notification::Notification;
use super::post::{PostError, post};
use crate::config::service::Receiver;
use crate::daemon::counters::Counters;
use crate::daemon::lock;
use crate::failure::Backoff;
use crate::outside::http::{Client, Settings};

/// How many notifications may wait for one receiver. Further ones are dropped.
const CAPACITY: usize = 100;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: Backoff = Backoff::starting_at(Duration::from_secs(1));
/// The longest wait that a receiver's `Retry-After` can ask for.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// What can become of a notification, as the metrics label it.
const SENT: &str = "sent";
const FAILED: &str = "failed";
const DROPPED: &str = "dropped";

/// The notifications that wait for one receiver, and the task that sends them. The `Notifier` has
/// one for each receiver. If it is dropped, the task still sends what is queued.
pub struct ReceiverQueue {
    sender: Arc<NotificationSender>,
    waiting: mpsc::Sender<Arc<Notification>>,
    task: JoinHandle<()>,
}

/// Sends to one receiver, and records the results. The queue and its task share it.
struct NotificationSender {
    receiver: Receiver,
    client: Client,
    max_attempts: u32,
    results: Counters<&'static str>,
    /// Why the last attempt failed. `None` if it succeeded.
    last_error: Mutex<Option<String>>,
}

/// How many of one receiver's notifications came to one result.
pub struct NotificationTotal {
    pub receiver: String,
    pub result: &'static str,
    pub count: u64,
}

impl ReceiverQueue {
    pub fn start(receiver: Receiver, ca_file: Option<PathBuf>, max_attempts: u32) -> Self {
        let client = Client::new(Settings {
            ca_files: Vec::from_iter(ca_file),
            timeout: REQUEST_TIMEOUT,
        });
        let sender = Arc::new(NotificationSender {
            receiver,
            client,
            max_attempts,
            results: Counters::default(),
            last_error: Mutex::default(),
        });
        let (waiting, notifications) = mpsc::channel(CAPACITY);
        let task = tokio::spawn(Arc::clone(&sender).send_all(notifications));
        Self {
            sender,
            waiting,
            task,
        }
    }

    pub fn receiver(&self) -> &Receiver {
        &self.sender.receiver
    }

    /// Queues a notification, or drops it if the queue is full. It never waits.
    pub fn push(&self, notification: Arc<Notification>) {
        if self.waiting.try_send(notification).is_err() {
            self.sender.results.increment(DROPPED);
            let name = self.receiver().name();
            tracing::warn!("dropped a notification, since {CAPACITY} are waiting for `{name}`");
        }
    }

    /// Closes the queue, and waits up to `timeout` for what is in it to be sent.
    pub async fn flush(self, timeout: Duration) {
        drop(self.waiting);
        if tokio::time::timeout(timeout, self.task).await.is_err() {
            let name = self.sender.receiver.name();
            tracing::warn!("stopped waiting for `{name}` to take its notifications");
        }
    }

    pub fn last_error(&self) -> Option<String> {
        lock(&self.sender.last_error).clone()
    }

    /// Every result has a total from the start, so that an alert sees the first failure as an
    /// increase.
    pub fn totals(&self) -> [NotificationTotal; 3] {
        let counts = self.sender.results.read();
        [SENT, FAILED, DROPPED].map(|result| NotificationTotal {
            receiver: self.receiver().name().to_owned(),
            result,
            count: counts.get(result).copied().unwrap_or_default(),
        })
    }
}

impl NotificationSender {
    /// Sends each notification in turn, until the queue is closed and empty.
    async fn send_all(self: Arc<Self>, mut notifications: mpsc::Receiver<Arc<Notification>>) {
        while let Some(notification) = notifications.recv().await {
            self.send_with_retries(&notification).await;
        }
    }

    async fn send_with_retries(&self, notification: &Notification) {
        for attempt in 1..=self.max_attempts {
            let Err(error) = post(&self.client, &self.receiver, notification).await else {
                *lock(&self.last_error) = None;
                self.results.increment(SENT);
                return;
            };
            self.record_error(&error);
            let Some(retry_after) = error.retry_after() else {
                break;
            };
            if attempt < self.max_attempts {
                let backoff = RETRY.wait_with_jitter(attempt - 1);
                let asked_for = retry_after.min(MAX_RETRY_AFTER);
                tokio::time::sleep(backoff.max(asked_for)).await;
            }
        }
        self.results.increment(FAILED);
    }

    /// Keeps the error for the status page, and logs it unless it repeats the last one.
    fn record_error(&self, error: &PostError) {
        let message = format!("cannot notify `{}`: {error}", self.receiver.name());
        let previous = lock(&self.last_error).replace(message.clone());
        if previous.as_ref() != Some(&message) {
            tracing::warn!("{message}");
        }
    }
}
