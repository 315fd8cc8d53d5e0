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

pub use decision::{Decision, Outcome, ProposalStatus, Verdict};
pub use facts::{Answer, Fact, Facts, MissingFacts, Question};
pub use plan::{Plan, PlanEntry, PullLink, Withdrawal};
pub use promote::promotion_wait;
pub use site::{Missing, Mode, SiteContext, decide, proposal_status, resolve};
