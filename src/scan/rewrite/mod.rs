//! Writes pins into a file's bytes, and proves that nothing else changed.
//!
//! An edit is a splice of the bytes that hold the tag and the digest, so comments, quotes and the
//! encoding stay as they are. The result is scanned again, and refused unless it reads as intended.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use super::{FileScan, Site, SiteId, Subject, scan_as};
use crate::image::Pin;
use crate::text::Text;

/// A site and the pin that it should hold.
#[derive(Debug, Clone, Copy)]
pub struct Edit<'a> {
    pub site: &'a Site,
    pub to: &'a Pin,
}

/// Why a file is left as it is.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{path}:{line}: the file has changed since it was scanned; try again")]
    Stale { path: String, line: u32 },
    #[error("{path}:{line}: this is not a reference that can be pinned; change it by hand")]
    NotPinnable { path: String, line: u32 },
    #[error(
        "{path}: two edits disagree about one place, so none was made; give each image a value \
         of its own"
    )]
    Conflict { path: String },
    #[error("{path}: not edited, because the result would be refused: {problem}")]
    Unreadable { path: String, problem: String },
    #[error(
        "{path}: not edited, because the result did not read back as intended; pin it by hand \
         and report this"
    )]
    Unverified { path: String },
}

/// The file with all `edits` made. A second scan has shown that exactly those sites changed, to
/// those pins.
///
/// The edits' sites are settled ones. They may come from a scan that was made before other sites of
/// the file were edited.
pub fn apply(path: &str, bytes: &[u8], edits: &[Edit]) -> Result<Vec<u8>, Error> {
    let role = edits.iter().find_map(|edit| edit.site.role.as_ref());
    let before = scan_as(path, bytes, role);
    let present_sites: HashMap<SiteId, &Arc<Site>> =
        before.sites.iter().map(|site| (site.id(), site)).collect();
    let conflict = || Error::Conflict { path: path.into() };

    let mut edits_by_site = HashMap::new();
    let mut splices = Vec::new();
    for edit in edits {
        let site = edit.site;
        if !matches!(site.subject, Subject::Image(_)) {
            return Err(Error::NotPinnable {
                path: path.into(),
                line: site.line,
            });
        }
        let stale = || Error::Stale {
            path: path.into(),
            line: site.line,
        };
        let present = present_sites.get(&site.id()).ok_or_else(stale)?;
        if !site.is_unchanged_in(present) {
            return Err(stale());
        }
        match edits_by_site.insert(site.id(), *edit) {
            None => splices.extend(site.splices(present, edit.to).ok_or_else(stale)?),
            Some(earlier) if earlier.to == edit.to => {}
            Some(_) => return Err(conflict()),
        }
    }

    let edited = Text::decode(bytes).spliced(splices).ok_or_else(conflict)?;
    let after = scan_as(path, &edited, role);
    verify(path, &before, &after, &edits_by_site)?;
    Ok(edited)
}

/// Checks that the scans from `before` and `after` the edits differ in those edits alone.
fn verify(
    path: &str,
    before: &FileScan,
    after: &FileScan,
    edits_by_site: &HashMap<SiteId, Edit>,
) -> Result<(), Error> {
    if let Some(new_problem) = after.problems.get(before.problems.len()) {
        return Err(Error::Unreadable {
            path: path.into(),
            problem: new_problem.message.clone(),
        });
    }
    let unverified = || Error::Unverified { path: path.into() };
    if before.sites.len() != after.sites.len() {
        return Err(unverified());
    }
    for (old, new) in before.sites.iter().zip(&after.sites) {
        let is_as_intended = match edits_by_site.get(&old.id()) {
            Some(edit) => is_edited_as_asked(edit, old, new),
            None => is_untouched(old, new),
        };
        let has_same_workload = old.workload == new.workload && old.immutable == new.immutable;
        if !is_as_intended || !has_same_workload {
            return Err(unverified());
        }
    }
    Ok(())
}

fn is_edited_as_asked(edit: &Edit, old: &Site, new: &Site) -> bool {
    // Some formats know a reference only by its tag, so one that gains a tag may pass to them.
    let old_image = old.subject.image();
    let gains_tag = old_image.is_some_and(|image| image.tag().is_none());
    edit.site.shows_pin_after_edit(edit.to, old, new) && (old.format == new.format || gains_tag)
}

fn is_untouched(old: &Site, new: &Site) -> bool {
    // A site that could not be understood quotes its text for the report. A marker may have made
    // another site within that text, so the quote may change.
    let only_quotes = |site: &Site| matches!(site.subject, Subject::Skipped { image: None, .. });
    let has_same_subject = old.is_unchanged_in(new) || (only_quotes(old) && only_quotes(new));
    has_same_subject && old.format == new.format
}
