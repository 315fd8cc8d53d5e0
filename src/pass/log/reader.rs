//! Reads the histories of files from a remote or a checkout, fetching only as deep as that needs.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::commits::{Extent, IfShallow, Log, RootFiles};
use super::context::LogContext;
use super::file_history::{FileCache, FileReader};
use super::saved::SavedHistories;
use crate::failure::Failure;
use crate::history::{FileHistory, ObjectId};
use crate::outside::git::{Error, Remote, Tip, checkout};
use crate::pass::error::PassError;
use crate::pass::tree::CommitScanner;
use crate::survey::Survey;

/// How many first-parent commits are searched for rollbacks.
const SEARCHED_COMMITS: u32 = 1000;
/// The depth of a fetch that brings all those commits, and the parent of the oldest.
const FULL_DEPTH: u32 = SEARCHED_COMMITS + 1;
/// The depths that are tried in turn to close the gap between the tip and a log from an earlier
/// pass.
const GROWING_DEPTHS: [u32; 3] = [16, 128, FULL_DEPTH];

/// How far the history of one branch has been read. The daemon keeps it between passes, so that a
/// pass reads only the commits and the versions of files that are new.
#[derive(Default)]
pub struct HistoryCache {
    log: Log,
    files: FileCache,
}

/// What came of reading from the commits that are at hand.
enum Reading {
    Done(Vec<FileHistory>),
    LacksCommits,
    LacksMergedBranches,
}

impl HistoryCache {
    /// Whether the branch, as it was last read, has lost a commit that was its tip at `seen_at`.
    pub fn has_dropped(&self, commit: ObjectId, seen_at: DateTime<Utc>) -> bool {
        self.log.has_dropped(commit, seen_at)
    }

    /// Frees the timelines of all files, and keeps the log. A later request reads them again.
    pub fn forget_files(&mut self) {
        self.files = FileCache::default();
    }
}

/// A history for each of the `paths`. They are empty if the log cannot be read, as in a partial
/// clone or a checkout with no commit. That stops nothing, because a person reviews the result.
pub fn read_from_checkout(
    root: &Path,
    survey: &Survey,
    own_merges: &HashSet<ObjectId>,
    paths: &[Arc<str>],
) -> Vec<FileHistory> {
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
            scanner: &CommitScanner::default(),
            saved: None,
            own_merges,
        };
        let mut cache = HistoryCache::default();
        read_from_store(&mut cache, context, head, paths, IfShallow::UseWhatIsThere)
    });
    match histories {
        Ok(Reading::Done(histories)) => histories,
        Ok(Reading::LacksCommits | Reading::LacksMergedBranches) => empty_histories(),
        Err(error) => {
            tracing::warn!("cannot read the history, so rollbacks are not detected: {error}");
            empty_histories()
        }
    }
}

/// What a pass wants to know of a remote's history. It stays the same from one fetch to the next.
pub struct HistoryRequest<'a> {
    pub remote: &'a Remote,
    pub tip: &'a Tip,
    pub survey: &'a Arc<Survey>,
    pub scanner: &'a CommitScanner,
    pub saved: Option<&'a Arc<SavedHistories>>,
    /// The commits that merged tagpin's own pull requests.
    pub own_merges: &'a Arc<HashSet<ObjectId>>,
    pub paths: &'a [Arc<str>],
}

impl HistoryRequest<'_> {
    /// A history for each of the `paths`, or why there is none. The only error is a damaged cache.
    pub async fn read(
        &self,
        cache: &mut HistoryCache,
    ) -> Result<Vec<Result<FileHistory, Failure>>, Error> {
        let failure: Failure = match self.fetch_and_read(cache).await {
            Ok(Some(histories)) => return Ok(histories.into_iter().map(Ok).collect()),
            Ok(None) => PassError::HistoryNotSent.into(),
            Err(error) if error.is_damaged_cache() => return Err(error),
            Err(error) => PassError::ReadHistory(error).into(),
        };
        Ok(vec![Err(failure); self.paths.len()])
    }

    /// Reads the histories, and fetches deeper for as long as commits are missing. `None` if the
    /// deepest fetch did not bring them.
    async fn fetch_and_read(
        &self,
        cache: &mut HistoryCache,
    ) -> Result<Option<Vec<FileHistory>>, Error> {
        let mut line_depths: &[u32] = if cache.log.is_empty() {
            &[FULL_DEPTH]
        } else {
            &GROWING_DEPTHS
        };
        let mut branch_depths: &[u32] = &GROWING_DEPTHS;
        let mut if_shallow = IfShallow::AskForMore;
        loop {
            let reading = self.read_from_cache(cache, if_shallow).await?;
            match reading {
                Reading::Done(histories) => return Ok(Some(histories)),
                _ if if_shallow == IfShallow::UseWhatIsThere => return Ok(None),
                Reading::LacksCommits => match line_depths.split_off_first() {
                    Some(depth) => self.remote.deepen(self.tip, *depth).await?,
                    None => if_shallow = self.fetch_merged_branches(&mut branch_depths).await?,
                },
                Reading::LacksMergedBranches => {
                    if_shallow = self.fetch_merged_branches(&mut branch_depths).await?;
                }
            }
        }
    }

    /// Runs [`read_from_store`] on the remote's git cache. That happens on another thread, so the
    /// `cache` is moved there and back.
    async fn read_from_cache(
        &self,
        cache: &mut HistoryCache,
        if_shallow: IfShallow,
    ) -> Result<Reading, Error> {
        let mut moved = std::mem::take(cache);
        let tip = self.tip.commit;
        let survey = Arc::clone(self.survey);
        let own_merges = Arc::clone(self.own_merges);
        let paths = self.paths.to_vec();
        let scanner = self.scanner.clone();
        let saved = match if_shallow {
            IfShallow::AskForMore => self.saved.cloned(),
            // A later process may get more of the log, and must then read it all.
            IfShallow::UseWhatIsThere => None,
        };
        let work = self.remote.with_store(move |store| {
            let context = LogContext {
                store,
                survey: &survey,
                scanner: &scanner,
                saved: saved.as_deref(),
                own_merges: &own_merges,
            };
            let reading = read_from_store(&mut moved, context, tip, &paths, if_shallow)?;
            Ok((reading, moved))
        });
        let (reading, updated) = work.await?;
        *cache = updated;
        Ok(reading)
    }

    /// Fetches by way of every parent, to the first of the `untried_depths`. Says what to do if
    /// that is not enough.
    async fn fetch_merged_branches(&self, untried_depths: &mut &[u32]) -> Result<IfShallow, Error> {
        let Some(depth) = untried_depths.split_off_first() else {
            return Ok(IfShallow::UseWhatIsThere);
        };
        let branch = (format!("refs/heads/{}", self.tip.branch), self.tip.commit);
        self.remote.fetch_refs(&[branch], *depth).await?;
        Ok(IfShallow::AskForMore)
    }
}

fn read_from_store(
    cache: &mut HistoryCache,
    context: LogContext,
    tip: ObjectId,
    paths: &[Arc<str>],
    if_shallow: IfShallow,
) -> Result<Reading, Error> {
    let HistoryCache { log, files } = cache;
    let max_commits = SEARCHED_COMMITS as usize;
    match log.update(context.store, tip, max_commits, RootFiles::Skip, if_shallow)? {
        Extent::CutShort if if_shallow == IfShallow::AskForMore => {
            return Ok(Reading::LacksCommits);
        }
        Extent::LacksBranches => return Ok(Reading::LacksMergedBranches),
        Extent::CutShort | Extent::Complete => {}
    }
    let mut reader = FileReader::new(log, context, files);
    let mut histories = Vec::with_capacity(paths.len());
    for path in paths {
        let Some(history) = reader.read(path)? else {
            return Ok(Reading::LacksCommits);
        };
        histories.push(history);
    }
    Ok(Reading::Done(histories))
}
