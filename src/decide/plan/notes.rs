//! What a plan leaves to be remembered.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::config::OwnConfig;
use crate::decide::{Fact, Facts, Outcome, Plan, PlanEntry, promotion_wait};
use crate::history::{BranchState, Interest, Interests, Lessons, Memory, Place, Sources, Track};
use crate::image::{Name, Pin, Tag};
use crate::scan::{Site, Subject};
use crate::survey::Survey;

impl Plan {
    /// The notes once this plan's pushes have gone through, and when the next wait in them ends.
    pub fn notes_after(
        &self,
        notes: &BranchState,
        survey: &Survey,
        memory: &Memory,
        facts: &Facts,
        now: DateTime<Utc>,
    ) -> (BranchState, Option<DateTime<Utc>>) {
        let mut unread: HashSet<&str> =
            self.problems.iter().map(|problem| &*problem.path).collect();
        if unread.contains(OwnConfig::PATH) {
            return (notes.clone(), None);
        }
        let is_malformed = |entry: &&PlanEntry| {
            entry.decision.outcome == Outcome::Failed && entry.image().is_none()
        };
        unread.extend(
            self.entries
                .iter()
                .filter(is_malformed)
                .map(|entry| &*entry.site.path),
        );
        let (is_blind, unsettled) = (!unread.is_empty(), unsettled(survey, self, notes));
        let is_unsettled = |track: &Track| {
            is_blind
                || unsettled
                    .get(&track.image)
                    .is_some_and(|sites| sites.iter().any(|site| site.may_await(track)))
        };
        let sources = Sources::after(survey, |index| pushed(self.entries.get(index)?));
        let tagged = |image: &Name, tag: &Tag| match facts.digest(image, tag) {
            Ok(Fact::Known(digest)) => Some(Some(Pin {
                tag: tag.clone(),
                digest: digest.clone(),
            })),
            Ok(Fact::Absent) => Some(None),
            Ok(Fact::Unknown(_)) | Err(_) => None,
        };
        let lessons = Lessons {
            survey,
            unread,
            interests: interests(self, &sources, now),
            sources,
            tagged: &tagged,
            is_unsettled: &is_unsettled,
            superseded_waits: superseded_waits(self, notes),
            holds: self
                .entries
                .iter()
                .filter_map(|entry| entry.decision.hold.as_deref())
                .collect(),
            begun: self.begun,
        };
        notes.after(&lessons, memory, now)
    }
}

fn interests(plan: &Plan, sources: &Sources, now: DateTime<Utc>) -> Interests {
    let mut interests = Interests::new();
    for entry in &plan.entries {
        let Subject::Image(image) = &entry.site.subject else {
            continue;
        };
        let mut add = |place: Place, present: Option<(Pin, DateTime<Utc>)>, wait: Duration| {
            let new = Interest {
                present,
                waits: Vec::new(),
                takes_superseded: false,
            };
            let interest = interests
                .entry((image.name().clone(), place))
                .or_insert(new);
            interest.takes_superseded |= entry.settings.takes_superseded();
            if !interest.waits.contains(&wait) {
                interest.waits.push(wait);
            }
        };
        if let Some(promote) = entry.settings.get(|policy| &policy.promote) {
            let place = Place::of(promote);
            let source = sources
                .get(image.name(), &place)
                .and_then(|source| source.pin.clone().ok());
            if entry.decision.outcome != Outcome::Skipped
                && source != pushed(entry).cloned().or_else(|| image.pin())
            {
                add(
                    place,
                    source.map(|pin| (pin, now)),
                    promotion_wait(&entry.settings).get(),
                );
            }
        } else if let Some(wait) = entry.settings.get(|policy| &policy.min_age) {
            for (pin, seen) in entry
                .decision
                .sighted
                .iter()
                .filter(|(pin, _)| Some(pin) != pushed(entry))
            {
                add(
                    Place::Tag(pin.tag.clone()),
                    Some((pin.clone(), *seen)),
                    wait.get(),
                );
            }
        }
    }
    interests
}

/// A site of which this pass cannot say that it does not wait.
struct Unsettled<'a> {
    site: &'a Site,
    /// If not, it failed or is paused.
    may_be_anothers: bool,
}

impl Unsettled<'_> {
    fn may_await(&self, track: &Track) -> bool {
        let Some(image) = self.site.subject.image() else {
            return true;
        };
        // A daemon that followed its tag would have pinned it, with no wait.
        let is_nobodys =
            self.may_be_anothers && self.site.holds_digest() && image.digest().is_none();
        let has_arrived = track
            .seen
            .last()
            .is_some_and(|last| !last.superseded && Some(&last.pin) == image.pin().as_ref());
        !(has_arrived || (is_nobodys && matches!(track.place, Place::Tag(_))))
    }
}

/// By image, for those that have sightings.
fn unsettled<'a>(
    survey: &'a Survey,
    plan: &'a Plan,
    notes: &BranchState,
) -> HashMap<&'a Name, Vec<Unsettled<'a>>> {
    let is_unsettled = |entry: &&PlanEntry| {
        entry.decision.outcome == Outcome::Failed
            || !entry.settings.selected
            || entry
                .settings
                .switched_on_by(|policy| &policy.pause)
                .is_some()
    };
    let inside = plan
        .entries()
        .iter()
        .filter(is_unsettled)
        .map(|entry| (&entry.site, !entry.settings.selected));
    let mut by_image: HashMap<_, Vec<_>> = HashMap::new();
    for (site, may_be_anothers) in inside.chain(survey.outside.iter().map(|site| (site, true))) {
        if let Some(image) = site
            .subject
            .image()
            .filter(|image| !notes.tracks_of(image.name()).is_empty())
        {
            by_image.entry(image.name()).or_default().push(Unsettled {
                site,
                may_be_anothers,
            });
        }
    }
    by_image
}

fn superseded_waits<'a>(plan: &'a Plan, notes: &BranchState) -> HashMap<&'a Name, Duration> {
    let mut waits: HashMap<_, Duration> = HashMap::new();
    for entry in plan
        .entries()
        .iter()
        .filter(|entry| entry.settings.takes_superseded())
    {
        let wait = promotion_wait(&entry.settings).get();
        if let Some(image) = entry
            .image()
            .filter(|image| !wait.is_zero() && !notes.tracks_of(image.name()).is_empty())
        {
            let longest = waits.entry(image.name()).or_default();
            *longest = wait.max(*longest);
        }
    }
    waits
}

fn pushed(entry: &PlanEntry) -> Option<&Pin> {
    entry
        .decision
        .update()
        .filter(|_| !entry.settings.proposes())
}
