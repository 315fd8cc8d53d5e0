//! What our pull requests, open and closed, mean for a plan.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::group::Group;
use super::marker::Body;
use super::places::{Place, Places};
use crate::forge::{Pull, State};
use crate::image::Digest;
use crate::plan::{Plan, PullLink};

/// One of our pull requests, with its body read.
#[derive(Debug, Clone)]
pub struct Known {
    pub pull: Pull,
    pub group: Group,
    pub body: Body,
}

#[derive(Default)]
pub struct Ledger {
    /// Newest first.
    pub open: Vec<Known>,
    /// The branches of every open pull request, those of another config entry included.
    pub taken: HashSet<String>,
    /// The branches whose last pull request we withdrew.
    pub abandoned: HashSet<String>,
    refused: Index,
    proposed: Index,
    merged: Index,
}

/// Pull requests by the short digests that they record.
#[derive(Default)]
struct Index(HashMap<String, Vec<Scope>>);

/// The sites that a recorded digest was meant for.
struct Scope {
    number: u64,
    group: Group,
    /// Empty for any.
    files: HashSet<String>,
}

impl Ledger {
    /// `pulls` are newest first. `owner` is this config entry's mark.
    pub fn new(pulls: &[Pull], owner: &str, plan: &Plan, places: &Places) -> Self {
        let (mut ledger, mut seen) = (Self::default(), HashSet::new());
        for pull in pulls {
            let Some(group) = Group::of_branch(&pull.base, &pull.branch) else { continue };
            let known = Known { pull: pull.clone(), group, body: Body::parse(&pull.body) };
            let is_latest = seen.insert(&pull.branch);
            match pull.state {
                State::Merged => ledger.merged.add(&known),
                State::Closed if !known.body.record.withdrawn => ledger.refused.add(&known),
                State::Closed if is_latest && known.body.record.owner == owner => {
                    ledger.abandoned.insert(pull.branch.clone());
                }
                State::Closed => {}
                State::Open => {
                    ledger.taken.insert(pull.branch.clone());
                    if !known.is_anothers(owner, plan, places) {
                        ledger.proposed.add(&known);
                        ledger.open.push(known);
                    }
                }
            }
        }
        ledger.abandoned.retain(|branch| !ledger.taken.contains(branch));
        ledger
    }

    /// The pull request by whose closing a person refused this digest here, unless they have it open in another.
    pub fn refusal(&self, digest: &Digest, group: &Group, place: &Place) -> Option<u64> {
        self.refused.find(digest, group, place).filter(|_| self.proposed.find(digest, group, place).is_none())
    }

    pub fn was_merged(&self, digest: &Digest, group: &Group, place: &Place) -> bool {
        self.merged.find(digest, group, place).is_some()
    }
}

impl Known {
    /// Another entry or daemon with our token wrote it, for files in which we propose nothing.
    fn is_anothers(&self, owner: &str, plan: &Plan, places: &Places) -> bool {
        let files = self.body.record.files();
        let mut entries = files.iter().flat_map(|file| places.in_file(file));
        self.body.record.owner != owner
            && !files.is_empty()
            && !entries.any(|index| plan.entries[*index].settings.proposes())
    }
}

pub fn link(pull: &Pull) -> Arc<PullLink> {
    Arc::new(PullLink { number: pull.number, url: pull.url.clone() })
}

impl Index {
    fn add(&mut self, known: &Known) {
        for pin in known.body.record.recorded() {
            let files = pin.places.iter().map(|(file, _)| (*file).into()).collect();
            let scope = Scope { number: known.pull.number, group: known.group.clone(), files };
            self.0.entry(pin.digest.into()).or_default().push(scope);
        }
    }

    /// The group follows a file that is renamed, and the file a group that is configured anew.
    fn find(&self, digest: &Digest, group: &Group, place: &Place) -> Option<u64> {
        let covers =
            |scope: &&Scope| scope.group == *group || scope.files.is_empty() || scope.files.contains(&place.file);
        self.0.get(digest.short())?.iter().find(covers).map(|scope| scope.number)
    }
}
