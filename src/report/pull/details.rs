//! All that a pull request says of one image: how it changes, where it goes, and what the gates
//! said of it.

use std::collections::{BTreeMap, BTreeSet};

use super::comparison_table::comparison_table;
use super::image::ImageUpdate;
use super::markdown::{code, code_list, prose};
use crate::decide::comparison::Comparison;

const MAX_FILES: usize = 40;
const MAX_VERDICTS: usize = 20;

/// The image's details, as blocks that each end with a blank line.
pub fn details(image: &ImageUpdate) -> String {
    if let Some(upkeep) = &image.upkeep {
        return upkeep_details(image, upkeep);
    }
    let not_compared = Comparison::default();
    let comparison = image.comparison.as_ref().unwrap_or(&not_compared);
    let mut text = String::new();
    if comparison.rebuilt {
        text += "**Same content, rebuilt.** Only build time, history or labels differ.\n\n";
    }
    let blocks = [
        super::versions::paragraph(image),
        if image.is_chart() {
            super::chart::details(image)
        } else {
            comparison_table(image, comparison)
        },
        remarks(comparison),
        titled_list("Goes to", &destinations(image)),
        titled_list("Gates", &verdicts(image)),
    ];
    for block in blocks {
        if !block.is_empty() {
            text += block.trim_end();
            text += "\n\n";
        }
    }
    text
}

/// The details of a pin that is removed or renewed, and so has no two images to compare.
fn upkeep_details(image: &ImageUpdate, upkeep: &str) -> String {
    let reasons: BTreeSet<&str> = image
        .entries
        .iter()
        .map(|entry| &*entry.decision.reason)
        .collect();
    let reasons: Vec<String> = reasons.into_iter().take(MAX_VERDICTS).map(prose).collect();
    format!(
        "{}: {}.\n\n{}\n\n{}\n\n",
        code(image.to.digest.short()),
        prose(upkeep),
        titled_list("Why", &reasons),
        titled_list("Changes", &destinations(image))
    )
}

/// The sentences below the table, which say what it does not show.
fn remarks(comparison: &Comparison) -> String {
    let mut remarks = Vec::new();
    if let Some(runtime) = &comparison.runtime
        && runtime.changes.is_empty()
        && !comparison.rebuilt
    {
        let unchanged = "User, entrypoint, command, ports, volumes and environment are unchanged.";
        remarks.push(unchanged.into());
    }
    if let Some(platform) = &comparison.platform
        && comparison.platforms.len() > 1
        && comparison.new.is_some()
    {
        remarks.push(format!("The details are those of {}.", code(platform)));
    }
    for gap in &comparison.gaps {
        remarks.push(format!("**Not compared:** {}.", prose(gap)));
    }
    remarks.join(" ")
}

/// A line for each file that gets the image, with the workloads in it that do.
fn destinations(image: &ImageUpdate) -> Vec<String> {
    let mut workloads_by_path: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for entry in &image.entries {
        let workloads = workloads_by_path.entry(&entry.site.path).or_default();
        if let Some(workload) = &entry.site.workload {
            workloads.insert(workload);
        }
    }
    let mut lines = Vec::new();
    for (path, workloads) in workloads_by_path.iter().take(MAX_FILES) {
        if workloads.is_empty() {
            lines.push(code(path));
        } else {
            let workloads = Vec::from_iter(workloads);
            lines.push(format!("{} in {}", code_list(&workloads), code(path)));
        }
    }
    if workloads_by_path.len() > MAX_FILES {
        lines.push(format!(
            "and {} more files",
            workloads_by_path.len() - MAX_FILES
        ));
    }
    lines
}

/// A line for each distinct thing that a gate said of the new pin.
fn verdicts(image: &ImageUpdate) -> Vec<String> {
    let distinct: BTreeSet<_> = image
        .entries
        .iter()
        .flat_map(|entry| &entry.decision.verdicts)
        .filter(|verdict| verdict.pin == *image.to)
        .map(|verdict| (verdict.gate, verdict.passed, &verdict.reason))
        .collect();
    let mut lines = Vec::new();
    for (gate, passed, reason) in distinct.into_iter().take(MAX_VERDICTS) {
        let mark = if passed { "✓" } else { "✗" };
        lines.push(format!("{mark} {} {}", code(gate), prose(reason)));
    }
    lines
}

/// A single line stands beside its title, and several stand below it as a list.
fn titled_list(title: &str, lines: &[String]) -> String {
    match lines {
        [] => String::new(),
        [line] => format!("**{title}:** {line}"),
        _ => format!("**{title}:**\n\n- {}", lines.join("\n- ")),
    }
}
