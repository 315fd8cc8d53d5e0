//! What a plan leaves to be remembered.

use std::collections::HashSet;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{Entry, Plan};
use crate::config::OwnConfig;
use crate::image::{Name, Pin, Tag};
use crate::memory::{Interest, Interests, Lessons, Memory, Notes, Place, Sources};
use crate::policy::{Fact, Facts, Outcome, promotion_wait};
use crate::scan::Subject;
use crate::tree::Survey;

impl Plan {
    /// The notes once this plan's pushes have gone through, and when the next wait in them ends.
    pub fn notes_after(
        &self,
        notes: &Notes,
        survey: &Survey,
        memory: &Memory,
        facts: &Facts,
        now: DateTime<Utc>,
    ) -> (Notes, Option<DateTime<Utc>>) {
        let unread: HashSet<&str> = self.problems.iter().map(|problem| &*problem.path).collect();
        if unread.contains(OwnConfig::PATH) {
            return (notes.clone(), None);
        }
        let sources = Sources::after(survey, |index| pushed(self.entries.get(index)?));
        let tagged = |image: &Name, tag: &Tag| match facts.digest(image, tag) {
            Ok(Fact::Known(digest)) => Some(Some(Pin { tag: tag.clone(), digest: digest.clone() })),
            Ok(Fact::Absent) => Some(None),
            Ok(Fact::Unknown(_)) | Err(_) => None,
        };
        let lessons = Lessons {
            survey,
            unread,
            interests: interests(self, &sources, now),
            sources,
            tagged: &tagged,
            unsettled: unsettled(survey, self),
            holds: self.entries.iter().filter_map(|entry| entry.decision.hold.as_deref()).collect(),
            begun: self.begun,
        };
        notes.after(&lessons, memory, now)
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
