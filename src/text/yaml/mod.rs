//! Reads YAML and JSON into a tree that knows where each value is written. No other module names
//! the parser.
//!
//! - `parse` runs the parser, `builder` turns its events into a `tree` of `stored_node`s, and
//!   `leniency` repairs the mistakes that Kubernetes' own tools accept.
//! - `node` is how callers read a `document`, and `lookup` finds the keys of a map.
//! - `source_map` locates a part of a scalar in the file, and `embedded` reads YAML that is written
//!   inside a string of other YAML.
//! - `layout` and `quoting` say where and how a new value is written, and `shape` how a node
//!   is laid out on its lines.
//! - `key_path` finds the keys above an offset, and `route` finds the line below some keys.
//! - `address` names a node across edits, and `value` copies one into plain JSON.

mod address;
mod builder;
mod document;
mod embedded;
mod key_path;
mod layout;
mod leniency;
mod lookup;
mod node;
mod parse;
mod quoting;
mod route;
mod shape;
mod source_map;
mod stored_node;
#[cfg(test)]
mod tests;
mod tree;
mod value;

pub use address::Address;
pub use document::Document;
pub use key_path::KeyPath;
pub use node::{Node, Sharing};
pub use parse::{Error, parse};
pub use quoting::needs_quotes;
pub use route::{Step, lines_of};
pub use value::TooManyValues;

/// The characters that YAML treats as white space. Unicode has more, which are part of a value.
const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];

/// YAML 1.1, which Helm reads, ends a line at these characters. Our parser does not.
pub const YAML_1_1_LINE_ENDS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];
