//! Decides the sites that a policy's `together` moves as one.
//!
//! Each site is first decided as if it stood alone. Then the possible steps of the whole set are
//! tried, best first, and `steps` says whether every site can take one. A site that could go further
//! alone is held, with the name of the image that it waits for.

mod steps;

use super::site::decide_tag;
use super::{Decision, Facts, HoldKind, Missing, Outcome, SiteContext, TagScope, Verdict, decide};
use crate::config::policy::Together;
use crate::decide::gates::TOGETHER;
use crate::image::{Reference, Tag};
use steps::{Attempt, Step};

/// The sites of one set, while they are being decided.
struct Set<'a> {
    rule: Together,
    /// The sites that tagpin tracks. One that is skipped holds up no other.
    members: Vec<Member<'a>>,
    facts: &'a Facts,
}

struct Member<'a> {
    /// The site's position among those that the caller gave.
    position: usize,
    context: SiteContext<'a>,
    /// What would become of the site if it stood alone.
    alone: Decision,
}

/// A decision for each of the sites of one set, in their order.
pub fn decide_together(
    rule: Together,
    sites: &[SiteContext],
    facts: &Facts,
) -> Result<Vec<Decision>, Missing> {
    let mut decisions = Missing::all(sites.iter().map(|context| decide(*context, facts)))?;
    let mut members = Vec::new();
    for (position, alone) in decisions.iter().enumerate() {
        if alone.outcome != Outcome::Skipped {
            members.push(Member {
                position,
                context: sites[position],
                alone: alone.clone(),
            });
        }
    }
    // A tag that waits for `minAge` is tried with the set too, so that its wait begins everywhere.
    let is_waiting = |member: &Member| !member.alone.sighted.is_empty();
    if !members
        .iter()
        .any(|member| member.needs_the_others() || is_waiting(member))
    {
        return Ok(decisions);
    }

    let mut set = Set {
        rule,
        members,
        facts,
    };
    let mut joint = None;
    for step in set.possible_steps()? {
        if let Attempt::Ready(decisions) = set.attempt(&step, None)? {
            joint = Some(decisions);
            break;
        }
    }
    for index in 0..set.members.len() {
        let with_the_set = joint.as_ref().map(|decisions| &decisions[index]);
        let decision = set.final_decision(index, with_the_set)?;
        decisions[set.members[index].position] = decision;
    }
    Ok(decisions)
}

impl Set<'_> {
    /// `with_the_set` is the member's part in the step that the whole set takes, if there is one.
    fn final_decision(
        &mut self,
        index: usize,
        with_the_set: Option<&Decision>,
    ) -> Result<Decision, Missing> {
        let member = &self.members[index];
        let mut update = with_the_set
            .filter(|joint| joint.update().is_some())
            .cloned();
        if !member.needs_the_others() {
            return Ok(member.with_waits(update.unwrap_or_else(|| member.alone.clone())));
        }
        if update.is_none() {
            update = member.first_pin(self.facts)?;
        }
        let Some(wanted) = member.alone.to.clone() else {
            return Ok(member.alone.clone());
        };
        if let Some(update) = &update
            && update.to.as_ref() == Some(&wanted)
        {
            return Ok(member.with_waits(update.clone()));
        }

        let step = match self.rule {
            Together::SameRevision => Step::Best,
            Together::SameTag if member.own_tag().as_ref() == Some(&wanted.tag) => Step::OwnTags,
            Together::SameTag => Step::To(wanted.tag.clone()),
        };
        let asker = Some(member.position);
        let reason = match self.attempt(&step, asker)? {
            Attempt::Waits(reason) => reason,
            Attempt::Ready(_) => "the images that move with it take another tag".into(),
        };
        let member = &self.members[index];
        let mut decision = match update {
            Some(mut update) => {
                update.reason =
                    format!("{}; {} is held: {reason}", update.reason, wanted.tag).into();
                update
            }
            None => {
                let mut held = member.alone.clone();
                held.set_held(HoldKind::Key(TOGETHER), reason.clone());
                held
            }
        };
        decision.verdicts.push(Verdict {
            pin: wanted,
            gate: TOGETHER,
            passed: false,
            reason: reason.into(),
        });
        Ok(member.with_waits(decision))
    }
}

impl Member<'_> {
    fn image(&self) -> Option<&Reference> {
        self.context.site.subject.image()
    }

    fn own_tag(&self) -> Option<Tag> {
        self.image().map(Reference::tag_or_latest)
    }

    /// Whether the site would get an update that deploys something which no person has asked for.
    /// A first pin and the digest of a tag that a person typed wait for nobody.
    fn needs_the_others(&self) -> bool {
        let Some(pin) = self.alone.update() else {
            return false;
        };
        let is_first_pin = self.image().is_some_and(|image| image.is_first_pin(pin));
        !is_first_pin && self.alone.edited_tag.is_none()
    }

    /// The update that adds a digest to the site's own tag, if it has none.
    fn first_pin(&self, facts: &Facts) -> Result<Option<Decision>, Missing> {
        let Some(image) = self.image().filter(|image| image.digest().is_none()) else {
            return Ok(None);
        };
        let own_tag = image.tag_or_latest();
        let decision = decide_tag(self.context, TagScope::Only(&own_tag), facts)?;
        let is_first_pin = decision.update().is_some_and(|pin| image.is_first_pin(pin));
        Ok(is_first_pin.then_some(decision))
    }

    /// Keeps what another decision of this site has seen, so that its wait for `minAge` runs on
    /// while the set tries other tags.
    fn note_waits(&mut self, other: &Decision) {
        for (pin, time) in &other.sighted {
            if !self.alone.sighted.iter().any(|(seen, _)| seen == pin) {
                self.alone.sighted.push((pin.clone(), *time));
            }
        }
        self.alone.until = [self.alone.until, other.until].into_iter().flatten().min();
    }

    /// The decision, with the waits of every tag that was tried at this site.
    fn with_waits(&self, mut decision: Decision) -> Decision {
        decision.sighted.clone_from(&self.alone.sighted);
        decision.until = self.alone.until;
        decision
    }

    /// The site's image and place, for the reason of a site that waits for it.
    fn label(&self) -> String {
        let site = self.context.site;
        let path = &site.path;
        match self.image() {
            Some(image) => format!("{} ({path}:{})", image.name().familiar(), site.line),
            None => format!("{path}:{}", site.line),
        }
    }
}
