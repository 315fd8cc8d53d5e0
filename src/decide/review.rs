//! A policy's `review`: large updates wait for a person, while smaller ones go on.
//!
//! A site can then have two updates at once, so the daemon makes two plans. The usual plan takes
//! only the tags that need no review. The *review plan* is made after the push, from
//! `Survey::for_review`, and takes only the others. `plan::reviews` joins the two for the report.
//!
//! A command at a terminal makes one plan with every tag, since its user is the reviewer.

use super::gates::TOGETHER;
use super::{Decision, HoldKind, Mode, Outcome, SiteContext, tags};
use crate::image::order::UpdateSize;
use crate::image::{Pin, Reference, Tag};
use crate::survey::{MovingSet, Settings};

/// The kind of a hold that `review` itself causes.
pub const HOLD_KIND: HoldKind = HoldKind::Key("review");

/// The size of the step between two tags of a site with these settings.
pub fn size_of_update(settings: &Settings, old: &Tag, new: &Tag) -> UpdateSize {
    if old == new {
        return UpdateSize::SameTag;
    }
    let rule = settings.get(|policy| &policy.tags);
    let old_version = tags::version_text(rule, old);
    let new_version = tags::version_text(rule, new);
    let size = UpdateSize::between(&old_version, &new_version);
    if settings.reviews_whole_tags() {
        return size.max(UpdateSize::between(old.as_str(), new.as_str()));
    }
    size
}

/// Whether the step from what the site holds to `tag` must wait for a person.
pub fn is_needed(settings: &Settings, current: &Reference, tag: &Tag) -> bool {
    let Some(review) = settings.review() else {
        return false;
    };
    review.covers(size_of_update(settings, &current.tag_or_latest(), tag))
}

/// The decision of a site that has no part in the review plan.
pub(super) fn nothing_to_review() -> Decision {
    Decision::new(Outcome::Current, "no update needs a review")
}

impl SiteContext<'_> {
    /// Whether the plan that is being made is the one in which the site may go to `tag`.
    pub(super) fn may_take(&self, current: &Reference, tag: &Tag) -> bool {
        if self.mode == Mode::Pin {
            return true;
        }
        let needs_review = is_needed(self.settings, current, tag);
        if !self.settings.is_for_review() {
            return !needs_review;
        }
        // A small step of one image may be part of a large step of its set.
        needs_review || MovingSet::of(self.site, self.settings).is_some()
    }

    fn needs_review(&self, pin: &Pin) -> bool {
        let image = self.site.subject.image();
        image.is_some_and(|image| is_needed(self.settings, image, &pin.tag))
    }
}

/// The decisions of sites that move as one, without what the review plan leaves to the usual one.
/// The whole set is reviewed if the step of any of its images needs that.
pub fn narrow_set(sites: &[SiteContext], mut decisions: Vec<Decision>) -> Vec<Decision> {
    if !sites.iter().any(|one| one.settings.is_for_review()) {
        return decisions;
    }
    let mut has_large_update = false;
    let mut may_hold_large_update = false;
    for (context, decision) in sites.iter().zip(&decisions) {
        let is_large = |pin| context.needs_review(pin);
        has_large_update |= decision.update().is_some_and(is_large);
        may_hold_large_update |= match decision.outcome {
            Outcome::Failed => true,
            Outcome::Held if decision.to.as_ref().is_none_or(is_large) => true,
            _ => decision.verdicts.iter().any(|one| is_large(&one.pin)),
        };
    }
    for (context, decision) in sites.iter().zip(&mut decisions) {
        let is_first_pin = match (context.site.subject.image(), decision.update()) {
            (Some(image), Some(pin)) => image.is_first_pin(pin),
            _ => false,
        };
        if is_first_pin || !(has_large_update || may_hold_large_update) {
            *decision = nothing_to_review();
        } else if !has_large_update && decision.outcome == Outcome::Update {
            hold_in_place_of_small_update(context, decision);
        }
    }
    decisions
}

/// The site is held, so that a pull request that is open for its set stays open.
fn hold_in_place_of_small_update(context: &SiteContext, decision: &mut Decision) {
    let mut verdicts = decision.verdicts.iter();
    let obstacle = verdicts.find(|verdict| !verdict.passed && context.needs_review(&verdict.pin));
    match obstacle.cloned() {
        Some(verdict) => {
            decision.set_held(HoldKind::of_gate(verdict.gate), verdict.reason);
            decision.to = Some(verdict.pin);
        }
        None => {
            let reason = "it moves together with an image that is held";
            decision.set_held(HoldKind::Key(TOGETHER), reason);
            decision.to = None;
        }
    }
}
