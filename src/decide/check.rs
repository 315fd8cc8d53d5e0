//! The verdicts of `scan` and `check`.

mod baseline;

pub use baseline::Baseline;

use super::{Decision, Fact, Facts, MissingFacts, Outcome, gates};
use crate::image::{Digest, Pin, Reference};
use crate::scan::{Site, Subject};
use crate::survey::Settings;

/// What `check` can find.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Unpinned,
    Malformed,
    UnknownDigest,
    Gate,
    Unchecked,
    UnreadableFile,
    MovedTag,
    /// A person has marked the site, and so expects something of it, but it is skipped.
    IdleMarker,
}

impl Rule {
    pub fn is_warning(self) -> bool {
        matches!(self, Self::MovedTag | Self::IdleMarker)
    }
}

/// A site's outcome, and the rule that it breaks, if any.
#[derive(Debug, Clone)]
pub struct Judgement {
    pub decision: Decision,
    pub broken: Option<Rule>,
}

impl Judgement {
    fn passes(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self {
            decision: Decision::new(outcome, reason.into()),
            broken: None,
        }
    }

    fn breaks(rule: Rule, outcome: Outcome, reason: impl Into<String>) -> Self {
        Self {
            broken: Some(rule),
            ..Self::passes(outcome, reason)
        }
    }
}

/// What the file alone shows, which is all that `scan` says.
pub fn as_written(site: &Site, settings: &Settings) -> Judgement {
    if let Some(policy) = settings.switched_on_by(|policy| &policy.ignore) {
        return Judgement::passes(Outcome::Skipped, format!("ignored by policy {policy}"));
    }
    match &site.subject {
        Subject::Skipped { reason, .. } if site.marker.is_some() => {
            Judgement::breaks(Rule::IdleMarker, Outcome::Skipped, reason)
        }
        Subject::Skipped { reason, .. } => Judgement::passes(Outcome::Skipped, reason),
        Subject::Malformed { reason, .. } => {
            Judgement::breaks(Rule::Malformed, Outcome::Failed, reason)
        }
        Subject::Image(image) if image.digest().is_some() => {
            Judgement::passes(Outcome::Pinned, "it has a digest")
        }
        Subject::Image(_) if !site.holds_digest() => {
            Judgement::passes(Outcome::Unpinned, TAG_ALONE)
        }
        Subject::Image(_) => Judgement::breaks(
            Rule::Unpinned,
            Outcome::Unpinned,
            "it has no digest; run `tagpin pin` to add one",
        ),
    }
}

const TAG_ALONE: &str = "this field takes a tag alone, so it can hold no digest";

/// What `check` says of a site. Without `facts`, no registry is asked.
pub fn judge(
    site: &Site,
    settings: &Settings,
    baseline: Option<&Baseline>,
    facts: Option<&Facts>,
) -> Result<Judgement, MissingFacts> {
    let written = as_written(site, settings);
    let pinned = pinned_image(site, settings);
    if written.decision.outcome == Outcome::Skipped && pinned.is_none() {
        let is_old = baseline.is_some_and(|baseline| baseline.skipped(&site.subject));
        return Ok(Judgement {
            broken: written.broken.filter(|_| !is_old),
            ..written
        });
    }
    if let Some(baseline) = baseline.filter(|baseline| baseline.holds(&site.subject)) {
        return Ok(Judgement::passes(
            Outcome::Skipped,
            format!("already at {}", baseline.revision),
        ));
    }
    match pinned.zip(facts) {
        Some(((image, digest), facts)) => {
            Ok(ask_registry(image, digest, settings, facts)?.unwrap_or(written))
        }
        None if written.decision.outcome == Outcome::Unpinned && !site.holds_digest() => {
            Ok(Judgement::passes(Outcome::Skipped, TAG_ALONE))
        }
        None => Ok(written),
    }
}

/// A digest with no tag is not ours to update, but a wrong one breaks a deploy all the same.
fn pinned_image<'a>(site: &'a Site, settings: &Settings) -> Option<(&'a Reference, &'a Digest)> {
    let image = match &site.subject {
        _ if settings.switched_on_by(|policy| &policy.ignore).is_some() => return None,
        Subject::Image(image) => image,
        Subject::Skipped {
            image: Some(image), ..
        } if image.tag().is_none() => image,
        _ => return None,
    };
    Some((image, image.digest()?))
}

/// What the registry has against a pinned image, if anything.
fn ask_registry(
    image: &Reference,
    digest: &Digest,
    settings: &Settings,
    facts: &Facts,
) -> Result<Option<Judgement>, MissingFacts> {
    let name = image.name();
    let fails = |rule, reason: String| Ok(Some(Judgement::breaks(rule, Outcome::Failed, reason)));
    match facts.presence(name, digest)? {
        Fact::Known(()) => {}
        Fact::Absent => {
            let cause = "it was deleted, was never pushed, or is a local image ID";
            let advice = if image.tag().is_some() {
                "run `tagpin pin`"
            } else {
                "use `tagpin resolve NAME:TAG`"
            };
            return fails(
                Rule::UnknownDigest,
                format!(
                    "{} holds no manifest {digest}: {cause}; {advice}",
                    name.host()
                ),
            );
        }
        Fact::Unknown(error) => return fails(Rule::Unchecked, error.to_string()),
    }
    let pin = Pin {
        tag: image.tag_or_latest(),
        digest: digest.clone(),
    };
    if let Some(reason) = gates::intrinsic(settings, name, &pin, facts)? {
        return fails(Rule::Gate, reason);
    }
    let Some(tag) = image.tag() else {
        return Ok(None);
    };
    let warning = |reason: String| Judgement::breaks(Rule::MovedTag, Outcome::Pinned, reason);
    Ok(Some(match facts.digest(name, tag)? {
        Fact::Known(now) if now == digest => {
            Judgement::passes(Outcome::Pinned, "the tag still points at this digest")
        }
        Fact::Known(now) => {
            let mut moved = warning(format!(
                "the tag has moved on to {}; `tagpin pin` follows it, or says what holds it",
                now.short()
            ));
            moved.decision.to = Some(Pin {
                digest: now.clone(),
                ..pin
            });
            moved
        }
        Fact::Absent => {
            warning("the registry holds this digest but not the tag; correct the tag".into())
        }
        Fact::Unknown(error) => warning(format!("cannot tell whether the tag has moved: {error}")),
    }))
}
