//! The rules of the election, over a Lease that was read. Another replica's clock is never trusted.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;

use crate::daemon::hints::Hints;

/// Tells apart two processes that were given one identity.
const PROCESS: &str = "tagpin/process";
/// What standbys have heard and the leader has yet to.
const HINTS: &str = "tagpin/hints";
/// An object's annotations may have 256 KiB in all.
const LONGEST_HINTS: usize = 64 << 10;

pub struct Ballot {
    pub identity: String,
    process: String,
    pub duration: Duration,
    /// The holder's record, and when we first saw it so.
    seen: Option<(Option<LeaseSpec>, Instant)>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Tenure {
    Ours,
    Vacant,
    Theirs(String),
}

impl Ballot {
    pub fn new(identity: String, process: String, duration: Duration) -> Self {
        Self {
            identity,
            process,
            duration,
            seen: None,
        }
    }

    /// Only the spec counts as a sign of life, since standbys write to the annotations.
    pub fn judge(&mut self, lease: &Lease, now: Instant) -> Tenure {
        self.seen.take_if(|(spec, _)| *spec != lease.spec);
        let (spec, since) = self.seen.get_or_insert_with(|| (lease.spec.clone(), now));
        let (spec, silent) = (spec.clone().unwrap_or_default(), now - *since);
        let promised = spec
            .lease_duration_seconds
            .and_then(|seconds| u64::try_from(seconds).ok());
        match spec.holder_identity.filter(|holder| !holder.is_empty()) {
            _ if self.holds(lease) => Tenure::Ours,
            Some(holder) if silent < promised.map_or(self.duration, Duration::from_secs) => {
                Tenure::Theirs(holder)
            }
            _ => Tenure::Vacant,
        }
    }

    pub fn holds(&self, lease: &Lease) -> bool {
        let holder = lease
            .spec
            .as_ref()
            .and_then(|spec| spec.holder_identity.as_ref());
        holder == Some(&self.identity) && lease.annotations().get(PROCESS) == Some(&self.process)
    }

    /// Takes or renews the Lease.
    pub fn claim(&self, lease: &mut Lease, now: MicroTime) {
        let is_renewal = self.holds(lease);
        lease
            .annotations_mut()
            .insert(PROCESS.into(), self.process.clone());
        let spec = lease.spec.get_or_insert_default();
        if !is_renewal {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add(1)),
            );
        }
        spec.lease_duration_seconds = self.duration.as_secs().try_into().ok();
        spec.renew_time = Some(now);
    }
}

pub fn release(lease: &mut Lease) {
    let spec = lease.spec.get_or_insert_default();
    (spec.holder_identity, spec.lease_duration_seconds) = (Some(String::new()), Some(1));
}

/// Hints that another release wrote, and we cannot read, might be about anything.
pub fn take_hints(lease: &mut Lease) -> Hints {
    let text = lease.annotations_mut().remove(HINTS);
    text.map(|text| serde_json::from_str(&text).unwrap_or_else(|_| Hints::everything()))
        .unwrap_or_default()
}

pub fn add_hints(lease: &mut Lease, more: Hints) {
    let mut hints = take_hints(lease);
    hints.merge(more);
    let text = |hints: &Hints| {
        serde_json::to_string(hints)
            .ok()
            .filter(|text| text.len() <= LONGEST_HINTS)
    };
    lease.annotations_mut().extend(
        text(&hints)
            .or_else(|| text(&Hints::everything()))
            .map(|text| (HINTS.into(), text)),
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEASE: Duration = Duration::from_secs(15);

    fn time(year: u16) -> MicroTime {
        MicroTime(format!("{year}-01-01T00:00:00Z").parse().unwrap())
    }

    #[test]
    fn a_lease_is_vacant_only_after_we_have_seen_it_stand_still() {
        let (mut lease, start) = (Lease::default(), Instant::now());
        let [mut first, mut second] =
            ["1", "2"].map(|process| Ballot::new("same".into(), process.into(), LEASE));
        assert_eq!(first.judge(&lease, start), Tenure::Vacant);
        first.claim(&mut lease, time(2001));
        assert_eq!(first.judge(&lease, start), Tenure::Ours);
        assert_eq!(second.judge(&lease, start), Tenure::Theirs("same".into()));

        first.claim(&mut lease, time(2002));
        assert_eq!(
            second.judge(&lease, start + LEASE),
            Tenure::Theirs("same".into())
        );
        add_hints(&mut lease, Hints::everything());
        assert_eq!(second.judge(&lease, start + 2 * LEASE), Tenure::Vacant);

        let spec = lease.spec.clone().unwrap();
        assert_eq!(
            (spec.acquire_time, spec.lease_transitions),
            (Some(time(2001)), Some(0))
        );
        second.claim(&mut lease, time(2003));
        assert_eq!(lease.spec.as_ref().unwrap().lease_transitions, Some(1));
        assert!(!first.holds(&lease));
        release(&mut lease);
        assert_eq!(first.judge(&lease, start), Tenure::Vacant);
    }

    #[test]
    fn hints_add_up_on_the_lease_and_always_fit() {
        let images = |range: std::ops::Range<u32>| {
            Hints::images(range.map(|n| format!("app-{n}").parse().unwrap()))
        };
        let mut lease = Lease::default();
        add_hints(&mut lease, images(0..2));
        add_hints(&mut lease, images(1..3));
        assert_eq!(
            (take_hints(&mut lease), take_hints(&mut lease)),
            (images(0..3), Hints::default())
        );
        add_hints(&mut lease, images(0..4000));
        assert_eq!(take_hints(&mut lease), Hints::everything());
    }
}
