//! Servers, fakes and a hermetic way to run the binary.

pub mod browser;
mod burial;
pub mod fake_forges;
pub mod fake_registry;
pub mod fleet;
pub mod git_server;
pub mod gitea;
pub mod kube;
pub mod process;
pub mod real_registry;
pub mod world;
