//! Gathers what became of each pull request, and applies it all to the plan at the end.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::act::{Done, Error};
use super::draft::Withdrawals;
use super::ledger::link;
use crate::decide::{Plan, PullLink, Withdrawal};
use crate::failure::{Classified, Failure};
use crate::outside::forge::Pull;
use crate::scan::SiteId;

/// How soon the daemon looks again after somebody was quicker.
const SOON: TimeDelta = TimeDelta::seconds(5);

/// What the pull-request step of a pass came to.
pub struct Proposed {
    pub plan: Plan,
    /// Those of ours that are open now.
    pub pull_requests: Vec<Arc<PullLink>>,
    /// The failures that belong to no site.
    pub failures: Vec<Failure>,
    /// When to look again, if a pull request or its branch changed during the pass.
    pub wake: Option<DateTime<Utc>>,
}

/// The results so far.
#[derive(Default)]
pub struct Results {
    pub pull_requests: Vec<Arc<PullLink>>,
    links: HashMap<SiteId, Arc<PullLink>>,
    withdrawals: Withdrawals,
    failures: Vec<Failure>,
    was_overtaken: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("pull request #{number}: {source}")]
struct PullFailed {
    number: u64,
    source: Error,
}

impl Results {
    /// Notes what was done about one pull request, which has the edits of these `sites`. `listed` is how it stood
    /// before, if it was open.
    pub fn note(&mut self, listed: Option<&Pull>, sites: &[SiteId], done: &mut Done) {
        let link = done.pull.as_ref().map(link);
        match (listed, &link) {
            (None, Some(opened)) => self.pull_requests.push(Arc::clone(opened)),
            (Some(closed), None) => self
                .pull_requests
                .retain(|link| link.number != closed.number),
            _ => {}
        }
        if let Some(link) = link {
            self.links
                .extend(sites.iter().map(|site| (site.clone(), Arc::clone(&link))));
        }
        self.withdrawals.extend(done.withdrawals.drain());
    }

    /// Notes an error in the work on one pull request. `updates` are the sites that it keeps from being proposed.
    pub fn note_error(&mut self, error: Error, number: Option<u64>, updates: Vec<SiteId>) {
        match (error, number) {
            (error @ Error::Overtaken(_), _) => {
                self.hold(updates, &error.to_string());
                self.was_overtaken = true;
            }
            (source, Some(number)) => self.fail(
                updates,
                Failure::new(source.kind(), PullFailed { number, source }),
            ),
            (error, None) => self.fail(updates, error.into()),
        }
    }

    pub fn hold(&mut self, updates: Vec<SiteId>, reason: &str) {
        for site in updates {
            self.withdrawals
                .entry(site)
                .or_insert_with(|| Withdrawal::Held(reason.into()));
        }
    }

    /// Fails those of the updates that are not withdrawn yet. If there are none, the failure belongs to no site.
    pub fn fail(&mut self, mut updates: Vec<SiteId>, failure: Failure) {
        updates.retain(|site| !self.withdrawals.contains_key(site));
        for site in &updates {
            self.withdrawals
                .insert(site.clone(), Withdrawal::Failed(failure.clone()));
        }
        if updates.is_empty() {
            self.failures.push(failure);
        }
    }

    pub fn apply_to(self, mut plan: Plan, now: DateTime<Utc>) -> Proposed {
        if !self.links.is_empty() {
            plan = plan.with_pull_requests(&self.links);
        }
        if !self.withdrawals.is_empty() {
            plan = plan.withdrawing(|entry| self.withdrawals.get(&entry.site.id()).cloned());
        }
        Proposed {
            plan,
            pull_requests: self.pull_requests,
            failures: self.failures,
            wake: self.was_overtaken.then(|| now + SOON),
        }
    }
}
