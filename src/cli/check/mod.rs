//! `tagpin check` fails on images that are not pinned, as a gate in CI.
//!
//! This file judges each site and prints the findings. `baseline` reads the older revision that
//! `--since` names, and `deployed_before` renders it. If a change has touched an exemption, the
//! checkout is judged once more with the exemptions of that revision, and must pass both times.

mod baseline;
mod deployed_before;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{CommandError, Context, Exit, OutputFormat, network, terminal};
use crate::config::Config;
use crate::decide::check::judge;
use crate::decide::deployed::{Verdicts, excuse_sites};
use crate::pass::tree::{Checkout, Exemptions};
use crate::pass::{FactCache, answering, edited_tags, local};
use crate::report::Report;
use crate::report::findings::{Annotations, Finding, Findings, sarif};
use crate::report::json::Document;
use crate::survey::Rules;

#[derive(clap::Args)]
pub struct Args {
    /// The files and folders to check [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Ask no registry: only look for references that are unpinned or malformed
    #[arg(long)]
    offline: bool,
    /// Also render charts and kustomizations, and require a digest on every image they deploy
    #[arg(long)]
    render: bool,
    /// Check only references that are new since this revision, using that revision's exemptions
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
        network::try_block_on(check(&checkouts, &config, context.config.as_deref(), args))?;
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
    config: &Arc<Config>,
    config_path: Option<&Path>,
    args: &Args,
) -> Result<CheckResults, CommandError> {
    let mut fact_cache = network::fact_cache(config);
    let mut results = CheckResults::default();
    for checkout in checkouts {
        let rules = checkout.rules(config);
        let mut judged = judge_checkout(checkout, config, rules, args, &mut fact_cache).await?;
        if let Some(revision) = &args.since {
            let strict_config = strict_config(checkout, config, config_path, revision)?;
            let exemptions = judged.earlier_exemptions.take();
            let strict_checkout = exemptions.map(|earlier| checkout.with_exemptions(earlier));
            if strict_config.is_some() || strict_checkout.is_some() {
                let checkout = strict_checkout.as_ref().unwrap_or(checkout);
                let rules = strict_config
                    .as_ref()
                    .map_or(rules, |one| checkout.rules(one));
                let strict = judge_checkout(checkout, config, rules, args, &mut fact_cache).await?;
                judged.add_exempted_errors(strict, revision);
            }
        }
        results.reports.push(judged.report);
        results.findings.extend(judged.findings);
    }
    Ok(results)
}

/// The config with the exemptions that it had at `revision`, if the change has edited its file.
fn strict_config(
    checkout: &Checkout,
    config: &Config,
    path: Option<&Path>,
    revision: &str,
) -> Result<Option<Config>, CommandError> {
    let Some(path) = path else {
        return Ok(None);
    };
    let earlier =
        baseline::earlier_config(checkout, path, revision).map_err(CommandError::ReadBaseline)?;
    Ok(earlier.map(|earlier| config.with_exemptions_of(&earlier)))
}

/// What one checkout comes to under one set of exemptions.
struct Judged {
    report: Report,
    findings: Vec<Finding>,
    /// The exemptions at the revision of `--since`, if they are not the checkout's.
    earlier_exemptions: Option<Exemptions>,
}

async fn judge_checkout(
    checkout: &Checkout,
    config: &Arc<Config>,
    rules: Rules<'_>,
    args: &Args,
    fact_cache: &mut FactCache,
) -> Result<Judged, CommandError> {
    let (mut survey, sources) = if args.render {
        local::render(checkout, rules, fact_cache).await
    } else {
        (checkout.survey(rules), Vec::new())
    };

    let mut baseline = None;
    let mut earlier_exemptions = None;
    if let Some(revision) = &args.since {
        let mut old_tree = baseline::OldTree::read(checkout, revision, rules, &survey.problems)
            .map_err(CommandError::ReadBaseline)?;
        old_tree.remove_harmless_problems(checkout, &mut survey.problems);
        deployed_before::add_to_baseline(&mut old_tree, checkout, &sources, fact_cache)
            .await
            .map_err(CommandError::ReadBaseline)?;
        earlier_exemptions = old_tree.other_exemptions(checkout, &survey);
        if !args.offline {
            old_tree.baseline.signers =
                local::known_signers(config, rules.repository, &survey).await;
        }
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
        local::daemon_state(config, rules.repository),
        &mut judgements,
    )
    .await;
    let mut deployed = None;
    if args.render {
        excuse_sites(&sources, &mut judgements);
        deployed = Some(Verdicts::new(&sources, &judgements, baseline.as_ref()));
    }

    let report = Report::of_judgements(rules, &survey, &judgements, deployed);
    let broken_rules: Vec<_> = judgements.iter().map(|one| one.broken).collect();
    Ok(Judged {
        findings: Finding::all(&report, &broken_rules),
        report,
        earlier_exemptions,
    })
}

impl Judged {
    /// Adds the errors that only `strict` has, which was judged with the exemptions of `revision`.
    /// If there are no others, its report is the one that shows why the command fails.
    fn add_exempted_errors(&mut self, strict: Self, revision: &str) {
        let errors = self.findings.iter().filter(|finding| finding.is_error());
        let failed: HashSet<_> = errors.map(|error| (&error.path, error.line)).collect();
        let mut exempted = strict.findings;
        exempted.retain(|one| one.is_error() && !failed.contains(&(&one.path, one.line)));
        if exempted.is_empty() {
            return;
        }
        let note = format!(
            "this change exempts it, but exemptions are taken from {revision}: merge a new \
             exemption first, on its own"
        );
        if self.findings.iter().all(|finding| !finding.is_error()) {
            let warnings = std::mem::take(&mut self.report.plan.warnings);
            self.report = strict.report;
            self.report.plan.warnings = warnings;
        }
        for mut finding in exempted {
            finding.message = format!("{} ({note})", finding.message);
            self.findings.push(finding);
        }
        self.findings
            .sort_by(|one, other| (&one.path, one.line).cmp(&(&other.path, other.line)));
    }
}
