//! Tells the receivers under the config's `notify` what the passes did.
//!
//! A pass's report goes through these files in order:
//! 1. `repository` takes the report, and keeps a `NotifiedState` on disk for each `audience`.
//! 2. `notified` compares the report with that state, and finds the events that are new. `failures`
//!    and `holds` do so for those, and `notification` defines the events.
//! 3. The [`Notifier`] here gives each notification to the receivers that want it.
//! 4. `queue` holds one receiver's notifications, and retries them. Each receiver has a queue and a
//!    task of its own, so one that is down delays nothing else.
//! 5. `message` words a notification for the kind of receiver, with `chat` for Slack's text.
//! 6. `post` sends the HTTP request.

mod audience;
mod chat;
mod failures;
mod holds;
mod message;
mod notification;
mod notified;
mod post;
mod queue;
mod repository;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;

use self::audience::Audience;
use self::notification::Notification;
use self::queue::{NotificationTotal, ReceiverQueue};
pub use self::repository::RepositoryNotifier;
use super::lock;
use crate::config::Config;

/// With the waits between them, this many attempts take about two minutes.
const ATTEMPTS_IN_DAEMON: u32 = 8;
const ATTEMPTS_IN_ONE_PASS: u32 = 3;

/// Sends notifications to the configured receivers, in the background. A process has one, which
/// every repository's [`RepositoryNotifier`] uses.
pub struct Notifier {
    queues: Mutex<Vec<ReceiverQueue>>,
    /// How often one notification is tried before it counts as failed.
    max_attempts: u32,
}

impl Notifier {
    pub fn for_daemon() -> Self {
        Self {
            queues: Mutex::default(),
            max_attempts: ATTEMPTS_IN_DAEMON,
        }
    }

    pub fn for_one_pass() -> Self {
        Self {
            queues: Mutex::default(),
            max_attempts: ATTEMPTS_IN_ONE_PASS,
        }
    }

    /// Sends to this config's receivers from here on. What is already queued for a receiver that
    /// the config has dropped is still sent to it.
    pub fn set_receivers(&self, config: &Config) {
        let mut queues = lock(&self.queues);
        queues.retain(|queue| config.notify.contains(queue.receiver()));
        for receiver in &config.notify {
            let has_queue = queues.iter().any(|queue| queue.receiver() == receiver);
            if !has_queue {
                let ca_file = config.ca_file.clone();
                queues.push(ReceiverQueue::start(
                    receiver.clone(),
                    ca_file,
                    self.max_attempts,
                ));
            }
        }
    }

    /// Closes every queue, and waits up to `timeout` for what is in them to be sent.
    pub async fn flush(&self, timeout: Duration) {
        let queues = std::mem::take(&mut *lock(&self.queues));
        join_all(queues.into_iter().map(|queue| queue.flush(timeout))).await;
    }

    /// A message for each receiver whose last request failed.
    pub fn last_errors(&self) -> Vec<String> {
        let queues = lock(&self.queues);
        queues
            .iter()
            .filter_map(ReceiverQueue::last_error)
            .collect()
    }

    /// How many notifications came to each result, for each receiver.
    pub fn totals(&self) -> Vec<NotificationTotal> {
        let queues = lock(&self.queues);
        queues.iter().flat_map(ReceiverQueue::totals).collect()
    }

    /// The audiences of all receivers, by their keys.
    fn audiences(&self) -> BTreeMap<String, Audience> {
        let queues = lock(&self.queues);
        let audiences = queues.iter().map(|queue| Audience::of(queue.receiver()));
        audiences.map(|one| (one.key(), one)).collect()
    }

    fn send(&self, notification: Notification, audience: &Audience) {
        let notification = Arc::new(notification);
        let topic = notification.event.topic();
        for queue in lock(&self.queues).iter() {
            let receiver = queue.receiver();
            if audience.has(receiver) && receiver.wants(&notification.repository, topic) {
                queue.push(Arc::clone(&notification));
            }
        }
    }
}
