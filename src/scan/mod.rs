//! Finds the places where files name images. Nothing here does I/O.
//!
//! A file's bytes are decoded (`text`) and offered to each of the `formats`, which share one parse (`source`, `yaml`).
//! `findings` turns what they report into sites, and `link` settles what spans files.

mod findings;
mod formats;
mod link;
mod site;
mod slot;
mod source;
mod template;
#[cfg(test)]
mod tests;
mod text;
mod value;
pub mod yaml;

use std::sync::Arc;

use findings::Findings;
pub use formats::Format;
pub use link::{Inventory, link};
pub use site::{Problem, Site, Subject};
use source::Source;
pub use text::{Splice, Text, decode_text};

/// Larger files are refused.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// The path that stands for standard input.
const STREAM: &str = "-";

/// What one file holds, as far as that file alone can tell. It keeps none of the file's text.
#[derive(Debug, Default)]
pub struct FileScan {
    /// In the order of the file.
    pub sites: Vec<Arc<Site>>,
    pub problems: Vec<Problem>,
}

/// Whether a file at this path could hold a site. Others need not be read.
pub fn wants(path: &str) -> bool {
    formats::readers_of(path).next().is_some()
}

/// The sites and problems of one file.
pub fn scan(path: &str, bytes: &[u8]) -> FileScan {
    if !wants(path) {
        return FileScan::default();
    }
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return oversized(path);
    }
    let text = Text::decode(bytes);
    let source = Source::new(path, text.as_str());
    let mut findings = Findings::default();
    for reader in formats::readers_of(path) {
        (reader.read)(&source, &mut findings);
    }
    if source.is_encrypted() {
        findings.skip_all("SOPS signs this whole file, so an edit would break it; move the image to a plain file");
    }
    let mut problems = Vec::new();
    match source.failure() {
        Some(error) if template::explains(&source, error) => template::skip_images(&source, &mut findings),
        Some(error) => problems.push(Problem { path: path.into(), line: Some(error.line), message: error.to_string() }),
        None => {}
    }
    FileScan { sites: findings.into_sites(&source), problems }
}

/// The sites and problems of YAML or JSON on standard input, under the path `-`.
pub fn scan_stream(bytes: &[u8]) -> FileScan {
    scan(STREAM, bytes)
}

/// Stands in for the scan of a file past [`MAX_FILE_BYTES`].
pub fn oversized(path: &str) -> FileScan {
    let message =
        format!("larger than the limit of {} MiB; split it, or list it under `exclude`", MAX_FILE_BYTES >> 20);
    FileScan { sites: Vec::new(), problems: vec![Problem { path: path.into(), line: None, message }] }
}
