//! The lines that tagpin adds to a person's files to pin a chart's default images.
//!
//! ```yaml
//! image: # tagpin: added
//!   tag: "1.4.0@sha256:…" # tagpin: default=ghcr.io/acme/web:1.4.0 chart=1.0.0
//! ```
//!
//! A *pin* is one line. A *holder* is a line that was added only to hold pins.
//!
//! - `pin` has the types that other layers use, and `identity` tells one pin from another.
//! - To read the lines, `comment` finds their markers, `line` checks that a line agrees with its
//!   marker, `outline` knows what stands under what, and `file` joins those. `own_lines` hands the
//!   result to a scan.
//! - To add lines, `spelling` writes a pin's text, `place` finds the map or list that takes it,
//!   `gap` the line, `indentation` the file's layout, and `add` makes the splices. `refusal` says
//!   why that cannot be done.
//! - `remove` takes lines out, and `neighbours` keeps other edits from disturbing a pin.

mod add;
mod comment;
mod file;
mod gap;
mod identity;
mod indentation;
mod line;
mod neighbours;
mod outline;
mod own_lines;
mod pin;
mod place;
mod refusal;
mod remove;
mod spelling;
#[cfg(test)]
mod tests;

pub(super) use add::Addition;
pub use add::can_add;
pub(super) use file::PinFile;
pub(super) use own_lines::OwnLines;
pub use pin::{DefaultPin, NewPin, PinHome, PinSpot, Upkeep, WrittenPin};
pub use refusal::{Refusal, RefusalCause};
pub(super) use spelling::check_version;
