//! One site's decision, over the facts known so far.

use super::facts::Need;
use super::{Decision, Fact, Facts, Outcome, Settings};
use crate::config::gates::Verify;
use crate::image::{Digest, Name, Pin, Reference};
use crate::scan::{Site, Subject};

/// Who is writing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The daemon, unattended: it writes only what was selected.
    Run,
    /// A person at a terminal, who asked for every site.
    Pin,
}

/// Everything that a decision rests on, but the facts.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub site: &'a Site,
    pub settings: &'a Settings,
    pub mode: Mode,
}

pub fn decide(case: Case, facts: &Facts) -> Result<Decision, Need> {
    match tracked(case) {
        Ok(image) => follow(case.settings, image, image.digest(), facts),
        Err(decision) => Ok(decision),
    }
}

/// An update to wherever the tag points now, whatever digest the reference has and whatever holds it.
pub fn resolve(image: &Reference, settings: &Settings, facts: &Facts) -> Result<Decision, Need> {
    if image.tag().is_none() && image.digest().is_some() {
        return Ok(Decision::new(Outcome::Failed, "a digest with no tag has nothing to follow; add the tag"));
    }
    follow(settings, image, None, facts)
}

/// The site's image, or why no registry is asked about it.
fn tracked(case: Case<'_>) -> Result<&Reference, Decision> {
    let skipped = |reason: String| Err(Decision::new(Outcome::Skipped, reason));
    if let Some(policy) = case.settings.switched_on_by(|policy| &policy.ignore) {
        return skipped(format!("ignored by policy {policy}"));
    }
    let unattended = case.mode == Mode::Run;
    match &case.site.subject {
        Subject::Skipped { reason, .. } => skipped(reason.clone()),
        _ if unattended && !case.settings.selected => {
            Err(Decision::new(Outcome::Skipped, "no policy selects it; add one that does to track it"))
        }
        Subject::Malformed { reason, .. } => Err(Decision::new(Outcome::Failed, reason.clone())),
        Subject::Image(_) if unattended && case.site.immutable => {
            skipped("a Job's template is immutable; add an annotation that has the Job recreated to track it".into())
        }
        Subject::Image(image) => match case.settings.switched_on_by(|policy| &policy.pause) {
            Some(policy) => Err(Decision::new(Outcome::Held, format!("paused by policy {policy}"))),
            None => Ok(image),
        },
    }
}

fn follow(settings: &Settings, image: &Reference, pinned: Option<&Digest>, facts: &Facts) -> Result<Decision, Need> {
    let (name, tag) = (image.name(), image.tag_or_latest());
    let digest = match facts.digest(name, &tag)? {
        Fact::Known(digest) => digest.clone(),
        Fact::Absent => {
            let reason = format!("{} has no {}:{tag}; push it, or correct the reference", name.host(), name.path());
            return Ok(Decision::new(Outcome::Failed, reason));
        }
        Fact::Unknown(error) => return Ok(Decision::new(Outcome::Failed, error.to_string())),
    };
    if pinned == Some(&digest) {
        return Ok(Decision::new(Outcome::Current, "the tag still points at this digest"));
    }
    let pin = Pin { tag, digest };
    if let Some(fault) = unsound(settings, name, &pin, facts)? {
        return Ok(Decision::new(Outcome::Failed, fault));
    }
    let reason = if pinned.is_some() { "the tag points at a new image" } else { "not pinned yet" };
    Ok(Decision::new(Outcome::Update, reason).to(pin))
}

/// Why the registry cannot be said to vouch for `pin`.
fn unsound(settings: &Settings, name: &Name, pin: &Pin, facts: &Facts) -> Result<Option<String>, Need> {
    if settings.get(|policy| &policy.verify) == Some(&Verify::Digest) {
        return Ok(None);
    }
    Ok(match facts.manifest(name, &pin.digest)? {
        Fact::Known(None) => None,
        Fact::Known(Some(gap)) => Some(format!("{pin} is incomplete: {gap}; let the push finish, or push it again")),
        Fact::Absent => Some(format!("{} names {pin} but holds no such manifest; push the image again", name.host())),
        Fact::Unknown(error) => Some(error.to_string()),
    })
}
