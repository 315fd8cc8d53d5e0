//! Finds the places where files name images. Nothing here does I/O.
//!
//! A file's bytes are decoded (`text`) and offered to each of the `formats`, which share one parse (`source`, `yaml`).
//! `findings` turns what they report into sites, `markers` adds what people have written beside them, and `link`
//! settles what spans files.

mod blanks;
pub mod clue;
mod findings;
pub mod flux;
pub mod formats;
mod markers;
pub mod rewrite;
pub mod site;
mod site_id;
pub mod source;
pub mod split;
mod template;
#[cfg(test)]
mod tests;
mod value;

use std::sync::Arc;

use crate::text::Text;
use clue::Clue;
use findings::Findings;
pub use markers::Marker;
pub use site::{Problem, Site, Subject};
pub use site_id::SiteId;
use source::Source;

/// Larger files are refused.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// How much of a file [`is_binary`] looks at. Git looks as far.
pub const SNIFFED_BYTES: usize = 8000;

/// The path that stands for standard input.
const STREAM: &str = "-";

/// What one file holds, as far as that file alone can tell. It keeps none of the file's text.
#[derive(Debug, Default)]
pub struct FileScan {
    /// In the order of the file.
    pub sites: Vec<Arc<Site>>,
    pub problems: Vec<Problem>,
    /// What it means for the sites of other files, with its own path.
    pub clues: Option<Box<(Arc<str>, Vec<Clue>)>>,
}

/// Whether a file at this path could hold a site. Others need not be read.
pub fn wants(path: &str) -> bool {
    has_format(path) || markers::wants(path)
}

/// Whether the file's name promises a format. In other files only markers are looked for.
pub fn has_format(path: &str) -> bool {
    formats::readers_of(path).next().is_some()
}

/// Whether a file that starts with these bytes is no text.
pub fn is_binary(start: &[u8]) -> bool {
    let is_utf16 = matches!(start, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    !is_utf16 && memchr::memchr(0, start.get(..SNIFFED_BYTES).unwrap_or(start)).is_some()
}

/// The sites and problems of one file.
pub fn scan(path: &str, bytes: &[u8]) -> FileScan {
    if !has_format(path)
        && (!markers::wants(path) || is_binary(bytes) || !markers::might_be_in(bytes))
    {
        return FileScan::default();
    }
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return oversized(path);
    }
    if path == ".tagpin.yml" {
        let message = "this file is not read as settings; rename it to .tagpin.yaml".into();
        return FileScan {
            problems: vec![Problem {
                path: path.into(),
                line: None,
                message,
            }],
            ..FileScan::default()
        };
    }
    let text = Text::decode(bytes);
    let source = Source::new(path, text.as_str());
    let mut findings = Findings::default();
    for reader in formats::readers_of(path) {
        (reader.read)(&source, &mut findings);
    }
    let mut problems = Vec::new();
    match source.failure() {
        Some(error) if template::explains(&source, error) => {
            template::skip_images(&source, &mut findings)
        }
        Some(error) => problems.push(Problem {
            path: path.into(),
            line: Some(error.line),
            message: error.to_string(),
        }),
        None => blanks::report(&source, &mut findings),
    }
    if (source.mentions("image.toolkit.fluxcd.io") || source.mentions("ImagePolicy"))
        && source::is_yaml(path)
    {
        let objects = flux::Objects::read(path, source.documents());
        findings
            .clues
            .extend((!objects.is_empty()).then(|| Clue::Flux(objects.into())));
    }
    findings.merge();
    markers::read(&source, &mut findings);
    if source.is_encrypted() {
        findings.skip_all(
            "SOPS signs this whole file, so an edit would break it; move the image to a plain file",
        );
    } else if !problems.is_empty() {
        findings.skip_all("its file does not parse; correct that first");
    }
    let clues = with_path(path, std::mem::take(&mut findings.clues));
    FileScan {
        sites: findings.into_sites(&source),
        problems,
        clues,
    }
}

/// The sites and problems of YAML or JSON on standard input, under the path `-`.
pub fn scan_stream(bytes: &[u8]) -> FileScan {
    scan(STREAM, bytes)
}

/// Stands in for the scan of a file past [`MAX_FILE_BYTES`].
pub fn oversized(path: &str) -> FileScan {
    if !has_format(path) {
        return FileScan::default();
    }
    let message = format!(
        "larger than the limit of {} MiB; split it, or list it under `exclude`",
        MAX_FILE_BYTES >> 20
    );
    let clues = with_path(
        path,
        Vec::from_iter(formats::replaces_names(path).then_some(Clue::Unreadable)),
    );
    FileScan {
        sites: Vec::new(),
        problems: vec![Problem {
            path: path.into(),
            line: None,
            message,
        }],
        clues,
    }
}

fn with_path(path: &str, clues: Vec<Clue>) -> Option<Box<(Arc<str>, Vec<Clue>)>> {
    (!clues.is_empty()).then(|| Box::new((path.into(), clues)))
}
