//! How long to wait before trying again.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

/// Waits that double with each retry, up to a limit. Every retry loop in tagpin takes its waits
/// from one of these.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
}

impl Backoff {
    /// Waits that start at `first` and grow to five minutes.
    pub const fn starting_at(first: Duration) -> Self {
        Self {
            first,
            longest: Duration::from_secs(5 * 60),
        }
    }

    /// The same waits, with another limit.
    pub const fn up_to(self, longest: Duration) -> Self {
        Self { longest, ..self }
    }

    /// The waits between the three tries that a git or forge request gets within one pass.
    pub fn within_a_pass() -> impl Iterator<Item = Duration> {
        let backoff = Self::starting_at(Duration::from_millis(250));
        (0..2).map(move |retries| backoff.wait(retries))
    }

    /// The wait before the next try, after `retries` earlier retries have failed.
    pub fn wait(self, retries: u32) -> Duration {
        let factor = 2_u32.saturating_pow(retries);
        self.first.saturating_mul(factor).min(self.longest)
    }

    /// As [`Self::wait`], less up to a quarter at random, so that two daemons that collide do not
    /// collide again.
    pub fn wait_with_jitter(self, retries: u32) -> Duration {
        let random = RandomState::new().hash_one(retries) as u16;
        let fraction = f64::from(random) / f64::from(u16::MAX);
        self.wait(retries).mul_f64(1.0 - fraction / 4.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_five_minutes() {
        let backoff = Backoff::starting_at(Duration::from_secs(1));
        let expected = [
            1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 300.0, 300.0,
        ];
        for (retries, most) in (0..).zip(expected) {
            assert_eq!(backoff.wait(retries).as_secs_f64(), most);
            let jittered = backoff.wait_with_jitter(retries).as_secs_f64();
            assert!((most * 0.749..=most).contains(&jittered));
        }
        assert_eq!(backoff.wait(u32::MAX), Duration::from_secs(300));
    }
}
