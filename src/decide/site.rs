//! One site's decision, over the facts known so far.

use chrono::{DateTime, Utc};

use super::gates::{self, Origin, Trial, Word};
use super::{Decision, Fact, Facts, MissingFacts, Outcome, ProposalStatus, follow, promote, tags};
use crate::failure::{ErrorKind, Failure};
use crate::history::{Memory, MissingHistory};
use crate::image::{Pin, Reference};
use crate::scan::{Site, Subject};
use crate::survey::Settings;

/// Who is writing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// The daemon, unattended: it writes only what was selected.
    Run,
    /// A person at a terminal, who asked for every site.
    #[default]
    Pin,
}

/// Everything that a decision rests on, but what registries say.
#[derive(Clone, Copy)]
pub struct SiteContext<'a> {
    pub site: &'a Site,
    pub settings: &'a Settings,
    pub mode: Mode,
    pub memory: &'a Memory,
    pub now: DateTime<Utc>,
}

/// What a decision must be told before it can go on.
#[derive(Debug, PartialEq, Eq)]
pub enum Missing {
    Facts(MissingFacts),
    History(MissingHistory),
}

impl From<MissingFacts> for Missing {
    fn from(need: MissingFacts) -> Self {
        Self::Facts(need)
    }
}

impl From<MissingHistory> for Missing {
    fn from(unread: MissingHistory) -> Self {
        Self::History(unread)
    }
}

pub fn decide(case: SiteContext, facts: &Facts) -> Result<Decision, Missing> {
    let image = match tracked(case) {
        Ok(image) => image,
        Err((outcome, reason)) => return Ok(Decision::new(outcome, reason)),
    };
    let mut decision = match (
        case.settings.switched_on_by(|policy| &policy.pause),
        case.settings.get(|policy| &policy.promote),
    ) {
        (Some(policy), _) => Decision::new(Outcome::Held, format!("paused by {}", setter(policy))),
        (None, Some(promote)) => promote::decide(case, image, promote, facts)?,
        (None, None) => follow::decide(case, image, facts)?,
    };
    if let (Some(rival), Outcome::Update) = (&case.site.rival, decision.outcome) {
        let reason =
            format!("Flux's {rival} writes this file too; suspend or delete it to hand over");
        decision.overrule(Outcome::Held, reason);
    } else if decision.outcome == Outcome::Held && has_vanished(image, facts)? {
        let reason = format!(
            "the pinned digest is gone from {}, so no new Pod can start; push it again, or release the site ({})",
            image.name().host(),
            decision.reason
        );
        decision.overrule(Outcome::Failed, reason.clone());
        decision.cause = Some(Failure::new(ErrorKind::Absent, reason));
    }
    Ok(decision)
}

/// What should become of `pin`, which was proposed for the site before `decision` was made.
pub fn proposal_status(
    case: SiteContext,
    decision: &Decision,
    pin: &Pin,
    facts: &Facts,
) -> Result<ProposalStatus, Missing> {
    let Subject::Image(image) = &case.site.subject else {
        return Ok(ProposalStatus::Waiting);
    };
    if let Some(reason) = ruled_out(case.settings, image, pin) {
        return Ok(ProposalStatus::Invalid(reason));
    }
    let trial = Trial {
        case,
        facts,
        image,
        pin,
        origin: Origin::Aged,
    };
    if let Some(reason) = promote::overruled(&trial)? {
        return Ok(ProposalStatus::Invalid(reason));
    }
    let is_paused = case
        .settings
        .switched_on_by(|policy| &policy.pause)
        .is_some()
        || case.site.rival.is_some();
    let mut waits = is_paused
        || decision
            .verdicts
            .iter()
            .any(|verdict| verdict.pin == *pin && !verdict.passed);
    for ruling in trial.rulings() {
        let (_, ruling) = ruling?;
        match ruling.word {
            Word::Pass => {}
            Word::Unfit | Word::Broken | Word::Refused => {
                return Ok(ProposalStatus::Invalid(ruling.reason));
            }
            Word::TooYoung | Word::NotNow | Word::Unknown => waits = true,
        }
    }
    Ok(if waits {
        ProposalStatus::Waiting
    } else {
        ProposalStatus::Valid
    })
}

/// Why the site may not move to this tag. One that is promoted takes its source's, whatever `tags` says.
fn ruled_out(settings: &Settings, image: &Reference, pin: &Pin) -> Option<String> {
    let current = image.tag_or_latest();
    if pin.tag == current || settings.get(|policy| &policy.promote).is_some() {
        return None;
    }
    let objection = match settings.get(|policy| &policy.tags) {
        Some(rule) => tags::objection(rule, &current, &pin.tag)?,
        None => "it has no `tags` rule".into(),
    };
    Some(format!(
        "the policy no longer allows {}:{} ({objection})",
        image.name().familiar(),
        pin.tag
    ))
}

/// Where the tag points now, whatever digest the reference has and whatever would hold a site.
pub fn resolve(
    image: &Reference,
    settings: &Settings,
    facts: &Facts,
) -> Result<Result<Pin, Failure>, MissingFacts> {
    if image.tag().is_none() && image.digest().is_some() {
        return Ok(Err(Failure::new(
            ErrorKind::Lasting,
            "a digest with no tag has nothing to follow; add the tag",
        )));
    }
    let pin = match follow::present(image.name(), image.tag_or_latest(), facts)? {
        Ok(pin) => pin,
        Err(ruling) => return Ok(Err(ruling.to_failure())),
    };
    let ruling = gates::verification(settings, image.name(), &pin, Origin::Tag, facts)?;
    Ok(if ruling.word == Word::Pass {
        Ok(pin)
    } else {
        Err(ruling.to_failure())
    })
}

/// The site's image, or why no registry is asked about it.
fn tracked(case: SiteContext<'_>) -> Result<&Reference, (Outcome, std::borrow::Cow<'static, str>)> {
    if let Some(policy) = case.settings.switched_on_by(|policy| &policy.ignore) {
        return Err((
            Outcome::Skipped,
            format!("ignored by {}", setter(policy)).into(),
        ));
    }
    let unattended = case.mode == Mode::Run;
    match &case.site.subject {
        Subject::Skipped { reason, .. } => Err((Outcome::Skipped, reason.clone().into())),
        _ if unattended && !case.settings.selected => Err((
            Outcome::Skipped,
            "no policy selects it; add one that does to track it".into(),
        )),
        Subject::Malformed { reason, .. } => Err((Outcome::Failed, reason.clone().into())),
        Subject::Image(_) if unattended && case.site.immutable => {
            let reason = "a Job's template is immutable; have it recreated by an annotation, or mark it `# tagpin: track`";
            Err((Outcome::Skipped, reason.into()))
        }
        Subject::Image(image) => Ok(image),
    }
}

fn setter(policy: &str) -> String {
    if policy == "marker" {
        "its marker".into()
    } else {
        format!("policy {policy}")
    }
}

fn has_vanished(image: &Reference, facts: &Facts) -> Result<bool, MissingFacts> {
    let Some(Pin { tag, digest }) = image.pin() else {
        return Ok(false);
    };
    let is_tagged =
        matches!(facts.digest(image.name(), &tag), Ok(Fact::Known(tagged)) if *tagged == digest);
    Ok(!is_tagged && *facts.presence(image.name(), &digest)? == Fact::Absent)
}
