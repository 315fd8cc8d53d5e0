//! Writes pins into a file's bytes, and proves that nothing else changed.
//!
//! An edit is a splice of the bytes that hold the tag and the digest, so comments, quotes and the
//! encoding stay as they are. The result is scanned again, and refused unless it reads as intended.
//!
//! The pins of a chart's default images also come and go as whole lines. `whole_lines` makes those
//! changes in steps of their own, and `exact` compares the text before and after each step.
//! `pauses` adds and removes pause markers. `separate` makes a part of a file's proven edits with
//! no further scan.

mod exact;
mod pauses;
mod separate;
#[cfg(test)]
mod tests;
mod whole_lines;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

pub use pauses::{add_pause, remove_pause};
pub use separate::SeparateEdits;

use super::default_pins::{self, DefaultPin, PinFile, Refusal, RefusalCause, Upkeep};
use super::{FileScan, Role, Site, SiteId, Subject, scan_as};
use crate::image::{Pin, Reference};
use crate::text::{Splice, Text};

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
    #[error(
        "{path}:{line}: no pause comment can be written here; give the site a policy with \
         `pause: true` in .tagpin.yaml"
    )]
    NoRoomForMarker { path: String, line: u32 },
    #[error(
        "{path}:{line}: its pause marker is not in a form that tagpin edits; delete it by hand"
    )]
    MarkerNotRemoved { path: String, line: u32 },
    #[error("{path}:{line}: its marker pauses other images too; move or delete that by hand")]
    MarkerShared { path: String, line: u32 },
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// The file with all `edits` made. A second scan has shown that exactly those sites changed, to
/// those pins.
///
/// The edits' sites are settled ones. They may come from a scan that was made before other sites of
/// the file were edited.
pub fn apply(path: &str, bytes: &[u8], edits: &[Edit]) -> Result<Vec<u8>, Error> {
    apply_to_scanned(path, bytes, None, edits)
}

/// As [`apply`], but spares the first scan if the caller has it. `known_scan` must be what
/// [`scan`](super::scan) gives for these very bytes.
pub fn apply_to_scanned(
    path: &str,
    bytes: &[u8],
    known_scan: Option<&FileScan>,
    edits: &[Edit],
) -> Result<Vec<u8>, Error> {
    if edits
        .iter()
        .any(|edit| edit.site.locked_version().is_some())
    {
        return super::chart_lock::apply(path, bytes, edits);
    }
    let role = edits.iter().find_map(|edit| edit.site.role.as_ref());
    let mut version = match known_scan {
        Some(known) if role.is_none() => {
            let scan = FileScan {
                sites: known.sites.clone(),
                problems: known.problems.clone(),
                ..FileScan::default()
            };
            Version::of_scan(path, bytes.into(), role, scan)
        }
        _ => Version::new(path, bytes.into(), role),
    };
    let Sorted {
        mut by_site,
        additions,
    } = sort(&version, edits)?;

    // Lines are removed first, so that their keys are free for the other edits.
    let sites = version.scan.sites.iter().zip(&by_site);
    let removed = sites.filter(|(_, edit)| is_removal(edit.as_ref()));
    let removed: Vec<&Site> = removed.map(|(site, _)| &**site).collect();
    if !removed.is_empty() {
        version = whole_lines::remove(&version, &removed)?;
        by_site.retain(|edit| !is_removal(edit.as_ref()));
    }
    if by_site.iter().any(Option::is_some) {
        version = edit_in_place(&version, &by_site)?;
    }
    if !additions.is_empty() {
        version = whole_lines::add(&version, &additions)?;
    }
    Ok(version.bytes.into_owned())
}

/// The file before or after one step of a rewrite, with its scan.
struct Version<'a> {
    path: &'a str,
    bytes: Cow<'a, [u8]>,
    role: Option<&'a Arc<Role>>,
    scan: FileScan,
}

impl<'a> Version<'a> {
    fn new(path: &'a str, bytes: Cow<'a, [u8]>, role: Option<&'a Arc<Role>>) -> Self {
        let scan = scan_as(path, &bytes, role);
        Self::of_scan(path, bytes, role, scan)
    }

    fn of_scan(
        path: &'a str,
        bytes: Cow<'a, [u8]>,
        role: Option<&'a Arc<Role>>,
        mut scan: FileScan,
    ) -> Self {
        // A mention is a guess from the text around it, which an edit may well change.
        scan.sites.retain(|site| !site.is_mention);
        Self {
            path,
            bytes,
            role,
            scan,
        }
    }

    /// The version that these changes of this one's `text` lead to.
    fn spliced(&self, text: &Text, splices: Vec<Splice>) -> Result<Self, Error> {
        let bytes = text.spliced(splices).ok_or_else(|| self.conflict())?;
        self.followed_by(bytes)
    }

    /// The version with these bytes, unless it has a problem that this one has not.
    fn followed_by(&self, bytes: Vec<u8>) -> Result<Self, Error> {
        let next = Self::new(self.path, bytes.into(), self.role);
        if let Some(new_problem) = next.scan.problems.get(self.scan.problems.len()) {
            return Err(Error::Unreadable {
                path: self.path.into(),
                problem: new_problem.message.clone(),
            });
        }
        Ok(next)
    }

    fn stale(&self, site: &Site) -> Error {
        Error::Stale {
            path: self.path.into(),
            line: site.line,
        }
    }

    fn conflict(&self) -> Error {
        let path = self.path.into();
        Error::Conflict { path }
    }

    fn unverified(&self) -> Error {
        let path = self.path.into();
        Error::Unverified { path }
    }
}

/// The edits of a file, matched with its sites.
struct Sorted<'a> {
    /// For each site of the file's scan, its edit if it has one.
    by_site: Vec<Option<Edit<'a>>>,
    /// The edits that add a pin's line.
    additions: Vec<Edit<'a>>,
}

fn sort<'a>(version: &Version, edits: &[Edit<'a>]) -> Result<Sorted<'a>, Error> {
    let sites = &version.scan.sites;
    let ids = sites.iter().map(|site| site.id());
    let positions: HashMap<SiteId, usize> = ids.zip(0..).collect();
    let mut sorted = Sorted {
        by_site: vec![None; sites.len()],
        additions: Vec::new(),
    };
    for edit in edits {
        let site = edit.site;
        let Subject::Image(image) = &site.subject else {
            return Err(Error::NotPinnable {
                path: version.path.into(),
                line: site.line,
            });
        };
        if let Some(DefaultPin::New(_)) = site.default_pin() {
            sorted.additions.push(*edit);
            continue;
        }
        check_upkeep(edit, image).map_err(|cause| Refusal {
            path: version.path.into(),
            line: site.line,
            cause,
        })?;
        let position = *positions
            .get(&site.id())
            .ok_or_else(|| version.stale(site))?;
        if !site.is_unchanged_in(&sites[position]) {
            return Err(version.stale(site));
        }
        let earlier = sorted.by_site[position].get_or_insert(*edit);
        if !ask_for_the_same(earlier, edit) {
            return Err(version.conflict());
        }
    }
    Ok(sorted)
}

fn upkeep_of<'a>(edit: &Edit<'a>) -> Option<&'a Upkeep> {
    edit.site.written_pin().map(|pin| &pin.upkeep)
}

fn is_removal(edit: Option<&Edit>) -> bool {
    edit.and_then(upkeep_of) == Some(&Upkeep::Remove)
}

fn ask_for_the_same(one: &Edit, other: &Edit) -> bool {
    upkeep_of(one) == upkeep_of(other) && (one.to == other.to || is_removal(Some(one)))
}

/// Checks that the edit of a default image's pin, if it is one, asks for what its line can take.
fn check_upkeep(edit: &Edit, image: &Reference) -> Result<(), RefusalCause> {
    match upkeep_of(edit) {
        None | Some(Upkeep::Remove) => Ok(()),
        Some(_) if edit.to.tag != image.tag_or_latest() => {
            Err(RefusalCause::OtherTag(edit.to.tag.to_string()))
        }
        Some(Upkeep::Renew(version)) => default_pins::check_version(version),
        Some(Upkeep::Keep) => Ok(()),
    }
}

/// The file with the edits made that change a site where it stands.
fn edit_in_place<'a>(before: &Version<'a>, by_site: &[Option<Edit>]) -> Result<Version<'a>, Error> {
    let text = Text::decode(&before.bytes);
    let pin_file = PinFile::if_marked(text.as_str());
    let mut splices = Vec::new();
    for (present, edit) in before.scan.sites.iter().zip(by_site) {
        let Some(Edit { site, to }) = edit else {
            continue;
        };
        if let Some(file) = &pin_file {
            file.check_inserted_key(site, present)?;
        }
        splices.extend(
            site.splices(present, to)
                .ok_or_else(|| before.stale(site))?,
        );
    }
    if let Some(file) = &pin_file {
        splices.extend(file.unmarking(&splices));
    }
    let after = before.spliced(&text, splices)?;
    verify(before, &after, by_site)?;
    Ok(after)
}

/// Checks that the scans from `before` and `after` the edits differ in those edits alone.
fn verify(before: &Version, after: &Version, by_site: &[Option<Edit>]) -> Result<(), Error> {
    let old_sites = &before.scan.sites;
    let new_sites = &after.scan.sites;
    if old_sites.len() != new_sites.len() {
        return Err(before.unverified());
    }
    for (position, (old, new)) in old_sites.iter().zip(new_sites).enumerate() {
        let is_as_intended = match by_site.get(position) {
            Some(Some(edit)) => is_edited_as_asked(edit, old, new),
            _ => is_untouched(old, new),
        };
        let has_same_workload = old.workload == new.workload && old.immutable == new.immutable;
        if !is_as_intended || !has_same_workload {
            return Err(before.unverified());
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
