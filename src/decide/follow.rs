//! The search for what a site that follows its registry should hold.

use chrono::{DateTime, TimeDelta, Utc};

use super::gates::{Origin, Ruling, Trial, Word};
use super::{Decision, Fact, Facts, Missing, MissingFacts, Outcome, SiteContext, outranked, tags};
use crate::failure::{ErrorKind, Failure};
use crate::history::{Place, StoredState, Version};
use crate::image::{Name, Pin, Reference, Tag};

/// Tries the better tags, best first, and then the site's own.
pub fn decide(case: SiteContext, image: &Reference, facts: &Facts) -> Result<Decision, Missing> {
    let current = image.tag_or_latest();
    let better = match case
        .settings
        .get(|policy| &policy.tags)
        .map(|rule| tags::candidates(rule, image.name(), &current, facts))
    {
        None => Default::default(),
        Some(better) => match better? {
            Fact::Known(better) => better,
            Fact::Unknown(error) => return Ok(Decision::failed(error)),
            Fact::Absent => {
                let (host, path) = (image.name().host(), image.name().path());
                let reason = format!("{host} lists no {path}; push it, or correct the name");
                return Ok(Decision::failed(Failure::new(ErrorKind::Absent, reason)));
            }
        },
    };
    let mut search = Search::new(case, image, facts);
    let outranked = outranked::tags(case, image.name(), &current, &better, facts)?;
    for tag in better.iter().chain(&outranked) {
        match try_tag(&mut search, tag.clone())? {
            Some(Word::Pass | Word::Unknown) => return Ok(search.decision),
            Some(Word::Refused | Word::NotNow) => break,
            _ => {}
        }
    }
    if case.site.holds_digest() {
        try_tag(&mut search, current)?;
    } else if search.is_untried() {
        search.decision.reason = "no tag is better, and this field takes no digest".into();
    }
    Ok(search.decision)
}

/// The tag with its present digest, or why there is none.
pub fn present(name: &Name, tag: Tag, facts: &Facts) -> Result<Result<Pin, Ruling>, MissingFacts> {
    Ok(match facts.digest(name, &tag)? {
        Fact::Known(digest) => Ok(Pin {
            tag,
            digest: digest.clone(),
        }),
        Fact::Absent => {
            let reason = format!(
                "{} has no {}:{tag}; push it, or correct the reference",
                name.host(),
                name.path()
            );
            Err(Ruling::new(Word::Broken, reason))
        }
        Fact::Unknown(error) => Err(Ruling::unknown(error)),
    })
}

/// Tries the tag's digest and, where the policy allows, those before it. `None` if the site already holds it.
fn try_tag(search: &mut Search, tag: Tag) -> Result<Option<Word>, Missing> {
    let Search {
        case, image, facts, ..
    } = *search;
    let pin = match present(image.name(), tag, facts)? {
        Ok(pin) => pin,
        Err(ruling) => return Ok(Some(search.meet(ruling, None))),
    };
    let pinned = image.pin();
    if pinned.as_ref() == Some(&pin) {
        return Ok(None);
    }
    let is_own_tag = pin.tag == image.tag_or_latest();
    let reason = match image.digest() {
        _ if !is_own_tag => "the policy prefers this tag",
        Some(_) => "the tag points at a new image",
        None => "not pinned yet",
    };
    let mut word = search.try_pin(&pin, Origin::Tag, reason)?;
    if let (Word::TooYoung, true, StoredState::Readable(notes)) =
        (word, case.settings.takes_superseded(), &case.memory.state)
    {
        let track = notes.track(image.name(), &Place::Tag(pin.tag.clone()));
        let edited = edited_at(case, image)?;
        let superseded = track
            .iter()
            .flat_map(|track| track.superseded(Some(&pin), pinned.as_ref()));
        for earlier in superseded.filter(|earlier| edited.is_none_or(|time| earlier.since > time)) {
            word = search.try_pin(
                &earlier.pin,
                Origin::Superseded(earlier.since),
                "the newest digest that is old enough",
            )?;
            if !word.lets_search_go_on() {
                break;
            }
        }
    }
    Ok(Some(word))
}

/// When a person last chose the site's digest. What was seen before then may well be older than their choice.
fn edited_at(case: SiteContext, image: &Reference) -> Result<Option<DateTime<Utc>>, Missing> {
    let Ok(past) = case.memory.past(&case.site.path)? else {
        return Ok(None);
    };
    let edit = past
        .history
        .arrival(image.name(), &Version::of(image))
        .filter(|step| step.by_person && step.from.is_some());
    // Git keeps whole seconds.
    Ok(edit.map(|step| step.commit.time + TimeDelta::seconds(1)))
}

/// A decision in the making. Until a candidate passes, the best one's obstacle is the outcome.
pub struct Search<'a> {
    case: SiteContext<'a>,
    image: &'a Reference,
    facts: &'a Facts,
    pub decision: Decision,
}

impl<'a> Search<'a> {
    pub fn new(case: SiteContext<'a>, image: &'a Reference, facts: &'a Facts) -> Self {
        Self {
            case,
            image,
            facts,
            decision: Decision::new(Outcome::Current, "the tag still points at this digest"),
        }
    }

    /// Puts a candidate to the gates. If it passes, it is the update, for `reason`.
    pub fn try_pin(
        &mut self,
        pin: &Pin,
        origin: Origin,
        reason: &'static str,
    ) -> Result<Word, Missing> {
        let trial = Trial {
            case: self.case,
            facts: self.facts,
            image: self.image,
            pin,
            origin,
        };
        if let Some(obstacle) = trial.obstacle(&mut self.decision)? {
            return Ok(self.meet(obstacle, Some(pin)));
        }
        let reason = match &self.decision.to {
            Some(best) => format!(
                "{reason}; {}@{} is held: {}",
                best.tag,
                best.digest.short(),
                self.decision.reason
            )
            .into(),
            None => std::borrow::Cow::from(reason),
        };
        self.decision.overrule(Outcome::Update, reason);
        self.decision.to = Some(pin.clone());
        Ok(Word::Pass)
    }

    /// An unknown outweighs what was met before it, since it is why the search ends.
    pub fn meet(&mut self, obstacle: Ruling, pin: Option<&Pin>) -> Word {
        let has_failed = matches!(obstacle.word, Word::Broken | Word::Unknown);
        if self.is_untried() || obstacle.word == Word::Unknown {
            let cause = has_failed.then(|| obstacle.to_failure());
            self.decision.overrule(
                if has_failed {
                    Outcome::Failed
                } else {
                    Outcome::Held
                },
                obstacle.reason,
            );
            self.decision.cause = cause;
            self.decision.to = pin.filter(|_| !has_failed).cloned();
        }
        obstacle.word
    }

    fn is_untried(&self) -> bool {
        self.decision.outcome == Outcome::Current
    }
}

impl Word {
    /// Whether the next best candidate is tried after this word.
    pub fn lets_search_go_on(self) -> bool {
        matches!(self, Self::TooYoung | Self::Unfit | Self::Broken)
    }
}
