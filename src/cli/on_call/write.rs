//! Writes what a person chose to the checkout: at every site, or at none.

use std::collections::HashMap;

use serde_json::json;

use crate::cli::{CommandError, Context, Exit, OutputFormat, terminal};
use crate::decide::{Choice, Outcome, Plan, PlanEntry};
use crate::history::KnownSigners;
use crate::pass::tree::Checkout;
use crate::pass::{self, FactCache, local};
use crate::report::Report;
use crate::report::json::Document;
use crate::report::text::{Diff, Text};
use crate::scan::SiteId;
use crate::survey::Survey;

/// What came of a person's choices.
pub struct Written {
    /// It has the chosen sites, and any other that changes with them.
    report: Report,
    /// `None` if nothing was written, because a site cannot take its image.
    diff: Option<String>,
}

pub async fn write(
    survey: &Survey,
    checkout: &Checkout,
    fact_cache: &mut FactCache,
    choices: &HashMap<SiteId, Choice>,
    known_signers: KnownSigners,
) -> Written {
    let plan = local::plan_choices(survey, checkout, fact_cache, choices, known_signers).await;
    let (mut plan, diff) = local::diff(plan, checkout);
    let is_chosen = |entry: &PlanEntry| choices.contains_key(&entry.site.id());
    let can_be_written = can_be_written(&plan, is_chosen);
    if can_be_written {
        plan = pass::write_to_checkout(plan, checkout);
    }
    // If nothing is written, only the sites that are the cause of that are shown.
    let mut plan = plan.narrowed_to(|entry| match entry.decision.outcome {
        Outcome::Update => can_be_written,
        _ => is_chosen(entry),
    });
    plan.problems.clear();
    plan.releases_not_looked_at = 0;
    Written {
        report: Report {
            plan,
            ..Report::default()
        },
        diff: can_be_written.then_some(diff),
    }
}

/// A site that is skipped stops no other, but some site must end up with the image.
fn can_be_written(plan: &Plan, is_chosen: impl Fn(&PlanEntry) -> bool) -> bool {
    let chosen = plan.entries().iter().filter(|entry| is_chosen(entry));
    let mut outcomes = Vec::from_iter(chosen.map(|entry| entry.decision.outcome));
    outcomes.retain(|outcome| *outcome != Outcome::Skipped);
    let is_fine = |outcome: &Outcome| matches!(outcome, Outcome::Update | Outcome::Current);
    !outcomes.is_empty() && outcomes.iter().all(is_fine)
}

impl Written {
    pub fn print(self, context: &Context) -> Result<Exit, CommandError> {
        let reports = [self.report];
        let diff = self.diff.as_deref().unwrap_or_default();
        if context.format == OutputFormat::Json {
            let mut document = json!(Document::new(&reports));
            document["diff"] = json!(diff);
            terminal::print_json(&document)?;
        } else {
            print_diff(diff, Text(&reports))?;
        }
        match self.diff {
            Some(_) => Ok(Exit::of_reports(&reports)),
            None => Err(CommandError::ChoiceNotWritten),
        }
    }
}

/// Prints the diff, then the `summary`, and then what the user must still do.
pub fn print_diff(diff: &str, summary: impl std::fmt::Display) -> Result<(), CommandError> {
    if diff.is_empty() {
        return terminal::print(summary);
    }
    terminal::print(format_args!(
        "{}\n{summary}Commit and push this to deploy it.\n",
        Diff(diff)
    ))
}
