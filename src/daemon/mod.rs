//! Passes over repositories, once or as a service.

mod board;
mod crew;
mod desk;
mod election;
mod hints;
mod hooks;
mod journal;
mod metrics;
mod notify;
mod once;
mod page;
mod port;
mod reload;
mod server;
mod status;
mod stop;
mod supervisor;
mod timetable;
mod tracked;
mod watch;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use once::once;
pub use reload::unfit_to_serve;
pub use stop::told_to_stop;
pub use supervisor::serve;

/// What the daemon keeps behind locks is whole after every statement, so a panic elsewhere cannot have spoilt it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
