//! Which settings apply to a site, and what should become of it. Nothing here does I/O.

mod decide;
mod decision;
mod facts;
mod select;
mod settings;

pub use decide::{Case, Mode, Step, decide, resolve};
pub use decision::{Decision, Outcome};
pub use facts::{Answer, Fact, Facts, Question};
pub use select::Selector;
pub use settings::Settings;
