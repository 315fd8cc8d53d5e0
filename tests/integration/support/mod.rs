//! What the tests share: a hermetic way to run the binary, and the servers that it talks to.
//!
//! - Every test starts from a [`world::World`], which holds its folders and runs the binary.
//!   [`process`] starts other programs and waits for them.
//! - [`fake_registry`], [`git_server`] and [`fake_forges`] run inside the test, and fail on demand.
//!   The last two speak through [`raw_http`].
//! - [`real_registry`], [`gitea`], [`kube`] and [`browser`] start real programs on loopback.
//! - [`gpg`] makes OpenPGP keys with the real program.
//! - [`charts`] makes Helm charts, and serves them from a fake registry.
//! - [`fleet`] combines a world, a fake registry and a git server, which is all that most tests
//!   need.

pub mod browser;
pub mod charts;
pub mod dense_yaml;
pub mod fake_forges;
pub mod fake_registry;
pub mod fleet;
pub mod git_server;
pub mod gitea;
pub mod gpg;
pub mod kube;
pub mod process;
mod raw_http;
pub mod real_registry;
pub mod world;
