//! What `scan` and `check` print.

mod github;
mod sarif;

use std::fmt;

pub use github::Annotations;
pub use sarif::sarif;

use super::Report;
use super::text::{BOLD, DIM, place, style, total, write_problems};
use crate::decide::check::Rule;
use crate::decide::{Outcome, Plan, PlanEntry};
use crate::text::{counted, one_line};

/// One thing that `check` has to say about one place.
#[derive(Debug, Clone)]
pub struct Finding {
    pub rule: Rule,
    pub path: String,
    pub line: Option<u32>,
    pub message: String,
}

impl Finding {
    /// `broken` has an item for each of the plan's entries.
    pub fn all(plan: &Plan, broken: &[Option<Rule>]) -> Vec<Self> {
        let of_sites = plan
            .entries()
            .iter()
            .zip(broken)
            .filter_map(|(entry, rule)| {
                let message = format!("{}: {}", entry.label(), entry.decision.reason);
                Some(Self {
                    rule: (*rule)?,
                    path: entry.site.path.to_string(),
                    line: Some(entry.site.line),
                    message,
                })
            });
        let of_files = plan.problems.iter().map(|problem| Self {
            rule: Rule::UnreadableFile,
            path: problem.path.to_string(),
            line: problem.line,
            message: problem.message.clone(),
        });
        let mut findings: Vec<_> = of_sites.chain(of_files).collect();
        findings.sort_by(|one, other| (&one.path, one.line).cmp(&(&other.path, other.line)));
        findings
    }

    pub fn is_error(&self) -> bool {
        !self.rule.is_warning()
    }

    fn level(&self) -> &'static str {
        if self.is_error() { "error" } else { "warning" }
    }
}

/// A rule's id, which never changes, and what breaking it means.
fn describe(rule: Rule) -> (&'static str, &'static str) {
    match rule {
        Rule::Unpinned => ("unpinned", "The image has no digest"),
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
    }
}

/// `check`'s text: a line for each finding, in the form that editors can jump to, then a total.
pub struct Findings<'a>(pub &'a [Finding], pub &'a [Report]);

impl fmt::Display for Findings<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in self.0 {
            let colour = style(if finding.is_error() {
                Outcome::Failed
            } else {
                Outcome::Held
            });
            let line = finding
                .line
                .map_or(String::new(), |line| format!(":{line}"));
            let (path, message) = (one_line(&finding.path), one_line(&finding.message));
            writeln!(
                f,
                "{BOLD}{path}{line}{BOLD:#}: {colour}{}{colour:#}: {message}",
                finding.level()
            )?;
        }
        writeln!(f, "{}", summary(self.0, self.1))
    }
}

fn summary(findings: &[Finding], reports: &[Report]) -> String {
    match findings
        .iter()
        .filter(|finding| !finding.is_error())
        .count()
    {
        0 => total(reports),
        warnings => format!("{}; {}", total(reports), counted(warnings, "warning")),
    }
}

/// `scan`'s text: a line for every site.
pub struct Inventory<'a>(pub &'a [Report]);

impl fmt::Display for Inventory<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDEST_PLACE: usize = 72;
        let entries = || self.0.iter().flat_map(|report| report.plan.entries());
        let width = entries()
            .map(|entry| place(entry).chars().count())
            .max()
            .unwrap_or(0)
            .min(WIDEST_PLACE);
        for entry in entries() {
            let (outcome, format) = (entry.decision.outcome, entry.site.format);
            let colour = style(outcome);
            write!(
                f,
                "{:<width$}  {format:<10}  {colour}{:<8}{colour:#}  {}",
                place(entry),
                outcome.word(),
                shown(entry)
            )?;
            if matches!(outcome, Outcome::Skipped | Outcome::Failed) || !entry.site.holds_digest() {
                write!(f, "  {DIM}({}){DIM:#}", one_line(&entry.decision.reason))?;
            }
            writeln!(f)?;
        }
        self.0
            .iter()
            .try_for_each(|report| write_problems(f, report))?;
        writeln!(f, "{}", total(self.0))
    }
}

fn shown(entry: &PlanEntry) -> String {
    let label = one_line(&entry.label()).into_owned();
    match entry.image().and_then(|image| image.digest()) {
        Some(digest) if entry.decision.outcome == Outcome::Pinned => {
            format!("{label}@{}", digest.short())
        }
        _ => label,
    }
}
