//! Applies a plan's updates to the bytes of its files.

use std::collections::HashMap;
use std::sync::Arc;

use crate::decide::{Plan, PlanEntry, Withdrawal};
use crate::failure::Failure;
use crate::outside::git::Store;
use crate::pass::error::PassError;
use crate::pass::tree::CommitScanner;
use crate::report::diff;
use crate::scan::FileScan;
use crate::scan::rewrite::{self, Edit};

/// One file with all its updates made.
pub struct RewrittenFile {
    pub path: Arc<str>,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// Rewrites every file that the plan updates, in memory. `read` gives a file's present bytes.
pub fn rewrite_updates<E>(
    plan: Plan,
    read: impl FnMut(&str) -> Result<Vec<u8>, E>,
) -> Result<(Plan, Vec<RewrittenFile>), E> {
    let scanner = CommitScanner::default();
    rewrite_and_keep(plan, PlanEntry::is_update, &[], &scanner, read, Ok)
}

/// Rewrites the files of the `wanted` updates, and hands each to `keep` at once, so that they need
/// not all be in memory together. Those files also get the `earlier` updates that are theirs. A
/// file that `scanner` knows is not scanned before its edits.
///
/// The updates of a file that cannot be rewritten fail, and take their change sets with them. Those
/// may reach into files that are done already, so the work then starts again.
pub(super) fn rewrite_and_keep<Kept, E>(
    mut plan: Plan,
    wanted: fn(&PlanEntry) -> bool,
    earlier: &[PlanEntry],
    scanner: &CommitScanner,
    mut read: impl FnMut(&str) -> Result<Vec<u8>, E>,
    mut keep: impl FnMut(RewrittenFile) -> Result<Kept, E>,
) -> Result<(Plan, Vec<Kept>), E> {
    loop {
        let mut kept = Vec::new();
        let mut failures = HashMap::new();
        let updates: Vec<&PlanEntry> = plan.updates().filter(|entry| wanted(entry)).collect();
        for in_file in updates.chunk_by(|a, b| a.site.path == b.site.path) {
            let path = Arc::clone(&in_file[0].site.path);
            let before = read(&path)?;
            let mut edits = in_file.to_vec();
            edits.extend(earlier.iter().filter(|entry| entry.site.path == path));
            let known_scan = scanner.known_scan(&path, Store::blob_id(&before));
            match apply(&path, &before, known_scan, &edits) {
                Ok(after) => kept.push(keep(RewrittenFile {
                    path,
                    before,
                    after,
                })?),
                Err(error) => {
                    failures.insert(path, PassError::Rewrite(error).into());
                }
            }
        }
        if failures.is_empty() {
            return Ok((plan, kept));
        }
        plan = fail_files(plan, wanted, &failures);
    }
}

/// The plan without the `wanted` updates of the files that have a failure.
pub(super) fn fail_files(
    plan: Plan,
    wanted: fn(&PlanEntry) -> bool,
    failures: &HashMap<Arc<str>, Failure>,
) -> Plan {
    plan.withdrawing(|entry| {
        let failure = failures.get(&entry.site.path)?;
        wanted(entry).then(|| Withdrawal::Failed(failure.clone()))
    })
}

pub fn diff_of(files: &[RewrittenFile]) -> String {
    files
        .iter()
        .map(|file| diff::unified(&file.path, &file.before, &file.after))
        .collect()
}

/// The file with these updates made.
pub(super) fn apply(
    path: &str,
    bytes: &[u8],
    known_scan: Option<&FileScan>,
    updates: &[&PlanEntry],
) -> Result<Vec<u8>, rewrite::Error> {
    tracing::trace!(is_scanned = known_scan.is_some(), "rewriting {path}");
    rewrite::apply_to_scanned(path, bytes, known_scan, &edits_of(updates))
}

pub(super) fn edits_of<'a>(updates: &[&'a PlanEntry]) -> Vec<Edit<'a>> {
    let mut edits = Vec::new();
    for entry in updates {
        if let Some(to) = entry.decision.update() {
            edits.push(Edit {
                site: &entry.site,
                to,
            });
        }
    }
    edits
}
