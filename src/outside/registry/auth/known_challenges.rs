//! Remembers a registry's challenges, so that each costs a rejected request only once.

use std::collections::HashMap;

use super::challenge::Challenge;
use crate::outside::registry::request::ApiRequest;

/// Once this many resources are remembered, all of them are forgotten.
const MAX_RESOURCES: usize = 100_000;

/// The challenges that one registry has stated. Its `Session` records them here, and asks which
/// one to expect before it sends a request.
#[derive(Default)]
pub struct KnownChallenges {
    /// The challenge of each resource. `None` means that it answered without a login.
    by_resource: HashMap<Resource, Option<Box<Challenge>>>,
    /// The last challenge of any resource, from which that of a new resource is guessed.
    latest: Option<Challenge>,
}

/// One section of one repository, such as the manifests of `library/nginx`.
#[derive(PartialEq, Eq, Hash)]
struct Resource {
    repository: String,
    section: &'static str,
}

impl Resource {
    fn of(request: &ApiRequest<'_>) -> Self {
        Self {
            repository: request.repository.into(),
            section: request.section,
        }
    }
}

/// The challenge that a request will probably meet.
pub struct ExpectedChallenge {
    pub challenge: Challenge,
    /// True if it is derived from another resource's challenge.
    pub is_guess: bool,
}

impl KnownChallenges {
    /// `None` if the request is not expected to need a login.
    pub fn expected_for(&self, request: &ApiRequest<'_>) -> Option<ExpectedChallenge> {
        if let Some(known) = self.by_resource.get(&Resource::of(request)) {
            return Some(ExpectedChallenge {
                challenge: known.as_deref()?.clone(),
                is_guess: false,
            });
        }
        Some(ExpectedChallenge {
            challenge: self.latest.as_ref()?.guess_for(request.repository),
            is_guess: true,
        })
    }

    /// Guesses this challenge for every new resource, until the server states another.
    pub fn assume(&mut self, challenge: Challenge) {
        self.latest = Some(challenge);
    }

    /// Records the challenge that a request has met, or `None` if it succeeded without a login.
    pub fn record(&mut self, request: &ApiRequest<'_>, challenge: Option<&Challenge>) {
        // A read must not come to depend on the right to write.
        if request.write_actions().is_some() {
            return;
        }
        if self.by_resource.len() == MAX_RESOURCES {
            self.by_resource.clear();
        }
        self.by_resource
            .insert(Resource::of(request), challenge.cloned().map(Box::new));
        if let Some(challenge) = challenge {
            self.latest = Some(challenge.clone());
        }
    }
}
