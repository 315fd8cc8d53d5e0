//! Checks that tagpin keeps its promises when things around it break.
//!
//! `tests/soak` runs the tests that are too long for CI, or that mount a disk.
//!
//! Most tests start from a [`fixture`]. It puts a [`relay`] before each server to spoil answers,
//! can start a [`daemon`], and checks the [`branch`] after each fault. [`leaks`] searches text for
//! secrets. Each other file tests one kind of fault.

mod branch;
mod daemon;
mod disks;
mod fixture;
mod kills;
mod leaks;
mod limits;
mod network;
mod races;
mod relay;
mod secrets;
mod soak;
mod ssh;
