//! Tells `keep` which pins the open pull requests propose.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Proposer, branch};
use crate::image::{Name, Pin};
use crate::outside::git::{self, Tip};

impl Proposer {
    /// The pins on the branches of our open pull requests, or `None` if those could not be read.
    /// The only error is a damaged git cache.
    pub async fn open_pins(&self, base: &Tip) -> Result<Option<HashSet<(Name, Pin)>>, git::Error> {
        let (Some(connection), Some(listing)) = (&self.connection, &self.listing) else {
            return Ok(Some(HashSet::new()));
        };
        let Ok(listing) = listing else {
            return Ok(None);
        };
        let is_open = |name: &str| {
            listing
                .pulls
                .open
                .iter()
                .any(|open| open.pull.branch == name)
        };
        let open = branch::own_branches(base).filter(|branch| is_open(&branch.name));
        let committer = connection.repository.commit.author.to_string();
        let remote = &connection.remote;
        match branch::read_all(remote, open.collect(), &committer, &Arc::default()).await {
            Ok(branches) => {
                let pins = branches.into_values().flat_map(|branch| branch.pins);
                Ok(Some(pins.collect()))
            }
            Err(error) if error.is_damaged_cache() => Err(error),
            // The pass reports this when it reads the same branches to bring them up to date.
            Err(_) => Ok(None),
        }
    }
}
