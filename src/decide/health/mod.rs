//! Judges whether a cluster runs a site's digest well.
//!
//! [`judge`] reads `listings` of Kubernetes `objects`, and asks for those that it lacks, as a gate
//! asks for a registry's facts. `search` finds a site's workloads among them, `workload` judges
//! each by its controller's status, and `pods` says what its Pods show. `delivery` adds what Argo
//! Rollouts, Flagger and Flux say.
//!
//! `rollback` reverts what has failed, and `promote::healthy` waits for what is healthy.

mod delivery;
mod listings;
mod objects;
mod pods;
mod rollback;
mod search;
#[cfg(test)]
pub mod tests;
mod workload;

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;

pub use listings::{ListQuery, Listings, Resource};
pub use objects::Object;
pub use rollback::{roll_back_failures, undoes_own_update};

use crate::failure::Failure;
use crate::image::Digest;
use crate::scan::SiteId;
use crate::survey::WatchedSite;
use crate::text::{clipped, one_line};
use listings::Unlisted;
use search::Search;

/// A reason quotes the cluster, and goes into commit messages.
const MAX_REASON_CHARS: usize = 500;

/// The health of each site that has a `health` key.
pub type HealthBySite = HashMap<SiteId, Arc<Health>>;

/// How a cluster runs the digest that a site pins. The JSON report has this as a site's `health`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Health {
    pub state: HealthState,
    pub reason: String,
    /// When the digest became healthy or its Pods began to fail, by the cluster's clock.
    pub since: Option<DateTime<Utc>>,
    /// True if Pods crash on the digest, although it may not have failed yet.
    #[serde(skip)]
    pub is_crashing: bool,
    /// `None` unless the rollout has failed through the image.
    #[serde(skip)]
    pub blame: Option<Blame>,
    /// Why the cluster could not be read, if it could not.
    #[serde(skip)]
    pub cause: Option<Failure>,
}

/// A site with several workloads has the state that comes last here.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HealthState {
    Healthy,
    Unknown,
    Progressing,
    Failed,
}

/// What a failed workload shows about its other digests, which tells where to go back to.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Blame {
    /// The other digests that ready Pods run in the same container.
    pub serving: Vec<Digest>,
    /// The other digests that crash in the same container.
    pub crashing: Vec<Digest>,
}

impl HealthState {
    pub const ALL: [Self; 4] = [
        Self::Healthy,
        Self::Unknown,
        Self::Progressing,
        Self::Failed,
    ];

    /// The name in reports and metrics.
    pub fn word(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Unknown => "unknown",
            Self::Progressing => "progressing",
            Self::Failed => "failed",
        }
    }
}

impl Health {
    fn new(state: HealthState, reason: impl AsRef<str>) -> Self {
        Self {
            state,
            reason: clipped(&one_line(reason.as_ref()), MAX_REASON_CHARS),
            since: None,
            is_crashing: false,
            blame: None,
            cause: None,
        }
    }

    fn progressing(reason: impl AsRef<str>) -> Self {
        Self::new(HealthState::Progressing, reason)
    }

    fn unknown(reason: impl AsRef<str>) -> Self {
        Self::new(HealthState::Unknown, reason)
    }

    /// The worst of several. Of healthy ones, that is the last to have become so.
    fn worst(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        let all = all.into_iter();
        all.max_by_key(|health| {
            (
                health.state,
                health.blame.is_some(),
                health.is_crashing,
                health.since,
            )
        })
    }
}

/// The site's health. The error is the list that must be read first.
pub fn judge(
    watched: &WatchedSite,
    listings: &Listings,
    now: DateTime<Utc>,
) -> Result<Health, ListQuery> {
    let Some(search) = Search::new(watched, listings, now) else {
        return Ok(Health::unknown(
            "the image has no digest, so tagpin cannot tell which Pods run it",
        ));
    };
    let mut all = Vec::new();
    for target in &watched.targets {
        match search.judge(target) {
            Ok(health) => all.push(health),
            Err(Unlisted::NotAsked(query)) => return Err(query),
            Err(Unlisted::Failed(failure)) => {
                let health = Health::unknown(failure.to_string());
                return Ok(Health {
                    cause: Some(failure),
                    ..health
                });
            }
        }
    }
    let nowhere = || Health::unknown("no Kubernetes workload takes an image from here");
    Ok(Health::worst(all).unwrap_or_else(nowhere))
}
