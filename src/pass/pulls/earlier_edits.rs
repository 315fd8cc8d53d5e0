//! Finds out what has become of the edits that an open pull request records, by looking up their
//! sites in a plan that may no longer update them.
//!
//! A site is called *blocked* here if it goes by pull request, and the plan holds it or fails it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::branch::Branch;
use super::group::Group;
use super::marker::RecordedSite;
use super::own_pulls::OpenPull;
use super::site_hashes::{SiteHash, SiteHashes, file_hash, hash_each};
use crate::decide::health::HealthState;
use crate::decide::{Outcome, Plan, PlanEntry, ProposalStatus};
use crate::image::{Name, Pin};
use crate::scan::{Site, SiteId, Subject};
use crate::survey::follow;

/// What has become of the edits in one open pull request. From this, `actions` decides whether to
/// keep the pull request, leave it alone or withdraw it.
#[derive(Debug, Default)]
pub struct EarlierEdits<'a> {
    pub blocked: Vec<BlockedEdit<'a>>,
    /// True if some edit cannot be judged, since its file or its reference cannot be read, or since
    /// it is a rollback and its site's health is not known.
    pub has_unknown_edit: bool,
    /// True if the site of some edit has been renamed or moved, and is blocked there. The edit does
    /// not move with it, because that site may be a copy with gates of its own.
    pub has_moved_blocked_site: bool,
    /// Why the other edits no longer need this pull request.
    pub why_not_needed: BTreeSet<String>,
    /// The entries of those other edits, as far as the plan has them.
    not_blocked: Vec<&'a PlanEntry>,
}

/// An edit that an earlier pass proposed, for a site that this pass holds or fails.
#[derive(Debug)]
pub struct BlockedEdit<'a> {
    pub entry: &'a PlanEntry,
    pub pin: Pin,
    /// This is `Waiting` until `recheck` has asked the gates.
    pub status: ProposalStatus,
}

/// Finds a plan's entries by the hashes that markers record.
pub struct PlanLookup<'a> {
    plan: &'a Plan,
    hashes: &'a SiteHashes,
    entries: HashMap<SiteId, &'a PlanEntry>,
}

/// As much of a pin as every marker with sites records.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ShortPin<'a> {
    tag: &'a str,
    short_digest: &'a str,
}

/// What a marker records for one file: the pin for each site, by the site's hash.
type RecordedFile<'a> = HashMap<&'a str, ShortPin<'a>>;

/// What a marker records, by the hash of each file.
type RecordedFiles<'a> = HashMap<&'a str, RecordedFile<'a>>;

/// The pins that the commit trailers on a pull request's branch name. Anybody who may edit the body
/// may edit the marker, so a recorded pin is believed only if the branch has it too.
#[derive(Default)]
struct PinsOnBranch<'a> {
    pins: HashMap<(&'a Name, ShortPin<'a>), &'a Pin>,
    images: HashSet<&'a Name>,
}

impl<'a> PlanLookup<'a> {
    pub fn new(plan: &'a Plan, hashes: &'a SiteHashes) -> Self {
        Self {
            plan,
            hashes,
            entries: plan.entries_by_site(),
        }
    }

    /// Whether a site of this pull request may have moved to where it is held or failed: the plan
    /// has such a site in its group, and lacks one that it records.
    pub fn may_have_moved_blocked_site(&self, open: &OpenPull) -> bool {
        let mut recorded = open.body.record.recorded_pins().flat_map(|pin| pin.sites);
        let is_blocked_in_group =
            |entry: &PlanEntry| is_blocked(entry) && Group::of(entry) == open.group;
        recorded.any(|site| self.find(site).is_none())
            && self.plan.entries().iter().any(is_blocked_in_group)
    }

    fn find(&self, site: RecordedSite) -> Option<&'a PlanEntry> {
        self.entries.get(self.hashes.find(site)?).copied()
    }

    /// Whether the file with this hash has a failed site that the marker does not record, and that
    /// may be a recorded one whose reference was mistyped.
    fn may_have_mistyped_site(
        &self,
        file: &str,
        recorded: &RecordedFile,
        on_branch: &PinsOnBranch,
    ) -> bool {
        self.hashes
            .sites_in_file(file)
            .filter_map(|id| self.entries.get(id))
            .filter(|entry| entry.decision.outcome == Outcome::Failed)
            .filter(|entry| on_branch.may_be_for(entry))
            .any(|entry| !recorded.contains_key(&*self.hashes.of_entry(entry).site))
    }
}

impl<'a> EarlierEdits<'a> {
    /// `former_sites` are those of the files that the pull request changes, as they were when its
    /// branch was built. They are needed only if [`PlanLookup::may_have_moved_blocked_site`].
    pub fn of(
        open: &OpenPull,
        branch: Option<&Branch>,
        former_sites: &[Arc<Site>],
        lookup: &PlanLookup<'a>,
    ) -> Self {
        let plan = lookup.plan;
        let on_branch = branch.map(PinsOnBranch::of).unwrap_or_default();
        let recorded = recorded_files(open);
        let mut earlier = Self::default();
        if recorded.is_empty() {
            // The marker had no room for its sites, so any site of its images may be one of them.
            let may_be_recorded = |entry| is_blocked(entry) && on_branch.may_be_for(entry);
            earlier.has_unknown_edit =
                !plan.problems.is_empty() || plan.entries().iter().any(may_be_recorded);
            return earlier;
        }

        earlier.has_unknown_edit = plan
            .problems
            .iter()
            .any(|problem| recorded.contains_key(&*file_hash(&problem.path)));
        for (file, sites) in &recorded {
            let mut misses_a_site = false;
            for (site, pin) in sites {
                match lookup.find(RecordedSite { file, site }) {
                    Some(entry) => earlier.add(entry, on_branch.find(entry, *pin), plan),
                    None => misses_a_site = true,
                }
            }
            if misses_a_site {
                earlier.has_unknown_edit |= lookup.may_have_mistyped_site(file, sites, &on_branch);
                let reason = "the base branch no longer has the reference that it would replace";
                earlier.why_not_needed.insert(reason.into());
            }
        }
        earlier.has_moved_blocked_site = lookup.may_have_moved_blocked_site(open)
            && has_moved_blocked_site(open, &recorded, former_sites, lookup);
        if open.group.is_rollback() && earlier.is_rollback_in_doubt() {
            earlier.blocked.clear();
            earlier.has_unknown_edit = true;
        }
        earlier
    }

    /// Whether the plan has no update for the sites of a rollback, and cannot tell if they still
    /// need it.
    fn is_rollback_in_doubt(&self) -> bool {
        let blocked = self.blocked.iter().map(|edit| edit.entry);
        let mut entries = blocked.chain(self.not_blocked.iter().copied());
        !entries.clone().any(PlanEntry::is_update) && entries.any(may_still_fail)
    }

    /// Rules out each blocked edit that moves together with one that the pull request loses or
    /// replaces. Otherwise it would propose half a release.
    pub fn keep_sets_whole(&mut self) {
        let is_invalid = |edit: &&BlockedEdit| matches!(edit.status, ProposalStatus::Invalid(_));
        let invalid = self.blocked.iter().filter(is_invalid);
        let mut broken_sets = HashMap::new();
        for entry in invalid
            .map(|edit| edit.entry)
            .chain(self.not_blocked.iter().copied())
        {
            if entry.decision.outcome != Outcome::Skipped
                && let Some(set) = entry.moving_set()
            {
                broken_sets.entry(set).or_insert(entry);
            }
        }
        for edit in &mut self.blocked {
            if !matches!(edit.status, ProposalStatus::Invalid(_))
                && let Some(set) = edit.entry.moving_set()
                && let Some(other) = broken_sets.get(&set)
            {
                edit.status = ProposalStatus::Invalid(format!(
                    "{} moves together with {}, whose update is no longer proposed",
                    edit.entry.label(),
                    other.label()
                ));
            }
        }
    }

    /// Adds a recorded site that the plan has. `pin` is the recorded pin, if the branch has it too.
    fn add(&mut self, entry: &'a PlanEntry, pin: Option<&Pin>, plan: &Plan) {
        if entry.image().is_none() {
            return;
        }
        // The settings that cannot be used may be those that asked for this pull request.
        if entry.settings.stopped_by().is_some() {
            self.has_unknown_edit = true;
            return;
        }
        if !is_blocked(entry) {
            // A file that does not parse can keep a site in another file from being understood.
            let is_skipped = matches!(entry.site.subject, Subject::Skipped { .. });
            self.has_unknown_edit |= is_skipped && !plan.problems.is_empty();
            self.why_not_needed.insert(why_not_needed(entry));
            self.not_blocked.push(entry);
            return;
        }
        match pin {
            Some(pin) => self.blocked.push(BlockedEdit {
                entry,
                pin: pin.clone(),
                status: ProposalStatus::Waiting,
            }),
            None => self.has_unknown_edit = true,
        }
    }
}

impl<'a> PinsOnBranch<'a> {
    fn of(branch: &'a Branch) -> Self {
        let mut on_branch = Self::default();
        for (image, pin) in &branch.pins {
            let short_pin = ShortPin {
                tag: pin.tag.as_str(),
                short_digest: pin.digest.short(),
            };
            on_branch.pins.insert((image, short_pin), pin);
            on_branch.images.insert(image);
        }
        on_branch
    }

    /// The whole pin, if the branch has the recorded one for the entry's image.
    fn find(&self, entry: &'a PlanEntry, recorded: ShortPin<'a>) -> Option<&'a Pin> {
        let image = entry.image()?.name();
        self.pins.get(&(image, recorded)).copied()
    }

    /// True if the branch has a pin for the entry's image, or if that image cannot be read.
    fn may_be_for(&self, entry: &PlanEntry) -> bool {
        entry
            .image()
            .is_none_or(|image| self.images.contains(image.name()))
    }
}

fn recorded_files(open: &OpenPull) -> RecordedFiles<'_> {
    let mut files = RecordedFiles::new();
    for pin in open.body.record.recorded_pins() {
        let short_pin = ShortPin {
            tag: pin.tag,
            short_digest: pin.short_digest,
        };
        for RecordedSite { file, site } in pin.sites {
            files.entry(file).or_default().insert(site, short_pin);
        }
    }
    files
}

/// Whether a recorded site has become another site, which holds the same reference, is blocked, and
/// belongs to this pull request's group.
fn has_moved_blocked_site(
    open: &OpenPull,
    recorded: &RecordedFiles,
    former_sites: &[Arc<Site>],
    lookup: &PlanLookup,
) -> bool {
    // A person's squash can hide what the branch was built on. The pull request then stays.
    if former_sites.is_empty() {
        return true;
    }
    let is_recorded = |hash: &SiteHash| {
        let file = recorded.get(&*hash.file);
        file.is_some_and(|sites| sites.contains_key(&*hash.site))
    };
    let is_blocked_in_group =
        |entry: &PlanEntry| is_blocked(entry) && Group::of(entry) == open.group;

    // A site is looked for in the files that the pull request changes, and elsewhere only among the
    // blocked sites of its group.
    let former_files: HashSet<&str> = former_sites.iter().map(|site| &*site.path).collect();
    let mut candidates = Vec::new();
    let mut candidate_sites = Vec::new();
    for entry in lookup.plan.entries() {
        if former_files.contains(&*entry.site.path) || is_blocked_in_group(entry) {
            candidates.push(entry);
            candidate_sites.push(Arc::clone(&entry.site));
        }
    }

    let former_hashes = hash_each(former_sites);
    let successors = follow(former_sites, &candidate_sites);
    for ((former, former_hash), successor) in former_sites.iter().zip(former_hashes).zip(successors)
    {
        let Some(successor) = successor else { continue };
        let entry = candidates[successor.position];
        let present_hash = lookup.hashes.of_entry(entry);
        let has_moved = is_recorded(&former_hash) && !is_recorded(&present_hash);
        if has_moved && is_blocked_in_group(entry) && entry.image() == former.subject.image() {
            return true;
        }
    }
    false
}

/// A silent cluster or registry shows no recovery, and a crash loop is `Progressing` for a moment at
/// each restart.
fn may_still_fail(entry: &PlanEntry) -> bool {
    let Some(health) = &entry.decision.health else {
        return false;
    };
    match health.state {
        HealthState::Healthy => false,
        HealthState::Unknown | HealthState::Progressing => true,
        HealthState::Failed => entry.decision.outcome == Outcome::Failed,
    }
}

fn is_blocked(entry: &PlanEntry) -> bool {
    entry.settings.proposes() && matches!(entry.decision.outcome, Outcome::Held | Outcome::Failed)
}

fn why_not_needed(entry: &PlanEntry) -> String {
    let image = entry.label();
    match entry.decision.outcome {
        Outcome::Current if entry.settings.is_for_review() => {
            format!("{image} has no update left that needs a review")
        }
        Outcome::Current if entry.settings.review().is_some() => {
            format!("{image} has no update left that may go without a review")
        }
        Outcome::Current => format!("the base branch already has the wanted version of {image}"),
        Outcome::Skipped => format!("{image} is now skipped: {}", entry.decision.reason),
        _ if entry.settings.proposes() => format!("{image} now belongs in another pull request"),
        _ => format!("{image} is no longer published by pull request"),
    }
}
