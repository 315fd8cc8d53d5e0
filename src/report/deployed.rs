//! The text about the containers that would run, and about those that were not looked at.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::Report;
use super::text::{BOLD, DIM, path_and_line, style};
use crate::decide::Outcome;
use crate::decide::deployed::ContainerEntry;
use crate::text::{counted, one_line};

/// A longer workload sticks out of its column, and does not widen it.
const MAX_WORKLOAD_WIDTH: usize = 56;

/// Writes a line for each container under the place of its source, and then the warnings.
pub fn write_containers(out: &mut impl Write, report: &Report) -> fmt::Result {
    let Some(deployed) = &report.deployed else {
        return Ok(());
    };
    let widths = deployed
        .containers
        .iter()
        .map(|entry| workload(entry).len());
    let width = widths.max().unwrap_or(0).min(MAX_WORKLOAD_WIDTH);
    let by_file = deployed
        .containers
        .chunk_by(|one, next| one.path == next.path);
    for entries in by_file {
        let path = one_line(&entries[0].path);
        writeln!(out, "{BOLD}{path} deploys{BOLD:#}")?;
        for entry in entries {
            write_container(out, entry, width)?;
        }
    }
    let yellow = style(Outcome::Held);
    for warning in &deployed.warnings {
        let place = path_and_line(&warning.path, warning.line);
        let message = one_line(&warning.message);
        writeln!(out, "{yellow}warning{yellow:#}  {place}: {message}")?;
    }
    Ok(())
}

fn write_container(out: &mut impl Write, entry: &ContainerEntry, width: usize) -> fmt::Result {
    let outcome = entry.decision.outcome;
    let colour = style(outcome);
    write!(out, "  {:<width$}", workload(entry))?;
    write!(out, "  {colour}{:<8}{colour:#}", outcome.word())?;
    write!(out, "  {}", label(entry))?;
    if let Some(digest) = entry.container.image.digest() {
        write!(out, "@{}", digest.short())?;
    }
    if outcome == Outcome::Skipped {
        write!(out, "  {DIM}({}){DIM:#}", one_line(&entry.decision.reason))?;
    }
    writeln!(out)
}

pub(super) fn workload(entry: &ContainerEntry) -> String {
    one_line(entry.container.workload.as_deref().unwrap_or_default()).into_owned()
}

/// The container's image, without its digest.
pub(super) fn label(entry: &ContainerEntry) -> String {
    let image = &entry.container.image;
    let name = image.name().familiar();
    match (image.tag(), image.digest()) {
        (None, Some(_)) => name.to_string(),
        _ => format!("{name}:{}", image.tag_or_latest()),
    }
}

/// The lines that stand above the total of the sites. Each ends with a line end, and there may be
/// none.
pub fn notes(reports: &[Report]) -> String {
    let mut notes = String::new();
    if reports.iter().any(|report| report.deployed.is_some()) {
        notes += &total(reports);
        notes.push('\n');
    }
    if let Some(note) = not_looked_at(reports) {
        notes += &note;
        notes.push('\n');
    }
    notes
}

/// Such as `3 containers would run: 1 unpinned, 2 pinned`.
fn total(reports: &[Report]) -> String {
    let all_deployed = reports.iter().flat_map(|report| &report.deployed);
    let mut counts: BTreeMap<Outcome, usize> = BTreeMap::new();
    for entry in all_deployed.flat_map(|deployed| &deployed.containers) {
        *counts.entry(entry.decision.outcome).or_default() += 1;
    }
    let mut line = format!("{} would run", counted(counts.values().sum(), "container"));
    let mut separator = ":";
    for (outcome, count) in counts {
        line += &format!("{separator} {count} {}", outcome.word());
        separator = ",";
    }
    line
}

fn not_looked_at(reports: &[Report]) -> Option<String> {
    let plans = reports.iter().map(|report| &report.plan);
    let releases: usize = plans.map(|plan| plan.releases_not_looked_at).sum();
    let mut parts = Vec::new();
    if releases > 0 {
        parts.push(counted(releases, "Helm release"));
    }
    let mut all_deployed = reports.iter().flat_map(|one| &one.deployed).peekable();
    let is_rendered = all_deployed.peek().is_some();
    let builds: usize = all_deployed.map(|one| one.builds_not_looked_at).sum();
    if builds > 0 {
        parts.push(counted(builds, "kustomization"));
    }
    if parts.is_empty() {
        return None;
    }

    let what = parts.join(" and ");
    if is_rendered {
        return Some(format!(
            "Not looked at: {what}, because of `render: none` or as a warning says"
        ));
    }
    Some(format!(
        "Not looked at: the default images of {what}; \
         `scan --render` lists them, and `render: pin` pins them"
    ))
}
