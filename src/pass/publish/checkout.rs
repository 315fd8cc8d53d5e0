//! Writes a plan's updates to the files of a checkout on disk.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use super::files::{RewrittenFile, fail_files, rewrite_updates};
use crate::decide::{Plan, PlanEntry};
use crate::pass::error::PassError;
use crate::pass::tree::Checkout;

/// Replaces each file that the plan updates.
///
/// A disk cannot replace several files in one step. If one fails, the change sets that reach into
/// it are taken out of the files that were written before it.
pub fn write_to_checkout(mut plan: Plan, checkout: &Checkout) -> Plan {
    let mut written: HashMap<Arc<str>, RewrittenFile> = HashMap::new();
    loop {
        let read_original = |path: &str| match written.get(path) {
            Some(file) => Ok::<_, Infallible>(file.before.clone()),
            // A file that has gone since it was scanned no longer fits its edits, and fails for
            // that.
            None => Ok(checkout.read(path).unwrap_or_default()),
        };
        let Ok((rewritten_plan, files)) = rewrite_updates(plan, read_original);

        let mut written_earlier = std::mem::take(&mut written);
        let mut failures = HashMap::new();
        for file in files {
            let earlier = written_earlier.remove(&file.path);
            if earlier.is_none_or(|earlier| earlier.after != file.after)
                && let Err(error) = checkout.replace(&file.path, &file.after)
            {
                failures.insert(file.path, PassError::ReplaceFile(error).into());
                continue;
            }
            written.insert(Arc::clone(&file.path), file);
        }
        // What is left has lost all its updates since it was written.
        for file in written_earlier.values() {
            if let Err(error) = checkout.replace(&file.path, &file.before) {
                tracing::error!(
                    "cannot take the edits out of {} again: {error}; restore it with git",
                    file.path
                );
            }
        }

        if failures.is_empty() {
            return rewritten_plan;
        }
        plan = fail_files(rewritten_plan, PlanEntry::is_update, &failures);
    }
}
