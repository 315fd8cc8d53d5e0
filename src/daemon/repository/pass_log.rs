//! Logs what a pass did. A problem with a file, and a site that failed or is held, is logged only
//! by the pass in which it begins.

use std::collections::HashSet;

use crate::decide::{Outcome, PlanEntry};
use crate::report::{Report, text};
use crate::text::one_line;

/// Logs `report`, less what was already logged for the `previous` one.
pub fn log(report: &Report, previous: &Report) {
    for failure in report.repository_problems() {
        tracing::error!("{}", one_line(&failure.to_string()));
    }
    log_new_file_problems(report, previous);
    if report.plan.warnings != previous.plan.warnings {
        for warning in &report.plan.warnings {
            tracing::warn!(
                path = warning.file.as_deref(),
                "{}",
                one_line(&warning.to_string())
            );
        }
    }
    log_new_failures_and_holds(report, previous);
    for commit in &report.commits {
        tracing::info!(commit = %commit.id, "pushed: {}", commit.subject);
    }
    log_summary(report, previous);
}

fn log_new_file_problems(report: &Report, previous: &Report) {
    let mut logged = HashSet::new();
    for problem in &previous.plan.problems {
        logged.insert((&problem.path, &problem.message));
    }
    for problem in &report.plan.problems {
        if logged.contains(&(&problem.path, &problem.message)) {
            continue;
        }
        let path = one_line(&problem.path);
        tracing::warn!(%path, line = problem.line, "{}", one_line(&problem.message));
    }
}

/// Sites that share their image and their reason get one line between them.
fn log_new_failures_and_holds(report: &Report, previous: &Report) {
    let mut logged = HashSet::new();
    for entry in failed_or_held(previous) {
        logged.insert((text::change(entry), &entry.decision.reason));
    }
    for entry in failed_or_held(report) {
        let is_new = logged.insert((text::change(entry), &entry.decision.reason));
        if is_new {
            log_failure_or_hold(entry);
        }
    }
}

fn failed_or_held(report: &Report) -> impl Iterator<Item = &PlanEntry> {
    let entries = report.plan.entries().iter();
    entries.filter(|entry| matches!(entry.decision.outcome, Outcome::Failed | Outcome::Held))
}

fn log_failure_or_hold(entry: &PlanEntry) {
    let image = text::change(entry);
    let place = text::place(entry);
    let reason = one_line(&entry.decision.reason);
    if entry.decision.outcome == Outcome::Failed {
        tracing::warn!(%image, %place, "failed: {reason}");
    } else {
        tracing::info!(%image, %place, "held: {reason}");
    }
}

/// A summary that repeats the previous one is logged only at the debug level.
fn log_summary(report: &Report, previous: &Report) {
    let summary = text::total(std::slice::from_ref(report));
    let previous_summary = text::total(std::slice::from_ref(previous));
    let is_first_pass = previous.repository.is_none();
    if is_first_pass || summary != previous_summary {
        tracing::info!("{summary}");
    } else {
        tracing::debug!("{summary}");
    }
}
