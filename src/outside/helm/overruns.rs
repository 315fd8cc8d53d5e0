//! Remembers the runs that were killed at a limit, so that an endless chart does not cost every pass
//! its whole deadline.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Error;
use super::store::Key;

/// How long a run that was killed twice is left untried.
const REST: Duration = Duration::from_secs(30 * 60);

#[derive(Default)]
pub struct Overruns(Mutex<HashMap<Key, Overrun>>);

struct Overrun {
    error: Error,
    time: Instant,
    /// The first kill may be the fault of a busy machine, so only a second one counts.
    is_repeated: bool,
}

impl Overruns {
    /// The error of this run, if it is not to be tried again yet.
    pub fn recent(&self, key: &Key, now: Instant) -> Option<Error> {
        let overruns = self.lock();
        let overrun = overruns.get(key)?;
        let is_resting = overrun.is_repeated && now < overrun.time + REST;
        is_resting.then(|| overrun.error.clone())
    }

    pub fn record(&self, key: &Key, error: &Error, now: Instant) {
        if !matches!(
            error,
            Error::Timeout { .. } | Error::OutOfMemory { .. } | Error::TooMuchOutput { .. }
        ) {
            return;
        }
        let mut overruns = self.lock();
        let is_repeated = overruns.contains_key(key);
        overruns.retain(|_, overrun| now < overrun.time + REST);
        overruns.insert(
            key.clone(),
            Overrun {
                error: error.clone(),
                time: now,
                is_repeated,
            },
        );
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Overrun>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::helm::Program;

    #[test]
    fn a_run_rests_after_its_second_kill() {
        let overruns = Overruns::default();
        let key = Key::of("render", &"endless");
        let timeout = Error::Timeout {
            program: Program::Helm,
            limit: Duration::from_secs(30),
        };
        let now = Instant::now();

        overruns.record(&key, &timeout, now);
        assert!(overruns.recent(&key, now).is_none());
        overruns.record(&key, &timeout, now);
        assert!(overruns.recent(&key, now).is_some());
        assert!(overruns.recent(&key, now + REST).is_none());
    }
}
