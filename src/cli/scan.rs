//! `tagpin scan` lists the sites of a checkout as they are written, and asks no registry about them.
//! With `--render`, it also lists the containers that would run.

use std::path::PathBuf;

use super::{CommandError, Context, Exit, OutputFormat, network, terminal};
use crate::config::Config;
use crate::decide::check::{Judgement, as_written};
use crate::decide::deployed::Verdicts;
use crate::pass::local;
use crate::pass::tree::Checkout;
use crate::report::Report;
use crate::report::inventory::Inventory;
use crate::survey::Survey;

#[derive(clap::Args)]
pub struct Args {
    /// The files and folders to list [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also list what would run, by rendering charts and building kustomizations
    #[arg(long)]
    render: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, CommandError> {
    let config = context.config()?;
    let checkouts = Checkout::holding(&args.paths)?;
    let reports = if args.render {
        network::block_on(scan_and_render(&checkouts, &config))?
    } else {
        checkouts.iter().map(|one| scan(one, &config)).collect()
    };
    match context.format {
        OutputFormat::Json => context.print_reports(&reports)?,
        _ => terminal::print(Inventory(&reports))?,
    }
    Ok(Exit::of_reports(&reports))
}

fn scan(checkout: &Checkout, config: &Config) -> Report {
    let rules = checkout.rules(config);
    let survey = checkout.survey(rules);
    Report::of_judgements(rules, &survey, &judgements(&survey), None)
}

async fn scan_and_render(checkouts: &[Checkout], config: &Config) -> Vec<Report> {
    let fact_cache = network::fact_cache(config);
    let mut reports = Vec::new();
    for checkout in checkouts {
        let rules = checkout.rules(config);
        let (survey, sources) = local::render(checkout, rules, &fact_cache).await;
        let judgements = judgements(&survey);
        let deployed = Some(Verdicts::new(&sources, &judgements, None));
        reports.push(Report::of_judgements(rules, &survey, &judgements, deployed));
    }
    reports
}

fn judgements(survey: &Survey) -> Vec<Judgement> {
    let sites = survey.sites.iter();
    sites
        .map(|(site, settings)| as_written(site, settings))
        .collect()
}
