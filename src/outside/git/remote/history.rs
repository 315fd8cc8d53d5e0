//! Fetching more than the tip.

use super::{Call, Reach, Remote};
use crate::config::remote::Address;
use crate::history::ObjectId;
use crate::outside::git::cache::Cache;
use crate::outside::git::{Error, Tip, depth};

/// How many commits a branch may gain between the listing of its tip and the download of its history.
const SPARE_DEPTH: u32 = 64;

impl Remote {
    /// Downloads these refs, given in full, `depth` commits deep. It makes no request if the cache has all that.
    pub async fn fetch_refs(&self, refs: &[(String, ObjectId)], depth: u32) -> Result<(), Error> {
        let (refs, depth) = (refs.to_vec(), depth.max(1));
        self.retrying(move |call, shelf| {
            shelf.using(&call.shared.settings, |cache| {
                call.fetch_refs(cache, &refs, depth)
            })
        })
        .await
    }

    /// Makes the cache hold the last `depth` first-parent commits, or as many as the remote has.
    pub async fn deepen(&self, tip: &Tip, depth: u32) -> Result<(), Error> {
        let (name, commit) = (format!("refs/heads/{}", tip.branch), tip.commit);
        let (mut asked, mut most) = (0, depth);
        loop {
            let name = name.clone();
            let step = self.retrying(move |call, shelf| {
                shelf.using(&call.shared.settings, |cache| {
                    let Some(gap) = cache.read(|store| depth::first_gap(store, commit, depth))?
                    else {
                        return Ok(None);
                    };
                    if asked > depth {
                        return Err(call.moved(&name));
                    }
                    let ask = if cache.has_history() {
                        depth::next_request(gap, asked).min(most)
                    } else {
                        most
                    };
                    let stood = call.download(cache, &[(name, commit)], ask)?;
                    if stood && ask >= depth {
                        call.check_whole(cache, commit, depth)?;
                    }
                    cache.note_history()?;
                    Ok(Some((ask, stood)))
                })
            });
            match step.await? {
                None => return Ok(()),
                Some((ask, true)) if ask >= depth => return Ok(()),
                Some((ask, stood)) => {
                    asked = ask;
                    most = if stood {
                        most
                    } else {
                        depth.saturating_add(SPARE_DEPTH)
                    };
                }
            }
        }
    }
}

impl Call {
    fn fetch_refs(
        &self,
        cache: &Cache,
        refs: &[(String, ObjectId)],
        depth: u32,
    ) -> Result<(), Error> {
        let mut wanted = cache.read(|store| depth::incomplete(store, refs, depth))?;
        for depth_to_ask in [depth, depth.saturating_add(SPARE_DEPTH)] {
            if wanted.is_empty() || self.download(cache, &wanted, depth_to_ask)? {
                return Ok(());
            }
            wanted = cache.read(|store| depth::incomplete(store, &wanted, depth))?;
        }
        wanted
            .first()
            .map_or(Ok(()), |(name, _)| Err(self.moved(name)))
    }

    /// Says whether every ref still stood where it was expected.
    fn download(
        &self,
        cache: &Cache,
        refs: &[(String, ObjectId)],
        depth: u32,
    ) -> Result<bool, Error> {
        match self.reach()? {
            Reach::Local(path) => {
                crate::outside::git::local::lend_objects(path, cache).map(|()| true)
            }
            Reach::Network(session) => session.fetch_refs(cache, refs, depth),
        }
    }

    /// A server does not send again what we once had, and a line that is cut short would hide rollbacks. Only a
    /// repository on this machine can be shallow itself: libgit2 cannot list the refs of any other that is.
    fn check_whole(&self, cache: &Cache, tip: ObjectId, depth: u32) -> Result<(), Error> {
        let is_local = matches!(self.shared.settings.url.address(), Address::Local(_));
        match cache.read(|store| depth::first_gap(store, tip, depth))? {
            Some(gap) if !is_local => Err(Error::DamagedCache(format!(
                "it lacks the commit {gap} below the tip"
            ))),
            _ => Ok(()),
        }
    }

    fn moved(&self, name: &str) -> Error {
        Error::Moved {
            url: self.shared.settings.url.to_string(),
            name: name.into(),
        }
    }
}
