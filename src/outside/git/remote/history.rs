//! Fetches more than the tip: other refs, and the tracked branch's older commits.

use super::call::RemoteCall;
use super::{Remote, depth};
use crate::config::remote::Address;
use crate::history::ObjectId;
use crate::outside::git::cache::Cache;
use crate::outside::git::error::Cause;
use crate::outside::git::transport::{ListedRef, RefsFound};
use crate::outside::git::{Error, Tip};

/// How many commits a branch may gain between the listing of its tip and the download of its
/// history. A server counts depth from where the branch stands now.
const SPARE_DEPTH: u32 = 64;

impl Remote {
    /// Downloads these refs, given by their full names, `depth` commits deep. It makes no request
    /// if the cache has all that.
    pub async fn fetch_refs(&self, refs: &[(String, ObjectId)], depth: u32) -> Result<(), Error> {
        let refs = refs.to_vec();
        let depth = depth.max(1);
        self.retry_with_cache(move |call, cache| fetch_incomplete_refs(call, cache, &refs, depth))
            .await
    }

    /// Downloads the newest commit of every branch, and gives those commits.
    pub async fn fetch_all_branches(&self) -> Result<Vec<ObjectId>, Error> {
        let listing = self.retry_with_cache(|call, cache| call.transport()?.list_for_fetch(cache));
        let mut branches = Vec::from_iter(listing.await?.ids);
        branches.retain(|(name, _)| name.starts_with("refs/heads/"));
        self.fetch_refs(&branches, 1).await?;
        Ok(branches.into_iter().map(|(_, head)| head).collect())
    }

    /// Makes the cache hold the last `depth` first-parent commits, or as many as the remote has.
    pub async fn deepen(&self, tip: &Tip, depth: u32) -> Result<(), Error> {
        let mut deepening = Deepening {
            branch: format!("refs/heads/{}", tip.branch),
            tip: tip.commit,
            wanted_depth: depth,
            last_request: 0,
            deepest_request: depth,
        };
        loop {
            let step = self.retry_with_cache(move |call, cache| deepening.step(call, cache));
            match step.await? {
                Progress::Finished => return Ok(()),
                Progress::Unfinished(next) => deepening = next,
            }
        }
    }
}

/// Downloads the refs that the cache lacks. If one has moved meanwhile, a second and deeper
/// download looks for the wanted commit below its new tip.
fn fetch_incomplete_refs(
    call: &RemoteCall,
    cache: &Cache,
    refs: &[ListedRef],
    depth: u32,
) -> Result<(), Error> {
    let mut wanted = cache.read(|store| depth::incomplete_refs(store, refs, depth))?;
    for request in [depth, depth.saturating_add(SPARE_DEPTH)] {
        if wanted.is_empty() {
            return Ok(());
        }
        let found = call.transport()?.fetch_refs(cache, &wanted, request)?;
        if found == RefsFound::AsListed {
            return Ok(());
        }
        wanted = cache.read(|store| depth::incomplete_refs(store, &wanted, depth))?;
    }
    match wanted.first() {
        Some((name, _)) => Err(moved_error(call, name)),
        None => Ok(()),
    }
}

/// How far [`Remote::deepen`] has come. Each step asks for more history than the one before, until
/// no commit is missing.
#[derive(Clone)]
struct Deepening {
    /// The tracked branch's full name.
    branch: String,
    tip: ObjectId,
    wanted_depth: u32,
    /// The depth that the last download asked for, or 0 before the first.
    last_request: u32,
    /// The most that a download may ask for. It is more than is wanted once the branch has moved.
    deepest_request: u32,
}

enum Progress {
    Finished,
    Unfinished(Deepening),
}

impl Deepening {
    /// Makes at most one download.
    fn step(mut self, call: &RemoteCall, cache: &Cache) -> Result<Progress, Error> {
        let Some(gap) = self.first_gap(cache)? else {
            return Ok(Progress::Finished);
        };
        let has_used_spare_depth = self.last_request > self.wanted_depth;
        if has_used_spare_depth {
            return Err(moved_error(call, &self.branch));
        }

        let request = if cache.has_history() {
            depth::next_request(gap, self.last_request).min(self.deepest_request)
        } else {
            self.deepest_request
        };
        let refs = [(self.branch.clone(), self.tip)];
        let found = call.transport()?.fetch_refs(cache, &refs, request)?;
        let is_finished = found == RefsFound::AsListed && request >= self.wanted_depth;
        if is_finished {
            self.check_nothing_is_lost(call, cache)?;
        }
        cache.mark_has_history()?;
        if is_finished {
            return Ok(Progress::Finished);
        }

        self.last_request = request;
        if found == RefsFound::Moved {
            self.deepest_request = self.wanted_depth.saturating_add(SPARE_DEPTH);
        }
        Ok(Progress::Unfinished(self))
    }

    fn first_gap(&self, cache: &Cache) -> Result<Option<u32>, Error> {
        cache.read(|store| depth::first_gap(store, self.tip, self.wanted_depth))
    }

    /// A gap that remains after a full download is a commit that the cache has lost, because a
    /// server does not send again what we once had. A history that is cut short would hide
    /// rollbacks, so that counts as damage.
    fn check_nothing_is_lost(&self, call: &RemoteCall, cache: &Cache) -> Result<(), Error> {
        let Some(gap) = self.first_gap(cache)? else {
            return Ok(());
        };
        // A repository on this machine may be shallow itself. No other can be: libgit2 cannot list
        // the refs of a shallow server.
        if matches!(call.settings.url.address(), Address::Local(_)) {
            return Ok(());
        }
        let cause = Cause::from_text(format!("it lacks the commit {gap} below the tip"));
        Err(Error::DamagedCache(cause))
    }
}

fn moved_error(call: &RemoteCall, name: &str) -> Error {
    Error::Moved {
        url: call.settings.url.to_string(),
        name: name.into(),
    }
}
