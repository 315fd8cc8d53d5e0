//! How long a call to a remote may take.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

/// The longest that a server may send nothing.
pub const SILENCE: Duration = Duration::from_secs(30);
/// The longest that any transfer may take.
pub const LONGEST: Duration = Duration::from_secs(15 * 60);
const SLOWEST_BYTES_PER_SECOND: usize = 16 << 10;

/// How long the slowest link that we put up with needs.
pub fn time_to_move(bytes: usize) -> Duration {
    Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64)
}

/// The time allowed for each stage of a call, however steadily the server drips.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// To connect, log in and list the refs.
    pub listing: Duration,
    /// To send or receive a pack, besides the time that its size earns.
    pub transfer: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            listing: SILENCE,
            transfer: Duration::from_secs(60),
        }
    }
}

/// The end of one call, shared by the thread that works and the task that waits.
#[derive(Debug, Clone)]
pub struct Deadline {
    limits: Limits,
    stage: Arc<watch::Sender<Stage>>,
}

#[derive(Debug, Clone, Copy)]
struct Stage {
    end: Instant,
    allowed: Duration,
}

/// Ends the call when dropped, so that work which nobody waits for stops, and starts no push.
pub struct EndOnDrop(pub Deadline);

impl Stage {
    fn lasting(allowed: Duration) -> Self {
        Self {
            end: Instant::now() + allowed,
            allowed,
        }
    }
}

impl Deadline {
    pub fn start(limits: Limits) -> Self {
        Self {
            limits,
            stage: Arc::new(watch::Sender::new(Stage::lasting(limits.listing))),
        }
    }

    /// Moves on to the transfer, unless time is already up.
    pub fn start_transfer(&self) {
        self.stage.send_modify(|stage| {
            if Instant::now() < stage.end {
                *stage = Stage::lasting(self.limits.transfer);
            }
        });
    }

    /// Lengthens a transfer that has come to this many bytes in all.
    pub fn allow_for(&self, bytes: usize) {
        let allowed = (self.limits.transfer + time_to_move(bytes)).min(LONGEST);
        self.stage.send_if_modified(|stage| {
            let is_longer = allowed > stage.allowed && Instant::now() < stage.end;
            if is_longer {
                *stage = Stage {
                    end: stage.end + (allowed - stage.allowed),
                    allowed,
                };
            }
            is_longer
        });
    }

    pub fn has_time(&self) -> bool {
        Instant::now() < self.stage.borrow().end
    }

    /// How long the present stage was given.
    pub fn allowed(&self) -> Duration {
        self.stage.borrow().allowed
    }

    /// The result of `work`, or nothing if time runs out first.
    pub async fn limit<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut stage = self.stage.subscribe();
        let passed = async {
            loop {
                let end = stage.borrow_and_update().end;
                if timeout_at(end, stage.changed()).await.is_err() {
                    break;
                }
            }
        };
        tokio::select! {
            biased;
            result = work => Some(result),
            () = passed => None,
        }
    }
}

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
        let deadline = Deadline::start(Limits::default());
        deadline.start_transfer();
        for (bytes, seconds) in [(100, 60), (1 << 20, 124), (100, 124), (usize::MAX, 900)] {
            deadline.allow_for(bytes);
            assert_eq!(deadline.allowed().as_secs(), seconds);
        }
    }

    #[test]
    fn a_call_that_nobody_waits_for_stays_ended() {
        let deadline = Deadline::start(Limits::default());
        drop(EndOnDrop(deadline.clone()));
        deadline.start_transfer();
        deadline.allow_for(1 << 20);
        assert!(!deadline.has_time());
    }
}
