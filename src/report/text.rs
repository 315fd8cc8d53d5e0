//! The report for people: failures and changes first, then a total.
//!
//! The text always has colour codes. The code that prints it strips them where they are not wanted.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};

use super::ending_command::EndingCommand;
use super::{Report, deployed};
use crate::config::Format;
use crate::decide::{Outcome, PlanEntry};
use crate::scan::default_pins::Upkeep;
use crate::text::{counted, one_line};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// How many sites are listed under one heading. Failed sites are all listed.
const MAX_SITES_LISTED: usize = 12;
/// The indent of a site under its heading.
const SITE_INDENT: &str = "           ";

/// Displays the whole text report of these repositories.
pub struct Text<'a>(pub &'a [Report]);

/// Displays a unified diff in colour.
pub struct Diff<'a>(pub &'a str);

/// What the sites that are listed together have in common. Headings are sorted by these fields.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Heading<'a> {
    outcome: Outcome,
    /// The image and its update. It is empty for skipped sites, which are many while their reasons
    /// are few, and so are grouped by reason alone.
    change: String,
    reason: &'a str,
}

/// The colour in which an outcome is shown.
pub fn style(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Failed | Outcome::Unpinned => AnsiColor::Red.on_default().bold(),
        Outcome::Update => AnsiColor::Green.on_default().bold(),
        Outcome::Held => AnsiColor::Yellow.on_default(),
        Outcome::Skipped | Outcome::Current | Outcome::Pinned => DIM,
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reports = self.0;
        for report in reports {
            if let Some(diff) = &report.diff
                && !diff.is_empty()
            {
                writeln!(f, "{}", Diff(diff))?;
            }
        }
        for report in reports {
            let mut body = String::new();
            write_report(&mut body, report)?;
            if body.is_empty() {
                continue;
            }
            if reports.len() > 1
                && let Some(name) = &report.repository
            {
                writeln!(f, "{BOLD}{name}{BOLD:#}")?;
            }
            writeln!(f, "{body}")?;
        }
        writeln!(f, "{}{}", deployed::notes(reports), total(reports))
    }
}

impl fmt::Display for Diff<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for line in self.0.split_terminator('\n') {
            let style = diff_line_style(line);
            writeln!(f, "{style}{line}{style:#}")?;
        }
        Ok(())
    }
}

fn diff_line_style(line: &str) -> Style {
    if line.starts_with("+++") || line.starts_with("---") {
        BOLD
    } else if line.starts_with('+') {
        AnsiColor::Green.on_default()
    } else if line.starts_with('-') {
        AnsiColor::Red.on_default()
    } else {
        Style::new()
    }
}

/// Writes a line for each problem of the repository, then of its files, and then for each warning.
pub fn write_problems(out: &mut impl Write, report: &Report) -> fmt::Result {
    let red = style(Outcome::Failed);
    let repository = report.repository.as_deref().unwrap_or(".");
    for failure in report.repository_problems() {
        let message = failure.to_string();
        writeln!(
            out,
            "{red}problem{red:#}  {repository}: {}",
            one_line(&message)
        )?;
    }
    for problem in &report.plan.problems {
        let place = path_and_line(&problem.path, problem.line);
        let message = one_line(&problem.message);
        writeln!(out, "{red}problem{red:#}  {place}: {message}")?;
    }
    let yellow = style(Outcome::Held);
    for warning in &report.plan.warnings {
        let place = one_line(warning.file.as_deref().unwrap_or(repository));
        let message = warning.to_string();
        writeln!(
            out,
            "{yellow}warning{yellow:#}  {place}: {}",
            one_line(&message)
        )?;
    }
    Ok(())
}

/// Writes one repository's problems, its sites that are not current, and its pushed commits.
fn write_report(out: &mut String, report: &Report) -> fmt::Result {
    write_problems(out, report)?;
    let mut groups: BTreeMap<Heading, Vec<&PlanEntry>> = BTreeMap::new();
    for entry in report.plan.entries() {
        if entry.decision.outcome != Outcome::Current {
            groups.entry(Heading::of(entry)).or_default().push(entry);
        }
    }
    for (heading, entries) in groups {
        writeln!(out, "{heading}")?;
        write_sites(out, &heading, &entries)?;
    }
    for commit in &report.commits {
        writeln!(out, "pushed   {} {}", commit.id.short(), commit.subject)?;
    }
    Ok(())
}

impl<'a> Heading<'a> {
    fn of(entry: &'a PlanEntry) -> Self {
        let outcome = entry.decision.outcome;
        let change = match outcome {
            Outcome::Skipped => String::new(),
            _ => change(entry),
        };
        Self {
            outcome,
            change,
            reason: &entry.decision.reason,
        }
    }
}

impl fmt::Display for Heading<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colour = style(self.outcome);
        write!(f, "{colour}{:<7}{colour:#}", self.outcome.word())?;
        write!(f, "  {BOLD}{}{BOLD:#}", self.change)?;
        let gap = if self.change.is_empty() { "" } else { "  " };
        write!(f, "{gap}{}", one_line(self.reason))
    }
}

/// Lists the sites under one heading, each with its image if the heading does not name that.
fn write_sites(out: &mut String, heading: &Heading, entries: &[&PlanEntry]) -> fmt::Result {
    let limit = match heading.outcome {
        Outcome::Failed => entries.len(),
        _ => MAX_SITES_LISTED,
    };
    for entry in entries.iter().take(limit) {
        let image = if heading.change.is_empty() {
            format!("  {}", one_line(&entry.label()))
        } else {
            String::new()
        };
        write!(out, "{SITE_INDENT}{}{DIM}{image}{DIM:#}", place(entry))?;
        if let Some(pull) = &entry.pull_request {
            write!(out, "  {}", one_line(&pull.url))?;
        }
        writeln!(out)?;
    }
    if let Some(command) = EndingCommand::of_all(&entries[..limit.min(entries.len())]) {
        writeln!(
            out,
            "{SITE_INDENT}{DIM}{}{DIM:#}",
            one_line(&command.advice())
        )?;
    }
    if entries.len() > limit {
        let more = entries.len() - limit;
        writeln!(
            out,
            "{SITE_INDENT}{DIM}and {more} more, which --format json lists{DIM:#}"
        )?;
    }
    Ok(())
}

/// Where the entry's site is, as `path:line`.
pub fn place(entry: &PlanEntry) -> String {
    path_and_line(&entry.site.path, Some(entry.site.line))
}

/// `path:line`, or the path alone if there is no line.
pub(super) fn path_and_line(path: &str, line: Option<u32>) -> String {
    let path = one_line(path);
    match line {
        Some(line) => format!("{path}:{line}"),
        None => path.into_owned(),
    }
}

/// The image, and its update if it has one: `app:1.2 → 1.3@c70a6c3e11f0` for a new tag, or
/// `app:stable 27af503b9d10 → c70a6c3e11f0` for a new digest. An edit that writes none says what
/// it does, as in `app:1.2 pin removed`.
pub fn change(entry: &PlanEntry) -> String {
    let label = one_line(&entry.label()).into_owned();
    let Some(image) = entry.image() else {
        return label;
    };
    let Some(to) = &entry.decision.to else {
        return label;
    };
    if let Some(upkeep) = upkeep(entry) {
        return format!("{label} {upkeep}");
    }
    if entry.site.format == Format::Chart && !entry.site.holds_digest() {
        return format!("{label} → {}", to.tag);
    }
    let new_digest = to.digest.short();
    if image.tag_or_latest() != to.tag {
        return format!("{label} → {}@{new_digest}", to.tag);
    }
    match image.digest() {
        Some(old_digest) => format!("{label} {} → {new_digest}", old_digest.short()),
        None => format!("{label} → {new_digest}"),
    }
}

/// What the entry's edit does, if it writes no new digest.
pub fn upkeep(entry: &PlanEntry) -> Option<String> {
    if !entry.is_upkeep() {
        return None;
    }
    match entry.site.upkeep()? {
        Upkeep::Remove => Some("pin removed".into()),
        Upkeep::Renew(version) => Some(format!("pin kept for chart {}", one_line(version))),
        Upkeep::Keep => None,
    }
}

/// One line that counts the outcomes and the problems: `3 sites: 1 updated, 2 current; 1 problem`.
pub fn total(reports: &[Report]) -> String {
    let is_dry_run = reports.iter().any(|report| report.diff.is_some());
    let mut sites = 0;
    let mut problems = 0;
    // The outcome is part of the key so that the words come in the order of the outcomes.
    let mut counts: BTreeMap<(Outcome, &str), usize> = BTreeMap::new();
    for report in reports {
        sites += report.plan.entries().len();
        problems += report.plan.problems.len() + report.repository_problems().count();
        for entry in report.plan.entries() {
            let word = word_in_total(entry, is_dry_run);
            *counts.entry((entry.decision.outcome, word)).or_default() += 1;
        }
    }

    let mut line = counted(sites, "site");
    let mut separator = ":";
    for ((_, word), count) in counts {
        line += &format!("{separator} {count} {word}");
        separator = ",";
    }
    if problems > 0 {
        line += &format!("; {}", counted(problems, "problem"));
    }
    if is_dry_run {
        line += " (dry run: nothing was written)";
    }
    line
}

fn word_in_total(entry: &PlanEntry, is_dry_run: bool) -> &'static str {
    match entry.decision.outcome {
        Outcome::Update if is_dry_run => "to update",
        Outcome::Update if entry.pull_request.is_some() => "proposed",
        Outcome::Update => "updated",
        outcome => outcome.word(),
    }
}
