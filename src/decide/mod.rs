//! Decides what should become of each site.
//!
//! Nothing here does I/O. A function that lacks a registry's answer or a file's history returns
//! [`Missing`]. The planner then fetches that, and calls the function again from the start.
//!
//! - `site` has [`decide`], the entry point. It gives a `decision`, from the `facts` known so far.
//! - `from_registry` lists the candidates of a site that follows its registry, with the help of
//!   `tags` and `outranked`. `promote` lists those of a site that follows other sites.
//!   `default_pin` chooses between the two for the pin of a chart's default image.
//! - `stuck` holds a site whose `tags` rule cannot reach a later image.
//! - `edited_tag` comes before those, for a tag that a person changed beside its old digest.
//! - `choice` replaces all of those, for a command that names the image.
//! - `pause` holds a paused site, and `hold_details` says what holds any site.
//! - `search` puts the candidates to the `gates` in turn, until one passes.
//! - `together` decides the sites that move as one.
//! - `review` says which updates wait for a person, and in which plan they are decided.
//! - `health` judges how a cluster runs a site, and rolls back what has failed.
//! - `plan` holds the decisions of a whole tree, and applies the rules that span sites.
//!
//! The other files answer related questions:
//! - `proof` says whether two renderings of a chart differ only as an edit meant them to.
//! - `proposal` says whether an open pull request may stay.
//! - `keep` says which digests need an extra tag, and `vanished` warns of a pinned one that is gone.
//! - `resolve` pins one reference that is in no file.
//! - `check` judges sites for `tagpin scan` and `tagpin check`.
//! - `deployed` judges the containers that would run, for their `--render`.
//! - `signers` says what to remember of who signed an image, and which policy would accept them.
//! - `reasoning` gathers what `tagpin explain` shows.
//! - `comparison` describes how two images differ, and `upgrade` how two versions of a chart do.

pub mod check;
mod choice;
pub mod comparison;
mod decision;
mod default_pin;
pub mod deployed;
mod edited_tag;
mod facts;
mod from_registry;
pub mod gates;
pub mod health;
mod hold_details;
pub mod keep;
mod outranked;
mod pause;
mod plan;
mod promote;
pub mod proof;
mod proposal;
pub mod reasoning;
mod resolve;
pub mod review;
mod search;
pub mod signers;
mod site;
mod stuck;
pub mod tags;
mod together;
pub mod upgrade;
pub mod vanished;

pub use choice::Choice;
pub use decision::{Decision, Outcome, Verdict};
pub use facts::{Answer, Fact, Facts, MissingFacts, Question};
pub use hold_details::{HoldDetails, HoldKind};
pub use plan::{Plan, PlanEntry, PullLink, Slot, TriedUpgrade, Withdrawal};
pub use proposal::{ProposalStatus, proposal_status};
pub use resolve::resolve;
use site::TagScope;
pub use site::{Missing, Mode, SiteContext, decide, decide_choice};
pub use together::decide_together;
