//! Judges sites for `tagpin scan` and `tagpin check`, which report and never write.
//!
//! This file judges what is written at a site. `registry` checks a pinned image against its
//! registry, and `baseline` recognises what was already there at the revision of `check --since`.

mod baseline;
mod registry;
#[cfg(test)]
mod tests;

pub use baseline::Baseline;
pub use registry::judge_edited_tag;

use super::site::CHART_NOT_SELECTED;
use super::{Decision, Facts, MissingFacts, Outcome};
use crate::config::Format;
use crate::image::{Digest, Reference};
use crate::scan::default_pins::Upkeep;
use crate::scan::{Obstacle, Site, Subject};
use crate::survey::Settings;

const TAKES_TAG_ALONE: &str = "this field takes a tag alone, so it can hold no digest";

/// What `check` can find.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// The reference has no digest.
    Unpinned,
    /// A container would run with no digest, and no site is reported for that.
    UnpinnedDeployed,
    /// The pin of a default image was made for another version of its chart.
    OutdatedPin,
    /// The text should be a reference and is not.
    Malformed,
    /// The registry does not have the pinned digest.
    UnknownDigest,
    /// The pinned image does not pass `platforms`, or a gate on its signatures.
    Gate,
    /// The registry could not be asked about the pinned digest.
    Unchecked,
    /// The file could not be scanned.
    UnreadableFile,
    /// A release or a kustomization cannot be rendered.
    Unrenderable,
    /// A release or a part of a kustomization is left out of what is rendered.
    NotRendered,
    /// The tag is not known to point at the pinned digest any more.
    MovedTag,
    /// A person changed the tag and left the digest of the old one.
    EditedTag,
    /// A comment is meant as a marker, but is not understood.
    MisspeltMarker,
    /// A glob of paths in the settings matches no file.
    UnmatchedGlob,
    /// The operator's policies overrule a key of a `.tagpin.yaml`.
    OverruledKey,
    /// A person has marked the site, and so expects something of it, but it is skipped.
    IdleMarker,
}

impl Rule {
    /// True if breaking the rule is reported as a warning, and not as an error.
    pub fn is_warning(self) -> bool {
        matches!(
            self,
            Self::MovedTag
                | Self::IdleMarker
                | Self::NotRendered
                | Self::UnmatchedGlob
                | Self::OverruledKey
        )
    }
}

/// What `scan` or `check` says of one site.
#[derive(Debug, Clone)]
pub struct Judgement {
    pub decision: Decision,
    /// The rule that the site breaks, if any.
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
    let is_outdated = matches!(site.obstacle.as_deref(), Some(Obstacle::Outdated(_)));
    if !is_outdated && let Some(policy) = settings.switched_on_by(|policy| &policy.ignore) {
        return Judgement::passes(Outcome::Skipped, format!("ignored by policy {policy}"));
    }
    if let Some(judgement) = by_obstacle(site) {
        return judgement;
    }
    match &site.subject {
        Subject::Skipped { reason, .. } if site.marker.is_some() => {
            Judgement::breaks(Rule::IdleMarker, Outcome::Skipped, reason)
        }
        Subject::Skipped { reason, .. } => Judgement::passes(Outcome::Skipped, reason),
        Subject::Malformed { reason, .. } => {
            Judgement::breaks(Rule::Malformed, Outcome::Failed, reason)
        }
        Subject::Image(_) if site.format == Format::Chart && !settings.selected => {
            Judgement::passes(Outcome::Skipped, CHART_NOT_SELECTED)
        }
        Subject::Image(_) if site.is_version_alone() => Judgement::passes(
            Outcome::Pinned,
            "it is an exact version, in a field that takes no digest",
        ),
        Subject::Image(image) if image.digest().is_some() => {
            Judgement::passes(Outcome::Pinned, "it has a digest")
        }
        Subject::Image(_) if !site.holds_digest() => {
            Judgement::passes(Outcome::Unpinned, TAKES_TAG_ALONE)
        }
        Subject::Image(_) => Judgement::breaks(
            Rule::Unpinned,
            Outcome::Unpinned,
            "it has no digest; run `tagpin pin` to add one",
        ),
    }
}

/// The judgement of a Helm site that `tagpin pin` would not simply write.
fn by_obstacle(site: &Site) -> Option<Judgement> {
    if let Some(Upkeep::Remove | Upkeep::Renew(_)) = site.upkeep() {
        let reason = "this pin of a default image no longer fits its chart; run `tagpin pin`";
        return Some(Judgement::breaks(
            Rule::OutdatedPin,
            Outcome::Failed,
            reason,
        ));
    }
    let reason = match site.obstacle.as_deref()? {
        Obstacle::Outdated(reason) => {
            return Some(Judgement::breaks(
                Rule::OutdatedPin,
                Outcome::Failed,
                reason,
            ));
        }
        _ if site.has_digest() => {
            return Some(Judgement::passes(Outcome::Pinned, "it has a digest"));
        }
        Obstacle::PinnedAt(place) => {
            return Some(Judgement::passes(
                Outcome::Skipped,
                format!("{place} pins it"),
            ));
        }
        Obstacle::NotRendered => "it has no digest; run `tagpin pin` to add one".into(),
        Obstacle::Refused(reason) => format!("it has no digest: {reason}"),
        Obstacle::Failed(failure) | Obstacle::NameUnconfirmed(failure) => {
            format!("it has no digest: {failure}")
        }
    };
    Some(Judgement::breaks(Rule::Unpinned, Outcome::Unpinned, reason))
}

/// What `check` says of a site. Without `facts`, no registry is asked.
pub fn judge(
    site: &Site,
    settings: &Settings,
    baseline: Option<&Baseline>,
    facts: Option<&Facts>,
) -> Result<Judgement, MissingFacts> {
    if let Some(mistake) = site.marker_mistake()
        && !baseline.is_some_and(|baseline| baseline.had_marker_mistake(site))
    {
        let rule = Rule::MisspeltMarker;
        return Ok(Judgement::breaks(rule, Outcome::Failed, mistake));
    }
    let mut written = as_written(site, settings);
    // A change of the chart's version outdates a pin that it does not touch.
    if written.broken == Some(Rule::OutdatedPin) {
        return Ok(written);
    }
    let pinned = pinned_image(site, settings);
    if written.decision.outcome == Outcome::Skipped && pinned.is_none() {
        if baseline.is_some_and(|baseline| baseline.had_skipped(&site.subject)) {
            written.broken = None;
        }
        return Ok(written);
    }
    if let Some(baseline) = baseline
        && baseline.had(&site.subject)
    {
        let reason = format!("already at {}", baseline.revision);
        return Ok(Judgement::passes(Outcome::Skipped, reason));
    }
    if let Some((image, digest)) = pinned
        && let Some(facts) = facts
    {
        let by_registry = registry::judge(image, digest, settings, facts)?;
        let judgement = by_registry.unwrap_or(written);
        if judgement.decision.outcome == Outcome::Failed {
            return Ok(judgement);
        }
        let by_signer = registry::judge_signer(site, settings, baseline, facts)?;
        return Ok(by_signer.unwrap_or(judgement));
    }
    if site.is_version_alone()
        && let Some(chart) = site.subject.image()
        && let Some(facts) = facts
    {
        if let Some(failure) = registry::judge_version(chart, settings, facts)? {
            return Ok(failure);
        }
        let by_signer = registry::judge_signer(site, settings, baseline, facts)?;
        return Ok(by_signer.unwrap_or(written));
    }
    if written.decision.outcome == Outcome::Unpinned && !site.holds_digest() {
        return Ok(Judgement::passes(Outcome::Skipped, TAKES_TAG_ALONE));
    }
    Ok(written)
}

/// The site's reference and its digest, if it has one that should be checked.
fn pinned_image<'a>(site: &'a Site, settings: &Settings) -> Option<(&'a Reference, &'a Digest)> {
    if settings.ignores() || (site.format == Format::Chart && !settings.selected) {
        return None;
    }
    let image = match &site.subject {
        Subject::Image(image) => image,
        // Tagpin does not update a digest with no tag, but a wrong one breaks a deploy all the
        // same.
        Subject::Skipped {
            image: Some(image), ..
        } if image.tag().is_none() => image,
        _ => return None,
    };
    Some((image, image.digest()?))
}
