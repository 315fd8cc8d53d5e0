//! What `tagpin check` has found.
//!
//! This file gathers the findings and shows them as text. `github` and `sarif` show them in the
//! formats of GitHub Actions and of code scanning.

mod github;
mod sarif;

use std::collections::HashSet;
use std::fmt;

pub use self::github::Annotations;
pub use self::sarif::sarif;
use super::text::{BOLD, path_and_line, style, total};
use super::{Report, deployed};
use crate::decide::Outcome;
use crate::decide::check::Rule;
use crate::decide::deployed::Verdicts;
use crate::scan::Problem;
use crate::survey::WarningKind;
use crate::text::{counted, one_line};

/// One rule that a site or a file breaks. `check` prints each, and fails if any is an error.
#[derive(Debug, Clone)]
pub struct Finding {
    pub rule: Rule,
    pub path: String,
    /// `None` for a problem with a file as a whole.
    pub line: Option<u32>,
    pub message: String,
}

/// How a rule is presented to other programs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RuleInfo {
    /// Other programs store this, so it never changes.
    id: &'static str,
    /// What it means to break the rule.
    description: &'static str,
}

/// Displays a line for each finding, in the form that editors can jump to, and then the total of
/// the reports.
pub struct Findings<'a>(pub &'a [Finding], pub &'a [Report]);

impl Finding {
    /// The findings of a report's sites, files and containers, by path and line. `broken_rules` has
    /// an item for each of its plan's entries, which is `None` if that site breaks no rule.
    pub fn all(report: &Report, broken_rules: &[Option<Rule>]) -> Vec<Self> {
        let plan = &report.plan;
        let mut findings = Vec::new();
        for (entry, broken_rule) in plan.entries().iter().zip(broken_rules) {
            if let Some(rule) = *broken_rule {
                findings.push(Self {
                    rule,
                    path: entry.site.path.to_string(),
                    line: Some(entry.site.line),
                    message: format!("{}: {}", entry.label(), entry.decision.reason),
                });
            }
        }
        let verdicts = report.deployed.as_ref();
        for problem in &plan.problems {
            let rule = if verdicts.is_some_and(|one| one.problems.contains(problem)) {
                Rule::Unrenderable
            } else {
                Rule::UnreadableFile
            };
            findings.push(Self::of_problem(rule, problem));
        }
        for warning in &plan.warnings {
            findings.push(Self {
                rule: match warning.kind {
                    WarningKind::UnmatchedGlob => Rule::UnmatchedGlob,
                    WarningKind::OverruledKey => Rule::OverruledKey,
                },
                path: warning.file.as_deref().unwrap_or(".").into(),
                line: None,
                message: warning.to_string(),
            });
        }
        findings.extend(verdicts.into_iter().flat_map(Self::of_deployed));
        findings.sort_by(|one, other| (&one.path, one.line).cmp(&(&other.path, other.line)));
        findings
    }

    /// An image that several containers of one source run has one finding.
    fn of_deployed(verdicts: &Verdicts) -> Vec<Self> {
        let mut findings = Vec::new();
        let mut reported = HashSet::new();
        for entry in verdicts.containers.iter().filter(|one| one.needs_finding) {
            let image = deployed::label(entry);
            let workload = deployed::workload(entry);
            let message = format!("{image} in {workload}: {}", entry.decision.reason);
            if reported.insert((&entry.path, entry.line, image)) {
                findings.push(Self {
                    rule: Rule::UnpinnedDeployed,
                    path: entry.path.to_string(),
                    line: Some(entry.line),
                    message,
                });
            }
        }
        for warning in &verdicts.warnings {
            findings.push(Self::of_problem(Rule::NotRendered, warning));
        }
        findings
    }

    fn of_problem(rule: Rule, problem: &Problem) -> Self {
        Self {
            rule,
            path: problem.path.to_string(),
            line: problem.line,
            message: problem.message.clone(),
        }
    }

    /// False if the finding is only a warning.
    pub fn is_error(&self) -> bool {
        !self.rule.is_warning()
    }

    fn level(&self) -> &'static str {
        if self.is_error() { "error" } else { "warning" }
    }
}

impl RuleInfo {
    fn of(rule: Rule) -> Self {
        let (id, description) = match rule {
            Rule::Unpinned => ("unpinned", "The image has no digest"),
            Rule::UnpinnedDeployed => (
                "unpinned-deployed",
                "A chart or a kustomization deploys the image with no digest",
            ),
            Rule::Unrenderable => (
                "unrenderable",
                "The release or the kustomization cannot be rendered",
            ),
            Rule::NotRendered => (
                "not-rendered",
                "Something that is deployed was left out of the rendering",
            ),
            Rule::OutdatedPin => (
                "outdated-pin",
                "The pin was made for another version of its chart",
            ),
            Rule::Malformed => ("malformed", "The image reference is malformed"),
            Rule::UnknownDigest => (
                "unknown-digest",
                "The registry holds no manifest with this digest",
            ),
            Rule::Gate => (
                "gate",
                "The image does not pass a gate on its platforms or signatures",
            ),
            Rule::Unchecked => ("unchecked", "The registry could not be asked"),
            Rule::UnreadableFile => ("unreadable-file", "The file could not be scanned"),
            Rule::EditedTag => (
                "edited-tag",
                "The tag was edited, but its old digest still runs",
            ),
            Rule::MovedTag => ("moved-tag", "The tag no longer points at the pinned digest"),
            Rule::MisspeltMarker => (
                "misspelt-marker",
                "The comment looks like a marker, but is none",
            ),
            Rule::UnmatchedGlob => ("unmatched-glob", "A glob of paths matches no file"),
            Rule::OverruledKey => ("overruled-key", "The operator's policies overrule this key"),
            Rule::IdleMarker => (
                "idle-marker",
                "The marker marks nothing, or its site is skipped",
            ),
        };
        Self { id, description }
    }
}

impl fmt::Display for Findings<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(findings, reports) = *self;
        for finding in findings {
            let place = path_and_line(&finding.path, finding.line);
            let colour = if finding.is_error() {
                style(Outcome::Failed)
            } else {
                style(Outcome::Held)
            };
            let level = finding.level();
            let message = one_line(&finding.message);
            writeln!(
                f,
                "{BOLD}{place}{BOLD:#}: {colour}{level}{colour:#}: {message}"
            )?;
        }
        writeln!(f, "{}", summary(findings, reports))
    }
}

/// The end of the output: any notes, the total of the reports, and the number of warnings if any.
fn summary(findings: &[Finding], reports: &[Report]) -> String {
    let mut summary = deployed::notes(reports) + &total(reports);
    let warnings = findings
        .iter()
        .filter(|finding| !finding.is_error())
        .count();
    if warnings > 0 {
        summary += &format!("; {}", counted(warnings, "warning"));
    }
    summary
}
