//! The report for people: failures and changes first, then a total. The terminal's edge strips the colour.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};

use super::Report;
use crate::decide::{Outcome, PlanEntry};
use crate::text::{counted, one_line};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// How many places are listed under one heading. Failures are never cut.
const MOST_PLACES: usize = 12;

pub fn style(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Failed | Outcome::Unpinned => AnsiColor::Red.on_default().bold(),
        Outcome::Update => AnsiColor::Green.on_default().bold(),
        Outcome::Held => AnsiColor::Yellow.on_default(),
        Outcome::Skipped | Outcome::Current | Outcome::Pinned => DIM,
    }
}

/// Renders as the whole text report.
pub struct Text<'a>(pub &'a [Report]);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for report in self.0 {
            if let Some(diff) = report.diff.as_ref().filter(|diff| !diff.is_empty()) {
                writeln!(f, "{}", Diff(diff))?;
            }
        }
        for report in self.0 {
            let mut body = String::new();
            write_findings(&mut body, report)?;
            match &report.repository {
                Some(name) if self.0.len() > 1 && !body.is_empty() => {
                    writeln!(f, "{BOLD}{name}{BOLD:#}\n{body}")?
                }
                _ if !body.is_empty() => writeln!(f, "{body}")?,
                _ => {}
            }
        }
        writeln!(f, "{}", total(self.0))
    }
}

/// Renders a unified diff in colour.
pub struct Diff<'a>(pub &'a str);

impl fmt::Display for Diff<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.split_terminator('\n').try_for_each(|line| {
            let style = match line.as_bytes() {
                [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => BOLD,
                [b'+', ..] => AnsiColor::Green.on_default(),
                [b'-', ..] => AnsiColor::Red.on_default(),
                _ => Style::new(),
            };
            writeln!(f, "{style}{line}{style:#}")
        })
    }
}

/// The repository's failure and its files' problems, a line each.
pub fn write_problems(out: &mut impl Write, report: &Report) -> fmt::Result {
    let red = style(Outcome::Failed);
    for failure in report.repository_problems() {
        writeln!(
            out,
            "{red}problem{red:#}  {}: {}",
            report.repository.as_deref().unwrap_or("."),
            one_line(&failure.to_string())
        )?;
    }
    report.plan.problems.iter().try_for_each(|problem| {
        let line = problem
            .line
            .map_or(String::new(), |line| format!(":{line}"));
        writeln!(
            out,
            "{red}problem{red:#}  {}{line}: {}",
            one_line(&problem.path),
            one_line(&problem.message)
        )
    })
}

fn write_findings(out: &mut String, report: &Report) -> fmt::Result {
    write_problems(out, report)?;
    let mut groups: BTreeMap<(Outcome, String, &str), Vec<&PlanEntry>> = BTreeMap::new();
    for entry in report
        .plan
        .entries()
        .iter()
        .filter(|entry| entry.decision.outcome != Outcome::Current)
    {
        // Skips are many and their reasons few, so they go by reason alone.
        let heading = if entry.decision.outcome == Outcome::Skipped {
            String::new()
        } else {
            change(entry)
        };
        groups
            .entry((entry.decision.outcome, heading, &entry.decision.reason))
            .or_default()
            .push(entry);
    }
    for ((outcome, heading, reason), entries) in groups {
        let (colour, gap) = (style(outcome), if heading.is_empty() { "" } else { "  " });
        writeln!(
            out,
            "{colour}{:<7}{colour:#}  {BOLD}{heading}{BOLD:#}{gap}{}",
            outcome.word(),
            one_line(reason)
        )?;
        let shown = if outcome == Outcome::Failed {
            entries.len()
        } else {
            MOST_PLACES
        };
        for entry in entries.iter().take(shown) {
            let label = if heading.is_empty() {
                format!("  {}", one_line(&entry.label()))
            } else {
                String::new()
            };
            let pull = entry
                .pull_request
                .as_ref()
                .map_or(String::new(), |pull| format!("  {}", one_line(&pull.url)));
            writeln!(out, "           {}{DIM}{label}{DIM:#}{pull}", place(entry))?;
        }
        if entries.len() > shown {
            writeln!(
                out,
                "           {DIM}and {} more, which --format json lists{DIM:#}",
                entries.len() - shown
            )?;
        }
    }
    report
        .commits
        .iter()
        .try_for_each(|commit| writeln!(out, "pushed   {} {}", commit.id.short(), commit.subject))
}

/// `path:line`.
pub fn place(entry: &PlanEntry) -> String {
    format!("{}:{}", one_line(&entry.site.path), entry.site.line)
}

/// The image, and where it is going if anywhere: `app:1.2 → 1.3@c70a6c3e11f0`, `app:stable 27af503b9d10 → c70a6c3e11f0`.
pub fn change(entry: &PlanEntry) -> String {
    let label = one_line(&entry.label()).into_owned();
    let Some((image, to)) = entry.image().zip(entry.decision.to.as_ref()) else {
        return label;
    };
    match image.digest() {
        _ if image.tag_or_latest() != to.tag => {
            format!("{label} → {}@{}", to.tag, to.digest.short())
        }
        Some(from) => format!("{label} {} → {}", from.short(), to.digest.short()),
        None => format!("{label} → {}", to.digest.short()),
    }
}

/// One line that counts the outcomes.
pub fn total(reports: &[Report]) -> String {
    let sum = |count: &dyn Fn(&Report) -> usize| reports.iter().map(count).sum::<usize>();
    let dry_run = reports.iter().any(|report| report.diff.is_some());
    let mut by_outcome: BTreeMap<(Outcome, &str), usize> = BTreeMap::new();
    for entry in reports.iter().flat_map(|report| report.plan.entries()) {
        let word = match entry.decision.outcome {
            Outcome::Update if dry_run => "to update",
            Outcome::Update if entry.pull_request.is_some() => "proposed",
            Outcome::Update => "updated",
            outcome => outcome.word(),
        };
        *by_outcome
            .entry((entry.decision.outcome, word))
            .or_default() += 1;
    }
    let parts = by_outcome
        .into_iter()
        .map(|((_, word), count)| format!("{count} {word}"));
    let mut line = counted(sum(&|report| report.plan.entries().len()), "site");
    for (index, part) in parts.enumerate() {
        line += &format!("{} {part}", if index == 0 { ":" } else { "," });
    }
    match sum(&|report| report.plan.problems.len() + report.repository_problems().count()) {
        0 => {}
        problems => line += &format!("; {}", counted(problems, "problem")),
    }
    if dry_run {
        line + " (dry run: nothing was written)"
    } else {
        line
    }
}
