//! Sorts the pull requests that the forge listed: which are open, which digests a person has
//! rejected or merged, and which branches are in use.

use std::collections::{HashMap, HashSet};

use super::closed_pulls::ClosedPulls;
use super::group::Group;
use super::left_out::MergedUpdates;
use super::marker::{MarkerRecord, PullBody, RecordedPin};
use super::reviews::PullsSetAside;
use super::site_hashes::{SiteHash, SiteHashes};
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
    /// For each group, the branch of its last pull request.
    last_branches: HashMap<Group, String>,
    /// At first, these are the pull requests that `review` opens. `open` and `withdrawn_branches`
    /// lack them.
    pub set_aside: PullsSetAside,
    pub closed: ClosedPulls,
    pub merged_updates: MergedUpdates,
    proposed: PullsByDigest,
    merged: PullsByDigest,
}

/// What some pull requests were meant for, by the short digests that their markers record.
#[derive(Default)]
struct PullsByDigest(HashMap<String, Destinations>);

/// The groups and files that one digest was meant for.
#[derive(Default)]
struct Destinations {
    groups: HashSet<Group>,
    file_hashes: HashSet<String>,
    /// A marker that had no room for its sites counts for every site.
    has_all_sites: bool,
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
        let mut closed = Vec::new();
        for pull in listed {
            let Some(group) = Group::of_branch(&pull.base, &pull.branch) else {
                continue;
            };
            let body = PullBody::parse(&pull.body);
            let record = &body.record;
            let is_last_of_branch = seen_branches.insert(&pull.branch);
            if !pulls.last_branches.contains_key(&group) {
                pulls
                    .last_branches
                    .insert(group.clone(), pull.branch.clone());
            }
            match pull.state {
                State::Merged => {
                    pulls.merged.add(&group, record);
                    if let Some(commit) = pull.merge_commit {
                        pulls.merged_updates.add(pull, commit, record);
                    }
                }
                State::Closed if record.withdrawn => {
                    if is_last_of_branch && record.owner == owner {
                        let branches = if group.is_review() {
                            &mut pulls.set_aside.withdrawn_branches
                        } else {
                            &mut pulls.withdrawn_branches
                        };
                        branches.insert(pull.branch.clone());
                    }
                }
                State::Closed => closed.push((pull, group, body.record)),
                State::Open => {
                    pulls.note_branch_in_use(&pull.branch);
                    if !belongs_to_another_owner(record, owner, hashes) {
                        pulls.proposed.add(&group, record);
                        pulls.open.push(OpenPull {
                            pull: pull.clone(),
                            group,
                            body,
                        });
                    }
                }
            }
        }
        for (pull, group, record) in &closed {
            for pin in record.recorded_pins() {
                if !pulls.is_proposed_again(&pin, group) && !was_written_by_hand(&pin, hashes) {
                    pulls.closed.add(pull, group, record, pin);
                }
            }
        }
        let is_unused = |branch: &String| !pulls.branches_in_use.contains(branch);
        pulls.withdrawn_branches.retain(is_unused);
        pulls.set_aside.withdrawn_branches.retain(is_unused);
        let reviews = pulls.open.extract_if(.., |open| open.group.is_review());
        pulls.set_aside.open = reviews.collect();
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
        self.set_aside.withdrawn_branches.clear();
        let last_branches = self.last_branches.values();
        self.deleted_branches = last_branches
            .chain(&self.branches_in_use)
            .filter(|branch| !branch_exists(branch))
            .cloned()
            .collect();
    }

    /// Whether a pass stopped after it had deleted the branch of a pull request that it was
    /// withdrawing. The forge will close that, so its marker must go on saying that it is withdrawn.
    pub fn is_half_withdrawn(&self, open: &OpenPull) -> bool {
        open.body.record.withdrawn && self.deleted_branches.contains(&open.pull.branch)
    }

    /// Whether an open pull request has this pin of a closed one, for the same group or file. The
    /// closed one then rejects nothing.
    fn is_proposed_again(&self, pin: &RecordedPin, group: &Group) -> bool {
        let is_in_file = |file| self.proposed.has(pin.short_digest, group, file);
        if pin.sites.is_empty() {
            return is_in_file("");
        }
        pin.sites.iter().any(|site| is_in_file(site.file))
    }

    /// Whether a merged pull request had this digest for this group, or for the site's file.
    pub fn was_merged(&self, digest: &Digest, group: &Group, site: &SiteHash) -> bool {
        self.merged.has(digest.short(), group, &site.file)
    }
}

/// Whether a site that the pin was meant for has changed, and its file now has the pin's digest.
/// That ends a rejection.
fn was_written_by_hand(pin: &RecordedPin, hashes: &SiteHashes) -> bool {
    let mut changed = pin
        .sites
        .iter()
        .filter(|site| hashes.find(**site).is_none() || hashes.has_reviewed_tag(**site, pin.tag));
    changed.any(|site| hashes.has_digest(site.file, pin.short_digest))
}

/// Whether another config entry or daemon with our token wrote the record, for files in which we
/// propose nothing.
fn belongs_to_another_owner(record: &MarkerRecord, owner: &str, hashes: &SiteHashes) -> bool {
    let files = record.file_hashes();
    let changes_our_files = files.iter().any(|file| hashes.proposes_in(file));
    record.owner != owner && !files.is_empty() && !changes_our_files
}

impl PullsByDigest {
    fn add(&mut self, group: &Group, record: &MarkerRecord) {
        for pin in record.recorded_pins() {
            let destinations = self.0.entry(pin.short_digest.into()).or_default();
            destinations.groups.insert(group.clone());
            destinations.has_all_sites |= pin.sites.is_empty();
            let files = pin.sites.iter().map(|site| site.file.to_owned());
            destinations.file_hashes.extend(files);
        }
    }

    /// Whether a pull request had this digest for the group or for the file. The group still
    /// matches after a file is renamed, and the file after the grouping is configured anew.
    fn has(&self, short_digest: &str, group: &Group, file_hash: &str) -> bool {
        self.0.get(short_digest).is_some_and(|destinations| {
            destinations.has_all_sites
                || destinations.groups.contains(group)
                || destinations.file_hashes.contains(file_hash)
        })
    }
}
