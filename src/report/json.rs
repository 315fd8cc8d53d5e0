//! The JSON report. Fields are only ever added to it.

use serde::Serialize;

use super::Report;
use crate::config::Format;
use crate::decide::{Outcome, PlanEntry, PullLink};
use crate::image::{Digest, Name, Pin, Tag};
use crate::scan::Subject;

#[derive(Serialize)]
pub struct Document<'a> {
    version: u32,
    pub sites: Vec<Site<'a>>,
    pub problems: Vec<Problem<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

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
            version: 1,
            sites: Vec::new(),
            problems: Vec::new(),
            diff: None,
        };
        for report in reports {
            let repository = report.repository.as_deref();
            document.sites.extend(
                report
                    .plan
                    .entries()
                    .iter()
                    .map(|entry| Site::new(repository, entry)),
            );
            let whole = report.repository_problems().map(|failure| Problem {
                repository,
                path: None,
                line: None,
                message: failure.to_string(),
            });
            let of_files = report.plan.problems.iter().map(|problem| Problem {
                repository,
                path: Some(&problem.path),
                line: problem.line,
                message: problem.message.clone(),
            });
            document.problems.extend(whole.chain(of_files));
            if let Some(diff) = &report.diff {
                document.diff.get_or_insert_default().push_str(diff);
            }
        }
        document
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
            text: match &entry.site.subject {
                Subject::Skipped { text, .. } | Subject::Malformed { text, .. }
                    if image.is_none() =>
                {
                    Some(text)
                }
                _ => None,
            },
            tag: image.and_then(|image| image.tag()),
            digest: image.and_then(|image| image.digest()),
            outcome: entry.decision.outcome,
            to: entry.decision.to.as_ref(),
            reason: &entry.decision.reason,
            pull_request: entry.pull_request.as_deref(),
        }
    }
}
