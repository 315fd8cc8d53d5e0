//! `tagpin check`

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::context::{OutputFormat, block_on};
use super::{Context, Exit, Failure, terminal};
use crate::config::{Config, OwnConfig};
use crate::decide::check::{Baseline, judge};
use crate::decide::{Mode, Plan};
use crate::outside::git::{self, checkout};
use crate::pass::tree::{Checkout, CommitScanner};
use crate::pass::{FactCache, SharedAnswers, answering};
use crate::report::Report;
use crate::report::findings::{Annotations, Finding, Findings, sarif};
use crate::report::json::Document;
use crate::scan::{self, Problem};
use crate::survey::{Rules, Survey};
use crate::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// The files and folders to judge [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Ask no registry: only look for references that are unpinned or malformed
    #[arg(long)]
    offline: bool,
    /// Judge only references that are nowhere in the tree at this revision
    #[arg(long, value_name = "REV")]
    since: Option<String>,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, Failure> {
    let config = context.config()?;
    let checkouts = Checkout::holding(&args.paths).map_err(Failure::Usage)?;
    let (reports, findings) = block_on(async {
        let mut fact_cache = FactCache::new(SharedAnswers::new(
            crate::pass::registries(&config, Mode::Pin),
            terminal::progress(),
        ));
        let (mut reports, mut findings) = (Vec::new(), Vec::new());
        for checkout in &checkouts {
            let (report, found) = check(checkout, &config, args, &mut fact_cache).await?;
            reports.push(report);
            findings.extend(found);
        }
        Ok((reports, findings))
    })??;
    match context.format {
        OutputFormat::Text => terminal::print(Findings(&findings, &reports)),
        OutputFormat::Json => terminal::print_json(&Document::new(&reports)),
        OutputFormat::Sarif => terminal::print_json(&sarif(&findings)),
        OutputFormat::Github => terminal::print(Annotations(&findings, &reports)),
    }?;
    Ok(Exit::findings_if(findings.iter().any(Finding::is_error)))
}

async fn check(
    checkout: &Checkout,
    config: &Config,
    args: &Args,
    fact_cache: &mut FactCache,
) -> Result<(Report, Vec<Finding>), Failure> {
    let rules = Rules {
        repository: checkout.repository(config),
        policies: &config.policies,
    };
    let mut survey = checkout.survey(rules);
    let baseline = args
        .since
        .as_ref()
        .map(|revision| baseline(checkout, revision, rules, &mut survey.problems));
    let baseline = baseline
        .transpose()
        .map_err(|error| Failure::Usage(format!("--since: {error}")))?;
    let judgements = answering::all(&survey.sites, fact_cache, |(site, settings), facts| {
        judge(
            site,
            settings,
            baseline.as_ref(),
            (!args.offline).then_some(facts),
        )
    });
    let (decisions, broken): (Vec<_>, Vec<_>) = judgements
        .await
        .into_iter()
        .map(|one| (one.decision, one.broken))
        .unzip();
    let plan = Plan::from_decisions(&survey, decisions);
    let findings = Finding::all(&plan, &broken);
    Ok((
        Report {
            repository: rules.repository.map(|entry| entry.name.clone()),
            plan,
            ..Report::default()
        },
        findings,
    ))
}

/// Reads the tree at `revision`, and takes out of `problems` those behind which no new image can hide.
fn baseline(
    checkout: &Checkout,
    revision: &str,
    rules: Rules,
    problems: &mut Vec<Problem>,
) -> Result<Baseline, git::Error> {
    let commit = checkout::resolve(&checkout.root, revision)?;
    checkout::with_store(&checkout.root, |store| {
        let scanned = CommitScanner::default().scan(store, commit)?;
        let own = scanned
            .own_config
            .as_deref()
            .filter(|own| OwnConfig::parse(own).is_ok());
        let then = Survey::new(scanned.files.iter().map(Arc::as_ref), own, rules, |_| true);
        let sites = then.sites.iter().map(|(site, _)| site).chain(&then.outside);
        let mut baseline = Baseline::new(revision, sites.map(|site| &site.subject));

        let were_broken: BTreeSet<&str> =
            then.problems.iter().map(|problem| &*problem.path).collect();
        let broken: BTreeSet<&str> = problems
            .iter()
            .map(|problem| &*problem.path)
            .chain(were_broken.clone())
            .collect();
        let mut blobs = Vec::new();
        store.files(commit, |path, blob| {
            blobs.extend(broken.contains(path).then_some(blob))
        })?;
        for blob in blobs {
            baseline.add_text(&crate::text::decode_text(
                &store.read(blob, scan::MAX_FILE_BYTES)?.unwrap_or_default(),
            ));
        }
        problems.retain(|problem| {
            let counts = match checkout.read(&problem.path) {
                // While this file is invalid, no site is seen at all.
                _ if *problem.path == *OwnConfig::PATH => true,
                Ok(bytes) if bytes.len() as u64 > scan::MAX_FILE_BYTES && were_broken.contains(&*problem.path) => false,
                Ok(bytes) => baseline.may_lack_an_image_in(&crate::text::decode_text(&bytes)),
                Err(_) => true,
            };
            if !counts {
                let (path, message) = (one_line(&problem.path), one_line(&problem.message));
                tracing::warn!("{path} cannot be scanned, but shows no image that is new since {revision}: {message}");
            }
            counts
        });
        Ok(baseline)
    })
}
