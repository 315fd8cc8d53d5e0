//! `tagpin check` fails on images that are not pinned, as a gate in CI.
//!
//! This file judges each site and prints the findings. `baseline` reads the older revision that
//! `--since` names, and `deployed_before` renders it.

mod baseline;
mod deployed_before;

use std::path::PathBuf;

use super::{CommandError, Context, Exit, OutputFormat, network, terminal};
use crate::config::Config;
use crate::decide::check::judge;
use crate::decide::deployed::{Verdicts, excuse_sites};
use crate::pass::tree::Checkout;
use crate::pass::{FactCache, answering, edited_tags, local};
use crate::report::Report;
use crate::report::findings::{Annotations, Finding, Findings, sarif};
use crate::report::json::Document;

#[derive(clap::Args)]
pub struct Args {
    /// The files and folders to judge [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Ask no registry: only look for references that are unpinned or malformed
    #[arg(long)]
    offline: bool,
    /// Also demand that all that would run is pinned, by rendering charts and kustomizations
    #[arg(long)]
    render: bool,
    /// Judge only references that are nowhere in the tree at this revision
    #[arg(long, value_name = "REV")]
    since: Option<String>,
}

/// What the command has found, over all the checkouts.
#[derive(Default)]
struct CheckResults {
    /// One report for each checkout.
    reports: Vec<Report>,
    findings: Vec<Finding>,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, CommandError> {
    if args.render && args.offline {
        return Err(CommandError::RenderWhileOffline);
    }
    let config = context.config()?;
    let checkouts = Checkout::holding(&args.paths)?;
    let CheckResults { reports, findings } =
        network::try_block_on(check(&checkouts, &config, args))?;
    match context.format {
        OutputFormat::Text => terminal::print(Findings(&findings, &reports))?,
        OutputFormat::Json => terminal::print_json(&Document::new(&reports))?,
        OutputFormat::Sarif => terminal::print_json(&sarif(&findings))?,
        OutputFormat::Github => terminal::print(Annotations(&findings, &reports))?,
    }
    Ok(Exit::findings_if(findings.iter().any(Finding::is_error)))
}

async fn check(
    checkouts: &[Checkout],
    config: &Config,
    args: &Args,
) -> Result<CheckResults, CommandError> {
    let mut fact_cache = network::fact_cache(config);
    let mut results = CheckResults::default();
    for checkout in checkouts {
        results
            .add_checkout(checkout, config, args, &mut fact_cache)
            .await?;
    }
    Ok(results)
}

impl CheckResults {
    async fn add_checkout(
        &mut self,
        checkout: &Checkout,
        config: &Config,
        args: &Args,
        fact_cache: &mut FactCache,
    ) -> Result<(), CommandError> {
        let rules = checkout.rules(config);
        let (mut survey, sources) = if args.render {
            local::render(checkout, rules, fact_cache).await
        } else {
            (checkout.survey(rules), Vec::new())
        };

        let mut baseline = None;
        if let Some(revision) = &args.since {
            let mut old_tree = baseline::OldTree::read(checkout, revision, rules, &survey.problems)
                .map_err(CommandError::ReadBaseline)?;
            old_tree.remove_harmless_problems(checkout, &mut survey.problems);
            deployed_before::add_to_baseline(&mut old_tree, checkout, &sources, fact_cache)
                .await
                .map_err(CommandError::ReadBaseline)?;
            baseline = Some(old_tree.baseline);
        }

        let mut judgements =
            answering::decide_all(&survey.sites, fact_cache, |(site, settings), facts| {
                let facts = if args.offline { None } else { Some(facts) };
                judge(site, settings, baseline.as_ref(), facts)
            })
            .await;
        let since = args.since.as_deref();
        edited_tags::judge(
            &checkout.root,
            &survey,
            since,
            fact_cache.facts(),
            &mut judgements,
        );
        let mut deployed = None;
        if args.render {
            excuse_sites(&sources, &mut judgements);
            deployed = Some(Verdicts::new(&sources, &judgements, baseline.as_ref()));
        }

        let report = Report::of_judgements(rules, &survey, &judgements, deployed);
        let broken_rules: Vec<_> = judgements.iter().map(|one| one.broken).collect();
        self.findings.extend(Finding::all(&report, &broken_rules));
        self.reports.push(report);
        Ok(())
    }
}
