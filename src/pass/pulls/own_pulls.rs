//! Sorts the pull requests that the forge listed: which are open, which digests a person has
//! rejected or merged, and which branches are in use.

use std::collections::{HashMap, HashSet};

use super::group::Group;
use super::marker::{MarkerRecord, PullBody};
use super::site_hashes::{SiteHash, SiteHashes};
use crate::decide::PlanEntry;
use crate::image::Digest;
use crate::outside::forge::{Pull, State};

/// One of our open pull requests, with its body parsed.
#[derive(Debug, Clone)]
pub struct OpenPull {
    pub pull: Pull,
    pub group: Group,
    pub body: PullBody,
}

/// Our pull requests into one base branch, open and closed. Each pass builds this from the forge's
/// listing, and consults it when it chooses and carries out its actions.
#[derive(Default)]
pub struct OwnPulls {
    /// The open pull requests that this config entry looks after, newest first.
    pub open: Vec<OpenPull>,
    /// The branches of every open pull request, those of another config entry included.
    pub branches_in_use: HashSet<String>,
    /// The branches that have several open pull requests, as when a person reopens an old one.
    pub shared_branches: HashSet<String>,
    /// The branches whose last pull request we withdrew. Any that still exists is to be deleted.
    pub withdrawn_branches: HashSet<String>,
    /// The branches that are gone, though the forge may have yet to close their pull requests.
    pub deleted_branches: HashSet<String>,
    /// For each group, the branch of its last pull request, or `None` if we withdrew that one.
    last_branches: HashMap<Group, Option<String>>,
    rejected: PullsByDigest,
    proposed: PullsByDigest,
    merged: PullsByDigest,
}

/// The numbers of pull requests, by the short digests that their markers record.
#[derive(Default)]
struct PullsByDigest(HashMap<String, PullsOfDigest>);

/// The newest pull request that records one digest, for each group and file that it was meant for.
#[derive(Default)]
struct PullsOfDigest {
    by_group: HashMap<Group, u64>,
    by_file_hash: HashMap<String, u64>,
    /// A marker that had no room for its sites counts for every site.
    for_all_sites: Option<u64>,
}

impl OwnPulls {
    /// `listed` must be newest first. `owner` is this config entry's fingerprint.
    pub fn new<'a>(
        listed: impl IntoIterator<Item = &'a Pull>,
        owner: &str,
        hashes: &SiteHashes,
    ) -> Self {
        let mut pulls = Self::default();
        let mut seen_branches = HashSet::new();
        for pull in listed {
            let Some(group) = Group::of_branch(&pull.base, &pull.branch) else {
                continue;
            };
            let body = PullBody::parse(&pull.body);
            let record = &body.record;
            let is_last_of_branch = seen_branches.insert(&pull.branch);
            if !pulls.last_branches.contains_key(&group) {
                let branch = (!record.withdrawn).then(|| pull.branch.clone());
                pulls.last_branches.insert(group.clone(), branch);
            }
            match pull.state {
                State::Merged => pulls.merged.add(pull.number, &group, record),
                State::Closed if record.withdrawn => {
                    if is_last_of_branch && record.owner == owner {
                        pulls.withdrawn_branches.insert(pull.branch.clone());
                    }
                }
                State::Closed => pulls.rejected.add(pull.number, &group, record),
                State::Open => {
                    pulls.note_branch_in_use(&pull.branch);
                    if !belongs_to_another_owner(record, owner, hashes) {
                        pulls.proposed.add(pull.number, &group, record);
                        pulls.open.push(OpenPull {
                            pull: pull.clone(),
                            group,
                            body,
                        });
                    }
                }
            }
        }
        pulls
            .withdrawn_branches
            .retain(|branch| !pulls.branches_in_use.contains(branch));
        pulls
    }

    fn note_branch_in_use(&mut self, branch: &str) {
        let is_first_use = self.branches_in_use.insert(branch.into());
        if !is_first_use {
            self.shared_branches.insert(branch.into());
        }
    }

    /// Keeps the pass from deleting leftover branches, and from using those that were deleted.
    ///
    /// Some forges act on a branch's deletion late, and then close whatever is open from that
    /// branch. Nothing shows when that will be, and the close would look like a person's rejection.
    pub fn allow_for_late_deletions(&mut self, branch_exists: impl Fn(&str) -> bool) {
        self.withdrawn_branches.clear();
        let last_branches = self.last_branches.values().flatten();
        self.deleted_branches = last_branches
            .chain(&self.branches_in_use)
            .filter(|branch| !branch_exists(branch))
            .cloned()
            .collect();
    }

    /// Why the entry's update may not be proposed, if a person rejected it by closing a pull
    /// request. The rejection does not count while another pull request with that update is open.
    pub fn why_rejected(&self, entry: &PlanEntry, hashes: &SiteHashes) -> Option<String> {
        let digest = &entry.decision.update()?.digest;
        let group = Group::of(entry);
        let site = hashes.of_site(&entry.site);
        let number = self.rejected.find(digest, &group, &site)?;
        if self.proposed.find(digest, &group, &site).is_some() {
            return None;
        }
        Some(format!(
            "refused by closing pull request #{number}; reopen that, or wait for a newer image"
        ))
    }

    /// Whether a merged pull request had this digest for this group, or for the site's file.
    pub fn was_merged(&self, digest: &Digest, group: &Group, site: &SiteHash) -> bool {
        self.merged.find(digest, group, site).is_some()
    }
}

/// Whether another config entry or daemon with our token wrote the record, for files in which we
/// propose nothing.
fn belongs_to_another_owner(record: &MarkerRecord, owner: &str, hashes: &SiteHashes) -> bool {
    let files = record.file_hashes();
    let changes_our_files = files.iter().any(|file| hashes.proposes_in(file));
    record.owner != owner && !files.is_empty() && !changes_our_files
}

impl PullsByDigest {
    /// The newest pull requests must be added first.
    fn add(&mut self, number: u64, group: &Group, record: &MarkerRecord) {
        for pin in record.recorded_pins() {
            let pulls = self.0.entry(pin.short_digest.into()).or_default();
            pulls.by_group.entry(group.clone()).or_insert(number);
            if pin.sites.is_empty() {
                pulls.for_all_sites.get_or_insert(number);
            }
            for site in pin.sites {
                pulls.by_file_hash.entry(site.file.into()).or_insert(number);
            }
        }
    }

    /// The newest pull request with this digest for the group or for the site's file. The group
    /// still matches after a file is renamed, and the file after the grouping is configured anew.
    fn find(&self, digest: &Digest, group: &Group, site: &SiteHash) -> Option<u64> {
        let pulls = self.0.get(digest.short())?;
        let of_group = pulls.by_group.get(group).copied();
        let of_file = pulls.by_file_hash.get(&site.file).copied();
        of_group.max(of_file).max(pulls.for_all_sites)
    }
}
