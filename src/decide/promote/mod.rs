//! Decides a site that is promoted: it takes the pin that its counterparts under `promote.from`
//! hold.
//!
//! This file finds the candidates and makes them wait their time at the source. `manual_edits`
//! stops a candidate that a person has overruled, and `lowering` one that would lower the version.
//! A candidate that gets past those goes to the usual gates. `first_pin` pins a tag that stays.
//! `elsewhere` adds what a source in another repository or registry needs.
//! `healthy` makes a candidate wait for its source's workloads.

mod elsewhere;
mod first_pin;
mod healthy;
mod lowering;
mod manual_edits;

use std::cmp::Ordering;
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

pub use elsewhere::{seen_edit, stopped_by_unread_source};
pub use first_pin::{pin_of_same_tag, take_source_pin};

use self::healthy::SourceHealth;
use super::from_registry::{TagLookup, look_up_tag};
use super::gates::{self, Candidate, GateResult, GateStatus, Origin};
use super::search::Search;
use super::{Decision, Facts, HoldKind, Missing, Outcome, SiteContext, tags};
use crate::config::Duration;
use crate::config::promote::Promote;
use crate::decide::gates::PROMOTE;
use crate::failure::Failure;
use crate::history::{
    AnalysedHistory, LoadedHistory, Memory, MissingHistory, Move, NoSourcePin, SightingLog, Source,
    StoredState, Version, Watched, format_time,
};
use crate::image::{Pin, Reference};
use crate::survey::Settings;

const HOLD_KIND: HoldKind = HoldKind::Key(PROMOTE);

/// A commit can claim any time. One that is further in the future than this is not believed.
const MAX_CLOCK_DIFFERENCE: TimeDelta = TimeDelta::hours(1);

/// The source of one promoted site.
#[derive(Clone, Copy)]
struct Promotion<'a> {
    /// The patterns of `promote.from`.
    from: &'a Watched,
    source: &'a Source,
}

/// The histories of all the files of a source.
enum SourceHistories<'a> {
    Readable(Vec<&'a AnalysedHistory>),
    /// The error of the first one that could not be read.
    Unreadable(&'a Failure),
}

/// How long a digest must stand at its source: the longer of `promote.after` and `minAge`. `minAge`
/// is counted at the source too, since the registry's tag may long have moved on.
pub fn promotion_wait(settings: &Settings) -> Duration {
    let promote = settings.get(|policy| &policy.promote);
    let after = promote.and_then(|promote| promote.after);
    let min_age = settings.get(|policy| &policy.min_age).copied();
    after.max(min_age).unwrap_or(Duration::from_secs(0))
}

/// Holds a tag that a team's `promote` would take, but the operator's `tags` would not. Whether a
/// site may go back to a lower tag is for `lowering` to say.
fn check_operators_tags(candidate: &Candidate) -> Option<GateResult> {
    let (rule, policy) = candidate.context.settings.tags_limiting_promotion()?;
    let current = candidate.current.tag_or_latest();
    let tag = &candidate.pin.tag;
    if candidate.keeps_tag() || tags::compare(rule, tag, &current) == Some(Ordering::Less) {
        return None;
    }
    let objection = tags::objection(rule, &current, tag)?;
    let reason = format!(
        "`tags` of the operator's policy {policy} rule out {tag} ({objection}); ask the operator \
         to allow it"
    );
    Some(GateResult::new(GateStatus::Unsuitable, reason))
}

/// Tries the pin that the source holds and, with `allowSuperseded`, those that it held before.
pub fn decide(
    context: SiteContext,
    current: &Reference,
    promote: &Promote,
    facts: &Facts,
) -> Result<Decision, Missing> {
    let from = Watched::source_of(promote);
    if let Some(reason) = describe_cycle(context, current, promote, &from) {
        return Ok(Decision::new(Outcome::Failed, reason));
    }
    if let Some(decision) = stopped_by_unread_source(context) {
        return Ok(decision);
    }
    let Some(source) = context.memory.sources.of_target(context.site) else {
        return Ok(Decision::held(
            HOLD_KIND,
            "tagpin has not read the sites in `promote.from`, so it cannot tell what to promote",
        ));
    };
    let promotion = Promotion {
        from: &from,
        source,
    };
    let lacks_digest = current.digest().is_none() && context.site.holds_digest();
    if !lacks_digest || context.settings.is_for_review() {
        return follow_source(context, current, promotion, facts);
    }
    if pin_of_same_tag(source, current).is_some() {
        return first_pin::decide(context, current, promotion, facts);
    }
    let promoted = follow_source(context, current, promotion, facts)?;
    if !matches!(promoted.outcome, Outcome::Held | Outcome::Current) {
        return Ok(promoted);
    }
    let mut pinned = first_pin::decide(context, current, promotion, facts)?;
    pinned.until = pinned.until.into_iter().chain(promoted.until).min();
    Ok(pinned)
}

fn follow_source(
    context: SiteContext,
    current: &Reference,
    promotion: Promotion,
    facts: &Facts,
) -> Result<Decision, Missing> {
    let Promotion { from, source } = promotion;
    let source_pin = match &source.pin {
        Ok(pin) => pin,
        Err(no_pin) => return Ok(Decision::held(HOLD_KIND, no_pin.to_string())),
    };
    if context.has_pin(current, source_pin) {
        let reason = format!("it already has the same image as {from}");
        return Ok(Decision::new(Outcome::Current, reason));
    }
    let log = match &context.memory.state {
        StoredState::Readable(state) => state.source_log(current.name(), &source.watched),
        StoredState::Unreadable(failure) => {
            return Ok(Decision::held(HOLD_KIND, failure.to_string()));
        }
        StoredState::NotRead => {
            let reason = "it is promoted, and only `tagpin run` remembers how long its source \
                 has had a digest";
            return Ok(Decision::held(HOLD_KIND, reason));
        }
    };
    let mut search = Search::new(context, current, facts);
    promotion.try_pins(&mut search, source_pin, log)?;
    Ok(search.decision)
}

/// Why a proposed promotion must be withdrawn: the site has no counterpart, the pin would lower its
/// version, or a person has overruled it. `None` if none is known, or if the site is not promoted.
pub fn why_overruled(candidate: &Candidate) -> Result<Option<String>, Missing> {
    let SiteContext {
        settings, memory, ..
    } = candidate.context;
    let Some(promote) = settings.get(|policy| &policy.promote) else {
        return Ok(None);
    };
    let from = Watched::source_of(promote);
    let Some(source) = memory.sources.of_target(candidate.context.site) else {
        return Ok(None);
    };
    let is_first_pin = candidate.current.digest().is_none() && candidate.keeps_tag();
    if is_first_pin || stopped_by_unread_source(candidate.context).is_some() {
        return Ok(None);
    }
    if let Err(no_pin @ NoSourcePin::NoCounterpart { .. }) = &source.pin {
        return Ok(Some(no_pin.to_string()));
    }
    let promotion = Promotion {
        from: &from,
        source,
    };
    let SourceHistories::Readable(histories) = promotion.source_histories(memory)? else {
        return Ok(None);
    };
    if let Some(failure) = healthy::failure(candidate, source, &histories) {
        return Ok(Some(failure));
    }
    let objection = promotion.objection(candidate, &histories)?;
    let certain = objection.filter(|result| result.status != GateStatus::Unknown);
    Ok(certain.map(|result| result.reason.into_owned()))
}

/// The reason to report if the site is promoted from its own file, directly or through others.
fn describe_cycle(
    context: SiteContext,
    current: &Reference,
    promote: &Promote,
    from: &Watched,
) -> Option<String> {
    let path = &context.site.path;
    let sources = &context.memory.sources;
    if sources.is_own_source(context.site, current.name(), promote) {
        let selector = match promote.repository {
            Some(_) => "repositories",
            None => "paths",
        };
        return Some(format!(
            "`promote.from` ({from}) includes this very file; give the policy `{selector}` that \
             leave its sources out"
        ));
    }
    if sources.is_promoted_from(current.name(), from, path) {
        return Some(format!(
            "`promote.from` ({from}) is in turn promoted from this very file; let one of them \
             follow the registry"
        ));
    }
    None
}

impl<'a> Promotion<'a> {
    /// `log` has the stored sightings of the source, if there are any.
    fn try_pins(
        self,
        search: &mut Search,
        source_pin: &Pin,
        log: Option<&SightingLog>,
    ) -> Result<(), Missing> {
        let now = search.context.now;
        let held_since = log.and_then(|log| log.held_since(source_pin, now));
        let mut status = self.try_pin(search, source_pin, held_since.unwrap_or(now))?;
        if let Some(log) = log
            && search.context.settings.takes_superseded()
        {
            let pinned = search.current.pin();
            for sighting in log.superseded(source_pin, pinned.as_ref()) {
                if !status.allows_next_candidate() {
                    break;
                }
                status = self.try_pin(search, &sighting.pin, sighting.since)?;
            }
        }
        Ok(())
    }

    /// Tries a pin that was first seen at the source at `first_seen`.
    fn try_pin(
        self,
        search: &mut Search,
        pin: &Pin,
        first_seen: DateTime<Utc>,
    ) -> Result<GateStatus, Missing> {
        if !search.context.may_take(search.current, &pin.tag) {
            return Ok(GateStatus::PassedOver);
        }
        // The gates need the digest that a chart's version has now.
        let pin = &if pin.is_version_alone() {
            match look_up_tag(search.current.name(), pin.tag.clone(), search.facts)? {
                TagLookup::Found(pin) => pin,
                TagLookup::Failed(result) => return Ok(search.record_obstacle(result, None)),
            }
        } else {
            pin.clone()
        };
        let candidate = search.candidate(pin, Origin::AlreadyWaited);
        let result = self.check(&candidate, first_seen)?;
        search.record_verdict(PROMOTE, pin, &result);
        // A missing copy is reported during the wait, so that it can be made in time.
        if matches!(result.status, GateStatus::Pass | GateStatus::TooYoung)
            && let Some(status) = elsewhere::hold_until_copied(search, self.source, pin)?
        {
            return Ok(status);
        }
        if !result.is_pass() {
            // A hold of the kind `health` does not advise deploying the image by hand.
            let has_failed = healthy::failure(&candidate, self.source, &[]).is_some();
            let key = if has_failed {
                "health"
            } else if result.hold.is_some() && gates::is_taken_back(&candidate)? {
                gates::TAKEN_BACK
            } else {
                PROMOTE
            };
            return Ok(search.record_obstacle(result, Some((key, pin))));
        }
        search.try_pin(pin, Origin::AlreadyWaited, "promoted from its source")
    }

    /// The checks that only a promoted pin must pass. They are reported as the gate `promote`.
    fn check(
        self,
        candidate: &Candidate,
        first_seen: DateTime<Utc>,
    ) -> Result<GateResult, Missing> {
        let histories = match self.source_histories(candidate.context.memory)? {
            SourceHistories::Readable(histories) => histories,
            SourceHistories::Unreadable(error) => return Ok(GateResult::unknown(error)),
        };
        if let Some(objection) = self.objection(candidate, &histories)? {
            return Ok(objection);
        }
        let since = start_of_wait(candidate, self.source, &histories, first_seen);
        Ok(match healthy::check(candidate, self.source) {
            SourceHealth::NotRequired => self.check_wait(candidate.context, "been", since),
            SourceHealth::HealthySince(time) => {
                self.check_wait(candidate.context, "been healthy", since.max(time))
            }
            SourceHealth::NotHealthy(result) => result,
        })
    }

    /// What stops the candidate however long it waits.
    fn objection(
        self,
        candidate: &Candidate,
        source_histories: &[&AnalysedHistory],
    ) -> Result<Option<GateResult>, Missing> {
        if let Some(objection) = check_operators_tags(candidate) {
            return Ok(Some(objection));
        }
        if let Some(objection) = manual_edits::check(candidate, self, source_histories)? {
            return Ok(Some(objection));
        }
        if let Some(objection) = elsewhere::check_rollbacks(candidate, self.source)? {
            return Ok(Some(objection));
        }
        lowering::check(candidate, self, source_histories)
    }

    /// Checks that a pin which has stood at the source `since` then has waited long enough. `verb`
    /// says what it has done there.
    fn check_wait(self, context: SiteContext, verb: &str, since: DateTime<Utc>) -> GateResult {
        let from = self.from;
        let wait = promotion_wait(context.settings);
        if wait.get().is_zero() {
            return GateResult::pass(format!("it is in {from}"));
        }
        let due = since + wait.get();
        if due <= context.now {
            return GateResult::pass(format!(
                "it has {verb} in {from} since {}, at least {wait} ago",
                format_time(since)
            ));
        }
        let reason = format!(
            "it has {verb} in {from} since {}, so after {wait} it is promoted at {}",
            format_time(since),
            format_time(due)
        );
        GateResult {
            since: Some(since),
            until: Some(due),
            ..GateResult::new(GateStatus::TooYoung, reason)
        }
    }

    /// The moves of each site of the source. The `histories` are in the order of its files.
    fn source_moves(self, histories: &[&AnalysedHistory]) -> Vec<Vec<Move>> {
        let mut moves = Vec::new();
        for (path, file) in self.source.paths.iter().zip(histories) {
            for site in self.source.sites.iter().filter(|site| site.file == *path) {
                moves.push(file.history.moves_at(site, &self.source.image));
            }
        }
        moves
    }

    /// The error names every file whose history is not loaded yet, so that they are read together.
    /// Those of another repository are all loaded before any site is decided.
    fn source_histories(self, own: &'a Memory) -> Result<SourceHistories<'a>, MissingHistory> {
        let memory = self.source.memory(own);
        let mut histories = Vec::new();
        let mut first_error = None;
        let mut not_loaded = Vec::new();
        for path in &self.source.paths {
            match memory.history(path) {
                Ok(LoadedHistory::Readable(history)) => histories.push(history),
                Ok(LoadedHistory::Unreadable(error)) => first_error = first_error.or(Some(error)),
                Err(MissingHistory(_)) => not_loaded.push(Arc::clone(path)),
            }
        }
        if !not_loaded.is_empty() {
            return Err(MissingHistory(not_loaded));
        }
        match first_error {
            Some(error) => Ok(SourceHistories::Unreadable(error)),
            None => Ok(SourceHistories::Readable(histories)),
        }
    }
}

/// Since when the candidate has stood at the source without a break. A source may leave a pin and
/// return to it between two passes. No sighting shows that, but the history does.
fn start_of_wait(
    candidate: &Candidate,
    source: &Source,
    source_histories: &[&AnalysedHistory],
    first_seen: DateTime<Utc>,
) -> DateTime<Utc> {
    let mut start = first_seen;
    for file in source_histories {
        let version = version_at_source(candidate, file.history.of(&source.image));
        if let Some(returned_at) = file.history.returned_at(&source.image, &version)
            && returned_at < candidate.context.now + MAX_CLOCK_DIFFERENCE
        {
            start = start.max(returned_at);
        }
    }
    start
}

/// The candidate as the `moves` of its source have it. A chart's version may stand there with no digest.
fn version_at_source(candidate: &Candidate, moves: &[Move]) -> Version {
    let version = Version::from(candidate.pin);
    let is_chart = candidate.context.site.chart_version().is_some();
    if is_chart && !moves.iter().any(|one| one.to.as_ref() == Some(&version)) {
        return version.without_digest();
    }
    version
}
