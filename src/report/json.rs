//! The JSON report, which `--format json` prints and the daemon serves. Other programs read it, so
//! fields are only ever added.

use serde::Serialize;

use super::Report;
use crate::config::Format;
use crate::decide::{Outcome, PlanEntry, PullLink};
use crate::image::{Digest, Name, Pin, Tag};
use crate::scan::Subject;

const FORMAT_VERSION: u32 = 1;

/// The sites and problems of any number of reports, in the order of their repositories' names.
#[derive(Serialize)]
pub struct Document<'a> {
    version: u32,
    pub sites: Vec<Site<'a>>,
    pub problems: Vec<Problem<'a>>,
    /// In a dry run, the diffs of all the repositories.
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

/// One image reference in a file, and what was decided for it.
#[derive(Serialize)]
pub struct Site<'a> {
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
    pub reason: &'a str,
    #[serde(rename = "pullRequest", skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<&'a PullLink>,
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
            diff: None,
        };
        for report in reports {
            document.add(report);
        }
        document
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
            self.problems.push(Problem {
                repository,
                path: Some(&problem.path),
                line: problem.line,
                message: problem.message.clone(),
            });
        }
        if let Some(diff) = &report.diff {
            self.diff.get_or_insert_default().push_str(diff);
        }
    }
}

impl<'a> Site<'a> {
    fn new(repository: Option<&'a str>, entry: &'a PlanEntry) -> Self {
        let image = entry.image();
        Self {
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
            reason: &entry.decision.reason,
            pull_request: entry.pull_request.as_deref(),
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
