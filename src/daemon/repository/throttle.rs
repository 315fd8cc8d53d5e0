//! Limits how often webhooks cause a pass.

use std::time::{Duration, Instant};

use crate::failure::Backoff;

/// The pause after a pass that webhooks caused. It doubles while they keep coming.
const PAUSE: Backoff =
    Backoff::starting_at(Duration::from_millis(250)).up_to(Duration::from_secs(2));

/// Lets the first webhook cause a pass at once, and spaces out the passes of a burst that follows.
/// A repository's loop asks it before it waits for a webhook.
pub struct WebhookThrottle {
    /// How many passes in a row were for webhooks that arrived before the last pause had ended.
    passes_in_burst: u32,
    pause_end: Instant,
}

impl WebhookThrottle {
    pub fn new(now: Instant) -> Self {
        Self {
            passes_in_burst: 0,
            pause_end: now,
        }
    }

    /// The earliest time at which a webhook may cause the next pass.
    pub fn pause_end(&self) -> Instant {
        self.pause_end
    }

    /// Begins a pause after a pass whose first webhook arrived at `first_webhook`.
    pub fn record_pass(&mut self, first_webhook: Instant, now: Instant) {
        if first_webhook < self.pause_end {
            self.passes_in_burst = self.passes_in_burst.saturating_add(1);
        } else {
            self.passes_in_burst = 0;
        }
        self.pause_end = now + PAUSE.wait(self.passes_in_burst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_grows_in_a_burst_and_shrinks_after_it() {
        let mut now = Instant::now();
        let mut throttle = WebhookThrottle::new(now);
        assert_eq!(throttle.pause_end(), now);
        for (is_in_burst, pause_millis) in [
            (false, 250),
            (true, 500),
            (true, 1000),
            (true, 2000),
            (true, 2000),
            (false, 250),
        ] {
            let first_webhook = if is_in_burst {
                now
            } else {
                throttle.pause_end()
            };
            now = throttle.pause_end();
            throttle.record_pass(first_webhook, now);
            assert_eq!(
                throttle.pause_end() - now,
                Duration::from_millis(pause_millis)
            );
        }
    }
}
