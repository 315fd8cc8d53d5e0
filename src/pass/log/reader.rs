//! Reads files' histories, fetching only as deep as that needs.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::commits::{Log, Reading};
use crate::failure::Failure;
use crate::history::{FileHistory, ObjectId};
use crate::outside::git::{Error, Remote, Tip, checkout};
use crate::pass::error::PassError;
use crate::survey::Survey;

/// How many first-parent commits are searched for rollbacks.
const WINDOW: u32 = 1000;
/// The depths that are tried to close the gap to a line that was read before. The last spans the whole window.
const DEPTHS: [u32; 3] = [16, 128, WINDOW + 1];

/// A history for each of the `paths`, or why there is none. The only error is a damaged cache.
pub async fn read_from_remote(
    remote: &Remote,
    tip: &Tip,
    log: &mut Log,
    survey: &Arc<Survey>,
    merges: &Arc<HashSet<ObjectId>>,
    paths: &[Arc<str>],
) -> Result<Vec<Result<FileHistory, Failure>>, Error> {
    let failure: Failure = match from_remote(remote, tip, log, survey, merges, paths).await {
        Ok(Some(histories)) => return Ok(histories.into_iter().map(Ok).collect()),
        Ok(None) => PassError::HistoryNotSent.into(),
        Err(error) if error.is_damaged_cache() => return Err(error),
        Err(error) => PassError::ReadHistory(error).into(),
    };
    Ok(vec![Err(failure); paths.len()])
}

/// A checkout may have no commit, or be a partial clone. A person reads the result, so that stops nothing.
pub fn read_from_checkout(root: &Path, survey: &Survey, paths: &[Arc<str>]) -> Vec<FileHistory> {
    let head = checkout::root(root).and_then(|_| checkout::resolve(root, "HEAD").ok());
    let read = head.map(|head| {
        checkout::with_store(root, |store| {
            from_store(
                &mut Log::default(),
                Reading {
                    store,
                    survey,
                    merges: &HashSet::new(),
                },
                head,
                paths,
                true,
            )
        })
    });
    let read = read
        .transpose()
        .inspect_err(|error| tracing::warn!("rollbacks are not looked for: {error}"));
    read.ok()
        .flatten()
        .flatten()
        .unwrap_or_else(|| vec![FileHistory::default(); paths.len()])
}

async fn from_remote(
    remote: &Remote,
    tip: &Tip,
    log: &mut Log,
    survey: &Arc<Survey>,
    merges: &Arc<HashSet<ObjectId>>,
    paths: &[Arc<str>],
) -> Result<Option<Vec<FileHistory>>, Error> {
    let mut depths = DEPTHS[if log.is_empty() { DEPTHS.len() - 1 } else { 0 }..].iter();
    let mut has_branches = false;
    loop {
        let (mut taken, commit, is_last) = (std::mem::take(log), tip.commit, depths.len() == 0);
        let (survey, merges, paths) = (Arc::clone(survey), Arc::clone(merges), paths.to_vec());
        let work = remote.with_store(move |store| {
            let reading = Reading {
                store,
                survey: &survey,
                merges: &merges,
            };
            Ok((
                from_store(&mut taken, reading, commit, &paths, is_last)?,
                taken,
            ))
        });
        let histories;
        (histories, *log) = work.await?;
        let Some(histories) = histories else {
            let Some(depth) = depths.next() else {
                return Ok(None);
            };
            remote.deepen(tip, *depth).await?;
            continue;
        };
        // A whole first-parent line says nothing of the branches that it merges.
        let wanted = histories
            .iter()
            .filter_map(|history| history.wants_depth)
            .max()
            .filter(|_| !has_branches);
        let Some(depth) = wanted else {
            return Ok(Some(histories));
        };
        let branch = (format!("refs/heads/{}", tip.branch), tip.commit);
        remote
            .fetch_refs(&[branch], depth.try_into().unwrap_or(WINDOW))
            .await?;
        has_branches = true;
    }
}

/// `None` if a deeper fetch is needed. With `is_all_there_is`, a line that ends early is taken as it is: the
/// repository is itself shallow.
fn from_store(
    log: &mut Log,
    reading: Reading,
    tip: ObjectId,
    paths: &[Arc<str>],
    is_all_there_is: bool,
) -> Result<Option<Vec<FileHistory>>, Error> {
    if !log.follow(reading.store, tip, WINDOW as usize, false)? {
        if !is_all_there_is {
            return Ok(None);
        }
        *log = Log::default();
        log.follow(reading.store, tip, WINDOW as usize, false)?;
    }
    paths
        .iter()
        .map(|path| log.history(reading, path, 0))
        .collect()
}
