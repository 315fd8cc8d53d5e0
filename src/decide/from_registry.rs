//! Decides a site that follows its registry, as opposed to one that is promoted from other sites.

use chrono::{DateTime, TimeDelta, Utc};

use super::gates::{GateResult, GateStatus, Origin};
use super::search::Search;
use super::tags::MAX_CANDIDATES;
use super::{Decision, Fact, Facts, Missing, MissingFacts, SiteContext, outranked, stuck, tags};
use crate::failure::{ErrorKind, Failure};
use crate::history::{LoadedHistory, StoredState, Version, Watched};
use crate::image::{Name, Pin, Reference, RetiredFormat, Tag};

/// Git keeps whole seconds, so a commit may have been made up to this much later than it says.
const COMMIT_TIME_PRECISION: TimeDelta = TimeDelta::seconds(1);

/// How many better tags are looked at, counting those that are passed over. Each costs a request.
const MAX_EXAMINED: usize = 100;

/// What the registry said about a tag.
pub enum TagLookup {
    Found(Pin),
    /// The tag does not exist, or the request failed.
    Failed(GateResult),
}

/// Tries the tags that the policy prefers, best first, and then the site's own tag.
pub fn decide(
    context: SiteContext,
    current: &Reference,
    facts: &Facts,
) -> Result<Decision, Missing> {
    let mut rule = context.settings.get(|policy| &policy.tags);
    // The chart chooses the tag of a default image.
    if context.site.default_pin().is_some() {
        rule = None;
    }
    // The patches that need no review may rank below any number of tags that do.
    let limit = match context.settings.review() {
        Some(_) => usize::MAX,
        None => MAX_EXAMINED,
    };
    let mut better_tags = match rule {
        None => Vec::new(),
        Some(rule) => match tags::candidates(rule, current, limit, facts)? {
            Fact::Known(better_tags) => better_tags,
            Fact::Unknown(error) => return Ok(Decision::failed(error)),
            Fact::Absent => return Ok(Decision::failed(no_such_image(current.name()))),
        },
    };
    let better_count = better_tags.len();
    better_tags.retain(|tag| context.may_take(current, tag));
    let may_be_stuck = better_tags.len() == better_count && !context.settings.is_for_review();
    better_tags.truncate(MAX_EXAMINED);

    let mut search = Search::new(context, current, facts);
    if let Some(GateStatus::Pass | GateStatus::Unknown) =
        try_better_tags(&mut search, &better_tags)?
    {
        return Ok(search.decision);
    }
    let has_no_better_tag = search.has_tried_nothing();
    if context.site.holds_digest() {
        try_tag(&mut search, current.tag_or_latest())?;
    } else if has_no_better_tag {
        search.decision.reason = if context.site.is_version_alone() {
            "the policy's `tags` allows no newer version".into()
        } else {
            "no tag is better, and this field takes no digest".into()
        };
    }
    if has_no_better_tag
        && may_be_stuck
        && let Some(rule) = rule
    {
        let has_more_tags = better_tags.len() == MAX_EXAMINED;
        stuck::report(&mut search, rule, has_more_tags)?;
    }
    Ok(search.decision)
}

/// Tries the best few of the `better_tags`, and then those that `outranked` adds. Gives the status
/// that ended the search, if one did.
fn try_better_tags(
    search: &mut Search,
    better_tags: &[Tag],
) -> Result<Option<GateStatus>, Missing> {
    let mut tried = Vec::new();
    for tag in better_tags {
        let status = try_tag(search, tag.clone())?;
        if ends_search(status) {
            return Ok(status);
        }
        // A repository may have any number of charts above its image, so those do not count.
        if status != Some(GateStatus::PassedOver) {
            tried.push(tag.clone());
        }
        if tried.len() == MAX_CANDIDATES {
            break;
        }
    }
    for tag in outranked::tags(search.context, search.current, &tried, search.facts)? {
        let status = try_tag(search, tag)?;
        if ends_search(status) {
            return Ok(status);
        }
    }
    Ok(None)
}

fn ends_search(status: Option<GateStatus>) -> bool {
    status.is_some_and(|status| !status.allows_next_candidate())
}

/// Tries one tag, and no other.
pub fn decide_one_tag(
    context: SiteContext,
    current: &Reference,
    tag: &Tag,
    facts: &Facts,
) -> Result<Decision, Missing> {
    let mut search = Search::new(context, current, facts);
    if context.site.holds_digest() || *tag != current.tag_or_latest() {
        try_tag(&mut search, tag.clone())?;
    }
    Ok(search.decision)
}

/// Finds the digest that a tag points at now.
pub fn look_up_tag(name: &Name, tag: Tag, facts: &Facts) -> Result<TagLookup, MissingFacts> {
    let lookup = match facts.digest(name, &tag)? {
        Fact::Known(digest) => TagLookup::Found(Pin {
            tag,
            digest: digest.clone(),
        }),
        Fact::Absent => {
            let reason = format!(
                "{} has no {}:{tag}; push it, or correct the reference",
                name.host(),
                name.path()
            );
            TagLookup::Failed(GateResult::new(GateStatus::Incomplete, reason))
        }
        Fact::Unknown(error) => TagLookup::Failed(GateResult::unknown(error)),
    };
    Ok(lookup)
}

fn no_such_image(name: &Name) -> Failure {
    let host = name.host();
    let path = name.path();
    let reason = format!("{host} lists no {path}; push it, or correct the name");
    Failure::new(ErrorKind::Absent, reason)
}

/// Tries the tag's present digest and, with `allowSuperseded`, the digests that it had before.
/// `None` if the site already holds the present one, or if `review` leaves the tag to another plan.
fn try_tag(search: &mut Search, tag: Tag) -> Result<Option<GateStatus>, Missing> {
    let current = search.current;
    if !search.context.may_take(current, &tag) {
        return Ok(None);
    }
    let pin = match look_up_tag(current.name(), tag.clone(), search.facts)? {
        TagLookup::Found(pin) => pin,
        TagLookup::Failed(result) if is_retired(&result) && tag != current.tag_or_latest() => {
            let reason = format!("{tag} cannot be run: {RetiredFormat}");
            let result = GateResult::new(GateStatus::PassedOver, reason);
            return Ok(Some(search.record_obstacle(result, None)));
        }
        TagLookup::Failed(result) => return Ok(Some(search.record_obstacle(result, None))),
    };
    if current.pin().as_ref() == Some(&pin) {
        return Ok(None);
    }
    let reason = if pin.tag != current.tag_or_latest() {
        "the policy prefers this tag"
    } else if is_index_of_pinned_image(search, &pin) {
        "the pinned digest is one platform's image of this index, which serves every platform"
    } else if current.digest().is_some() {
        "the tag points at a new image"
    } else {
        "not pinned yet"
    };
    let mut status = search.try_pin(&pin, Origin::Tag, reason)?;
    if status == GateStatus::TooYoung && search.context.settings.takes_superseded() {
        status = try_superseded_digests(search, &pin)?;
    }
    Ok(Some(status))
}

fn is_retired(result: &GateResult) -> bool {
    let cause = result.cause.as_ref();
    cause.is_some_and(|cause| cause.find::<RetiredFormat>().is_some())
}

/// Whether the site has the digest of one of the images that `pin` lists. This only chooses words,
/// so it goes by what the gates have asked, and asks nothing itself.
fn is_index_of_pinned_image(search: &Search, pin: &Pin) -> bool {
    let Some(pinned) = search.current.digest() else {
        return false;
    };
    match search.facts.variants(search.current.name(), &pin.digest) {
        Ok(Fact::Known(variants)) => variants.find(pinned).is_some(),
        _ => false,
    }
}

/// Tries the digests that a tag had before its `present` one, which is too young, newest first.
/// Gives the status of the last digest that was tried.
fn try_superseded_digests(search: &mut Search, present: &Pin) -> Result<GateStatus, Missing> {
    let context = search.context;
    let current = search.current;
    let mut status = GateStatus::TooYoung;
    let StoredState::Readable(state) = &context.memory.state else {
        return Ok(status);
    };
    let chosen_at = chosen_by_person_at(context, current)?;
    let watched = Watched::Tag(present.tag.clone());
    let Some(log) = state.sighting_log(current.name(), &watched) else {
        return Ok(status);
    };
    let pinned = current.pin();
    for sighting in log.superseded(present, pinned.as_ref()) {
        // What was seen before a person chose the site's digest may well be older than their
        // choice.
        if chosen_at.is_some_and(|chosen_at| sighting.since <= chosen_at) {
            continue;
        }
        let origin = Origin::Superseded(sighting.since);
        status = search.try_pin(
            &sighting.pin,
            origin,
            "the newest digest that is old enough",
        )?;
        if !status.allows_next_candidate() {
            break;
        }
    }
    Ok(status)
}

/// When a person changed the site to what it holds now. `None` if tagpin wrote that, if the site
/// was added with it, or if the history does not tell.
fn chosen_by_person_at(
    context: SiteContext,
    current: &Reference,
) -> Result<Option<DateTime<Utc>>, Missing> {
    let LoadedHistory::Readable(file) = context.memory.history(&context.site.path)? else {
        return Ok(None);
    };
    let Some(arrival) = file.history.arrival(current.name(), &Version::of(current)) else {
        return Ok(None);
    };
    if !arrival.by_person || arrival.from.is_none() {
        return Ok(None);
    }
    Ok(Some(arrival.commit.time + COMMIT_TIME_PRECISION))
}
