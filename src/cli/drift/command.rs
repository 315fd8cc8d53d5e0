//! Runs `tagpin drift`: reads the checkout and the cluster, judges each container, and prints.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::judge::judge;
use super::pins::Pins;
use super::pods::RunningPods;
use super::report::DriftReport;
use crate::cli::{CommandError, Context, Exit, OutputFormat, network, terminal};
use crate::config::Config;
use crate::decide::deployed::{Output, Source};
use crate::outside::cluster;
use crate::pass::tree::Checkout;
use crate::pass::{answering, local};
use crate::scan::Problem;

const HTTP_FORBIDDEN: u16 = 403;

#[derive(clap::Args)]
pub struct Args {
    /// The files and folders that describe this cluster [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Look only at these namespaces; repeat it, or use commas [default: all]
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = parse_namespace)]
    namespace: Vec<String>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("a namespace's name is lower-case letters, digits and dashes")]
struct InvalidNamespace;

fn parse_namespace(text: &str) -> Result<String, InvalidNamespace> {
    let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    if text.is_empty() || !text.bytes().all(is_allowed) {
        return Err(InvalidNamespace);
    }
    Ok(text.to_owned())
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, CommandError> {
    let config = context.config()?;
    let checkouts = Checkout::holding(&args.paths)?;
    let report = network::try_block_on(find_drift(args, &config, &checkouts))?;
    match context.format {
        OutputFormat::Json => terminal::print_json(&report.to_json())?,
        _ => terminal::print(&report)?,
    }
    Ok(Exit::findings_if(!report.is_clean()))
}

/// Judges every container, asking the registry only what the digests alone do not settle.
async fn find_drift(
    args: &Args,
    config: &Config,
    checkouts: &[Checkout],
) -> Result<DriftReport, CommandError> {
    let running = list_pods(args).await?;
    let containers: Vec<_> = running.containers.iter().collect();

    let mut fact_cache = network::fact_cache(config);
    let mut pins = Pins::new(&config.policies);
    let mut notes = Vec::new();
    for checkout in checkouts {
        let (survey, sources) = local::render(checkout, checkout.rules(config), &fact_cache).await;
        pins.add(survey, |path| checkout.read(path).ok());
        for source in sources.iter().filter(|source| source.is_deployed()) {
            pins.rendered.add(source);
            notes.extend(notes_of(source));
        }
    }

    let findings_by_container = answering::decide_all(
        &containers,
        &mut fact_cache,
        |(container, replicas), facts| judge(container, replicas, &pins, facts),
    )
    .await;

    let mut findings: Vec<_> = findings_by_container.into_iter().flatten().collect();
    findings.sort_by_key(|finding| finding.kind);
    Ok(DriftReport {
        pod_count: running.count,
        findings,
        problems: pins.problems,
        notes,
    })
}

/// Says which Pods of a source can be matched only with the sites, and why.
fn notes_of(source: &Source) -> Vec<Problem> {
    let mut messages = source.warnings.clone();
    if let Output::Failed(failure) = &source.output {
        messages.push(failure.to_string());
    }
    let note = |message| Problem {
        path: Arc::clone(&source.path),
        line: Some(source.line),
        message,
    };
    messages.into_iter().map(note).collect()
}

/// Lists the Pods of the namespaces that the user named, or else of the whole cluster.
async fn list_pods(args: &Args) -> Result<RunningPods, CommandError> {
    let client = cluster::client_for(args.context.as_deref())
        .await
        .map_err(CommandError::ConnectToCluster)?;
    let mut running = RunningPods::default();

    if args.namespace.is_empty() {
        return match running.add_from_cluster(&client, None).await {
            Ok(()) => Ok(running),
            Err(error) if error.status() == Some(HTTP_FORBIDDEN) => {
                Err(CommandError::ListAllPodsForbidden(error))
            }
            Err(error) => Err(CommandError::ListPods(error)),
        };
    }

    let namespaces: BTreeSet<&String> = args.namespace.iter().collect();
    for namespace in namespaces {
        let count_before = running.count;
        running
            .add_from_cluster(&client, Some(namespace))
            .await
            .map_err(CommandError::ListPods)?;
        if running.count == count_before {
            tracing::warn!(
                "no Pod runs in namespace {namespace}; check its spelling, and the context"
            );
        }
    }
    Ok(running)
}
