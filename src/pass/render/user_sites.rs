//! Asks the charts about the sites that people have written: which image each feeds, and where it
//! can take a digest.

use std::collections::HashMap;
use std::sync::Arc;

use super::group::{Candidate, Group, Outcome, Search, Verdict};
use super::trials::TrialEdit;
use crate::config::chart::Render;
use crate::decide::proof::candidates::{OfferedKeys, digest_targets};
use crate::decide::proof::{Copies, Harm, Strictness};
use crate::failure::{ErrorKind, Failure};
use crate::image::{Reference, Tag};
use crate::scan::paths::{file_name, folder, joined};
use crate::scan::site::WriteTarget;
use crate::scan::split::{DigestTarget, Split};
use crate::scan::{Obstacle, Site, SiteId, Subject};
use crate::survey::deployment::{Deployer, has_stand_in};
use crate::survey::rendered::SiteFinding;
use crate::survey::{Settings, Tree};

/// Stands in for a name that only the chart knows. An edit writes no name, so any will do.
const ANY_NAME: &str = "image";

const VARIABLE_NAME: &str = "its chart builds the image's name from a variable that this repository does not set; \
    name the image with `resolveAs`";

const NOT_DEPLOYED: &str = "its chart runs no image with this tag, as the component is off or other values replace the tag; \
    set `ignore`, or name its place with `digestField`";

/// A site whose chart is to be asked.
#[derive(Clone)]
pub struct Question {
    pub site: Arc<Site>,
    pub settings: Arc<Settings>,
    /// The positions of the deployments that read it.
    pub readers: Vec<usize>,
    /// True if the site is one only if its chart says so.
    pub is_tentative: bool,
}

pub async fn ask(group: &mut Group<'_>, questions: &[&Question]) -> HashMap<SiteId, SiteFinding> {
    let (pinned, unpinned): (Vec<&Question>, Vec<&Question>) = questions
        .iter()
        .partition(|question| question.site.has_digest());
    // First pins come first. An override that gets its own digest no longer inherits the one
    // beneath it, which may then move in the same pass.
    let mut findings = ask_about_unpinned(group, &unpinned).await;
    findings.extend(ask_about_pinned(group, &pinned).await);
    findings
}

/// A site that has a digest is followed unless a rendering shows harm.
async fn ask_about_pinned(
    group: &Group<'_>,
    questions: &[&Question],
) -> HashMap<SiteId, SiteFinding> {
    let as_written = |question: &&Question| {
        question.candidate(question.site.digest_target.clone(), Strictness::NoHarm)
    };
    let candidates: Vec<Candidate> = questions.iter().map(as_written).collect();
    let mut findings = HashMap::new();
    for (question, outcome) in questions.iter().zip(group.outcomes(&candidates).await) {
        let image_name = question.name_among(&outcome.effect.images);
        let harm = outcome
            .effect
            .harm
            .clone()
            .or_else(|| outcome.effect.mixes_images(question.copies()));
        let failure = outcome
            .failure
            .or_else(|| group.failure_among(&question.readers));
        let obstacle = match (harm, failure) {
            (Some(harm), _) => Some(Obstacle::Refused(format!(
                "a new digest here would {harm}; correct the values, or set `ignore`"
            ))),
            (None, Some(failure))
                if image_name.is_none() && question.needs_name_from_chart(&failure) =>
            {
                Some(Obstacle::NameUnconfirmed(failure))
            }
            (None, _) => question.obstacle_of_variable(&outcome.effect.images),
        };
        findings.insert(
            question.site.id(),
            SiteFinding {
                image_name,
                obstacle,
                ..SiteFinding::default()
            },
        );
    }
    findings
}

async fn ask_about_unpinned(
    group: &mut Group<'_>,
    questions: &[&Question],
) -> HashMap<SiteId, SiteFinding> {
    if questions.is_empty() {
        return HashMap::new();
    }
    let mut offered = OfferedKeys::default();
    for trials in group.trials.values().flatten() {
        // Without the chart's values, the usual keys are still tried.
        if let Ok(defaults) = trials.chart_defaults().await {
            offered.add_values(&defaults.values);
        }
    }
    let mut searches = Vec::new();
    for question in questions {
        let has_failed = group.failure_among(&question.readers).is_some();
        let candidates = if has_failed && !question.is_dictated() {
            Vec::new()
        } else {
            question.candidates(group, &offered)
        };
        searches.push(Search::of(candidates));
    }
    group
        .search(&mut searches, |position, outcome| {
            questions[position].judge(outcome)
        })
        .await;

    let conclude = |(question, search): (&&Question, Search)| {
        (question.site.id(), question.conclude(group, search))
    };
    questions.iter().zip(searches).map(conclude).collect()
}

impl Question {
    fn split(&self) -> Option<&Split> {
        match &self.site.place {
            WriteTarget::Split(split) => Some(split),
            _ => None,
        }
    }

    fn is_dictated(&self) -> bool {
        self.settings.get(|policy| &policy.digest_field).is_some()
    }

    /// Whether a person has said which image is meant, by `resolveAs` or a marker.
    fn is_named_by_person(&self) -> bool {
        let marker = self.site.marker.as_ref();
        let has_naming_marker =
            marker.is_some_and(|marker| marker.image.is_some() || marker.flux.is_some());
        has_naming_marker || self.settings.get(|policy| &policy.resolve_as).is_some()
    }

    /// A site that is pinned already has worked with its mirrors, but a first digest is not risked.
    fn copies(&self) -> Copies {
        if self.is_named_by_person() {
            Copies::EndingAlike
        } else if self.site.has_digest() {
            Copies::Mirrors
        } else {
            Copies::None
        }
    }

    /// Whether the name is known without the chart, which may put a registry before one that has none.
    fn has_certain_name(&self) -> bool {
        let Subject::Image(image) = &self.site.subject else {
            return false;
        };
        let start = image
            .typed_name()
            .split_once('/')
            .map_or("", |(start, _)| start);
        start.contains(['.', ':']) || self.is_named_by_person()
    }

    /// Whether the chart that has this failure may know the image by another name than the written one.
    /// A chart that does not exist knows none.
    fn needs_name_from_chart(&self, failure: &Failure) -> bool {
        let has_name = matches!(self.site.subject, Subject::Image(_));
        if has_name && failure.kind() == ErrorKind::Absent {
            return false;
        }
        !self.has_certain_name()
    }

    /// The name of the image that the site feeds. Among mirrors, that is the written one.
    fn name_among(&self, images: &[Reference]) -> Option<String> {
        let written = self.site.subject.image().map(Reference::name);
        let as_written = images.iter().find(|image| Some(image.name()) == written);
        let name = as_written.or(images.first())?.typed_name();
        (!has_stand_in(name)).then(|| name.into())
    }

    fn candidate(&self, target: Option<DigestTarget>, strictness: Strictness) -> Candidate {
        let mut site = Site::clone(&self.site);
        if let Some(split) = self.split() {
            site.subject = split.subject(Some(ANY_NAME), target.as_ref());
        }
        let key = format!("{:?} {}", site.id(), key_of(target.as_ref()));
        site.digest_target = target;
        site.obstacle = None;
        Candidate {
            edit: TrialEdit::with_made_up_digest(site, strictness),
            readers: self.readers.clone(),
            key,
            is_fallback: false,
        }
    }

    fn candidates(&self, group: &Group, offered: &OfferedKeys) -> Vec<Candidate> {
        let Some(split) = self
            .split()
            .filter(|split| self.site.digest_target.is_none() && !split.holds_digest(None))
        else {
            return vec![self.candidate(self.site.digest_target.clone(), Strictness::OnlyImage)];
        };
        let mut candidates = Vec::new();
        for target in digest_targets(split, offered, !self.is_default_of_undeployed_chart(group)) {
            // A chart's default digest may hide the tag, so an offered key is always worth a try.
            let is_fallback =
                target != DigestTarget::Tag && !offered.offers(split, key_of(Some(&target)));
            let mut candidate = self.candidate(Some(target), Strictness::OnlyImage);
            candidate.is_fallback = is_fallback;
            candidates.push(candidate);
        }
        candidates
    }

    /// Whether the site is in a chart's own `values.yaml`, and no object deploys that chart. A digest
    /// under a key of its own would then beat the tags that its users set, where we cannot see them.
    fn is_default_of_undeployed_chart(&self, group: &Group) -> bool {
        let path = &self.site.path;
        let about_chart = joined(folder(path), "Chart.yaml");
        let mut rendered = self
            .readers
            .iter()
            .filter_map(|position| group.rendered(*position));
        let is_charts_own = file_name(path) == "values.yaml"
            && rendered.any(|trials| trials.files.read(&about_chart).is_some());
        let has_no_object = |position: &usize| {
            matches!(
                group.deployments[*position].deployer,
                Deployer::Unknown | Deployer::Policy
            )
        };
        is_charts_own && self.readers.iter().all(has_no_object)
    }

    fn judge(&self, outcome: &Outcome) -> Verdict {
        let effect = &outcome.effect;
        match effect
            .harm
            .clone()
            .or_else(|| effect.mixes_images(self.copies()))
        {
            Some(harm) => Verdict::Harmful(harm),
            None if effect.images.is_empty() => Verdict::Useless,
            None => Verdict::Proven,
        }
    }

    fn conclude(&self, group: &Group, search: Search) -> SiteFinding {
        let failure = search
            .failure
            .clone()
            .or_else(|| group.failure_among(&self.readers));
        let obstacle = match (&search.proven, &search.harm, failure) {
            (None, Some(harm), _) => Some(Obstacle::Refused(self.why_refused(group, harm))),
            (_, _, Some(failure)) => self.obstacle_of_failure(failure),
            (Some(_), _, None) => self.obstacle_of_variable(&search.images),
            (None, None, None) => self.why_useless(group).map(Obstacle::Refused),
        };
        SiteFinding {
            image_name: self.name_among(&search.images),
            digest_target: search
                .proven
                .and_then(|candidate| candidate.edit.site.digest_target.clone()),
            obstacle,
            upkeep: None,
        }
    }

    /// Refuses the site if only its chart could name its image, and that takes a variable.
    fn obstacle_of_variable(&self, images: &[Reference]) -> Option<Obstacle> {
        let is_unnamed =
            !images.is_empty() && self.name_among(images).is_none() && !self.has_certain_name();
        is_unnamed.then(|| Obstacle::Refused(VARIABLE_NAME.into()))
    }

    /// A place that a person has named needs no chart, unless that is only out of reach for now.
    fn obstacle_of_failure(&self, failure: Failure) -> Option<Obstacle> {
        let needs_no_chart =
            self.is_dictated() && self.site.subject.image().is_some() && !failure.is_passing();
        (!needs_no_chart).then_some(Obstacle::Failed(failure))
    }

    fn why_refused(&self, group: &Group, harm: &Harm) -> String {
        let mut deployers = self
            .readers
            .iter()
            .map(|position| group.deployments[*position].deployer);
        let is_by_flux = deployers.all(|deployer| deployer == Deployer::Flux);
        let next_step = if matches!(harm, Harm::SeveralImages { .. }) {
            "give each its own tag or, if they are copies of one image, name that with `resolveAs`"
        } else if self
            .split()
            .is_some_and(|split| is_misread_as_number(split.tag()))
        {
            "if the tag has no quotes, Helm reads it as another number, so quote it"
        } else if self.is_dictated() {
            "change or remove `digestField`"
        } else if self.split().is_some() && self.is_default_of_undeployed_chart(group) {
            "if the chart reads a key for it, name that with `digestField`, or else set `ignore`"
        } else if is_by_flux && self.settings.render() != Render::Pin {
            "the chart has no other place for it, so set `render: pin` to use a post-renderer, or `ignore`"
        } else {
            "the chart has no other place for it that is safe, so set `ignore`"
        };
        format!("a digest here would {harm}; {next_step}")
    }

    /// Why an edit that changes no rendering is not made. `None` if it is made all the same, as it needs
    /// no chart to say where it goes.
    fn why_useless(&self, group: &Group) -> Option<String> {
        let split = self.split()?;
        match &self.site.digest_target {
            None if self.is_tentative || !split.holds_digest(None) => Some(NOT_DEPLOYED.into()),
            Some(DigestTarget::Key(key, _)) if self.is_tag_deployed(group, split) => Some(format!(
                "its chart does not read `{key}`, so a digest there would pin nothing; change or remove `digestField`"
            )),
            _ => None,
        }
    }

    fn is_tag_deployed(&self, group: &Group, split: &Split) -> bool {
        let rendered = self
            .readers
            .iter()
            .filter_map(|position| group.rendered(*position));
        let mut images = rendered.flat_map(|trials| trials.before.images());
        images.any(|deployed| {
            deployed.image.tag() == Some(split.tag()) && deployed.image.digest().is_none()
        })
    }
}

fn key_of(target: Option<&DigestTarget>) -> &str {
    match target {
        Some(DigestTarget::Key(key, _)) => key,
        Some(DigestTarget::Tag) | None => "tag",
    }
}

/// Whether Helm would print this tag otherwise if it had no quotes, as it prints `1.10` as `1.1`.
fn is_misread_as_number(tag: &Tag) -> bool {
    const LEAST_WITH_EXPONENT: f64 = 1e6;
    let number = tag.as_str().parse::<f64>();
    number.is_ok_and(|number| number >= LEAST_WITH_EXPONENT || number.to_string() != tag.as_str())
}
