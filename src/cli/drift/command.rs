//! `tagpin drift`

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::cli::context::{OutputFormat, block_on};
use crate::cli::drift::pods::Running;
use crate::cli::drift::{self, Pins};
use crate::cli::{Context, Exit, Failure, terminal};
use crate::decide::Mode;
use crate::outside::cluster;
use crate::pass::tree::Checkout;
use crate::pass::{FactCache, SharedAnswers};
use crate::survey::Rules;

#[derive(clap::Args)]
pub struct Args {
    /// The files and folders that describe this cluster [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Look only at these namespaces; repeat it, or use commas [default: all]
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = namespace)]
    namespace: Vec<String>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, Failure> {
    let config = context.config()?;
    let mut pins = Pins::new(&config.policies);
    for checkout in Checkout::holding(&args.paths).map_err(Failure::Usage)? {
        let survey = checkout.survey(Rules {
            repository: checkout.repository(&config),
            policies: &config.policies,
        });
        pins.add(survey, |path| checkout.read(path).ok());
    }
    let report = block_on(async {
        let running = running(args).await?;
        let mut fact_cache = FactCache::new(SharedAnswers::new(
            crate::pass::registries(&config, Mode::Pin),
            terminal::progress(),
        ));
        Ok(drift::find(running, pins, &mut fact_cache).await)
    })??;
    match context.format {
        OutputFormat::Json => terminal::print_json(&report.json())?,
        _ => terminal::print(&report)?,
    }
    Ok(Exit::findings_if(!report.is_clean()))
}

async fn running(args: &Args) -> Result<Running, Failure> {
    let client = cluster::client_for(args.context.as_deref()).await;
    let client = client.map_err(|error| Failure::Usage(error.to_string()))?;
    let mut running = Running::default();
    if args.namespace.is_empty() {
        running
            .list(&client, None)
            .await
            .map_err(|error| match error.status() {
                Some(403) => Failure::Failed(format!("{error}, or pass --namespace")),
                _ => Failure::Failed(error.to_string()),
            })?;
    }
    for namespace in args.namespace.iter().collect::<BTreeSet<_>>() {
        let before = running.pods;
        running
            .list(&client, Some(namespace))
            .await
            .map_err(|error| Failure::Failed(error.to_string()))?;
        if running.pods == before {
            tracing::warn!(
                "no Pod runs in namespace {namespace}; check its spelling, and the context"
            );
        }
    }
    Ok(running)
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty()
        && text
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    is_name
        .then(|| text.into())
        .ok_or("a namespace's name is lower-case letters, digits and dashes")
}
