//! Judges the containers that would run, and the sites in the light of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Container, Output, Source, SourceKind, SourceSite};
use crate::config::Format;
use crate::decide::check::{Baseline, Judgement, Rule};
use crate::decide::{Decision, Outcome};
use crate::scan::Problem;

/// What `scan --render` and `check --render` report about the sources of one tree.
#[derive(Debug, Clone, Default)]
pub struct Verdicts {
    /// Ordered by path, line, workload and image.
    pub containers: Vec<ContainerEntry>,
    /// One for each source that cannot be rendered.
    pub problems: Vec<Problem>,
    /// What was left out, although no policy says so.
    pub warnings: Vec<Problem>,
    pub releases_not_looked_at: usize,
    pub builds_not_looked_at: usize,
}

/// One container that would run.
#[derive(Debug, Clone)]
pub struct ContainerEntry {
    /// The place of its source.
    pub path: Arc<str>,
    pub line: u32,
    pub container: Container,
    pub decision: Decision,
    /// True if it is unpinned, and the finding of no site says so already.
    pub needs_finding: bool,
}

impl Verdicts {
    /// There is one of the `judgements` for each of the survey's sites.
    pub fn new(sources: &[Source], judgements: &[Judgement], baseline: Option<&Baseline>) -> Self {
        let mut verdicts = Self::default();
        for source in sources.iter().filter(|source| source.is_deployed()) {
            verdicts.add_outcome_of(source);
            for container in source.containers() {
                let entry = ContainerEntry::new(source, container, judgements, baseline);
                verdicts.containers.push(entry);
            }
        }
        verdicts.containers.sort_by_cached_key(|entry| {
            let container = &entry.container;
            let place = (Arc::clone(&entry.path), entry.line);
            (
                place,
                container.workload.clone(),
                container.image.to_string(),
            )
        });
        verdicts
    }

    fn add_outcome_of(&mut self, source: &Source) {
        let problem = |message: String| Problem {
            path: Arc::clone(&source.path),
            line: Some(source.line),
            message,
        };
        let warnings = source.warnings.iter().cloned();
        self.warnings.extend(warnings.map(problem));
        match (&source.output, source.kind) {
            (Output::Rendered(_), _) => {}
            (Output::Failed(failure), _) => self.problems.push(problem(failure.to_string())),
            (Output::NotLookedAt, SourceKind::Build) => self.builds_not_looked_at += 1,
            (Output::NotLookedAt, _) => self.releases_not_looked_at += 1,
        }
    }
}

impl ContainerEntry {
    fn new(
        source: &Source,
        container: &Container,
        judgements: &[Judgement],
        baseline: Option<&Baseline>,
    ) -> Self {
        let decision = decide(source, container, baseline);
        let has_error = |site: &SourceSite| {
            let judgement = site.position.and_then(|position| judgements.get(position));
            let broken = judgement.and_then(|judgement| judgement.broken);
            broken.is_some_and(|rule| !rule.is_warning())
        };
        // A plain manifest's container is its site, which has been judged.
        let is_judged_at_site =
            source.kind == SourceKind::Manifest || source.sites_of(&container.image).any(has_error);
        Self {
            path: Arc::clone(&source.path),
            line: source.line,
            container: container.clone(),
            needs_finding: decision.outcome == Outcome::Unpinned && !is_judged_at_site,
            decision,
        }
    }
}

fn decide(source: &Source, container: &Container, baseline: Option<&Baseline>) -> Decision {
    if container.image.digest().is_some() {
        return Decision::new(Outcome::Pinned, "it has a digest");
    }
    if let Some(policy) = &container.ignored_by {
        return Decision::new(Outcome::Skipped, format!("ignored by policy {policy}"));
    }
    if let Some(baseline) = baseline
        && baseline.had_deployed(&container.image)
    {
        let reason = format!("already deployed at {}", baseline.revision);
        return Decision::new(Outcome::Skipped, reason);
    }
    let advice = advice(source, container);
    let reason = format!("{} deploys it with no digest; {advice}", source.name);
    Decision::new(Outcome::Unpinned, reason)
}

fn advice(source: &Source, container: &Container) -> String {
    let mut sites = source.sites_of(&container.image);
    if let Some(SourceSite { site, .. }) = sites.find(|one| !one.site.has_digest()) {
        let place = format!("{}:{}", site.path, site.line);
        return match site.default_pin() {
            Some(_) => "run `tagpin pin` to add one".into(),
            None => format!("pin it at {place}, or set `ignore`"),
        };
    }
    let advice = match source.kind {
        SourceKind::Build | SourceKind::Manifest => {
            "give it a `newTag` under the kustomization's `images` and run `tagpin pin`, \
             or set `ignore`"
        }
        _ if container.is_under_render_pin => {
            "tagpin has no safe place for one, so pin it in the chart's values, or set `ignore`"
        }
        _ => "set `render: pin` in a policy and run `tagpin pin`, or set `ignore`",
    };
    advice.into()
}

/// Lets each site with no digest pass, if nothing that is deployed lacks one because of that.
pub fn excuse_sites(sources: &[Source], judgements: &mut [Judgement]) {
    let mut readers_by_position: BTreeMap<usize, Vec<(&Source, &SourceSite)>> = BTreeMap::new();
    for source in sources {
        for site in &source.sites {
            if let Some(position) = site.position {
                let readers = readers_by_position.entry(position).or_default();
                readers.push((source, site));
            }
        }
    }
    for (position, mut readers) in readers_by_position {
        let Some(judgement) = judgements.get_mut(position) else {
            continue;
        };
        if judgement.broken != Some(Rule::Unpinned) {
            continue;
        }
        if readers.iter().any(|(source, _)| source.is_deployed()) {
            readers.retain(|(source, _)| source.is_deployed());
        }
        let fates = readers.iter().map(|(source, site)| fate(source, site));
        let reason = match fates.max() {
            Some(Fate::NotDeployed) => "it has no digest, but no container runs it",
            Some(Fate::Pinned) => "it has no digest, but each container that runs it has one",
            Some(Fate::MayRunUnpinned) | None => continue,
        };
        judgement.decision = Decision::new(Outcome::Skipped, reason);
        judgement.broken = None;
    }
}

/// What one source makes of a site that has no digest. Of several, the greatest counts.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    NotDeployed,
    Pinned,
    MayRunUnpinned,
}

fn fate(source: &Source, site: &SourceSite) -> Fate {
    let Some(contents) = source.contents() else {
        return Fate::MayRunUnpinned;
    };
    let images = contents.containers.iter().map(|container| &container.image);
    let mut own_images = images.filter(|image| site.may_give(image)).peekable();
    if own_images.peek().is_some() {
        if own_images.all(|image| image.digest().is_some()) {
            return Fate::Pinned;
        }
        return Fate::MayRunUnpinned;
    }

    let mut mentions = contents.unpinned_mentions.iter();
    let is_mentioned = mentions.any(|image| site.may_give(image));
    // An entry of `images` or a marked value may be for something that is built elsewhere.
    let shows_in_rendering = matches!(site.site.format, Format::Helm | Format::Kubernetes);
    if is_mentioned || source.is_partial || !shows_in_rendering {
        return Fate::MayRunUnpinned;
    }
    Fate::NotDeployed
}
