//! One image's row in the table of a pull request that updates several.

use super::comparison_table::{size_change, source_link};
use super::image::ImageUpdate;
use super::markdown::{code, dot_separated, prose, row};
use crate::decide::comparison::{Change, Comparison};

/// A row mentions a size that changed by more than one part in this many.
const NOTABLE_SIZE_FRACTION: u64 = 20;

/// How much of a reviewer's care an update needs. The table lists them in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    HasWarnings,
    SettingsChanged,
    NotCompared,
    Ordinary,
    OnlyRebuilt,
}

impl Priority {
    pub fn of(image: &ImageUpdate) -> Self {
        let Some(comparison) = &image.comparison else {
            return Self::Ordinary;
        };
        if !image.warnings().is_empty() {
            Self::HasWarnings
        } else if !changed_settings(comparison).is_empty() {
            Self::SettingsChanged
        } else if !comparison.gaps.is_empty() {
            Self::NotCompared
        } else if comparison.rebuilt {
            Self::OnlyRebuilt
        } else {
            Self::Ordinary
        }
    }
}

/// The cells under `Image`, `Change` and `Notes`.
pub fn summary_row(image: &ImageUpdate) -> String {
    let notes = image.comparison.as_ref().map(notes).unwrap_or_default();
    row(&[&code(&image.label()), &change(image), &notes])
}

/// Shows the change by the tags if they differ, else by the version labels, else by the digests.
fn change(image: &ImageUpdate) -> String {
    if let Some(upkeep) = &image.upkeep {
        return prose(upkeep);
    }
    if image.old_tag != image.to.tag {
        let tags = arrow(image.old_tag.as_str(), image.to.tag.as_str());
        return match image.size().word() {
            Some(size) => format!("{tags} ({size})"),
            None => tags,
        };
    }
    if let Some(change) = image.comparison.as_ref().and_then(version_change) {
        return change;
    }
    let new_digest = image.to.digest.short();
    match image.old_digest {
        Some(old_digest) => arrow(old_digest.short(), new_digest),
        None => format!("pinned to {}", code(new_digest)),
    }
}

/// `None` unless both images have a version label.
fn version_change(comparison: &Comparison) -> Option<String> {
    let old = comparison.old.as_ref()?.version.as_deref()?;
    let new = comparison.new.as_ref()?.version.as_deref()?;
    if old == new {
        Some(format!("still {}", code(new)))
    } else {
        Some(arrow(old, new))
    }
}

fn arrow(old: &str, new: &str) -> String {
    format!("{} → {}", code(old), code(new))
}

fn notes(comparison: &Comparison) -> String {
    let mut notes = Vec::new();
    let changed = changed_settings(comparison);
    if !changed.is_empty() {
        notes.push(format!("**{}** changed", changed.join(", ")));
    }
    if comparison.rebuilt {
        notes.push("same content, rebuilt".into());
    }
    if !comparison.gaps.is_empty() {
        notes.push("not compared".into());
    }
    if is_size_change_notable(comparison)
        && let Some(change) = size_change(comparison)
    {
        notes.push(change);
    }
    if let Some(link) = source_link(comparison) {
        notes.push(link);
    }
    dot_separated(notes)
}

/// The names of the settings that differ, such as `user` or `platforms`.
fn changed_settings(comparison: &Comparison) -> Vec<&'static str> {
    let mut changed = Vec::new();
    if let Some(runtime) = &comparison.runtime {
        changed.extend(runtime.changes.iter().map(Change::setting));
    }
    if !comparison.platforms_added.is_empty() || !comparison.platforms_lost.is_empty() {
        changed.push("platforms");
    }
    changed
}

fn is_size_change_notable(comparison: &Comparison) -> bool {
    match (&comparison.old, &comparison.new) {
        (Some(old), Some(new)) => old.size.abs_diff(new.size) > old.size / NOTABLE_SIZE_FRACTION,
        _ => false,
    }
}
