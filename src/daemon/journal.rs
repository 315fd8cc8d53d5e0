//! Logs what a pass changed, and each failure or hold once, when it begins.

use std::collections::HashSet;

use crate::decide::Outcome;
use crate::report::Report;
use crate::report::text::{change, place, total};
use crate::text::one_line;

pub fn record(report: &Report, last: &Report) {
    for failure in report.repository_problems() {
        tracing::error!("{}", one_line(&failure.to_string()));
    }
    let known: HashSet<_> = last
        .plan
        .problems
        .iter()
        .map(|problem| (&problem.path, &problem.message))
        .collect();
    for problem in report
        .plan
        .problems
        .iter()
        .filter(|problem| !known.contains(&(&problem.path, &problem.message)))
    {
        tracing::warn!(path = %one_line(&problem.path), line = problem.line, "{}", one_line(&problem.message));
    }
    let mut said: HashSet<_> = notable(last)
        .map(|entry| (change(entry), &entry.decision.reason))
        .collect();
    for entry in notable(report) {
        if said.insert((change(entry), &entry.decision.reason)) {
            let (image, place, reason) = (
                change(entry),
                place(entry),
                one_line(&entry.decision.reason),
            );
            match entry.decision.outcome {
                Outcome::Failed => tracing::warn!(%image, %place, "failed: {reason}"),
                _ => tracing::info!(%image, %place, "held: {reason}"),
            }
        }
    }
    for commit in &report.commits {
        tracing::info!(commit = %commit.id, "pushed: {}", commit.subject);
    }
    let summary = total(std::slice::from_ref(report));
    if summary == total(std::slice::from_ref(last)) && last.repository.is_some() {
        tracing::debug!("{summary}");
    } else {
        tracing::info!("{summary}");
    }
}

fn notable(report: &Report) -> impl Iterator<Item = &crate::decide::PlanEntry> {
    report
        .plan
        .entries()
        .iter()
        .filter(|entry| matches!(entry.decision.outcome, Outcome::Failed | Outcome::Held))
}
