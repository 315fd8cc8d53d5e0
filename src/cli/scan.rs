//! `tagpin scan` lists the sites of a checkout as they are written, and asks no registry.

use std::path::PathBuf;

use super::{CommandError, Context, Exit, OutputFormat, terminal};
use crate::config::Config;
use crate::decide::Plan;
use crate::decide::check::as_written;
use crate::pass::tree::Checkout;
use crate::report::Report;
use crate::report::inventory::Inventory;

#[derive(clap::Args)]
pub struct Args {
    /// The files and folders to list [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, CommandError> {
    let config = context.config()?;
    let checkouts = Checkout::holding(&args.paths)?;
    let reports: Vec<Report> = checkouts
        .iter()
        .map(|checkout| scan(checkout, &config))
        .collect();
    match context.format {
        OutputFormat::Json => context.print_reports(&reports)?,
        _ => terminal::print(Inventory(&reports))?,
    }
    Ok(Exit::of_reports(&reports))
}

fn scan(checkout: &Checkout, config: &Config) -> Report {
    let rules = checkout.rules(config);
    let survey = checkout.survey(rules);
    let decisions = survey
        .sites
        .iter()
        .map(|(site, settings)| as_written(site, settings).decision);
    Report {
        repository: rules.repository.map(|repository| repository.name.clone()),
        plan: Plan::from_decisions(&survey, decisions),
        ..Report::default()
    }
}
