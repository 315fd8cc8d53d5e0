//! What the loops tell the probes.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Every network call has a deadline, so a pass that takes this long will never end.
const STUCK_AFTER: Duration = Duration::from_secs(60 * 60);

pub struct Board(Mutex<BTreeMap<String, Loop>>);

#[derive(Default)]
struct Loop {
    busy_since: Option<Instant>,
    has_passed: bool,
}

impl Board {
    pub fn new(repositories: impl IntoIterator<Item = String>) -> Self {
        Self(Mutex::new(repositories.into_iter().map(|name| (name, Loop::default())).collect()))
    }

    pub fn begin(&self, repository: &str) {
        self.loops().entry(repository.into()).or_default().busy_since = Some(Instant::now());
    }

    pub fn end(&self, repository: &str) {
        self.loops().insert(repository.into(), Loop { busy_since: None, has_passed: true });
    }

    /// The repositories whose pass will not end.
    pub fn stuck(&self) -> Vec<String> {
        self.those(|each| each.busy_since.is_some_and(|since| since.elapsed() > STUCK_AFTER))
    }

    /// The repositories whose first pass has not ended, well or badly.
    pub fn starting(&self) -> Vec<String> {
        self.those(|each| !each.has_passed)
    }

    fn those(&self, wanted: impl Fn(&Loop) -> bool) -> Vec<String> {
        self.loops().iter().filter(|(_, each)| wanted(each)).map(|(name, _)| name.clone()).collect()
    }

    fn loops(&self) -> MutexGuard<'_, BTreeMap<String, Loop>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
