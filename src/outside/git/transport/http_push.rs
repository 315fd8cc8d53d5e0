//! Pushes over HTTP: it lists the refs, and then sends one swap with a pack that the store builds.
//!
//! libgit2 cannot be handed a pack, and takes many times as long to build its own.

use std::sync::Arc;

use git2::transport::Service;

use super::RefSwap;
use super::http::{HttpSession, RequestStream};
use super::network::NetworkSession;
use super::receive_pack::{self, ProtocolError, Report};
use crate::history::ObjectId;
use crate::outside::git::cache::{self, Cache};
use crate::outside::git::error::InternalError;
use crate::outside::git::{Error, PushOutcome, Store};

impl NetworkSession<'_> {
    pub(super) fn push_over_http(
        &self,
        http: &Arc<HttpSession>,
        cache: &Cache,
        swap: &RefSwap,
    ) -> Result<PushOutcome, Error> {
        let answer = RequestStream::new(http, Service::ReceivePackLs, Vec::new());
        let listing = receive_pack::read_listing(answer, &swap.name)
            .map_err(|error| self.protocol_error(&error))?;
        let push_options = self.push_options(swap);
        if !push_options.is_empty() && !listing.takes_push_options {
            return Err(self.no_push_options_error());
        }
        if let Some(outcome) = swap.outcome_if_settled(listing.target) {
            return Ok(outcome);
        }

        self.deadline.start_transfer();
        let pack = match swap.new {
            Some(new) => pack_for(cache, swap, new)?,
            None => Vec::new(),
        };
        let request = receive_pack::request(swap, &push_options, &pack);
        drop(pack);
        if !self.deadline.has_time() {
            return Err(self.protocol_error(&ProtocolError::NotConfirmed));
        }

        let answer = RequestStream::new(http, Service::ReceivePack, request);
        let keep_output = |output: &[u8]| self.keep_server_output(output);
        match receive_pack::read_report(answer, &swap.name, keep_output) {
            Ok(Report::Updated) => Ok(PushOutcome::Done),
            Ok(Report::Refused(reason)) => {
                Ok(PushOutcome::Refused(self.with_server_output(&reason)))
            }
            Err(error) => Err(self.protocol_error(&error)),
        }
    }

    /// The error of the request or the deadline, if there is one. Otherwise the answer is at fault.
    fn protocol_error(&self, error: &ProtocolError) -> Error {
        self.connection_error(git2::Error::from_str(&error.to_string().replace('\0', "")))
    }
}

/// What the remote lacks of the commit `new`. It fails if a swap that is not forced would drop
/// commits, since a server takes such a push as readily as any other.
fn pack_for(cache: &Cache, swap: &RefSwap, new: ObjectId) -> Result<Vec<u8>, Error> {
    let repository = cache.open()?;
    let store = Store::open(&repository).map_err(Error::damaged)?;
    if let Some(expected) = swap.expected
        && !swap.is_forced
    {
        let commits = store.new_commits(new, &[Some(expected)])?;
        if commits.base != Some(expected) {
            return Err(InternalError::NotFastForward { new, expected }.into());
        }
        return store.pack_of(&commits);
    }
    let mut on_remote = vec![swap.expected, cache::tip(&repository)];
    // A pull request is built on an earlier tip if the branch has moved during the pass.
    let earlier_tips = cache.cuts().into_iter().filter(|cut| *cut != new);
    on_remote.extend(earlier_tips.map(Some));
    store.pack_of(&store.new_commits(new, &on_remote)?)
}
