//! Tells receivers what the passes did. Each has its own queue and task, so a dead one delays nothing else.

mod courier;
mod herald;
mod message;
mod news;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use self::courier::Courier;
pub use self::herald::Herald;
use self::news::News;
use super::lock;
use crate::config::Config;

pub struct Notifier {
    couriers: Mutex<Vec<Courier>>,
    attempts: usize,
}

impl Notifier {
    /// Keeps trying a message for about two minutes.
    pub fn for_daemon() -> Self {
        Self {
            couriers: Mutex::default(),
            attempts: 8,
        }
    }

    pub fn for_one_pass() -> Self {
        Self {
            couriers: Mutex::default(),
            attempts: 3,
        }
    }

    /// Takes the config's receivers from now on. What is queued for an earlier one is still sent to it.
    pub fn follow(&self, config: &Config) {
        let mut couriers = lock(&self.couriers);
        couriers.retain(|courier| config.notify.contains(courier.receiver()));
        for receiver in &config.notify {
            if !couriers
                .iter()
                .any(|courier| courier.receiver() == receiver)
            {
                couriers.push(Courier::start(
                    receiver.clone(),
                    config.ca_file.clone(),
                    self.attempts,
                ));
            }
        }
    }

    /// Waits for what is queued to be sent, but no longer than `patience`.
    pub async fn finish(&self, patience: Duration) {
        let couriers = std::mem::take(&mut *lock(&self.couriers));
        futures::future::join_all(couriers.into_iter().map(|courier| courier.finish(patience)))
            .await;
    }

    /// Why the last message to a receiver failed, for each whose did.
    pub fn troubles(&self) -> Vec<String> {
        lock(&self.couriers)
            .iter()
            .filter_map(Courier::trouble)
            .collect()
    }

    /// How many messages came to each result, by receiver.
    pub fn counts(&self) -> Vec<(String, &'static str, u64)> {
        let of = |courier: &Courier| {
            let name = courier.receiver().name().to_owned();
            courier
                .counts()
                .into_iter()
                .map(move |(result, count)| (name.clone(), result, count))
        };
        lock(&self.couriers).iter().flat_map(of).collect()
    }

    fn has_receivers(&self) -> bool {
        !lock(&self.couriers).is_empty()
    }

    fn send(&self, news: News) {
        let news = Arc::new(news);
        let couriers = lock(&self.couriers);
        let wanting = couriers.iter().filter(|courier| {
            courier
                .receiver()
                .wants(&news.repository, news.story.topic())
        });
        wanting.for_each(|courier| courier.enqueue(Arc::clone(&news)));
    }
}
