//! Fetches from a remote and pushes to it. Every call blocks.
//!
//! A [`Transport`] hands each operation to `local` for a path on this machine, or to `network` for
//! a server. `network` drives libgit2, with `http` or `ssh` for what is special to each protocol.
//! A push over HTTP goes without libgit2: `http_push` makes it, with the messages of `receive_pack`.
//! All of them share `refs` (what a remote lists), `swap` (what a push asks for) and `deadline`.

pub mod deadline;
pub mod http;
mod http_push;
mod local;
mod network;
mod receive_pack;
mod refs;
pub mod ssh;
mod swap;

use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Handle;

use self::deadline::Deadline;
use self::http::{HttpClient, HttpSession};
use self::network::{NetworkSession, Protocol};
pub use self::refs::RefListing;
use self::ssh::SshSession;
pub use self::swap::RefSwap;
use super::cache::Cache;
use super::settings::RemoteSettings;
use super::{Error, PushOutcome, Tip};
use crate::config::remote::Address;
use crate::history::ObjectId;

/// A ref's full name, and the commit at which it was last seen.
pub type ListedRef = (String, ObjectId);

/// Whether the refs of a download still stood where they were last seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RefsFound {
    AsListed,
    /// At least one ref has moved or is gone, so the download may lack the wanted commits.
    Moved,
}

/// The way to one remote, for one operation. It must be used on the thread that opened it.
pub struct Transport<'a> {
    settings: &'a RemoteSettings,
    deadline: &'a Deadline,
    route: Route<'a>,
}

enum Route<'a> {
    Local(&'a Path),
    Network(Box<NetworkSession<'a>>),
}

impl<'a> Transport<'a> {
    /// Reads the token or keys that the remote's URL calls for. It does not connect to the remote.
    pub fn open(
        settings: &'a RemoteSettings,
        client: &Arc<HttpClient>,
        runtime: &Handle,
        deadline: &'a Deadline,
    ) -> Result<Self, Error> {
        let network = |protocol| {
            let session = NetworkSession::new(settings, deadline, protocol);
            Route::Network(Box::new(session))
        };
        let route = match settings.url.address() {
            Address::Local(path) => Route::Local(path),
            Address::Ssh(address) => {
                let session = SshSession::new(settings, address)?;
                network(Protocol::Ssh(Box::new(session)))
            }
            Address::Http(url) => {
                let session = HttpSession::begin(settings, url, client, runtime, deadline)?;
                network(Protocol::Http(session))
            }
        };
        Ok(Self {
            settings,
            deadline,
            route,
        })
    }

    /// Lists the refs, and brings the tracked branch's tip into the cache.
    pub fn fetch_tip(&self, cache: &Cache) -> Result<Tip, Error> {
        match &self.route {
            Route::Local(path) => local::fetch_tip(path, self.settings, cache),
            Route::Network(session) => session.fetch_tip(cache),
        }
    }

    /// Brings these refs into the cache as they stand now, `depth` commits deep.
    pub fn fetch_refs(
        &self,
        cache: &Cache,
        refs: &[ListedRef],
        depth: u32,
    ) -> Result<RefsFound, Error> {
        match &self.route {
            Route::Local(path) => {
                // The cache then sees every commit, wherever the refs may have moved.
                local::share_objects(path, cache)?;
                Ok(RefsFound::AsListed)
            }
            Route::Network(session) => session.fetch_refs(cache, refs, depth),
        }
    }

    /// The refs that a fetch would find on the remote now.
    pub fn list_for_fetch(&self, cache: &Cache) -> Result<RefListing, Error> {
        match &self.route {
            Route::Local(path) => local::list(path),
            Route::Network(session) => session.list_for_fetch(cache),
        }
    }

    /// The refs that a push would find on the remote now.
    pub fn list_for_push(&self, cache: &Cache) -> Result<RefListing, Error> {
        match &self.route {
            Route::Local(path) => local::list(path),
            Route::Network(session) => session.list_for_push(cache),
        }
    }

    /// Asks to push, and sends nothing.
    pub fn check_push(&self, cache: &Cache) -> Result<(), Error> {
        match &self.route {
            Route::Local(path) => local::check_push(path, self.settings),
            Route::Network(session) => {
                // The server checks the right to write before it lists its refs for a push.
                session.list_for_push(cache)?;
                Ok(())
            }
        }
    }

    pub fn push(&self, cache: &Cache, swap: &RefSwap) -> Result<PushOutcome, Error> {
        match &self.route {
            Route::Local(path) => local::push(path, swap, cache, self.deadline),
            Route::Network(session) => session.push(cache, swap),
        }
    }
}
