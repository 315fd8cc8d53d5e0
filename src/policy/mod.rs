//! Which settings apply to a site, and what should become of it. Nothing here does I/O.

pub mod check;
mod decide;
mod decision;
mod facts;
mod follow;
pub mod gates;
mod outranked;
mod promote;
mod select;
mod settings;
#[cfg(test)]
mod simulation;
pub mod tags;

pub use decide::{Case, Lack, Mode, decide, resolve, standing};
pub use decision::{Decision, Outcome, Standing, Verdict};
pub use facts::{Answer, Fact, Facts, Need, Question};
pub use promote::promotion_wait;
pub use select::Selector;
pub use settings::Settings;
