//! Text in and out: files' encodings, YAML that knows where each value is written, edits that keep every other byte,
//! and outside text made fit to show. Nothing here does I/O.

mod display;
mod encoding;
mod slot;
pub mod yaml;

pub use display::{clipped, counted, one_line, steers};
pub use encoding::{LineCounter, Splice, Text, decode_text, lines};
pub use slot::{Opening, Quoting, Slot};
