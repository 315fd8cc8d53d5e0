//! Finds the sites of a file: the places where it names an image. Nothing here does I/O.
//!
//! [`scan`] takes one file through these steps:
//!
//! 1. The decoded text becomes a `source::Source`, which is parsed as YAML at most once.
//! 2. Each of the `formats` that wants the file adds a `finding::Finding` for every use of an
//!    image. `reference` makes the findings for `name:tag`, and `split` those for a tag that is
//!    written apart from its name. Both use `value` and `placeholder` to judge the text.
//! 3. `template` and `odd_spaces` report the images that no format could see.
//! 4. `markers` applies the comments that people have written beside images.
//! 5. `mentions` reports what else looks like an image.
//! 6. `findings` merges the findings into one [`Site`] for each place.
//!
//! `chart_version` is the place of a site that names a Helm chart, and `chart_lock` follows it in a
//! `Chart.lock`.
//!
//! Two kinds of file hold no site: `settings_files` reads a folder's `.tagpin.yaml`, and
//! `code_owners` a `CODEOWNERS`.
//!
//! The lines that tagpin itself has added are read by `default_pins`, and hidden from the formats.
//!
//! What a file means for the sites of other files is kept as `cross_file` facts, among them the
//! objects that `flux` reads; the `survey` layer joins them. `rewrite` goes the other way, and
//! writes pins into a file's bytes.

pub mod chart_lock;
pub mod chart_version;
pub mod code_owners;
pub mod cross_file;
pub mod default_pins;
pub mod deployers;
mod finding;
mod findings;
pub mod flux;
pub mod formats;
mod kinds;
mod markers;
mod mentions;
mod odd_spaces;
pub mod paths;
mod placeholder;
mod reference;
pub mod rewrite;
mod role;
mod settings_files;
pub mod site;
mod site_id;
mod source;
pub mod split;
mod stated_version;
mod template;
#[cfg(test)]
mod tests;
mod value;

use std::mem;
use std::sync::Arc;

use crate::text::Text;
use cross_file::CrossFileFact;
use default_pins::OwnLines;
use findings::Findings;
use kinds::Kinds;
pub use markers::{Marker, Pause};
pub use role::Role;
pub use settings_files::{FolderConfig, is_folder_settings, linked_settings, unusable_settings};
pub use site::{Obstacle, Problem, Site, Subject};
pub use site_id::SiteId;
use source::Source;

const MEBIBYTE: u64 = 1 << 20;

/// Larger files are refused.
pub const MAX_FILE_BYTES: u64 = 16 * MEBIBYTE;

/// A file with more sites is refused, because each takes memory throughout a pass.
const MAX_SITES_IN_FILE: usize = 100_000;

/// How much of a file [`is_binary`] looks at. Git looks as far.
pub const SNIFFED_BYTES: usize = 8000;

/// The path that stands for standard input.
pub const STDIN_PATH: &str = "-";

const UNPARSABLE: &str = "its file does not parse; correct that first";

/// What one file holds, as far as that file alone can tell. A pass caches it by path and blob, so
/// it keeps none of the file's text.
#[derive(Debug, Default)]
pub struct FileScan {
    /// The sites, in the order of the file.
    pub sites: Vec<Arc<Site>>,
    pub problems: Vec<Problem>,
    /// The file's path, and what the file means for the sites of others. `None` if it has no fact.
    pub facts: Option<Box<(Arc<str>, Vec<CrossFileFact>)>>,
    /// The kinds of Kubernetes object that the file mentions. `None` if it mentions none.
    pub kinds: Option<Kinds>,
    /// `None` unless the file is the valid `.tagpin.yaml` of a folder.
    pub folder_config: Option<Arc<FolderConfig>>,
}

/// Whether a file at this path could hold a site. Others need not be read.
pub fn wants(path: &str) -> bool {
    has_format(path) || markers::wants(path)
}

/// Whether the file's name promises a format. In other files only markers are looked for.
pub fn has_format(path: &str) -> bool {
    formats::readers_of(path).next().is_some()
}

/// Whether a file that starts with these bytes is binary: it has a zero byte, and is not UTF-16.
pub fn is_binary(start: &[u8]) -> bool {
    let sniffed = start.get(..SNIFFED_BYTES).unwrap_or(start);
    !is_utf16(start) && memchr::memchr(0, sniffed).is_some()
}

/// Whether these bytes start with one of UTF-16's byte-order marks.
fn is_utf16(bytes: &[u8]) -> bool {
    matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..])
}

/// The sites and problems of one file.
pub fn scan(path: &str, bytes: &[u8]) -> FileScan {
    scan_as(path, bytes, None)
}

/// Like [`scan`], for a file to which the deployments of its tree may have given a role.
pub fn scan_as(path: &str, bytes: &[u8], role: Option<&Arc<Role>>) -> FileScan {
    if is_folder_settings(path) {
        return settings_files::scan(path, bytes);
    }
    if role.is_none() && !is_worth_decoding(path, bytes) {
        return FileScan::default();
    }
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return oversized(path);
    }
    let text = Text::decode(bytes);
    let own_lines = OwnLines::read(text.as_str());
    let mut source = Source::new(path, &own_lines.text_for_formats);
    source.role = role;
    scan_source(&source, &own_lines)
}

/// The sites and problems of YAML or JSON on standard input, under the path `-`.
pub fn scan_stream(bytes: &[u8]) -> FileScan {
    scan(STDIN_PATH, bytes)
}

/// Stands in for the scan of a file that is larger than [`MAX_FILE_BYTES`].
pub fn oversized(path: &str) -> FileScan {
    if is_folder_settings(path) {
        return unusable_settings(path, "it is too large to be read; shorten it");
    }
    if !has_format(path) {
        return FileScan::default();
    }
    let message = format!(
        "larger than the limit of {} MiB; split it, or list it under `exclude`",
        MAX_FILE_BYTES / MEBIBYTE
    );
    past_a_limit(path, message)
}

fn too_many_sites(path: &str) -> FileScan {
    let message = format!(
        "names images more often than the limit of {MAX_SITES_IN_FILE} times; split it, or list \
         it under `exclude`"
    );
    past_a_limit(path, message)
}

/// Stands in for the scan of a file that is past the limit which `message` names.
fn past_a_limit(path: &str, message: String) -> FileScan {
    let mut scan = refused(path, message);
    if formats::replaces_names(path) {
        scan.facts = facts_with_path(path, vec![CrossFileFact::Unreadable]);
    }
    scan
}

fn is_worth_decoding(path: &str, bytes: &[u8]) -> bool {
    if has_format(path) || mentions::is_helmfile_template(path) {
        return true;
    }
    markers::wants(path) && !is_binary(bytes) && markers::might_be_in(bytes)
}

fn scan_source(source: &Source, own_lines: &OwnLines) -> FileScan {
    let mut findings = Findings::default();
    formats::read_by_role(source, &mut findings);
    for reader in formats::readers_of(source.path) {
        (reader.read)(source, &mut findings);
    }
    deployers::read(source, &mut findings);

    let mut problems = Vec::new();
    match source.parse_error() {
        Some(error) if template::explains(source, error) => {
            template::skip_images(source, &mut findings);
        }
        Some(error) => problems.push(Problem {
            path: source.path.into(),
            line: Some(error.line),
            message: error.to_string(),
        }),
        None => odd_spaces::report(source, &mut findings),
    }
    if let Some(objects) = flux_objects(source) {
        findings.facts.push(CrossFileFact::Flux(Box::new(objects)));
    }

    own_lines.add_findings(&mut findings);

    // A marker must meet one finding at each place, however many formats and aliases lead there.
    findings.merge();
    if findings.are_too_many() {
        return too_many_sites(source.path);
    }
    markers::read(source, &own_lines.text_for_markers, &mut findings);

    stated_version::apply_markers(source, &mut findings);
    mentions::report(source, &mut findings);

    if source.is_encrypted() || own_lines.is_signed {
        findings.skip_all(
            "SOPS signs this whole file, so an edit would break it; move the image to a plain file",
        );
    } else if !problems.is_empty() {
        findings.skip_all(UNPARSABLE);
    }
    // Markers and mentions may have added more.
    findings.merge();
    if findings.are_too_many() {
        return too_many_sites(source.path);
    }
    let facts = facts_with_path(source.path, mem::take(&mut findings.facts));
    let path: Arc<str> = source.path.into();
    FileScan {
        sites: findings.into_sites(source, &path),
        problems,
        facts,
        kinds: Kinds::of(source, path),
        folder_config: None,
    }
}

/// Flux's image objects in the file, or `None` if it has none.
fn flux_objects(source: &Source) -> Option<flux::Objects> {
    let is_mentioned = source.mentions("image.toolkit.fluxcd.io") || source.mentions("ImagePolicy");
    if !is_mentioned || !paths::is_yaml(source.path) {
        return None;
    }
    let objects = flux::Objects::read(source.path, source.documents());
    (!objects.is_empty()).then_some(objects)
}

/// The scan of a file that is not read at all, for the reason in `message`.
fn refused(path: &str, message: String) -> FileScan {
    let problem = Problem {
        path: path.into(),
        line: None,
        message,
    };
    FileScan {
        problems: vec![problem],
        ..FileScan::default()
    }
}

fn facts_with_path(
    path: &str,
    facts: Vec<CrossFileFact>,
) -> Option<Box<(Arc<str>, Vec<CrossFileFact>)>> {
    if facts.is_empty() {
        return None;
    }
    Some(Box::new((path.into(), facts)))
}
