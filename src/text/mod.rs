//! Reads and edits the text of files, and prepares outside text for display. Nothing here does I/O.
//!
//! An edit passes through the files in this order: `encoding` decodes a file's bytes, `yaml` finds
//! where each value is written, `slot` turns a new value into a [`Splice`], and `encoding` applies
//! the splices so that every other byte stays. `line` finds lines and their numbers, and `display`
//! makes text from outside safe to print. `parsed` reads values that need no edit.

mod display;
mod encoding;
mod line;
mod parsed;
mod slot;
pub mod yaml;

pub use display::{clipped, counted, first_few, is_unsafe_to_print, one_line};
pub use encoding::{Splice, Text, decode_text};
pub use line::{LineCounter, LineIndex, lines};
pub use parsed::{count_values, items, text_of};
pub use slot::{InsertionPoint, Quoting, Slot};
