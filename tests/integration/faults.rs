//! The promises under abuse. `tests/soak` runs the tests that are too long for CI, or that mount a disk.

mod branch;
mod daemon;
mod disks;
mod kills;
mod limits;
mod network;
mod races;
mod relay;
mod scene;
mod secrets;
mod soak;
mod ssh;
