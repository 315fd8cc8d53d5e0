//! What a pass adds to the notes, and what it lets go of.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{Hold, Memory, Notes, Place, Sources};
use crate::config::OwnConfig;
use crate::image::{Name, Pin};
use crate::plan::{Entry, Plan};
use crate::policy::{Fact, Facts, Outcome, promotion_wait};
use crate::scan::Subject;
use crate::tree::Survey;

/// How many holds are kept for one image in one file.
const MOST_HOLDS: usize = 20;

/// The sites that wait on one place.
struct Interest {
    /// What is there now, and when that was first known in this pass.
    present: Option<(Pin, DateTime<Utc>)>,
    waits: Vec<Duration>,
    takes_superseded: bool,
}

type Interests = BTreeMap<(Name, Place), Interest>;

impl Interest {
    /// The longest wait, if superseded digests are of use.
    fn superseded_wait(&self) -> Option<Duration> {
        self.waits.iter().max().copied().filter(|_| self.takes_superseded)
    }
}

impl Notes {
    /// The notes after a pass whose pushes went through, and when the next wait in them ends. A pass that follows
    /// with nothing new leaves them as they are.
    pub fn after(
        &self,
        survey: &Survey,
        plan: &Plan,
        memory: &Memory,
        facts: &Facts,
        now: DateTime<Utc>,
    ) -> (Self, Option<DateTime<Utc>>) {
        if plan.problems.iter().any(|problem| *problem.path == *OwnConfig::PATH) {
            return (self.clone(), None);
        }
        let mut notes = Self { tracks: self.tracks.clone(), holds: self.holds_after(survey, plan, memory) };
        notes.sort_holds();
        let sources = Sources::after(survey, |index| pushed(plan.entries.get(index)?));
        let interests = interests(plan, &sources, now);
        // What a source held until this pass's push is a sighting too.
        for ((image, place), interest) in &interests {
            match memory.sources.get(image, place).map(|source| &source.pin) {
                Some(Ok(pin)) => notes.track_mut(image, place).see(pin, now, interest.superseded_wait()),
                Some(Err(_)) if notes.track(image, place).is_some() => {
                    notes.track_mut(image, place).supersede_all_but(None)
                }
                _ => {}
            }
        }
        if !notes.tracks.is_empty() {
            notes.age_tracks(&interests, &unsettled(survey, plan), &sources, facts);
        }
        let mut ends = Vec::new();
        for ((image, place), interest) in &interests {
            let Some((pin, seen)) = &interest.present else { continue };
            let track = notes.track_mut(image, place);
            track.see(pin, *seen, interest.superseded_wait());
            let awaited = track.seen.iter().filter(|sighting| interest.takes_superseded || !sighting.superseded);
            ends.extend(awaited.flat_map(|sighting| interest.waits.iter().map(|wait| sighting.since + *wait)));
        }
        (notes, ends.into_iter().filter(|end| *end >= plan.begun).min())
    }

    fn age_tracks(&mut self, interests: &Interests, unsettled: &HashSet<&Name>, sources: &Sources, facts: &Facts) {
        self.tracks.retain_mut(|track| {
            let present = match &track.place {
                Place::Tag(tag) => match facts.digest(&track.image, tag) {
                    Ok(Fact::Known(digest)) => Some(Some(Pin { tag: tag.clone(), digest: digest.clone() })),
                    Ok(Fact::Absent) => Some(None),
                    Ok(Fact::Unknown(_)) | Err(_) => None,
                },
                paths => sources.get(&track.image, paths).map(|source| source.pin.clone().ok()),
            };
            if let Some(present) = present {
                track.supersede_all_but(present.as_ref());
            }
            interests.contains_key(&(track.image.clone(), track.place.clone())) || unsettled.contains(&track.image)
        });
    }

    fn holds_after(&self, survey: &Survey, plan: &Plan, memory: &Memory) -> Vec<Hold> {
        let pasts = || memory.pasts.iter().filter_map(|(path, past)| Some((path, past.as_ref().ok()?)));
        let known =
            pasts().flat_map(|(_, past)| past.departures.values().flatten()).filter(|departure| departure.returned);
        let used = plan.entries.iter().filter_map(|entry| entry.decision.hold.as_deref());
        let mut holds: Vec<&Hold> = known.map(|departure| &departure.hold).chain(used).collect();
        if holds.is_empty() && self.holds.is_empty() {
            return Vec::new();
        }
        let sites = survey.sites.iter().map(|(site, _)| site).chain(&survey.outside);
        let places: HashSet<(&str, &Name)> =
            sites.filter_map(|site| Some((&*site.path, site.subject.image()?.name()))).collect();
        // A file's past already has what was remembered of it, under its present name and less what was released.
        let mut read: HashSet<&Arc<str>> = pasts().map(|(path, _)| path).collect();
        let is_gone = |path: &&Arc<str>| !places.iter().any(|(present, _)| *present == &***path);
        read.extend(
            pasts()
                .flat_map(|(_, past)| &past.history.former_paths)
                .filter(|path| self.holds.iter().any(|hold| hold.path == **path))
                .filter(is_gone),
        );
        holds.extend(self.holds.iter().filter(|hold| !read.contains(&hold.path)));

        // What is stored keeps its order, so that reading it back changes nothing.
        let stored: HashMap<&Hold, usize> = self.holds.iter().zip(0..).collect();
        holds.sort_by_key(|hold| stored.get(hold).copied().unwrap_or(usize::MAX));

        let is_unread = |path: &str| plan.problems.iter().any(|problem| *problem.path == *path);
        let mut by_place: BTreeMap<_, Vec<&Hold>> = BTreeMap::new();
        for hold in
            holds.into_iter().filter(|hold| places.contains(&(&*hold.path, &hold.image)) || is_unread(&hold.path))
        {
            let here = by_place.entry((&hold.path, &hold.image)).or_default();
            if !here.contains(&hold) {
                here.push(hold);
            }
        }
        by_place
            .values()
            .flat_map(|here| &here[here.len().saturating_sub(MOST_HOLDS)..])
            .map(|hold| (*hold).clone())
            .collect()
    }
}

fn interests(plan: &Plan, sources: &Sources, now: DateTime<Utc>) -> Interests {
    let mut interests = Interests::new();
    for entry in &plan.entries {
        let Subject::Image(image) = &entry.site.subject else { continue };
        let mut add = |place: Place, present: Option<(Pin, DateTime<Utc>)>, wait: Duration| {
            let new = Interest { present, waits: Vec::new(), takes_superseded: false };
            let interest = interests.entry((image.name().clone(), place)).or_insert(new);
            interest.takes_superseded |= entry.settings.takes_superseded();
            if !interest.waits.contains(&wait) {
                interest.waits.push(wait);
            }
        };
        if let Some(promote) = entry.settings.get(|policy| &policy.promote) {
            let place = Place::of(promote);
            let source = sources.get(image.name(), &place).and_then(|source| source.pin.clone().ok());
            if entry.decision.outcome != Outcome::Skipped && source != pushed(entry).cloned().or_else(|| image.pin()) {
                add(place, source.map(|pin| (pin, now)), promotion_wait(&entry.settings).get());
            }
        } else if let Some(wait) = entry.settings.get(|policy| &policy.min_age) {
            for (pin, seen) in entry.decision.sighted.iter().filter(|(pin, _)| Some(pin) != pushed(entry)) {
                add(Place::Tag(pin.tag.clone()), Some((pin.clone(), *seen)), wait.get());
            }
        }
    }
    interests
}

/// The images of which this pass cannot say that nobody waits: a site failed or is paused, or it may be another
/// daemon's.
fn unsettled<'a>(survey: &'a Survey, plan: &'a Plan) -> HashSet<&'a Name> {
    let is_unsettled = |entry: &&Entry| {
        entry.decision.outcome == Outcome::Failed
            || !entry.settings.selected
            || entry.settings.switched_on_by(|policy| &policy.pause).is_some()
    };
    let sites = plan.entries.iter().filter(is_unsettled).map(|entry| &entry.site).chain(&survey.outside);
    sites.filter_map(|site| Some(site.subject.image()?.name())).collect()
}

fn pushed(entry: &Entry) -> Option<&Pin> {
    entry.decision.update().filter(|_| !entry.settings.proposes())
}
