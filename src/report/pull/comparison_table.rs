//! The table that shows one image before and after its update.

use super::image::ImageUpdate;
use super::markdown::{code, code_list, dot_separated, row};
use crate::decide::comparison::{self, Build, Change, Comparison};
use crate::text::counted;

/// How many digits of a source commit's id are shown.
const COMMIT_DIGITS: usize = 12;

/// The Markdown of a table with the columns `Before` and `After`.
struct Table(String);

/// The cells of one row. What is not known is empty.
#[derive(Default)]
struct Cells {
    before: String,
    after: String,
}

pub fn comparison_table(image: &ImageUpdate, comparison: &Comparison) -> String {
    let mut table = Table::new();
    table.add("Tag", tags(image));
    table.add("Digest", digests(image));
    table.add("Version", of_builds(comparison, version));
    table.add("Revision", revisions(comparison));
    table.add("Built", of_builds(comparison, build_time));
    table.add("Compressed size", sizes(comparison));
    table.add("**Platforms**", platforms(comparison));
    if let Some(runtime) = &comparison.runtime {
        for change in &runtime.changes {
            let (initial, rest) = change.setting().split_at(1);
            let title = format!("**{}{rest}**", initial.to_uppercase());
            table.add(&title, changed_setting(change));
        }
    }
    table.0
}

/// A link to the changes between the two source commits. The image's publisher chooses where it
/// leads, so its text names the host.
pub fn source_link(comparison: &Comparison) -> Option<String> {
    let url = comparison.source_changes.as_ref()?;
    let host = url.split('/').nth(2)?;
    Some(format!("[changes on {host}]({url})"))
}

/// By how much the image grows or shrinks, as in `+1.0 MB`.
pub fn size_change(comparison: &Comparison) -> Option<String> {
    let old = comparison.old.as_ref()?;
    let new = comparison.new.as_ref()?;
    comparison::size_change(old.size, new.size)
}

impl Table {
    fn new() -> Self {
        Self(row(&["", "Before", "After"]) + "|:--|:--|:--|\n")
    }

    /// Adds a row, unless both of its cells are empty.
    fn add(&mut self, title: &str, cells: Cells) {
        if !cells.before.is_empty() || !cells.after.is_empty() {
            self.0 += &row(&[title, &cells.before, &cells.after]);
        }
    }
}

fn tags(image: &ImageUpdate) -> Cells {
    if image.old_tag == image.to.tag {
        return Cells::default();
    }
    Cells {
        before: code(image.old_tag.as_str()),
        after: code(image.to.tag.as_str()),
    }
}

fn digests(image: &ImageUpdate) -> Cells {
    let before = match image.old_digest {
        Some(digest) => code(digest.short()),
        None => "_not pinned_".into(),
    };
    let after = code(image.to.digest.short());
    Cells { before, after }
}

/// The same `value` of the old build and of the new one.
fn of_builds(comparison: &Comparison, value: fn(&Build) -> Option<String>) -> Cells {
    Cells {
        before: comparison.old.as_ref().and_then(value).unwrap_or_default(),
        after: comparison.new.as_ref().and_then(value).unwrap_or_default(),
    }
}

fn version(build: &Build) -> Option<String> {
    build.version.as_deref().map(code)
}

fn build_time(build: &Build) -> Option<String> {
    build.built.map(comparison::time)
}

fn revisions(comparison: &Comparison) -> Cells {
    let mut cells = of_builds(comparison, revision);
    if let Some(link) = source_link(comparison) {
        cells.after = dot_separated([cells.after, link]);
    }
    cells
}

fn revision(build: &Build) -> Option<String> {
    let short_commit = build
        .commit()
        .and_then(|commit| commit.get(..COMMIT_DIGITS));
    short_commit.or(build.revision.as_deref()).map(code)
}

fn sizes(comparison: &Comparison) -> Cells {
    let mut cells = of_builds(comparison, |build| Some(comparison::size(build.size)));
    if let Some(change) = size_change(comparison) {
        cells.after += &format!(" ({change})");
    }
    if let Some(shared) = comparison.shared_layers
        && let Some(new) = &comparison.new
    {
        let layers = format!("{shared} of {} shared", counted(new.layers, "layer"));
        cells.after = dot_separated([cells.after, layers]);
    }
    cells
}

fn platforms(comparison: &Comparison) -> Cells {
    let added = labelled_names("added", &comparison.platforms_added);
    let lost = labelled_names("**lost**", &comparison.platforms_lost);
    Cells {
        before: String::new(),
        after: dot_separated([added, lost]),
    }
}

fn changed_setting(change: &Change) -> Cells {
    match change {
        Change::Value { old, new, .. } => {
            let unset = if change.setting() == "user" {
                "_not set, so root_"
            } else {
                "_not set_"
            };
            Cells {
                before: old.as_deref().map_or(unset.into(), code),
                after: new.as_deref().map_or(unset.into(), code),
            }
        }
        Change::Names {
            added,
            removed,
            changed,
            ..
        } => Cells {
            before: String::new(),
            after: dot_separated([
                labelled_names("added", added),
                labelled_names("removed", removed),
                labelled_names("changed", changed),
            ]),
        },
    }
}

/// The label and then the names, or nothing if there are no names.
fn labelled_names(label: &str, names: &[String]) -> String {
    if names.is_empty() {
        return String::new();
    }
    format!("{label} {}", code_list(names))
}
