//! One pass over one repository: fetch, survey, decide, publish, remember.
//!
//! Start with `worker`, which has those five steps in order. `recovery` says when a pass starts
//! again.
//!
//! 1. **Fetch.** `git_repository` is all that a pass needs of git.
//! 2. **Survey.** `tree` scans the files of the fetched commit, and `render` asks its Helm charts
//!    about their values. `source_reader` does the same for each repository that it is promoted from.
//! 3. **Decide.** `planner` calls `decide` until nothing is missing. `answering`, `fact_cache`,
//!    `shared_answers` and `ask_registry` get what it asks of registries, and `log` what it asks of
//!    the history. `health` reads the clusters first. Afterwards `chart_steps` has `render` try the
//!    upgrades of charts, and prove the edits of Helm values.
//! 4. **Publish.** `publish` rewrites files and makes commits, and `pulls` keeps the pull requests.
//!    `review_step` then plans and proposes the updates that wait for a review. Before and after
//!    publishing, `keep` gives the pinned digests their extra tags.
//! 5. **Remember.** `state_store` writes the sightings and holds, and who `signers` found to have
//!    signed the pinned images.
//!
//! `local` and `resolver` use the same planner on a checkout or a stream, for the commands and the
//! library.

pub mod answering;
mod ask_chart_repository;
mod ask_registry;
mod chart_steps;
mod clock;
pub mod edited_tags;
mod error;
mod fact_cache;
mod git_repository;
mod health;
mod keep;
pub mod local;
pub mod log;
mod planner;
mod publish;
mod pulls;
mod recovery;
pub mod render;
mod resolver;
mod review_step;
mod seen_tip;
mod shared_answers;
mod signers;
#[cfg(test)]
mod simulation;
mod source_reader;
mod state_store;
pub mod tree;
mod worker;

pub use ask_registry::registries;
pub use fact_cache::{Expiry, FactCache};
pub use health::HealthReader;
pub use keep::PinsNotKept;
pub use publish::write_to_checkout;
pub use pulls::Proposer;
pub use resolver::{Error, Resolver};
pub use shared_answers::SharedAnswers;
pub use source_reader::SourceHeads;
pub use worker::Worker;
