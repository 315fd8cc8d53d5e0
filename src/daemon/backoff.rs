use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

const LONGEST: Duration = Duration::from_secs(5 * 60);

/// Waits that double, up to five minutes.
#[derive(Debug, Clone)]
pub struct Backoff {
    next: Duration,
}

impl Backoff {
    pub fn starting_at(first: Duration) -> Self {
        Self { next: first }
    }

    /// Up to a quarter is taken off at random, so that rivals do not stay in step.
    pub fn wait(&mut self) -> Duration {
        let wait = self.next;
        self.next = (wait * 2).min(LONGEST);
        let chance = f64::from(RandomState::new().hash_one(wait) as u16) / f64::from(u16::MAX);
        wait.mul_f64(1.0 - chance / 4.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_five_minutes() {
        let mut backoff = Backoff::starting_at(Duration::from_secs(1));
        for most in [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 300.0, 300.0] {
            assert!((most * 0.749..=most).contains(&backoff.wait().as_secs_f64()));
        }
    }
}
