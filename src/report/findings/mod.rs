//! What `tagpin check` has found.
//!
//! This file gathers the findings and shows them as text. `github` and `sarif` show them in the
//! formats of GitHub Actions and of code scanning.

mod github;
mod sarif;

use std::fmt;

pub use self::github::Annotations;
pub use self::sarif::sarif;
use super::Report;
use super::text::{BOLD, path_and_line, style, total};
use crate::decide::check::Rule;
use crate::decide::{Outcome, Plan};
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
    /// The findings of a plan's sites and files, by path and line. `broken_rules` has an item for
    /// each of the plan's entries, which is `None` if that site breaks no rule.
    pub fn all(plan: &Plan, broken_rules: &[Option<Rule>]) -> Vec<Self> {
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
        for problem in &plan.problems {
            findings.push(Self {
                rule: Rule::UnreadableFile,
                path: problem.path.to_string(),
                line: problem.line,
                message: problem.message.clone(),
            });
        }
        findings.sort_by(|one, other| (&one.path, one.line).cmp(&(&other.path, other.line)));
        findings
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
                "The image does not pass a platforms or signedBy gate",
            ),
            Rule::Unchecked => ("unchecked", "The registry could not be asked"),
            Rule::UnreadableFile => ("unreadable-file", "The file could not be scanned"),
            Rule::MovedTag => ("moved-tag", "The tag no longer points at the pinned digest"),
            Rule::IdleMarker => (
                "idle-marker",
                "The marker is misspelt or marks nothing, or its site is skipped",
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

/// The last line of the output: the total of the reports, and the number of warnings if any.
fn summary(findings: &[Finding], reports: &[Report]) -> String {
    let mut summary = total(reports);
    let warnings = findings
        .iter()
        .filter(|finding| !finding.is_error())
        .count();
    if warnings > 0 {
        summary += &format!("; {}", counted(warnings, "warning"));
    }
    summary
}
