//! Which settings apply to a site, and what should become of it. Nothing here does I/O.

pub mod check;
pub mod comparison;
mod decision;
mod facts;
mod follow;
pub mod gates;
mod outranked;
mod plan;
mod promote;
pub mod reasoning;
mod site;
pub mod tags;

pub use decision::{Decision, Outcome, Standing, Verdict};
pub use facts::{Answer, Fact, Facts, Need, Question};
pub use plan::{Entry, Plan, PullLink};
pub use promote::promotion_wait;
pub use site::{Case, Lack, Mode, decide, resolve, standing};
