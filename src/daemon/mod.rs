//! Makes passes over the configured repositories, once or as a long-running service.
//!
//! A pass fetches one repository, asks the registries about its images and pushes the updates. That
//! work is in [`crate::pass`]. This module decides when a pass runs, and reports what came of it.
//!
//! There are two ways in:
//! - `once` is `tagpin run --once`: one pass over each repository.
//! - `supervisor` is `tagpin run`. It starts everything below, so read it first.
//!
//! The service is a set of tasks, which share the `DaemonState` in `state`:
//! - `repository` runs one loop for each repository, which makes passes by the schedule and when a
//!   webhook asks for one.
//! - `hooks` serves the webhook port. It turns each event into a `RefreshRequest` (in `refresh`),
//!   which reaches the loops through the shared state.
//! - `status` serves the status port: a page, its JSON, metrics and probes.
//! - `election` chooses the one replica that makes passes, if there are several.
//! - `notify` sends what the passes did to Flux, Argo CD, Slack and other receivers.
//!
//! The other files support those:
//! - `config_file` notices that the config file has changed, and `config_change` works out what
//!   must be restarted because of it.
//! - `listener` accepts the connections of both ports.
//! - `signals` waits for SIGTERM and SIGINT.
//! - `counters` counts events for the metrics.

mod config_change;
mod config_file;
mod counters;
mod election;
mod hooks;
mod listener;
mod notify;
mod once;
mod refresh;
mod repository;
mod signals;
mod state;
mod status;
mod supervisor;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use config_file::{ConfigFileError, check_fit_to_serve};
pub use once::once;
pub use signals::stop_signal;
pub use supervisor::{ServeError, serve};

/// Locks a mutex, even a poisoned one. What the daemon keeps behind locks is consistent after every
/// statement, so a panic in another task cannot have left it half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
