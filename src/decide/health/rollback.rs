//! Reverts an update whose rollout has failed through the image, where `health.rollback` asks.
//!
//! Only tagpin's own updates are reverted. The commit then counts as a person's rollback, so the
//! failed digest is held, and no second rollback can follow it.

use chrono::TimeDelta;

use super::{Blame, Health};
use crate::decide::gates::tag_order;
use crate::decide::{
    Choice, Decision, Facts, HoldKind, Missing, Outcome, SiteContext, decide_choice,
};
use crate::history::{LoadedHistory, MissingHistory, OwnUpdate, SiteTimeline, Version};
use crate::image::Pin;

/// An image that begins to fail this long after its update has met something else that changed.
const LONGEST_TRIAL: TimeDelta = TimeDelta::hours(24);

/// Why a rollback is not made.
enum Obstacle {
    Missing(Missing),
    /// A clause for the site's reason.
    Because(String),
}

impl From<Missing> for Obstacle {
    fn from(missing: Missing) -> Self {
        Self::Missing(missing)
    }
}

impl From<MissingHistory> for Obstacle {
    fn from(paths: MissingHistory) -> Self {
        Self::Missing(paths.into())
    }
}

fn because(clause: impl Into<String>) -> Obstacle {
    Obstacle::Because(clause.into())
}

/// Replaces the `decisions` of sites that move as one, or of a single site, if one of them has
/// failed. Each comes with its site's position, which `context_at` takes.
pub fn roll_back_failures<'a>(
    mut decisions: Vec<(usize, Decision)>,
    context_at: impl Fn(usize) -> SiteContext<'a>,
    facts: &Facts,
) -> Result<Vec<(usize, Decision)>, Missing> {
    let failure = decisions
        .iter()
        .enumerate()
        .find_map(|(index, (position, decision))| {
            let context = context_at(*position);
            let health = failure_at(context, facts)?;
            // A review takes time, so a newer image is proposed in place of the older one.
            let proposes_newer = context.settings.proposes() && decision.update().is_some();
            (!proposes_newer && decision.outcome != Outcome::Skipped)
                .then_some((index, context, health))
        });
    let Some((index, failed, health)) = failure else {
        return Ok(decisions);
    };
    let members = decisions
        .iter()
        .map(|(position, decision)| (context_at(*position), decision));
    match roll_back(failed, health, members, facts) {
        Ok(replacements) => {
            for ((_, decision), replacement) in decisions.iter_mut().zip(replacements) {
                *decision = replacement;
            }
        }
        Err(Obstacle::Missing(missing)) => return Err(missing),
        Err(Obstacle::Because(clause)) => {
            let (_, decision) = &mut decisions[index];
            decision.reason =
                format!("{}; it is not rolled back, since {clause}", decision.reason).into();
        }
    }
    Ok(decisions)
}

/// Whether `pin` is what an automatic rollback of the site would restore.
pub fn undoes_own_update(context: SiteContext, pin: &Pin) -> Result<bool, MissingHistory> {
    if !rolls_back(context) {
        return Ok(false);
    }
    let updates = timeline(context)?.map(SiteTimeline::own_updates);
    Ok(updates.iter().flatten().any(|one| one.replaced == *pin))
}

fn rolls_back(context: SiteContext) -> bool {
    let rule = context.settings.get(|policy| &policy.health);
    // A rollback waits for no review, so it is never part of the review plan.
    rule.is_some_and(|rule| rule.rolls_back()) && !context.settings.is_for_review()
}

/// The site's health, if that calls for a rollback.
fn failure_at<'f>(context: SiteContext, facts: &'f Facts) -> Option<&'f Health> {
    if !rolls_back(context) {
        return None;
    }
    let health = facts.health.get(&context.site.id())?;
    health.blame.is_some().then_some(&**health)
}

/// A new decision for each of the `members`, of which `failed` is one.
fn roll_back<'a, 'd>(
    failed: SiteContext,
    health: &Health,
    members: impl Iterator<Item = (SiteContext<'a>, &'d Decision)>,
    facts: &Facts,
) -> Result<Vec<Decision>, Obstacle> {
    let age = age_to_undo(failed, health)?;
    let mut decisions = Vec::new();
    for (context, decided) in members {
        let mut decision = decided.clone();
        if decided.outcome == Outcome::Skipped {
            decisions.push(decision);
            continue;
        }
        if let Some(pin) = pin_before(context, age)? {
            decision = restore(context, &pin, facts)?;
            decision.reason = format!("rolled back, since {}", health.reason).into();
            decision.rollback_cause = Some(health.reason.as_str().into());
        } else if decided.update().is_some() {
            let reason = "an image that moves with it is being rolled back";
            decision.set_held(HoldKind::Key("health"), reason);
        }
        decisions.push(decision);
    }
    Ok(decisions)
}

/// The age of the oldest commit that the rollback undoes.
///
/// Where old Pods still serve, the site goes back to their digest: a later one has never finished
/// its rollout. Otherwise it goes to the latest one that is not known to have failed.
fn age_to_undo(context: SiteContext, health: &Health) -> Result<usize, Obstacle> {
    let updates = timeline(context)?.map(SiteTimeline::own_updates);
    let updates = updates.unwrap_or_default();
    let Some(latest) = updates.first() else {
        return Err(because(
            "a person or a rollback put this image here; to go back, run `tagpin rollback`",
        ));
    };
    if health.since.unwrap_or(context.now) - latest.time > LONGEST_TRIAL {
        return Err(because("it began to fail more than a day after its update"));
    }
    let no_evidence = Blame::default();
    let Blame { serving, crashing } = health.blame.as_ref().unwrap_or(&no_evidence);
    let is_serving = |update: &&OwnUpdate| serving.contains(&update.replaced.digest);
    let undone = match updates.iter().find(is_serving) {
        Some(update) => update,
        None if serving.is_empty() => {
            let mut others = updates.iter();
            let undone = others.find(|update| !has_failed(&update.replaced, &updates));
            undone.ok_or_else(|| because("the image before it failed too"))?
        }
        None => return Err(because("the cluster has not run the image before it")),
    };
    if crashing.contains(&undone.replaced.digest) {
        return Err(because("the image before it crashes too"));
    }
    Ok(undone.age)
}

fn has_failed(pin: &Pin, updates: &[OwnUpdate]) -> bool {
    let mut failures = updates.iter().filter(|update| update.replaces_failure);
    failures.any(|update| update.replaced.digest == pin.digest)
}

/// What the site held before the commit of this age. `None` if it holds that now.
fn pin_before(context: SiteContext, age: usize) -> Result<Option<Pin>, Obstacle> {
    let Some(timeline) = timeline(context)? else {
        return Ok(None);
    };
    if timeline.has_edit_since(age) {
        return Err(because(format!(
            "a person has since changed {}",
            place(context)
        )));
    }
    let updates = timeline.own_updates();
    let oldest = updates.into_iter().rfind(|update| update.age <= age);
    let present = context.site.subject.image().and_then(|image| image.pin());
    let pin = oldest.map(|update| update.replaced);
    Ok(pin.filter(|pin| Some(pin) != present.as_ref()))
}

/// The update that puts `pin` back at one site.
fn restore(context: SiteContext, pin: &Pin, facts: &Facts) -> Result<Decision, Obstacle> {
    let SiteContext { site, memory, .. } = context;
    if context.is_paused() {
        return Err(because(format!("{} is paused", place(context))));
    }
    if let Some(rival) = &site.rival {
        return Err(because(format!("Flux's {rival} writes this file too")));
    }
    let holds = site
        .subject
        .image()
        .map(|image| memory.holds.of_image(image.name()));
    for hold in holds.unwrap_or_default() {
        if hold.left.is(pin) && hold.goes_back(tag_order(context.settings)) {
            let commit = hold.commit.short();
            return Err(because(format!(
                "the image before it was rolled back in {commit}"
            )));
        }
    }
    // A refusal of the update to this pin was overruled, or the pin would never have stood here.
    for rejection in memory.rejections.of(site) {
        let is_this_rollback = rejection.pin.is_rollback && rejection.pin.has_digest(&pin.digest);
        if rejection.is_for_this_site && is_this_rollback {
            return Err(because(format!("that was {}", rejection.pin.reason())));
        }
    }
    let choice = Choice {
        version: Version::from(pin),
        ran_before: true,
    };
    let decision = decide_choice(context, &choice, facts)?;
    if decision.update().is_none() {
        return Err(because(decision.reason));
    }
    Ok(decision)
}

/// `None` if the history cannot be read, or shows no change of the site.
fn timeline(context: SiteContext<'_>) -> Result<Option<&SiteTimeline>, MissingHistory> {
    match context.memory.history(&context.site.path)? {
        LoadedHistory::Readable(file) => Ok(file.timeline_of(context.site)),
        LoadedHistory::Unreadable(_) => Ok(None),
    }
}

fn place(context: SiteContext) -> String {
    format!("{}:{}", context.site.path, context.site.line)
}
