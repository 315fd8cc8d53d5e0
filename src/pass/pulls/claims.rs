//! Finds the sites of an open pull request again, in a plan that may no longer update them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::branch::Branch;
use super::group::Group;
use super::ledger::Known;
use super::site_hashes::{SiteHashes, file_hash, hash_each};
use crate::decide::{Outcome, Plan, PlanEntry, ProposalStatus};
use crate::image::{Name, Pin};
use crate::scan::{Site, SiteId, Subject};
use crate::survey::follow;

/// What has become of the edits in one open pull request.
#[derive(Debug, Default)]
pub struct Claims<'a> {
    /// The edits whose sites are now held or failed.
    pub waiting: Vec<Claim<'a>>,
    /// Some edit cannot be judged, since its file or its reference cannot be read.
    pub unsure: bool,
    /// The site of some edit has been renamed or moved, and is held or failed there. The edit does not move with it,
    /// because that site may be a copy with gates of its own.
    pub waits_elsewhere: bool,
    /// Why the other edits no longer need this pull request.
    pub reasons: BTreeSet<String>,
}

/// An edit that was proposed earlier, for a site that is now held or failed.
#[derive(Debug)]
pub struct Claim<'a> {
    pub entry: &'a PlanEntry,
    pub pin: Pin,
    /// It is `Waiting` until the gates have judged it.
    pub status: ProposalStatus,
}

/// A plan, ready for looking up the sites that markers record.
pub struct PlanIndex<'a> {
    pub plan: &'a Plan,
    pub hashes: &'a SiteHashes,
    entries: HashMap<SiteId, &'a PlanEntry>,
}

/// The tag and short digest that a marker records for each site, by the hash of the file and then of the site.
type RecordedPins<'a> = HashMap<&'a str, HashMap<&'a str, (&'a str, &'a str)>>;

impl<'a> PlanIndex<'a> {
    pub fn new(plan: &'a Plan, hashes: &'a SiteHashes) -> Self {
        Self {
            plan,
            hashes,
            entries: plan.entries_by_site(),
        }
    }

    /// Whether the pull request records a site that the plan does not have under that hash.
    pub fn misses_a_site_of(&self, open: &Known) -> bool {
        let mut recorded = open.body.record.recorded().flat_map(|pin| pin.places);
        recorded.any(|(file, site)| self.find(file, site).is_none())
    }

    fn find(&self, file: &str, site: &str) -> Option<&'a PlanEntry> {
        self.entries.get(self.hashes.find(file, site)?).copied()
    }

    fn in_file(&self, file: &str) -> impl Iterator<Item = &'a PlanEntry> {
        self.hashes
            .in_file(file)
            .filter_map(|id| self.entries.get(id).copied())
    }
}

impl<'a> Claims<'a> {
    /// `former_sites` are those of the files that the pull request changes, as they were when its branch was built.
    /// They are needed only if the plan misses one of its sites.
    pub fn of(
        open: &Known,
        branch: Option<&Branch>,
        former_sites: &[Arc<Site>],
        index: &PlanIndex<'a>,
    ) -> Self {
        let plan = index.plan;
        let on_branch = PinsOnBranch::of(branch);
        let recorded = recorded_pins(open);
        let mut claims = Self::default();
        if recorded.is_empty() {
            // The marker had no room for its sites, so any site of its images may be one.
            let may_be_ours = |entry: &PlanEntry| is_stopped(entry) && on_branch.may_be_for(entry);
            claims.unsure = !plan.problems.is_empty() || plan.entries().iter().any(may_be_ours);
            return claims;
        }
        claims.unsure = plan
            .problems
            .iter()
            .any(|problem| recorded.contains_key(&*file_hash(&problem.path)));
        for (file, sites) in &recorded {
            let mut misses_a_site = false;
            for (site, (tag, digest)) in sites {
                match index.find(file, site) {
                    Some(entry) => claims.add(entry, on_branch.find(entry, tag, digest), plan),
                    None => misses_a_site = true,
                }
            }
            if misses_a_site {
                // A reference that was mistyped may be the missing one.
                let is_recorded = |entry: &PlanEntry| {
                    sites.contains_key(&*index.hashes.of_site(&entry.site).site)
                };
                claims.unsure |= index.in_file(file).any(|entry| {
                    entry.decision.outcome == Outcome::Failed
                        && on_branch.may_be_for(entry)
                        && !is_recorded(entry)
                });
                claims.reasons.insert(
                    "the base branch no longer has the reference that it would replace".into(),
                );
            }
        }
        claims.waits_elsewhere = waits_elsewhere(open, &recorded, former_sites, index);
        claims
    }

    /// Takes in a recorded site that the plan has. `pin` is the recorded one, if the branch has it too.
    fn add(&mut self, entry: &'a PlanEntry, pin: Option<&Pin>, plan: &Plan) {
        if entry.image().is_none() {
            return;
        }
        if !is_stopped(entry) {
            // A file that does not parse can keep a site in another from being understood.
            self.unsure |=
                matches!(entry.site.subject, Subject::Skipped { .. }) && !plan.problems.is_empty();
            self.reasons.insert(why_not_needed(entry));
        } else if let Some(pin) = pin {
            self.waiting.push(Claim {
                entry,
                pin: pin.clone(),
                status: ProposalStatus::Waiting,
            });
        } else {
            self.unsure = true;
        }
    }
}

/// What the trailers on a pull request's branch name. Anybody who may edit the body may edit the marker, so only a
/// recorded pin that the branch has too is believed.
struct PinsOnBranch<'a> {
    /// By image, tag and short digest.
    pins: HashMap<(&'a Name, &'a str, &'a str), &'a Pin>,
    images: HashSet<&'a Name>,
}

impl<'a> PinsOnBranch<'a> {
    fn of(branch: Option<&'a Branch>) -> Self {
        let pins = || branch.into_iter().flat_map(|branch| &branch.pins);
        Self {
            pins: pins()
                .map(|(image, pin)| ((image, pin.tag.as_str(), pin.digest.short()), pin))
                .collect(),
            images: pins().map(|(image, _)| image).collect(),
        }
    }

    fn find(&self, entry: &'a PlanEntry, tag: &'a str, short_digest: &'a str) -> Option<&'a Pin> {
        self.pins
            .get(&(entry.image()?.name(), tag, short_digest))
            .copied()
    }

    /// True also for a site whose image cannot be read.
    fn may_be_for(&self, entry: &PlanEntry) -> bool {
        entry
            .image()
            .is_none_or(|image| self.images.contains(image.name()))
    }
}

fn recorded_pins(open: &Known) -> RecordedPins<'_> {
    let mut files = RecordedPins::new();
    for pin in open.body.record.recorded() {
        for (file, site) in pin.places {
            files
                .entry(file)
                .or_default()
                .insert(site, (pin.tag, pin.digest));
        }
    }
    files
}

/// Whether a recorded site has become another that holds the same reference and waits for this pull request's group.
fn waits_elsewhere(
    open: &Known,
    recorded: &RecordedPins,
    former_sites: &[Arc<Site>],
    index: &PlanIndex,
) -> bool {
    if former_sites.is_empty() {
        return false;
    }
    let is_recorded = |file: &str, site: &str| {
        recorded
            .get(file)
            .is_some_and(|sites| sites.contains_key(site))
    };
    let waits_in_group = |entry: &PlanEntry| is_stopped(entry) && Group::of(entry) == open.group;
    // A site is looked for in the files that the pull request changes, and elsewhere only among those that wait.
    let former_files: HashSet<&str> = former_sites.iter().map(|site| &*site.path).collect();
    let is_candidate =
        |entry: &&PlanEntry| former_files.contains(&*entry.site.path) || waits_in_group(entry);
    let candidates: Vec<&PlanEntry> = index.plan.entries().iter().filter(is_candidate).collect();
    let present_sites: Vec<Arc<Site>> = candidates
        .iter()
        .map(|entry| Arc::clone(&entry.site))
        .collect();

    let successors = follow(former_sites, &present_sites);
    for ((former, hash), successor) in former_sites
        .iter()
        .zip(hash_each(former_sites))
        .zip(successors)
    {
        let Some(successor) = successor else { continue };
        let entry = candidates[successor.position];
        let present_hash = index.hashes.of_site(&entry.site);
        let has_moved = is_recorded(&hash.file, &hash.site)
            && !is_recorded(&present_hash.file, &present_hash.site);
        if has_moved && waits_in_group(entry) && entry.image() == former.subject.image() {
            return true;
        }
    }
    false
}

/// Whether the site goes by pull request, and is held or failed.
fn is_stopped(entry: &PlanEntry) -> bool {
    entry.settings.proposes() && matches!(entry.decision.outcome, Outcome::Held | Outcome::Failed)
}

fn why_not_needed(entry: &PlanEntry) -> String {
    let image = entry.label();
    match entry.decision.outcome {
        Outcome::Current => format!("the base branch already has what {image} should be"),
        Outcome::Skipped => format!("{image} is now skipped: {}", entry.decision.reason),
        _ if entry.settings.proposes() => format!("{image} now belongs in another pull request"),
        _ => format!("{image} no longer goes by pull request"),
    }
}
