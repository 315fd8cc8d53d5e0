//! Limits how long a call to a remote may take.
//!
//! A call has two stages: listing the refs, and then transferring a pack. Each gets a fixed time,
//! and a transfer gets more as it grows.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::outside::git::Error;

/// The longest that a server may send nothing.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// The longest that any transfer may take.
pub const LONGEST_TRANSFER: Duration = Duration::from_secs(15 * 60);
const SLOWEST_BYTES_PER_SECOND: usize = 16 << 10;

/// How long the slowest link that tagpin accepts needs for this many bytes.
pub fn time_to_transfer(bytes: usize) -> Duration {
    Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64)
}

/// The time allowed for each stage of a call. It holds even if the server keeps sending a little.
#[derive(Debug, Clone, Copy)]
pub struct TimeLimits {
    /// To connect, log in and list the refs.
    pub listing: Duration,
    /// To send or receive a pack, besides the time that is added for its size.
    pub transfer: Duration,
}

impl Default for TimeLimits {
    fn default() -> Self {
        Self {
            listing: LONGEST_SILENCE,
            transfer: Duration::from_secs(60),
        }
    }
}

/// When one call must end. The thread that works and the task that waits each hold a clone, and
/// both see any change.
#[derive(Debug, Clone)]
pub struct Deadline {
    limits: TimeLimits,
    stage: Arc<watch::Sender<Stage>>,
}

#[derive(Debug, Clone, Copy)]
struct Stage {
    end: Instant,
    /// The time from the start of the stage to its end.
    allowed: Duration,
}

impl Stage {
    fn starting_now(allowed: Duration) -> Self {
        Self {
            end: Instant::now() + allowed,
            allowed,
        }
    }

    fn has_time(&self) -> bool {
        Instant::now() < self.end
    }
}

impl Deadline {
    /// Starts the listing stage.
    pub fn start(limits: TimeLimits) -> Self {
        let stage = Stage::starting_now(limits.listing);
        Self {
            limits,
            stage: Arc::new(watch::Sender::new(stage)),
        }
    }

    /// Moves on to the transfer stage, unless time is already up.
    pub fn start_transfer(&self) {
        self.stage.send_modify(|stage| {
            if stage.has_time() {
                *stage = Stage::starting_now(self.limits.transfer);
            }
        });
    }

    /// Lengthens a transfer that has come to this many bytes in all, unless time is already up.
    pub fn extend_for(&self, bytes: usize) {
        let allowed = (self.limits.transfer + time_to_transfer(bytes)).min(LONGEST_TRANSFER);
        self.stage.send_if_modified(|stage| {
            let is_extended = allowed > stage.allowed && stage.has_time();
            if is_extended {
                stage.end += allowed - stage.allowed;
                stage.allowed = allowed;
            }
            is_extended
        });
    }

    pub fn has_time(&self) -> bool {
        self.stage.borrow().has_time()
    }

    /// How long the present stage was given.
    fn allowed(&self) -> Duration {
        self.stage.borrow().allowed
    }

    /// The error to give once time is up.
    pub fn timeout_error(&self, url: impl Display) -> Error {
        Error::TimedOut {
            url: url.to_string(),
            after: self.allowed(),
        }
    }

    /// The result of `work`, or `None` if time runs out first.
    pub async fn limit<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            result = work => Some(result),
            () = self.expired() => None,
        }
    }

    /// Waits until time is up, however the end moves meanwhile.
    async fn expired(&self) {
        let mut stage = self.stage.subscribe();
        loop {
            let end = stage.borrow_and_update().end;
            if timeout_at(end, stage.changed()).await.is_err() {
                return;
            }
        }
    }

    /// A guard for the task that waits for the call.
    pub fn end_on_drop(&self) -> EndOnDrop {
        EndOnDrop(self.clone())
    }
}

/// Ends the call when dropped, so that work which nobody waits for stops, and starts no push.
#[must_use]
pub struct EndOnDrop(Deadline);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.stage.send_modify(|stage| stage.end = Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transfer_earns_time_by_its_size_up_to_a_limit() {
        let deadline = Deadline::start(TimeLimits::default());
        deadline.start_transfer();
        for (bytes, seconds) in [(100, 60), (1 << 20, 124), (100, 124), (usize::MAX, 900)] {
            deadline.extend_for(bytes);
            assert_eq!(deadline.allowed().as_secs(), seconds);
        }
    }

    #[test]
    fn a_call_that_nobody_waits_for_stays_ended() {
        let deadline = Deadline::start(TimeLimits::default());
        let guard = deadline.end_on_drop();
        drop(guard);
        deadline.start_transfer();
        deadline.extend_for(1 << 20);
        assert!(!deadline.has_time());
    }
}
