//! The binary, tested from outside against real servers on loopback. `tests/run` installs them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bench;
mod checks;
mod clouds;
mod cluster;
mod daemon;
mod deploy;
mod deployed;
mod doctor;
mod faults;
mod forges;
mod formats;
mod gates;
mod git;
mod guards;
mod keep;
mod layers;
mod manifests;
mod manual;
mod migrate;
mod on_call;
mod pace;
mod packages;
mod passes;
mod pulls;
mod random_people;
mod registry;
mod rendering;
mod service;
mod signatures;
mod storms;
mod support;
mod tags;
mod teams;
mod together;
