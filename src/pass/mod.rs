//! One pass over one repository.

mod fact_cache;
mod judge;
pub mod log;
mod planner;
pub mod publish;
pub mod pulls;
pub mod resolver;
pub mod settle;
mod shared_answers;
#[cfg(test)]
mod simulation;
pub mod state_store;
pub mod tree;
mod worker;

pub use fact_cache::{Expiry, FactCache};
pub use judge::Judge;
pub use planner::Planner;
pub use resolver::{Error, Resolver};
pub use shared_answers::SharedAnswers;
pub use worker::Worker;
