//! Checks a pinned image against its registry, for `tagpin check`.

use super::{Baseline, Judgement, Rule};
use crate::decide::edited_tag::EditedTag;
use crate::decide::{Fact, Facts, MissingFacts, Outcome, gates};
use crate::history::Memory;
use crate::image::{Digest, Name, Pin, Reference};
use crate::scan::Site;
use crate::survey::Settings;

/// Checks that the digest exists, that it passes the gates, and that its tag still points at it.
/// `None` for a digest with no tag that passes, since there is nothing more to say of it.
pub(super) fn judge(
    image: &Reference,
    digest: &Digest,
    settings: &Settings,
    facts: &Facts,
) -> Result<Option<Judgement>, MissingFacts> {
    let name = image.name();
    match facts.presence(name, digest)? {
        Fact::Known(()) => {}
        Fact::Absent => return Ok(Some(unknown_digest(image, digest))),
        Fact::Unknown(error) => return Ok(Some(failed(Rule::Unchecked, error.to_string()))),
    }
    let pin = Pin {
        tag: image.tag_or_latest(),
        digest: digest.clone(),
    };
    if let Some(reason) = gates::why_image_fails(settings, name, &pin, facts)? {
        return Ok(Some(failed(Rule::Gate, reason)));
    }
    if image.tag().is_none() {
        return Ok(None);
    }
    judge_tag(name, pin, facts).map(Some)
}

/// `None` if the chart's repository has its version, and that passes the gates.
pub(super) fn judge_version(
    chart: &Reference,
    settings: &Settings,
    facts: &Facts,
) -> Result<Option<Judgement>, MissingFacts> {
    match pin_of(chart, facts)? {
        Fact::Known(pin) => {
            let reason = gates::why_image_fails(settings, chart.name(), &pin, facts)?;
            Ok(reason.map(|reason| failed(Rule::Gate, reason)))
        }
        Fact::Absent => {
            let reason = format!(
                "{} has no such version of this chart; publish it, or correct the version",
                chart.name().host()
            );
            Ok(Some(failed(Rule::UnknownDigest, reason)))
        }
        Fact::Unknown(error) => Ok(Some(failed(Rule::Unchecked, error.to_string()))),
    }
}

/// Under `signer: same`, compares a site's image with those that it replaces. Only a baseline says
/// which those are. `None` if it passes.
pub(super) fn judge_signer(
    site: &Site,
    settings: &Settings,
    baseline: Option<&Baseline>,
    facts: &Facts,
) -> Result<Option<Judgement>, MissingFacts> {
    let (Some(baseline), Some(image)) = (baseline, site.subject.image()) else {
        return Ok(None);
    };
    if !settings.wants_same_signer() {
        return Ok(None);
    }
    let Fact::Known(pin) = pin_of(image, facts)? else {
        return Ok(None);
    };
    let name = image.name();
    for replaced in baseline.replaced_by(&site.path, name) {
        let earlier = match pin_of(replaced, facts)? {
            Fact::Known(earlier) if earlier.digest != pin.digest => earlier.digest,
            Fact::Known(_) | Fact::Absent => continue,
            Fact::Unknown(error) => return Ok(Some(failed(Rule::Unchecked, error.to_string()))),
        };
        let result = gates::compare_signers(name, &earlier, &pin, &baseline.signers, facts)?;
        if !result.is_pass() {
            return Ok(Some(failed(Rule::Gate, result.reason.into_owned())));
        }
    }
    Ok(None)
}

/// A reference with its own digest, or else with that of its version. Helm takes `1.2.3` and
/// `v1.2.3` for the same.
fn pin_of(image: &Reference, facts: &Facts) -> Result<Fact<Pin>, MissingFacts> {
    let written = image.tag_or_latest();
    if let Some(digest) = image.digest() {
        return Ok(Fact::Known(Pin {
            tag: written,
            digest: digest.clone(),
        }));
    }
    let other_spelling = match written.as_str().strip_prefix('v') {
        Some(bare) => bare.parse(),
        None => format!("v{written}").parse(),
    };
    for tag in [&written].into_iter().chain(&other_spelling) {
        match facts.digest(image.name(), tag)? {
            Fact::Known(digest) => {
                return Ok(Fact::Known(Pin {
                    tag: tag.clone(),
                    digest: digest.clone(),
                }));
            }
            Fact::Absent => {}
            Fact::Unknown(error) => return Ok(Fact::Unknown(error.clone())),
        }
    }
    Ok(Fact::Absent)
}

/// Warns unless the pin's tag still points at its digest.
fn judge_tag(name: &Name, pin: Pin, facts: &Facts) -> Result<Judgement, MissingFacts> {
    let judgement = match facts.digest(name, &pin.tag)? {
        Fact::Known(tagged) if *tagged == pin.digest => {
            Judgement::passes(Outcome::Pinned, "the tag still points at this digest")
        }
        Fact::Known(tagged) => {
            let mut moved = tag_warning(format!(
                "the tag has moved on to {}; `tagpin pin` follows it, or says what holds it",
                tagged.short()
            ));
            moved.decision.to = Some(Pin {
                tag: pin.tag,
                digest: tagged.clone(),
            });
            moved
        }
        Fact::Absent => {
            tag_warning("the registry holds this digest but not the tag; correct the tag")
        }
        Fact::Unknown(error) => {
            tag_warning(format!("cannot tell whether the tag has moved: {error}"))
        }
    };
    Ok(judgement)
}

/// The error of a site whose tag a person changed beside its old digest. It is asked of a site
/// that [`judge`] warned about, so the `facts` have its tag. `memory` must have its file's history.
pub fn judge_edited_tag(site: &Site, memory: &Memory, facts: &Facts) -> Option<Judgement> {
    let image = site.subject.image()?;
    let Ok(Some(edited_tag)) = EditedTag::find(site, image, memory, facts) else {
        return None;
    };
    let mut judgement = failed(Rule::EditedTag, edited_tag.describe());
    judgement.decision.to = edited_tag.correction().cloned();
    Some(judgement)
}

fn unknown_digest(image: &Reference, digest: &Digest) -> Judgement {
    let host = image.name().host();
    let cause = "it was deleted, was never pushed, or is a local image ID \
                 (Quay, Artifactory and Gitea delete a digest when its only tag moves, \
                 unless a policy has `keep`)";
    let advice = if image.tag().is_some() {
        "run `tagpin pin`"
    } else {
        "use `tagpin resolve NAME:TAG`"
    };
    let reason = format!("{host} holds no manifest {digest}: {cause}; {advice}");
    failed(Rule::UnknownDigest, reason)
}

fn failed(rule: Rule, reason: String) -> Judgement {
    Judgement::breaks(rule, Outcome::Failed, reason)
}

fn tag_warning(reason: impl Into<String>) -> Judgement {
    Judgement::breaks(Rule::MovedTag, Outcome::Pinned, reason)
}
