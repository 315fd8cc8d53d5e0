//! Which settings apply to a site, and what should become of it. Nothing here does I/O.

pub mod check;
mod decide;
mod decision;
mod facts;
mod select;
mod settings;
pub mod tags;

pub use decide::{Case, Mode, decide, resolve};
pub use decision::{Decision, Outcome, Standing, Verdict};
pub use facts::{Answer, Fact, Facts, Fault, Need, Question};
pub use select::Selector;
pub use settings::Settings;
