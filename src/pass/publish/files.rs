//! Applies a plan's updates to the bytes of its files.

use std::sync::Arc;

use crate::decide::{Outcome, Plan};
use crate::report::diff;
use crate::scan::rewrite::{self, Edit};

/// One file with all its updates made.
pub struct Rewritten {
    pub path: Arc<str>,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
    /// The plan's entries that were written.
    pub entries: Vec<usize>,
}

/// Rewrites the files of these updates, which are in the plan's order. The sites of a file that cannot be
/// rewritten fail, and the others go on.
pub fn rewrite_files<E>(
    plan: &mut Plan,
    updates: Vec<usize>,
    read: impl FnMut(&str) -> Result<Vec<u8>, E>,
) -> Result<Vec<Rewritten>, E> {
    rewrite_each(plan, updates, read).collect()
}

/// The same, a file at a time, for a caller that need not hold them all.
pub(super) fn rewrite_each<E>(
    plan: &mut Plan,
    updates: Vec<usize>,
    mut read: impl FnMut(&str) -> Result<Vec<u8>, E>,
) -> impl Iterator<Item = Result<Rewritten, E>> {
    let same_file = |a: &usize, b: &usize| plan.entries[*a].site.path == plan.entries[*b].site.path;
    let by_file: Vec<Vec<usize>> = updates.chunk_by(same_file).map(Vec::from).collect();
    let mut rewrite = move |entries: Vec<usize>| {
        let path = Arc::clone(&plan.entries[entries[0]].site.path);
        let before = read(&path)?;
        match apply(plan, &path, &before, &entries) {
            Ok(after) => {
                return Ok(Some(Rewritten {
                    path,
                    before,
                    after,
                    entries,
                }));
            }
            Err(error) => plan.overrule(entries, Outcome::Failed, &error.to_string()),
        }
        Ok(None)
    };
    by_file
        .into_iter()
        .filter_map(move |entries| rewrite(entries).transpose())
}

pub fn diff_of(files: &[Rewritten]) -> String {
    files
        .iter()
        .map(|file| diff::unified(&file.path, &file.before, &file.after))
        .collect()
}

pub(super) fn apply(
    plan: &Plan,
    path: &str,
    bytes: &[u8],
    entries: &[usize],
) -> Result<Vec<u8>, rewrite::Error> {
    let entries = entries.iter().map(|index| &plan.entries[*index]);
    let edits: Vec<Edit> = entries
        .filter_map(|entry| {
            Some(Edit {
                site: &entry.site,
                to: entry.decision.update()?,
            })
        })
        .collect();
    rewrite::apply(path, bytes, &edits)
}
