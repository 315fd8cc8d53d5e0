//! Lists the steps that a set could take, and says whether every one of its sites can take one.

use super::{Member, Set};
use crate::config::policy::Together;
use crate::decide::comparison::Build;
use crate::decide::facts::known_or_return;
use crate::decide::site::decide_tag;
use crate::decide::{Decision, Fact, Facts, Missing, MissingFacts, Outcome, TagScope, tags};
use crate::image::Tag;

/// How many of the tags that all images have are tried, as for a site that moves alone.
const MAX_TRIED: usize = 10;

/// How many characters of a revision a reason shows.
const REVISION_CHARS: usize = 12;

/// One way for a whole set to move.
pub(super) enum Step {
    /// Each site takes the update that it would take alone.
    Best,
    /// Each site goes to this tag.
    To(Tag),
    /// Each site keeps its tag, and follows that tag's digest.
    OwnTags,
}

pub(super) enum Attempt {
    /// Each member's decision, which is an update or says that it is there already.
    Ready(Vec<Decision>),
    /// Why the others must wait, with the name of the member that cannot take the step.
    Waits(String),
}

impl Set<'_> {
    /// Best first.
    pub(super) fn possible_steps(&self) -> Result<Vec<Step>, MissingFacts> {
        let mut steps = match self.rule {
            Together::SameRevision => vec![Step::Best],
            Together::SameTag => Vec::new(),
        };
        steps.extend(self.shared_tags()?.into_iter().map(Step::To));
        steps.push(Step::OwnTags);
        Ok(steps)
    }

    /// The tags that a member would rather have than its own, and that every image has.
    fn shared_tags(&self) -> Result<Vec<Tag>, MissingFacts> {
        let Some((leader, wanted)) = self.members.iter().find_map(|member| {
            let wanted = &member.alone.to.as_ref()?.tag;
            (member.own_tag().as_ref() != Some(wanted)).then_some((member, wanted))
        }) else {
            return Ok(Vec::new());
        };
        let Some(image) = leader.image() else {
            return Ok(Vec::new());
        };
        if leader.is_promoted() {
            return Ok(vec![wanted.clone()]);
        }
        let Some(rule) = leader.context.settings.get(|policy| &policy.tags) else {
            return Ok(Vec::new());
        };
        let Fact::Known(_) = self.facts.tags(image.name())? else {
            return Ok(Vec::new());
        };
        let mut listings = Vec::new();
        for other in self.members.iter().filter_map(Member::image) {
            if let Fact::Known(listing) = self.facts.tags(other.name())? {
                listings.push(listing);
            }
        }
        let is_shared = |tag: &Tag| listings.iter().all(|listing| listing.contains(tag));
        let mut better = tags::better_among(is_shared, rule, image, self.facts)?;
        better.retain(|tag| leader.context.may_take(image, tag));
        better.truncate(MAX_TRIED);
        Ok(better)
    }

    /// `asker` is the position of the site that will show the reason for a wait, if any will.
    pub(super) fn attempt(
        &mut self,
        step: &Step,
        asker: Option<usize>,
    ) -> Result<Attempt, Missing> {
        if let Step::To(tag) = step {
            for member in &self.members {
                if let Some(objection) = member.objection_to(tag, self.facts)? {
                    return Ok(member.holds_up_the_others(&objection));
                }
            }
        }
        let members = self.members.iter();
        let decisions = Missing::all(members.map(|member| member.decide(step, self.facts)))?;
        for (member, decision) in self.members.iter_mut().zip(&decisions) {
            member.note_waits(decision);
        }
        for (member, decision) in self.members.iter().zip(&decisions) {
            if let Some(why) = member.why_not_ready(step, decision) {
                return Ok(member.holds_up_the_others(&why));
            }
        }
        if self.rule == Together::SameRevision
            && let Some(waits) = self.compare_revisions(&decisions, asker)?
        {
            return Ok(waits);
        }
        Ok(Attempt::Ready(decisions))
    }

    /// `None` if these decisions leave every member with the same source revision.
    fn compare_revisions(
        &self,
        decisions: &[Decision],
        asker: Option<usize>,
    ) -> Result<Option<Attempt>, MissingFacts> {
        let pairs = || self.members.iter().zip(decisions);
        let builds = pairs().map(|(member, decision)| member.build_after(decision, self.facts));
        let mut known = Vec::new();
        for ((member, decision), build) in pairs().zip(MissingFacts::all(builds)?) {
            let why = match build {
                Fact::Known(Build {
                    revision: Some(revision),
                    built,
                    ..
                }) => {
                    let recency = (decision.update().is_some(), built);
                    known.push((recency, member, revision));
                    continue;
                }
                Fact::Unknown(error) => format!("could not be read: {error}"),
                Fact::Known(_) | Fact::Absent => {
                    "has no label org.opencontainers.image.revision; have its build set that".into()
                }
            };
            return Ok(Some(member.holds_up_the_others(&why)));
        }
        let Some((_, ahead, latest)) = known.iter().max_by_key(|(recency, _, _)| *recency) else {
            return Ok(None);
        };
        let Some((_, behind, revision)) = known.iter().find(|(_, _, other)| other != latest) else {
            return Ok(None);
        };
        if asker == Some(behind.position) {
            let why = format!(
                "is built from revision {}, while this image is built from {}",
                shortened(latest),
                shortened(revision)
            );
            return Ok(Some(ahead.holds_up_the_others(&why)));
        }
        let why = format!(
            "is built from revision {}, and not yet from {}",
            shortened(revision),
            shortened(latest)
        );
        Ok(Some(behind.holds_up_the_others(&why)))
    }
}

impl Member<'_> {
    fn is_promoted(&self) -> bool {
        let settings = self.context.settings;
        settings.get(|policy| &policy.promote).is_some()
    }

    fn holds_up_the_others(&self, why: &str) -> Attempt {
        Attempt::Waits(format!(
            "it moves together with {}, which {why}",
            self.label()
        ))
    }

    /// Why the site cannot go to `tag`, as far as the list of tags and the policy tell.
    fn objection_to(&self, tag: &Tag, facts: &Facts) -> Result<Option<String>, MissingFacts> {
        let Some(image) = self.image() else {
            return Ok(None);
        };
        let own_tag = image.tag_or_latest();
        if own_tag == *tag || self.is_promoted() {
            return Ok(None);
        }
        let Some(rule) = self.context.settings.get(|policy| &policy.tags) else {
            return Ok(Some(format!(
                "has no `tags` rule that would take it to {tag}"
            )));
        };
        match facts.tags(image.name())? {
            Fact::Unknown(error) => return Ok(Some(format!("failed: {error}"))),
            Fact::Known(listing) if listing.contains(tag) => {}
            Fact::Known(_) | Fact::Absent => return Ok(Some(format!("has no tag {tag} yet"))),
        }
        let better = tags::better_among(|other| other == tag, rule, image, facts)?;
        if better.is_empty() {
            return Ok(Some(format!("may not go from {own_tag} to {tag}")));
        }
        Ok(None)
    }

    fn decide(&self, step: &Step, facts: &Facts) -> Result<Decision, Missing> {
        match self.tag_of(step) {
            Some(tag) => decide_tag(self.context, TagScope::Only(&tag), facts),
            None => Ok(self.alone.clone()),
        }
    }

    /// The tag that the step demands of this site. `None` if any will do.
    fn tag_of(&self, step: &Step) -> Option<Tag> {
        match step {
            Step::Best => None,
            Step::To(tag) => Some(tag.clone()),
            Step::OwnTags => self.own_tag(),
        }
    }

    /// `None` if the site's `decision` takes the step, or finds it taken.
    fn why_not_ready(&self, step: &Step, decision: &Decision) -> Option<String> {
        let reached = match decision.outcome {
            Outcome::Held => return Some(format!("is held: {}", decision.reason)),
            Outcome::Failed => return Some(format!("failed: {}", decision.reason)),
            _ => self.tag_after(decision)?,
        };
        // A promoted site takes its source's tag, whichever the step demands.
        let demanded = self.tag_of(step)?;
        (reached != demanded).then(|| format!("would have {reached}, and not {demanded}"))
    }

    fn tag_after(&self, decision: &Decision) -> Option<Tag> {
        match decision.update() {
            Some(pin) => Some(pin.tag.clone()),
            None => self.own_tag(),
        }
    }

    /// The build that the site runs once `decision` is carried out.
    fn build_after(&self, decision: &Decision, facts: &Facts) -> Result<Fact<Build>, MissingFacts> {
        let Some(image) = self.image() else {
            return Ok(Fact::Absent);
        };
        let name = image.name();
        let written = decision.update().map(|pin| &pin.digest);
        let digest = match written.or(image.digest()) {
            Some(digest) => digest,
            None => known_or_return!(facts.digest(name, &image.tag_or_latest())?),
        };
        let variants = known_or_return!(facts.variants(name, digest)?);
        let Some(platform_image) = variants.representative() else {
            return Ok(Fact::Absent);
        };
        let details = known_or_return!(facts.details(name, &platform_image.digest)?);
        Ok(Fact::Known(Build::new(details, variants)))
    }
}

fn shortened(revision: &str) -> String {
    revision.chars().take(REVISION_CHARS).collect()
}
