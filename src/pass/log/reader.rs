//! Reads the histories of files from a remote or a checkout, fetching only as deep as that needs.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::commits::{Extent, Log, RootFiles};
use super::context::LogContext;
use super::file_history;
use crate::failure::Failure;
use crate::history::{FileHistory, ObjectId};
use crate::outside::git::{Error, Remote, Tip, checkout};
use crate::pass::error::PassError;
use crate::survey::Survey;

/// How many first-parent commits are searched for rollbacks.
const SEARCHED_COMMITS: u32 = 1000;
/// The depth of a fetch that brings all those commits, and the parent of the oldest.
const FULL_DEPTH: u32 = SEARCHED_COMMITS + 1;
/// The depths that are tried in turn to close the gap between the tip and a log from an earlier
/// pass.
const GROWING_DEPTHS: [u32; 3] = [16, 128, FULL_DEPTH];

/// What to do if the store has fewer commits than are searched.
#[derive(Clone, Copy)]
enum IfShallow {
    AskForMore,
    /// No fetch can bring more, because the repository is itself shallow.
    UseWhatIsThere,
}

/// A history for each of the `paths`, or why there is none. The only error is a damaged cache.
///
/// `own_merges` are the commits that merged tagpin's own pull requests.
pub async fn read_from_remote(
    remote: &Remote,
    tip: &Tip,
    log: &mut Log,
    survey: &Arc<Survey>,
    own_merges: &Arc<HashSet<ObjectId>>,
    paths: &[Arc<str>],
) -> Result<Vec<Result<FileHistory, Failure>>, Error> {
    let request = HistoryRequest {
        remote,
        tip,
        survey,
        own_merges,
        paths,
    };
    let failure: Failure = match request.fetch_and_read(log).await {
        Ok(Some(histories)) => return Ok(histories.into_iter().map(Ok).collect()),
        Ok(None) => PassError::HistoryNotSent.into(),
        Err(error) if error.is_damaged_cache() => return Err(error),
        Err(error) => PassError::ReadHistory(error).into(),
    };
    Ok(vec![Err(failure); paths.len()])
}

/// A history for each of the `paths`. They are empty if the log cannot be read, as in a partial
/// clone or a checkout with no commit. That stops nothing, because a person reviews the result.
pub fn read_from_checkout(root: &Path, survey: &Survey, paths: &[Arc<str>]) -> Vec<FileHistory> {
    let empty_histories = || vec![FileHistory::default(); paths.len()];
    if checkout::root(root).is_none() {
        return empty_histories();
    }
    let Ok(head) = checkout::resolve(root, "HEAD") else {
        return empty_histories();
    };
    let histories = checkout::with_store(root, |store| {
        let context = LogContext {
            store,
            survey,
            own_merges: &HashSet::new(),
        };
        let mut log = Log::default();
        read_from_store(&mut log, context, head, paths, IfShallow::UseWhatIsThere)
    });
    match histories {
        Ok(histories) => histories.unwrap_or_else(empty_histories),
        Err(error) => {
            tracing::warn!("rollbacks are not looked for: {error}");
            empty_histories()
        }
    }
}

/// The arguments of [`read_from_remote`], which stay the same from one fetch to the next.
struct HistoryRequest<'a> {
    remote: &'a Remote,
    tip: &'a Tip,
    survey: &'a Arc<Survey>,
    own_merges: &'a Arc<HashSet<ObjectId>>,
    paths: &'a [Arc<str>],
}

impl HistoryRequest<'_> {
    /// Reads the histories, and fetches deeper for as long as commits are missing. `None` if the
    /// deepest fetch did not bring them.
    async fn fetch_and_read(&self, log: &mut Log) -> Result<Option<Vec<FileHistory>>, Error> {
        let mut untried_depths: &[u32] = if log.is_empty() {
            &[FULL_DEPTH]
        } else {
            &GROWING_DEPTHS
        };
        let mut has_fetched_merged_branches = false;
        loop {
            let if_shallow = if untried_depths.is_empty() {
                IfShallow::UseWhatIsThere
            } else {
                IfShallow::AskForMore
            };
            let Some(histories) = self.read_from_cache(log, if_shallow).await? else {
                let Some((depth, deeper)) = untried_depths.split_first() else {
                    return Ok(None);
                };
                self.remote.deepen(self.tip, *depth).await?;
                untried_depths = deeper;
                continue;
            };
            // Even with every first-parent commit there, the branches that they merge may be
            // missing.
            let wanted_depths = histories.iter().filter_map(|history| history.wants_depth);
            match wanted_depths.max() {
                Some(depth) if !has_fetched_merged_branches => {
                    self.fetch_merged_branches(depth).await?;
                    has_fetched_merged_branches = true;
                }
                _ => return Ok(Some(histories)),
            }
        }
    }

    /// Runs [`read_from_store`] on the remote's cache. That happens on another thread, so the log
    /// is moved there and back.
    async fn read_from_cache(
        &self,
        log: &mut Log,
        if_shallow: IfShallow,
    ) -> Result<Option<Vec<FileHistory>>, Error> {
        let mut moved_log = std::mem::take(log);
        let tip = self.tip.commit;
        let survey = Arc::clone(self.survey);
        let own_merges = Arc::clone(self.own_merges);
        let paths = self.paths.to_vec();
        let reading = self.remote.with_store(move |store| {
            let context = LogContext {
                store,
                survey: &survey,
                own_merges: &own_merges,
            };
            let histories = read_from_store(&mut moved_log, context, tip, &paths, if_shallow)?;
            Ok((histories, moved_log))
        });
        let (histories, updated_log) = reading.await?;
        *log = updated_log;
        Ok(histories)
    }

    async fn fetch_merged_branches(&self, depth: usize) -> Result<(), Error> {
        let branch = (format!("refs/heads/{}", self.tip.branch), self.tip.commit);
        let depth = depth.try_into().unwrap_or(SEARCHED_COMMITS);
        self.remote.fetch_refs(&[branch], depth).await?;
        Ok(())
    }
}

/// A history for each of the `paths`. `None` if a deeper fetch is needed.
fn read_from_store(
    log: &mut Log,
    context: LogContext,
    tip: ObjectId,
    paths: &[Arc<str>],
    if_shallow: IfShallow,
) -> Result<Option<Vec<FileHistory>>, Error> {
    let max_commits = SEARCHED_COMMITS as usize;
    if log.update(context.store, tip, max_commits, RootFiles::Skip)? == Extent::CutShort {
        match if_shallow {
            IfShallow::AskForMore => return Ok(None),
            IfShallow::UseWhatIsThere => {
                // Only an empty log accepts a list of commits that is cut short.
                *log = Log::default();
                log.update(context.store, tip, max_commits, RootFiles::Skip)?;
            }
        }
    }
    let mut histories = Vec::with_capacity(paths.len());
    for path in paths {
        let Some(history) = file_history::read(log, context, path, 0)? else {
            return Ok(None);
        };
        histories.push(history);
    }
    Ok(Some(histories))
}
