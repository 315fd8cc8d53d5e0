//! Applies a plan's updates to the bytes of its files.

use std::sync::Arc;

use crate::plan::Plan;
use crate::policy::Outcome;
use crate::rewrite::{self, Edit};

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
    mut read: impl FnMut(&str) -> Result<Vec<u8>, E>,
) -> Result<Vec<Rewritten>, E> {
    let updates: Vec<(Arc<str>, usize)> =
        updates.into_iter().map(|index| (Arc::clone(&plan.entries[index].site.path), index)).collect();
    let mut files = Vec::new();
    for in_file in updates.chunk_by(|a, b| a.0 == b.0) {
        let path = Arc::clone(&in_file[0].0);
        let entries: Vec<usize> = in_file.iter().map(|(_, index)| *index).collect();
        let before = read(&path)?;
        match apply(plan, &path, &before, &entries) {
            Ok(after) => files.push(Rewritten { path, before, after, entries }),
            Err(error) => plan.overrule(entries, Outcome::Failed, &error.to_string()),
        }
    }
    Ok(files)
}

pub(super) fn apply(plan: &Plan, path: &str, bytes: &[u8], entries: &[usize]) -> Result<Vec<u8>, rewrite::Error> {
    let entries = entries.iter().map(|index| &plan.entries[*index]);
    let edits: Vec<Edit> =
        entries.filter_map(|entry| Some(Edit { site: &entry.site, to: entry.decision.update()? })).collect();
    rewrite::apply(path, bytes, &edits)
}
