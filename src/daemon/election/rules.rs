//! The rules of the election, applied to a copy of the Lease. Nothing here makes a request.
//!
//! Another replica's clock is never trusted. A Lease has expired when this replica has seen it stay
//! unchanged for its whole duration, whatever times are written in it.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;

/// Tells apart two processes that were given the same identity.
const PROCESS_ANNOTATION: &str = "tagpin/process";

/// One replica's view of the Lease: who this replica is, and when it last saw the Lease change. The
/// `Candidate` asks it who holds the Lease, and has it write this replica's claim.
pub struct LeaseRules {
    pub identity: String,
    /// A random id of this process.
    process_id: String,
    /// How long this replica's claim lasts without a renewal.
    pub duration: Duration,
    /// `None` until the Lease has been read.
    last_change: Option<ObservedSpec>,
}

/// The spec of a Lease, and when this replica first saw it so.
struct ObservedSpec {
    spec: Option<LeaseSpec>,
    since: Instant,
}

#[derive(Debug, PartialEq, Eq)]
pub enum LeaseHolder {
    ThisReplica,
    /// The Lease is new, was released or has expired.
    Nobody,
    /// Another replica, with its identity.
    Other(String),
}

impl LeaseRules {
    pub fn new(identity: String, process_id: String, duration: Duration) -> Self {
        Self {
            identity,
            process_id,
            duration,
            last_change: None,
        }
    }

    /// Notes a Lease that was just read, and says who holds it.
    pub fn observe(&mut self, lease: &Lease, now: Instant) -> LeaseHolder {
        let unchanged_for = now - self.unchanged_since(lease, now);
        if self.holds(lease) {
            return LeaseHolder::ThisReplica;
        }
        let Some(holder) = holder_identity(lease) else {
            return LeaseHolder::Nobody;
        };
        let duration = stated_duration(lease).unwrap_or(self.duration);
        let is_released = holder.is_empty();
        if is_released || unchanged_for >= duration {
            return LeaseHolder::Nobody;
        }
        LeaseHolder::Other(holder.clone())
    }

    /// Only a change to the spec shows that the holder is alive, since standbys write to the
    /// annotations.
    fn unchanged_since(&mut self, lease: &Lease, now: Instant) -> Instant {
        if let Some(observed) = &self.last_change
            && observed.spec == lease.spec
        {
            return observed.since;
        }
        self.last_change = Some(ObservedSpec {
            spec: lease.spec.clone(),
            since: now,
        });
        now
    }

    /// True if this very process made the last claim on the Lease.
    pub fn holds(&self, lease: &Lease) -> bool {
        let process_id = lease.annotations().get(PROCESS_ANNOTATION);
        holder_identity(lease) == Some(&self.identity) && process_id == Some(&self.process_id)
    }

    /// Edits the Lease so that writing it takes or renews it.
    pub fn claim(&self, lease: &mut Lease, now: MicroTime) {
        let is_renewal = self.holds(lease);
        let annotations = lease.annotations_mut();
        annotations.insert(PROCESS_ANNOTATION.into(), self.process_id.clone());
        let spec = lease.spec.get_or_insert_default();
        if !is_renewal {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = match spec.lease_transitions {
                Some(count) => Some(count.saturating_add(1)),
                None => Some(0),
            };
        }
        spec.lease_duration_seconds = self.duration.as_secs().try_into().ok();
        spec.renew_time = Some(now);
    }
}

/// Edits the Lease so that writing it lets another replica take over at once.
pub fn release(lease: &mut Lease) {
    let spec = lease.spec.get_or_insert_default();
    spec.holder_identity = Some(String::new());
    spec.lease_duration_seconds = Some(1);
}

fn holder_identity(lease: &Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref()
}

/// The duration that the holder wrote. `None` if it is missing or negative.
fn stated_duration(lease: &Lease) -> Option<Duration> {
    let seconds = lease.spec.as_ref()?.lease_duration_seconds?;
    u64::try_from(seconds).ok().map(Duration::from_secs)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::election::forwarding::add_request;
    use crate::daemon::refresh::RefreshRequest;

    const DURATION: Duration = Duration::from_secs(15);

    fn year(year: u16) -> MicroTime {
        MicroTime(format!("{year}-01-01T00:00:00Z").parse().unwrap())
    }

    #[test]
    fn a_lease_expires_only_after_we_have_seen_it_stay_unchanged() {
        let mut lease = Lease::default();
        let start = Instant::now();
        let mut first = LeaseRules::new("same".into(), "1".into(), DURATION);
        let mut second = LeaseRules::new("same".into(), "2".into(), DURATION);
        let held_by_first = LeaseHolder::Other("same".into());
        assert_eq!(first.observe(&lease, start), LeaseHolder::Nobody);
        first.claim(&mut lease, year(2001));
        assert_eq!(first.observe(&lease, start), LeaseHolder::ThisReplica);
        assert_eq!(second.observe(&lease, start), held_by_first);

        // A renewal extends the Lease, and a forwarded request does not.
        first.claim(&mut lease, year(2002));
        assert_eq!(second.observe(&lease, start + DURATION), held_by_first);
        add_request(&mut lease, RefreshRequest::everything());
        assert_eq!(
            second.observe(&lease, start + 2 * DURATION),
            LeaseHolder::Nobody
        );

        let spec = lease.spec.clone().unwrap();
        assert_eq!(spec.acquire_time, Some(year(2001)));
        assert_eq!(spec.lease_transitions, Some(0));
        second.claim(&mut lease, year(2003));
        assert_eq!(lease.spec.as_ref().unwrap().lease_transitions, Some(1));
        assert!(!first.holds(&lease));

        release(&mut lease);
        assert_eq!(first.observe(&lease, start), LeaseHolder::Nobody);
    }
}
