//! Sums a plan up for `history`, which works out from that what the stored state must remember.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::config::OwnConfig;
use crate::decide::HoldKind;
use crate::decide::gates::known_build;
use crate::decide::promote::{promotion_wait, seen_edit};
use crate::decide::{Fact, Facts, Outcome, Plan, PlanEntry};
use crate::history::{
    BranchState, Memory, Observed, PassSummary, SightingLog, Sources, Waiters, WaitersByTarget,
    Watched,
};
use crate::image::{Name, Pin, Reference, Tag};
use crate::scan::{Site, Subject};
use crate::survey::Survey;

impl Plan {
    /// The state to store once this plan's pushes have gone through, and when the next wait in that
    /// state ends.
    pub fn state_after(
        &self,
        state: &BranchState,
        survey: &Survey,
        memory: &Memory,
        facts: &Facts,
        now: DateTime<Utc>,
    ) -> (BranchState, Option<DateTime<Utc>>) {
        // With a mistake in `.tagpin.yaml` no site was decided, so nothing can be added or dropped.
        let mut problems = self.problems.iter();
        if problems.any(|problem| OwnConfig::is_at(&problem.path)) {
            return (state.clone(), None);
        }
        let files_with_mistakes = files_with_mistakes(self);
        let sites_may_be_hidden = !files_with_mistakes.is_empty();
        let undecided = UndecidedSites::of(self, survey, state);
        let sources = memory
            .sources
            .after_writes(survey, |position| pushed_pin(self.entries.get(position)?));
        let entries = self.entries.iter().chain(self.under_review());
        let decisions = entries.map(|entry| &entry.decision);
        let summary = PassSummary {
            survey,
            files_with_mistakes,
            waiters: waiters(self, &sources, memory, now),
            sources,
            observe_tag: &|image, tag| observe_tag(facts, image, tag),
            summarise_build: &|image, digest| known_build(image, digest, facts),
            may_be_awaited: &|log| sites_may_be_hidden || undecided.may_await(log),
            superseded_waits: superseded_waits(self, state),
            applied_holds: decisions
                .filter_map(|decision| decision.hold.as_deref())
                .collect(),
            begun: self.begun,
        };
        let next_state = state.after(&summary, memory, now);
        let next_wait_end = next_state.next_wait_end(&summary);
        (next_state, next_wait_end)
    }
}

/// The files that could not be scanned, and those that have a malformed reference.
fn files_with_mistakes(plan: &Plan) -> HashSet<&str> {
    let mut paths: HashSet<&str> = plan.problems.iter().map(|problem| &*problem.path).collect();
    for entry in &plan.entries {
        if entry.decision.outcome == Outcome::Failed && entry.image().is_none() {
            paths.insert(&entry.site.path);
        }
    }
    paths
}

fn observe_tag(facts: &Facts, image: &Name, tag: &Tag) -> Observed {
    match facts.digest(image, tag) {
        Ok(Fact::Known(digest)) => Observed::Pin(Pin {
            tag: tag.clone(),
            digest: digest.clone(),
        }),
        Ok(Fact::Absent) => Observed::Nothing,
        Ok(Fact::Unknown(_)) | Err(_) => Observed::Unknown,
    }
}

/// The pin that the pass pushes to the site. A proposed one does not count, since it is not on the
/// branch yet.
fn pushed_pin(entry: &PlanEntry) -> Option<&Pin> {
    if entry.settings.proposes() {
        return None;
    }
    entry.decision.update()
}

/// One site's wait for a tag or a source.
struct SiteWait {
    watched: Watched,
    /// The pin that is there now, and when this pass first knew that.
    present: Option<(Pin, DateTime<Utc>)>,
    length: Duration,
}

/// The sites that still wait after the push, grouped by what they wait on.
fn waiters(plan: &Plan, sources: &Sources, memory: &Memory, now: DateTime<Utc>) -> WaitersByTarget {
    let mut by_target = WaitersByTarget::new();
    for entry in &plan.entries {
        let Subject::Image(image) = &entry.site.subject else {
            continue;
        };
        for wait in waits_of(entry, sources, now) {
            let target = (image.name().clone(), wait.watched);
            let waiters = by_target.entry(target).or_insert(Waiters {
                present: wait.present,
                waits: Vec::new(),
                accept_superseded: false,
                edits: Vec::new(),
            });
            waiters.edits.extend(seen_edit(&entry.site, image, memory));
            waiters.accept_superseded |= entry.settings.takes_superseded();
            if !waiters.waits.contains(&wait.length) {
                waiters.waits.push(wait.length);
            }
        }
    }
    by_target
}

/// A promoted site waits on its source until it holds the same pin. A site with `minAge` waits on
/// the tag of each candidate that was checked and not pushed.
fn waits_of(entry: &PlanEntry, sources: &Sources, now: DateTime<Utc>) -> Vec<SiteWait> {
    let mut waits = Vec::new();
    if let Some(promote) = entry.settings.get(|policy| &policy.promote) {
        let source = sources.of_target(&entry.site);
        let watched = source.map_or_else(|| Watched::source_of(promote), |one| one.watched.clone());
        let source_pin = source.and_then(|source| source.pin.as_ref().ok()).cloned();
        let own_pin = entry.site.promoted_pin(pushed_pin(entry));
        if entry.decision.outcome != Outcome::Skipped && source_pin != own_pin {
            waits.push(SiteWait {
                watched,
                present: source_pin.map(|pin| (pin, now)),
                length: promotion_wait(&entry.settings).get(),
            });
        }
    } else if let Some(min_age) = entry.settings.get(|policy| &policy.min_age) {
        for (pin, seen_at) in &entry.decision.sighted {
            if Some(pin) != pushed_pin(entry) {
                waits.push(SiteWait {
                    watched: Watched::Tag(pin.tag.clone()),
                    present: Some((pin.clone(), *seen_at)),
                    length: min_age.get(),
                });
            }
        }
    }
    waits
}

/// For each image that has sightings, the longest wait of its sites with `allowSuperseded`.
fn superseded_waits<'a>(plan: &'a Plan, state: &BranchState) -> HashMap<&'a Name, Duration> {
    let mut longest_waits: HashMap<_, Duration> = HashMap::new();
    for entry in &plan.entries {
        if !entry.settings.takes_superseded() {
            continue;
        }
        let Some(image) = entry.image() else {
            continue;
        };
        let wait = promotion_wait(&entry.settings).get();
        if !wait.is_zero() && has_sightings(state, image) {
            let longest = longest_waits.entry(image.name()).or_default();
            *longest = wait.max(*longest);
        }
    }
    longest_waits
}

fn has_sightings(state: &BranchState, image: &Reference) -> bool {
    !state.sighting_logs_of(image.name()).is_empty()
}

/// The sites that may be waiting for a digest although this pass did not find them to be, by image.
/// The sightings that they may need are kept, so that their waits do not start again.
#[derive(Default)]
struct UndecidedSites<'a>(HashMap<&'a Name, Vec<UndecidedSite<'a>>>);

struct UndecidedSite<'a> {
    site: &'a Site,
    image: &'a Reference,
    why: WhyUndecided,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WhyUndecided {
    FailedOrPaused,
    /// This daemon does not update the site, but another one that shares the state may.
    NotSelected,
}

impl<'a> UndecidedSites<'a> {
    /// Only the sites of images that have sightings are collected.
    fn of(plan: &'a Plan, survey: &'a Survey, state: &BranchState) -> Self {
        let mut undecided = Self::default();
        for entry in &plan.entries {
            let is_paused = entry.hold_kind() == Some(HoldKind::Pause);
            if !entry.settings.selected {
                undecided.add(&entry.site, WhyUndecided::NotSelected, state);
            } else if is_paused || entry.decision.outcome == Outcome::Failed {
                undecided.add(&entry.site, WhyUndecided::FailedOrPaused, state);
            }
        }
        for site in &survey.outside {
            undecided.add(site, WhyUndecided::NotSelected, state);
        }
        undecided
    }

    fn add(&mut self, site: &'a Site, why: WhyUndecided, state: &BranchState) {
        if let Some(image) = site.subject.image()
            && has_sightings(state, image)
        {
            let undecided = UndecidedSite { site, image, why };
            self.0.entry(image.name()).or_default().push(undecided);
        }
    }

    fn may_await(&self, log: &SightingLog) -> bool {
        let Some(sites) = self.0.get(&log.image) else {
            return false;
        };
        sites.iter().any(|site| site.may_await(log))
    }
}

impl UndecidedSite<'_> {
    fn may_await(&self, log: &SightingLog) -> bool {
        let has_present_pin = log
            .sightings
            .last()
            .is_some_and(|last| !last.superseded && Some(&last.pin) == self.image.pin().as_ref());
        if has_present_pin {
            return false;
        }
        // A first pin needs no wait, so a daemon that followed this site's tag would have pinned
        // it.
        let is_unpinned = self.site.holds_digest() && self.image.digest().is_none();
        let no_daemon_follows_tag = self.why == WhyUndecided::NotSelected && is_unpinned;
        match log.watched {
            Watched::Tag(_) => !no_daemon_follows_tag,
            Watched::Paths(_) => true,
        }
    }
}
