//! `tagpin scan`

use std::path::PathBuf;

use super::context::OutputFormat;
use super::{Context, Exit, Failure, terminal};
use crate::config::Config;
use crate::decide::Plan;
use crate::decide::check::as_written;
use crate::pass::tree::Checkout;
use crate::report::Report;
use crate::report::findings::Inventory;
use crate::survey::Rules;

#[derive(clap::Args)]
pub struct Args {
    /// The files and folders to list [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, Failure> {
    let config = context.config()?;
    let checkouts = Checkout::holding(&args.paths).map_err(Failure::Usage)?;
    let reports: Vec<_> = checkouts
        .iter()
        .map(|checkout| scan(checkout, &config))
        .collect();
    if context.format == OutputFormat::Json {
        return context.show(&reports);
    }
    terminal::print(Inventory(&reports))?;
    Ok(Exit::findings_if(reports.iter().any(Report::has_failures)))
}

fn scan(checkout: &Checkout, config: &Config) -> Report {
    let repository = checkout.repository(config);
    let survey = checkout.survey(Rules {
        repository,
        policies: &config.policies,
    });
    let decisions = survey
        .sites
        .iter()
        .map(|(site, settings)| as_written(site, settings).decision);
    let plan = Plan::from_decisions(&survey, decisions);
    Report {
        repository: repository.map(|entry| entry.name.clone()),
        plan,
        ..Report::default()
    }
}
