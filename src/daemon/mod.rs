//! Passes over repositories, once or on a schedule.

mod backoff;
mod board;
mod journal;
mod pass;
mod server;
mod supervisor;
mod watch;

pub use pass::Worker;
pub use supervisor::{Reporter, serve};
