//! Decides one site, from the facts known so far.

use chrono::{DateTime, Utc};

use super::edited_tag::EditedTag;
use super::keep::kept_at;
use super::vanished::{KEEP_ADVICE, PINNED_DIGEST_GONE, is_pinned_digest_gone};
use super::{Choice, HoldKind, choice, pause, review};
use super::{Decision, Fact, Facts, MissingFacts, Outcome, default_pin, from_registry, promote};
use crate::config::Format;
use crate::failure::{ErrorKind, Failure};
use crate::history::{Memory, MissingHistory};
use crate::image::retention::{DigestDropper, looks_moving};
use crate::image::{Pin, Reference, Tag};
use crate::scan::{Obstacle, Site, Subject};
use crate::survey::Settings;

/// Why a chart's version stays as it is, whoever is writing.
pub(super) const CHART_NOT_SELECTED: &str =
    "a chart's version is updated only by a policy with `formats: [chart]`; add one to track it";

/// Who is writing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// The daemon, which runs unattended and writes only the sites that a policy selects.
    Run,
    /// A person at a terminal, who asked for every site.
    #[default]
    Pin,
}

/// Everything that a decision rests on, apart from what the registries say. The planner makes one
/// for each site.
#[derive(Clone, Copy)]
pub struct SiteContext<'a> {
    pub site: &'a Site,
    pub settings: &'a Settings,
    pub mode: Mode,
    pub memory: &'a Memory,
    pub now: DateTime<Utc>,
}

impl SiteContext<'_> {
    /// Whether the site, which holds `current`, has `pin`. A field that takes no digest need only
    /// have its tag.
    pub(super) fn has_pin(&self, current: &Reference, pin: &Pin) -> bool {
        let has_tag = current.tag() == Some(&pin.tag);
        let has_any_digest = pin.is_version_alone() && current.digest().is_some();
        current.pin().as_ref() == Some(pin)
            || (has_tag && (has_any_digest || !self.site.holds_digest()))
    }
}

/// What the caller must fetch before a decision can go on.
#[derive(Debug, PartialEq, Eq)]
pub enum Missing {
    Facts(MissingFacts),
    History(MissingHistory),
}

impl From<MissingFacts> for Missing {
    fn from(questions: MissingFacts) -> Self {
        Self::Facts(questions)
    }
}

impl From<MissingHistory> for Missing {
    fn from(paths: MissingHistory) -> Self {
        Self::History(paths)
    }
}

impl Missing {
    /// Every value, or else all that the lookups miss, so that it is fetched at once. Questions for
    /// a registry come before histories.
    pub fn all<T>(lookups: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let mut values = Vec::new();
        let mut questions = Vec::new();
        let mut paths = Vec::new();
        for lookup in lookups {
            match lookup {
                Ok(value) => values.push(value),
                Err(Self::Facts(MissingFacts(more))) => questions.extend(more),
                Err(Self::History(MissingHistory(more))) => paths.extend(more),
            }
        }
        if !questions.is_empty() {
            return Err(MissingFacts(questions).into());
        }
        if !paths.is_empty() {
            return Err(MissingHistory(paths).into());
        }
        Ok(values)
    }
}

/// The tags that a site which follows its registry may go to.
#[derive(Clone, Copy)]
pub(super) enum TagScope<'a> {
    /// Any that its policy allows.
    Any,
    Only(&'a Tag),
    /// What a person has named in a command, whatever the site follows otherwise.
    Chosen(&'a Choice),
}

/// Decides what becomes of one site.
pub fn decide(context: SiteContext, facts: &Facts) -> Result<Decision, Missing> {
    decide_tag(context, TagScope::Any, facts)
}

/// Decides whether the site can take what a person has chosen for it.
pub fn decide_choice(
    context: SiteContext,
    choice: &Choice,
    facts: &Facts,
) -> Result<Decision, Missing> {
    decide_tag(context, TagScope::Chosen(choice), facts)
}

/// As [`decide`], among the tags of `scope`.
pub(super) fn decide_tag(
    context: SiteContext,
    scope: TagScope,
    facts: &Facts,
) -> Result<Decision, Missing> {
    if context.settings.is_for_review() && context.settings.review().is_none() {
        return Ok(review::nothing_to_review());
    }
    // The chart runs another version's image, which no policy may hide.
    if let Some(Obstacle::Outdated(reason)) = context.site.obstacle.as_deref() {
        return Ok(Decision::new(Outcome::Failed, reason.clone()));
    }
    if let Some(policy) = context.settings.switched_on_by(|policy| &policy.ignore) {
        let reason = format!("ignored by {}", describe_policy(policy));
        return Ok(Decision::new(Outcome::Skipped, reason));
    }
    if let Some(locked) = context.site.locked_version() {
        return Ok(Decision {
            to: Some(locked.pin.clone()),
            ..Decision::new(Outcome::Update, "it follows Chart.yaml")
        });
    }
    let is_daemon = context.mode == Mode::Run;
    let is_wanted = !is_daemon || context.settings.selected;
    if is_wanted && let Some(decision) = stopped_by_obstacle(context.site) {
        return Ok(decision);
    }
    match &context.site.subject {
        Subject::Skipped { reason, .. } => Ok(Decision::new(Outcome::Skipped, reason.clone())),
        _ if context.site.format == Format::Chart && !context.settings.selected => {
            Ok(Decision::new(Outcome::Skipped, CHART_NOT_SELECTED))
        }
        _ if !is_wanted => {
            let reason = "no policy selects it; add one that does to track it";
            Ok(Decision::new(Outcome::Skipped, reason))
        }
        Subject::Malformed { reason, .. } => Ok(Decision::new(Outcome::Failed, reason.clone())),
        Subject::Image(_) if is_daemon && context.site.immutable => {
            let reason = "a Job's template is immutable; have it recreated by an annotation, \
                          or mark it `# tagpin: track`";
            Ok(Decision::new(Outcome::Skipped, reason))
        }
        Subject::Image(image) => decide_tracked(context, image, scope, facts),
    }
}

/// The decision for a Helm site whose edit is not known to be right.
fn stopped_by_obstacle(site: &Site) -> Option<Decision> {
    let decision = match site.obstacle.as_deref()? {
        Obstacle::NotRendered => Decision::new(Outcome::Skipped, "its chart was not rendered"),
        Obstacle::Refused(reason) => Decision::new(Outcome::Skipped, reason.clone()),
        Obstacle::PinnedAt(place) => Decision::new(
            Outcome::Skipped,
            format!("its chart takes no digest here, so {place} pins it"),
        ),
        Obstacle::Failed(failure) => Decision::failed(failure.clone()),
        Obstacle::NameUnconfirmed(_) | Obstacle::Outdated(_) => return None,
    };
    Some(decision)
}

/// Decides a site that tagpin keeps up to date, and that now holds `image`.
fn decide_tracked(
    context: SiteContext,
    image: &Reference,
    scope: TagScope,
    facts: &Facts,
) -> Result<Decision, Missing> {
    // Not even a person's choice is written, since the folder's own gates are not known.
    if let Some(mistake) = context.settings.stopped_by() {
        return Ok(Decision::held(HoldKind::Pause, mistake.to_owned()));
    }
    if let TagScope::Chosen(chosen) = scope {
        return choice::decide(context, image, chosen, facts);
    }
    let settings = context.settings;
    let edited_tag = EditedTag::find(context.site, image, context.memory, facts)?;
    if edited_tag.is_some() && settings.is_for_review() {
        let reason = "a person edited the tag by hand, and its digest must be corrected first";
        return Ok(Decision::held(review::HOLD_KIND, reason));
    }
    let unpaused = if let Some(edited_tag) = &edited_tag {
        edited_tag.decide(context, facts)?
    } else if context.site.default_pin().is_some() {
        default_pin::decide(context, image, facts)?
    } else if let Some(promote) = settings.get(|policy| &policy.promote) {
        promote::decide(context, image, promote, facts)?
    } else if let TagScope::Only(tag) = scope {
        from_registry::decide_one_tag(context, image, tag, facts)?
    } else {
        from_registry::decide(context, image, facts)?
    };
    let mut decision = pause::decide(context, unpaused)?;

    if decision.outcome == Outcome::Update
        && let Some(rival) = &context.site.rival
    {
        let reason = format!(
            "Flux's {rival} writes this file too; suspend or delete it, so that tagpin can \
                 take over"
        );
        decision.set_held(HoldKind::Key("flux"), reason);
    } else if decision.outcome == Outcome::Update
        && let Some(Obstacle::NameUnconfirmed(failure)) = context.site.obstacle.as_deref()
        && !is_pinned_digest_present(image, facts)?
    {
        decision = Decision::failed(failure.clone());
    } else if decision.outcome == Outcome::Held
        && !settings.is_for_review()
        && is_pinned_digest_gone(image, facts)?
    {
        let reason = format!(
            "{PINNED_DIGEST_GONE} from {}, so no new Pod can start; push it again, \
             or end the hold on its update ({}); {KEEP_ADVICE}",
            image.name().host(),
            decision.reason
        );
        decision.set_outcome(Outcome::Failed, reason.clone());
        decision.cause = Some(Failure::new(ErrorKind::Absent, reason));
        decision.has_vanished_pin = true;
    }
    let is_kept = kept_at(context.site, settings).is_some();
    if !is_kept && let Some(warning) = warning_for_first_pin(image, &decision) {
        decision.reason = format!("{}; {warning}", decision.reason).into();
    }
    decision.edited_tag = edited_tag.map(|edited_tag| edited_tag.describe().into());
    Ok(decision)
}

/// Warns if the decision first pins a moving tag on a service that drops what the tag has left.
fn warning_for_first_pin(image: &Reference, decision: &Decision) -> Option<String> {
    let pin = decision.to.as_ref()?;
    let is_first_pin = decision.outcome == Outcome::Update && image.digest().is_none();
    if !is_first_pin || !looks_moving(&pin.tag) {
        return None;
    }
    DigestDropper::of_host(image.name().host()).map(DigestDropper::warning)
}

/// Names a policy in a reason. A site's marker comment acts as a policy named `marker`.
fn describe_policy(policy: &str) -> String {
    if policy == "marker" {
        "its marker".into()
    } else {
        format!("policy {policy}")
    }
}

fn is_pinned_digest_present(image: &Reference, facts: &Facts) -> Result<bool, MissingFacts> {
    let Some(digest) = image.digest() else {
        return Ok(false);
    };
    Ok(*facts.presence(image.name(), digest)? == Fact::Known(()))
}
