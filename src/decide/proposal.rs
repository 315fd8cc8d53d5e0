//! Decides whether an open pull request may stay, once its pin is no longer the site's update.

use super::gates::{Candidate, GATES, GateStatus, Origin};
use super::upgrade::RENDER;
use super::{Decision, Facts, Missing, SiteContext, health, promote, tags};
use crate::image::{Pin, Reference};
use crate::scan::Subject;
use crate::survey::Settings;

/// What should become of an open proposal that is no longer a site's update.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProposalStatus {
    /// It stays, and may merge by itself.
    Valid,
    /// It stays, but must not merge by itself now: the window is closed, the site is paused, or
    /// something is unknown.
    Waiting,
    /// It is withdrawn, for this reason.
    Invalid(String),
}

/// Checks `pin` again, which was proposed for the site before the present `decision` was made.
pub fn proposal_status(
    context: SiteContext,
    decision: &Decision,
    pin: &Pin,
    facts: &Facts,
) -> Result<ProposalStatus, Missing> {
    let Subject::Image(current) = &context.site.subject else {
        return Ok(ProposalStatus::Waiting);
    };
    if let Some(reason) = why_tag_is_not_allowed(context.settings, current, pin) {
        return Ok(ProposalStatus::Invalid(reason));
    }
    if !context.may_take(current, &pin.tag) {
        let reason = format!("by `review`, {} belongs in another pull request", pin.tag);
        return Ok(ProposalStatus::Invalid(reason));
    }
    let mut verdicts = decision.verdicts.iter();
    if let Some(refusal) =
        verdicts.find(|verdict| verdict.gate == RENDER && verdict.pin == *pin && !verdict.passed)
    {
        return Ok(ProposalStatus::Invalid(refusal.reason.to_string()));
    }
    if health::undoes_own_update(context, pin)? {
        let reason = "the automatic rollback no longer applies to this site";
        return Ok(ProposalStatus::Invalid(reason.into()));
    }
    let candidate = Candidate {
        context,
        facts,
        current,
        pin,
        origin: Origin::AlreadyWaited,
    };
    if let Some(reason) = promote::why_overruled(&candidate)? {
        return Ok(ProposalStatus::Invalid(reason));
    }

    let is_paused = context.is_paused();
    let flux_writes_too = context.site.rival.is_some();
    let was_held_in_decision = decision
        .verdicts
        .iter()
        .any(|verdict| verdict.pin == *pin && !verdict.passed);
    let is_source_unread = promote::stopped_by_unread_source(context).is_some();
    let mut status = if is_paused || is_source_unread || flux_writes_too || was_held_in_decision {
        ProposalStatus::Waiting
    } else {
        ProposalStatus::Valid
    };
    for gate in GATES {
        let Some(result) = gate.check(&candidate)? else {
            continue;
        };
        match result.status {
            GateStatus::Pass => {}
            GateStatus::Unsuitable
            | GateStatus::Incomplete
            | GateStatus::PassedOver
            | GateStatus::Rejected => {
                return Ok(ProposalStatus::Invalid(result.reason.into_owned()));
            }
            GateStatus::TooYoung | GateStatus::Blocked | GateStatus::Unknown => {
                status = ProposalStatus::Waiting;
            }
        }
    }
    Ok(status)
}

/// Why the policy does not let the site move to the tag of `pin`. `None` if it does.
fn why_tag_is_not_allowed(settings: &Settings, current: &Reference, pin: &Pin) -> Option<String> {
    let current_tag = current.tag_or_latest();
    // A promoted site takes its source's tag, whatever `tags` says.
    let is_promoted = settings.get(|policy| &policy.promote).is_some();
    if pin.tag == current_tag || is_promoted {
        return None;
    }
    let objection = match settings.get(|policy| &policy.tags) {
        Some(rule) => tags::objection(rule, &current_tag, &pin.tag)?,
        None => "it has no `tags` rule".into(),
    };
    Some(format!(
        "the policy no longer allows {}:{} ({objection})",
        current.name().familiar(),
        pin.tag
    ))
}
