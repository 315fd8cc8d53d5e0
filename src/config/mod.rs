//! Typed settings and their validation.
//!
//! There are two config files: the operator's ([`Config`], in `operator`) and a repository's own
//! `.tagpin.yaml` ([`OwnConfig`], in `own`). `load` reads either, and reports all its mistakes at
//! once. The other files each hold one section or one kind of value:
//!
//! - `repository`, with `remote`, `forge`, `schedule`, `commit` and `commit_template`;
//! - `abilities`, which says what each forge can do;
//! - `registry`, `image_fields`, and `health` for clusters;
//! - `policy` and `policies`, with `tags`, `gates`, `promote`, `signature`, `pulls` and `format`;
//! - `review` and `release_notes`, for pull requests;
//! - `origin`, which says where a policy is written, and `nested` for the file of a folder;
//! - `stages`, which finds the repositories that another is promoted from;
//! - `service`, for the daemon's webhooks, notifications and leader election;
//! - `duration`, `crontab`, `glob` and `secret`, which several sections use.
//!
//! A single value is checked as it is parsed. A rule that relates several keys is checked by the
//! section's `mistakes` method, which gives a [`Mistake`] for each rule that is broken.
//!
//! The doc comments of a type that derives `JsonSchema`, and of its fields, are the text of the
//! published schemas in `config/`. Notes for programmers on such a type are plain `//` comments.

#[macro_use]
mod text_value;

pub mod abilities;
pub mod chart;
pub mod commit;
pub mod commit_template;
mod crontab;
mod duration;
mod file_version;
pub mod forge;
mod format;
pub mod gates;
mod glob;
pub mod health;
pub mod http_url;
mod image_fields;
mod load;
pub mod loopback;
mod mistake;
mod nested;
mod operator;
mod origin;
mod own;
mod policies;
pub mod policy;
pub mod promote;
pub mod pulls;
pub mod registry;
pub mod release_notes;
pub mod remote;
pub mod repository;
pub mod review;
mod schedule;
mod secret;
pub mod service;
pub mod signature;
mod spelling;
mod stages;
pub mod tags;

pub use crontab::Crontab;
pub use duration::Duration;
pub use format::Format;
pub use glob::{Glob, Globs, ImageGlob, NameGlob, files_and_folders};
pub use image_fields::ImageFields;
pub use load::Invalid;
pub use mistake::Mistake;
pub use operator::{Config, NoRepositories, UnknownRepository};
pub use origin::{Origin, Overruled};
pub use own::OwnConfig;
pub use policies::Policies;
pub use schedule::Schedule;
pub use secret::{Secret, SecretError};
pub use spelling::nearest;
