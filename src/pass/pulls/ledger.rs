//! What our pull requests, open and closed, mean for a plan.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::group::Group;
use super::marker::{Body, Record};
use super::site_hashes::{SiteHash, SiteHashes};
use crate::decide::PullLink;
use crate::image::Digest;
use crate::outside::forge::{Pull, State};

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
    /// Those of them that have several, as when an old one is reopened.
    pub shared: HashSet<String>,
    /// The branches whose last pull request we withdrew.
    pub abandoned: HashSet<String>,
    /// The branches that are gone, though the forge may have yet to close their pull requests.
    pub vanishing: HashSet<String>,
    /// For each group, the branch of its last pull request, unless we withdrew that.
    last_used: HashMap<Group, Option<String>>,
    refused: Index,
    proposed: Index,
    merged: Index,
}

/// Pull requests by the short digests that they record.
#[derive(Default)]
struct Index(HashMap<String, Scopes>);

/// The sites that a digest was meant for, each kind with the newest pull request that says so.
#[derive(Default)]
struct Scopes {
    groups: HashMap<Group, u64>,
    files: HashMap<String, u64>,
    /// A record that had no room for its places covers all.
    anywhere: Option<u64>,
}

impl Ledger {
    /// `pulls` are newest first. `owner` is this config entry's mark.
    pub fn new<'a>(
        pulls: impl IntoIterator<Item = &'a Pull>,
        owner: &str,
        hashes: &SiteHashes,
    ) -> Self {
        let (mut ledger, mut seen) = (Self::default(), HashSet::new());
        for pull in pulls {
            let Some(group) = Group::of_branch(&pull.base, &pull.branch) else {
                continue;
            };
            let body = Body::parse(&pull.body);
            let (record, is_latest) = (&body.record, seen.insert(&pull.branch));
            if !ledger.last_used.contains_key(&group) {
                ledger.last_used.insert(
                    group.clone(),
                    (!record.withdrawn).then(|| pull.branch.clone()),
                );
            }
            match pull.state {
                State::Merged => ledger.merged.add(pull.number, &group, record),
                State::Closed if !record.withdrawn => {
                    ledger.refused.add(pull.number, &group, record)
                }
                State::Closed if is_latest && record.owner == owner => {
                    ledger.abandoned.insert(pull.branch.clone());
                }
                State::Closed => {}
                State::Open => {
                    if !ledger.taken.insert(pull.branch.clone()) {
                        ledger.shared.insert(pull.branch.clone());
                    }
                    if !is_anothers(record, owner, hashes) {
                        ledger.proposed.add(pull.number, &group, record);
                        ledger.open.push(Known {
                            pull: pull.clone(),
                            group,
                            body,
                        });
                    }
                }
            }
        }
        ledger
            .abandoned
            .retain(|branch| !ledger.taken.contains(branch));
        ledger
    }

    /// For a forge on which a deletion closes whatever is open from that branch some time later. Nothing shows when
    /// that time is, and the close would pass for a refusal.
    pub fn beware_of_late_deletions(&mut self, exists: impl Fn(&str) -> bool) {
        self.abandoned.clear();
        let used = self.last_used.values().flatten().chain(&self.taken);
        self.vanishing = used.filter(|branch| !exists(branch)).cloned().collect();
    }

    /// The pull request by whose closing a person refused this digest here, unless they have it open in another.
    pub fn refusal(&self, digest: &Digest, group: &Group, hash: &SiteHash) -> Option<u64> {
        self.refused
            .find(digest, group, hash)
            .filter(|_| self.proposed.find(digest, group, hash).is_none())
    }

    pub fn was_merged(&self, digest: &Digest, group: &Group, hash: &SiteHash) -> bool {
        self.merged.find(digest, group, hash).is_some()
    }
}

/// Another entry or daemon with our token wrote it, for files in which we propose nothing.
fn is_anothers(record: &Record, owner: &str, hashes: &SiteHashes) -> bool {
    let files = record.files();
    record.owner != owner && !files.is_empty() && !files.iter().any(|file| hashes.proposes_in(file))
}

pub fn link(pull: &Pull) -> Arc<PullLink> {
    Arc::new(PullLink {
        number: pull.number,
        url: pull.url.clone(),
    })
}

impl Index {
    /// The newest are added first.
    fn add(&mut self, number: u64, group: &Group, record: &Record) {
        for pin in record.recorded() {
            let scopes = self.0.entry(pin.digest.into()).or_default();
            scopes.groups.entry(group.clone()).or_insert(number);
            scopes.anywhere = scopes.anywhere.or(pin.places.is_empty().then_some(number));
            for (file, _) in pin.places {
                scopes.files.entry(file.into()).or_insert(number);
            }
        }
    }

    /// The group follows a file that is renamed, and the file a group that is configured anew.
    fn find(&self, digest: &Digest, group: &Group, hash: &SiteHash) -> Option<u64> {
        let scopes = self.0.get(digest.short())?;
        scopes
            .groups
            .get(group)
            .max(scopes.files.get(&hash.file))
            .copied()
            .max(scopes.anywhere)
    }
}
