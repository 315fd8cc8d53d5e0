//! Works out the state that a pass leaves behind: which sightings it adds, and which it drops.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

use super::kept_holds::kept_holds;
use super::{
    BranchState, BuildSummary, Hold, Memory, Observed, SeenEdit, SightingLog, Sources, Watched,
};
use crate::image::{Digest, Name, Pin, Tag};
use crate::survey::Survey;

/// How long a log is kept after its last sighting if no site is known to wait on it, but one might.
const KEPT_IN_DOUBT: TimeDelta = TimeDelta::days(90);

/// What a pass found and decided, as far as that bears on the stored state. `decide` makes it from
/// the plan, since this layer may not know of plans.
pub struct PassSummary<'a> {
    pub survey: &'a Survey,
    /// The files in which a mistake may hide an image.
    pub files_with_mistakes: HashSet<&'a str>,
    pub waiters: WaitersByTarget,
    /// What the sources of promotions hold after the push.
    pub sources: Sources,
    /// Says what a tag points at, if the pass asked the registry.
    pub observe_tag: &'a dyn Fn(&Name, &Tag) -> Observed,
    /// Sums an image up, if the pass asked the registry about it.
    pub summarise_build: &'a dyn Fn(&Name, &Digest) -> Option<BuildSummary>,
    /// Says whether a site that the pass did not decide may be waiting on a log.
    pub may_be_awaited: &'a dyn Fn(&SightingLog) -> bool,
    /// For each image of which a site accepts superseded digests, the longest wait of such a site.
    pub superseded_waits: HashMap<&'a Name, Duration>,
    /// The holds that kept a candidate out in this pass.
    pub applied_holds: Vec<&'a Hold>,
    /// No decision was made before this time.
    pub begun: DateTime<Utc>,
}

/// The sites that wait for a digest to grow old enough at one watched tag or source.
pub struct Waiters {
    /// The pin that is there now, and when this pass first knew that. `None` for a source that has
    /// no pin.
    pub present: Option<(Pin, DateTime<Utc>)>,
    /// How long the sites wait, each length once.
    pub waits: Vec<Duration>,
    /// True if any of the sites has `allowSuperseded`.
    pub accept_superseded: bool,
    /// People's edits of the sites, if the source is in another repository.
    pub edits: Vec<SeenEdit>,
}

/// The waiting sites, by image and by the tag or source that they wait on.
pub type WaitersByTarget = BTreeMap<(Name, Watched), Waiters>;

impl Waiters {
    /// The longest wait. `None` if none of the sites has a use for superseded digests.
    fn superseded_wait(&self) -> Option<Duration> {
        if !self.accept_superseded {
            return None;
        }
        self.waits.iter().max().copied()
    }

    /// When each site's wait ends, for each sighting that the sites could use.
    fn wait_ends(&self, log: &SightingLog) -> Vec<DateTime<Utc>> {
        let mut ends = Vec::new();
        for sighting in &log.sightings {
            if self.accept_superseded || !sighting.superseded {
                ends.extend(self.waits.iter().map(|wait| sighting.since + *wait));
            }
        }
        ends
    }
}

impl BranchState {
    /// The state after a pass whose pushes went through. A further pass that finds nothing new
    /// leaves that state as it is.
    pub fn after(&self, pass: &PassSummary, memory: &Memory, now: DateTime<Utc>) -> Self {
        let holds = kept_holds(&self.holds, pass, memory);
        let mut next = Self {
            kept: self.kept.clone(),
            sighting_logs: self.sighting_logs.clone(),
            held_builds: self.builds_held_by(&holds, pass),
            holds,
            aliases: self.aliases_after(pass, memory),
            signers: self.signers.clone(),
        };
        next.sort_holds();
        next.record_sources_before_push(pass, &memory.sources, now);
        next.refresh_logs(pass, now);
        next.record_awaited_pins(pass);
        next
    }

    /// When the next wait of a site ends. A wait that ended during the pass counts too, since the
    /// site may have been decided before that.
    pub fn next_wait_end(&self, pass: &PassSummary) -> Option<DateTime<Utc>> {
        let mut ends = Vec::new();
        for ((image, watched), waiters) in &pass.waiters {
            if waiters.present.is_some()
                && let Some(log) = self.sighting_log(image, watched)
            {
                ends.extend(waiters.wait_ends(log));
            }
        }
        ends.into_iter().filter(|end| *end >= pass.begun).min()
    }

    /// What a source held until this pass's push is a sighting too.
    fn record_sources_before_push(
        &mut self,
        pass: &PassSummary,
        sources: &Sources,
        now: DateTime<Utc>,
    ) {
        for ((image, watched), waiters) in &pass.waiters {
            match sources.observe(image, watched) {
                Observed::Pin(pin) => {
                    let log = self.sighting_log_or_new(image, watched);
                    log.record(&pin, now, waiters.superseded_wait());
                }
                Observed::Nothing if self.sighting_log(image, watched).is_some() => {
                    let log = self.sighting_log_or_new(image, watched);
                    log.supersede_if_changed(&Observed::Nothing);
                }
                Observed::Nothing | Observed::Unknown => {}
            }
        }
    }

    /// Marks the sightings that have been superseded, and drops the logs that no site needs.
    fn refresh_logs(&mut self, pass: &PassSummary, now: DateTime<Utc>) {
        for mut log in std::mem::take(&mut self.sighting_logs) {
            let observed = match &log.watched {
                Watched::Tag(tag) => (pass.observe_tag)(&log.image, tag),
                Watched::Paths(_) => pass.sources.observe(&log.image, &log.watched),
            };
            log.supersede_if_changed(&observed);

            let key = (log.image.clone(), log.watched.clone());
            if pass.waiters.contains_key(&key) {
                self.sighting_logs.push(log);
                continue;
            }
            // A tag may return to the digest that a site has pinned. If that were not recorded, the
            // digest that was withdrawn would look newer than the pinned one.
            if let Observed::Pin(pin) = &observed
                && let Some(wait) = pass.superseded_waits.get(&log.image)
            {
                log.record(pin, now, Some(*wait));
            }
            let last = log.sightings.last();
            let is_recent = last.is_some_and(|last| now - last.since < KEPT_IN_DOUBT);
            if is_recent && (pass.may_be_awaited)(&log) {
                self.sighting_logs.push(log);
            }
        }
    }

    fn record_awaited_pins(&mut self, pass: &PassSummary) {
        for ((image, watched), waiters) in &pass.waiters {
            if let Some((pin, seen_at)) = &waiters.present {
                let log = self.sighting_log_or_new(image, watched);
                log.record(pin, *seen_at, waiters.superseded_wait());
                log.record_edits(&waiters.edits);
            }
        }
    }
}
