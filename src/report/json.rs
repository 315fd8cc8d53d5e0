//! The JSON report, which `--format json` prints and the daemon serves. Other programs read it, so
//! fields are only ever added.

use std::borrow::Cow;

use serde::Serialize;

use super::Report;
use super::ending_command::EndingCommand;
use crate::config::Format;
use crate::config::policy::Publish;
use crate::decide::deployed::{ContainerEntry, Verdicts};
use crate::decide::health::Health;
use crate::decide::{HoldDetails, Outcome, PlanEntry, PullLink};
use crate::image::{Digest, Name, Pin, Tag};
use crate::scan::{self, Subject};

const FORMAT_VERSION: u32 = 1;

/// The sites and problems of any number of reports, in the order of their repositories' names.
#[derive(Serialize)]
pub struct Document<'a> {
    version: u32,
    pub sites: Vec<Site<'a>>,
    pub problems: Vec<Problem<'a>>,
    /// `None` if there are none, and nothing was rendered.
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<Vec<Problem<'a>>>,
    /// How many Helm releases may run default images that the report does not have.
    #[serde(rename = "releasesNotLookedAt")]
    releases_not_looked_at: usize,
    #[serde(flatten)]
    rendered: Option<Rendered<'a>>,
    /// In a dry run, the diffs of all the repositories.
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

/// The keys that `--render` adds.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Rendered<'a> {
    deployed: Vec<Container<'a>>,
    kustomizations_not_looked_at: usize,
}

/// One container that would run.
#[derive(Serialize)]
struct Container<'a> {
    repository: Option<&'a str>,
    path: &'a str,
    line: u32,
    workload: Option<&'a str>,
    image: &'a Name,
    tag: Option<&'a Tag>,
    digest: Option<&'a Digest>,
    outcome: Outcome,
    reason: &'a str,
}

/// One image reference in a file, and what was decided for it.
#[derive(Serialize)]
pub struct Site<'a> {
    /// What the other fields were read from.
    #[serde(skip)]
    pub entry: &'a PlanEntry,
    pub repository: Option<&'a str>,
    pub path: &'a str,
    pub line: u32,
    pub format: Format,
    pub workload: Option<&'a str>,
    pub image: Option<&'a Name>,
    /// What stands at the site, if no image can be read from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<&'a str>,
    pub tag: Option<&'a Tag>,
    pub digest: Option<&'a Digest>,
    pub outcome: Outcome,
    pub to: Option<&'a Pin>,
    pub reason: Cow<'a, str>,
    /// The reason without the command that ends a hold. Sites that are held alike share it.
    #[serde(skip)]
    pub shared_reason: &'a str,
    /// How `run` publishes the update to `to`, or with none the site's updates.
    pub publish: Publish,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Box<Hold<'a>>>,
    /// How a cluster runs the site's digest, if a policy has `health` for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<&'a Health>,
    #[serde(rename = "pullRequest", skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<&'a PullLink>,
    /// The site's larger update, if that waits for a review while the outcome above goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Box<Site<'a>>>,
}

/// What holds a site.
#[derive(Serialize)]
pub struct Hold<'a> {
    #[serde(flatten)]
    pub details: &'a HoldDetails,
    /// The command that ends the hold, if one does.
    pub command: Option<String>,
}

/// A problem with a file, or with a whole repository if it has no `path`.
#[derive(Serialize)]
pub struct Problem<'a> {
    pub repository: Option<&'a str>,
    pub path: Option<&'a str>,
    pub line: Option<u32>,
    pub message: String,
}

impl<'a> Document<'a> {
    pub fn new(reports: impl IntoIterator<Item = &'a Report>) -> Self {
        let mut reports: Vec<&Report> = reports.into_iter().collect();
        reports.sort_by_key(|report| &report.repository);
        let mut document = Self {
            version: FORMAT_VERSION,
            sites: Vec::new(),
            problems: Vec::new(),
            warnings: None,
            releases_not_looked_at: 0,
            rendered: None,
            diff: None,
        };
        for report in reports {
            document.add(report);
        }
        document
    }

    /// Takes the warnings out, as sentences. The daemon lists them among its own.
    pub fn take_warnings(&mut self) -> Vec<String> {
        let mut sentences = Vec::new();
        for warning in self.warnings.take().unwrap_or_default() {
            let place: Vec<&str> = warning.repository.into_iter().chain(warning.path).collect();
            sentences.push(format!("{}: {}", place.join(" "), warning.message));
        }
        sentences
    }

    fn add(&mut self, report: &'a Report) {
        let repository = report.repository.as_deref();
        for entry in report.plan.entries() {
            self.sites.push(Site::new(repository, entry));
        }
        for failure in report.repository_problems() {
            self.problems.push(Problem {
                repository,
                path: None,
                line: None,
                message: failure.to_string(),
            });
        }
        for problem in &report.plan.problems {
            self.problems.push(Problem::of_file(repository, problem));
        }
        for warning in &report.plan.warnings {
            self.warnings.get_or_insert_default().push(Problem {
                repository,
                path: warning.file.as_deref(),
                line: None,
                message: warning.to_string(),
            });
        }
        self.releases_not_looked_at += report.plan.releases_not_looked_at;
        if let Some(deployed) = &report.deployed {
            let rendered = self.rendered.get_or_insert_default();
            rendered.add(repository, deployed);
            let warnings = self.warnings.get_or_insert_default();
            for warning in &deployed.warnings {
                warnings.push(Problem::of_file(repository, warning));
            }
        }
        if let Some(diff) = &report.diff {
            self.diff.get_or_insert_default().push_str(diff);
        }
    }
}

impl<'a> Rendered<'a> {
    fn add(&mut self, repository: Option<&'a str>, deployed: &'a Verdicts) {
        for entry in &deployed.containers {
            self.deployed.push(Container::new(repository, entry));
        }
        self.kustomizations_not_looked_at += deployed.builds_not_looked_at;
    }
}

impl<'a> Container<'a> {
    fn new(repository: Option<&'a str>, entry: &'a ContainerEntry) -> Self {
        let image = &entry.container.image;
        Self {
            repository,
            path: &entry.path,
            line: entry.line,
            workload: entry.container.workload.as_deref(),
            image: image.name(),
            tag: image.tag(),
            digest: image.digest(),
            outcome: entry.decision.outcome,
            reason: &entry.decision.reason,
        }
    }
}

impl<'a> Problem<'a> {
    fn of_file(repository: Option<&'a str>, problem: &'a scan::Problem) -> Self {
        Self {
            repository,
            path: Some(&problem.path),
            line: problem.line,
            message: problem.message.clone(),
        }
    }
}

impl<'a> Site<'a> {
    fn new(repository: Option<&'a str>, entry: &'a PlanEntry) -> Self {
        let image = entry.image();
        let command = EndingCommand::of(entry);
        let reason = match &command {
            Some(command) => format!("{}; {}", entry.decision.reason, command.advice()).into(),
            None => Cow::Borrowed(&*entry.decision.reason),
        };
        let hold = entry.decision.hold_details.as_deref().map(|details| Hold {
            details,
            command: command.as_ref().map(ToString::to_string),
        });
        let is_proposed = entry.settings.proposes() || entry.why_reviewed().is_some();
        let publish = if is_proposed {
            Publish::PullRequest
        } else {
            Publish::Push
        };
        let under_review = entry.under_review.as_deref();
        Self {
            entry,
            repository,
            path: &entry.site.path,
            line: entry.site.line,
            format: entry.site.format,
            workload: entry.site.workload.as_deref(),
            image: image.map(|image| image.name()),
            text: text_without_image(entry),
            tag: image.and_then(|image| image.tag()),
            digest: image.and_then(|image| image.digest()),
            outcome: entry.decision.outcome,
            to: entry.decision.to.as_ref(),
            reason,
            shared_reason: &entry.decision.reason,
            publish,
            hold: hold.map(Box::new),
            health: entry.decision.health.as_deref(),
            pull_request: entry.pull_request.as_deref(),
            review: under_review.map(|large| Box::new(Self::new(repository, large))),
        }
    }
}

/// What stands at the site, if no image can be read from it.
fn text_without_image(entry: &PlanEntry) -> Option<&str> {
    if entry.image().is_some() {
        return None;
    }
    match &entry.site.subject {
        Subject::Skipped { text, .. } | Subject::Malformed { text, .. } => Some(text),
        _ => None,
    }
}
