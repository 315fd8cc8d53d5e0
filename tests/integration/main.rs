//! The binary, tested from outside against real servers on loopback. `tests/run` installs them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod daemon;
mod git;
mod manifests;
mod manual;
mod passes;
mod registry;
mod support;
