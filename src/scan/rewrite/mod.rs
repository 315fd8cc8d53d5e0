//! Writes pins into a file's bytes, and proves that nothing else changed.

use std::collections::HashMap;

use super::{FileScan, Site, SiteId, Subject};
use crate::image::Pin;
use crate::scan;
use crate::text::Text;

#[cfg(test)]
mod tests;

/// A site and what it should hold.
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
        "{path}: two edits disagree about one place, so none was made; give each image a value of its own"
    )]
    Conflict { path: String },
    #[error("{path}: not edited, because the result would be refused: {problem}")]
    Unreadable { path: String, problem: String },
    #[error(
        "{path}: not edited, because the result did not read back as intended; pin it by hand and report this"
    )]
    Unverified { path: String },
}

/// The file with all `edits` made, after a second scan has shown that exactly those sites changed, to those values.
///
/// The sites are settled ones, and may come from a scan made before other sites of the file were edited.
pub fn apply(path: &str, bytes: &[u8], edits: &[Edit]) -> Result<Vec<u8>, Error> {
    let before = scan::scan(path, bytes);
    let present_sites: HashMap<SiteId, _> =
        before.sites.iter().map(|site| (site.id(), site)).collect();
    let conflict = || Error::Conflict { path: path.into() };
    let mut made = HashMap::new();
    let mut splices = Vec::new();
    for &edit @ Edit { site, to } in edits {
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
        let present = present_sites
            .get(&site.id())
            .filter(|present| site.is_still(present))
            .ok_or_else(stale)?;
        match made.insert(site.id(), edit) {
            None => splices.extend(site.splices(present, to).ok_or_else(stale)?),
            Some(earlier) if earlier.to == to => {}
            Some(_) => return Err(conflict()),
        }
    }
    let result = Text::decode(bytes).spliced(splices).ok_or_else(conflict)?;
    verify(path, &before, &scan::scan(path, &result), &made)?;
    Ok(result)
}

fn verify(
    path: &str,
    before: &FileScan,
    after: &FileScan,
    made: &HashMap<SiteId, Edit>,
) -> Result<(), Error> {
    if let Some(problem) = after.problems.get(before.problems.len()) {
        return Err(Error::Unreadable {
            path: path.into(),
            problem: problem.message.clone(),
        });
    }
    // What could not be understood is quoted in the report, and a marker may have made a site within that text.
    let is_mere_quote = |site: &Site| matches!(site.subject, Subject::Skipped { image: None, .. });
    let is_as_intended = |old: &Site, new: &Site| {
        let subject_fits = match made.get(&old.id()) {
            Some(edit) => edit.site.took(edit.to, old, new),
            None => old.is_still(new) || (is_mere_quote(old) && is_mere_quote(new)),
        };
        // Some formats know a reference only by its tag, so one that gains a tag may pass to them.
        let gains_tag = made.contains_key(&old.id())
            && old.subject.image().is_some_and(|it| it.tag().is_none());
        let format_fits = old.format == new.format || gains_tag;
        subject_fits
            && format_fits
            && (&old.workload, old.immutable) == (&new.workload, new.immutable)
    };
    let same_count = before.sites.len() == after.sites.len();
    if same_count
        && before
            .sites
            .iter()
            .zip(&after.sites)
            .all(|(old, new)| is_as_intended(old, new))
    {
        Ok(())
    } else {
        Err(Error::Unverified { path: path.into() })
    }
}
