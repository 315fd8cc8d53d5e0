//! `tagpin doctor` tries everything that the config names, and changes none of it.
//!
//! `repository` fetches and surveys each repository, and has `forge` and `signing` try the rest of
//! its entry. `registries`, `keep`, `clusters`, `programs` and `policies` then work from what was found, and
//! `secrets` reads what the daemon reads only on demand. Each gives its results as the findings of
//! `finding`, which `credential` labels with the login that was used.

mod clusters;
mod credential;
mod finding;
mod forge;
mod keep;
mod policies;
mod programs;
mod registries;
mod repository;
mod secrets;
mod signing;

use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::json;

use self::finding::Findings;
use self::repository::ExaminedRepository;
use super::{CommandError, Context, Exit, OutputFormat, network, terminal};
use crate::config::Config;
use crate::decide::Mode;
use crate::outside::git;
use crate::pass;

/// How many repositories, or how many registries, are tried at the same time.
const MAX_CONCURRENT: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Check only the config itself; read no secret and ask no server
    #[arg(long)]
    offline: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, CommandError> {
    let config = context.with_required_config()?.config()?;
    let findings = if args.offline {
        Findings(policies::examine_offline(&config))
    } else {
        git::configure(config.ca_file.as_deref());
        network::block_on(examine(&config))?
    };
    match context.format {
        OutputFormat::Json => terminal::print_json(&json!({"version": 1, "checks": findings}))?,
        _ => terminal::print(&findings)?,
    }
    Ok(Exit::findings_if(findings.has_failures()))
}

async fn examine(config: &Arc<Config>) -> Findings {
    let registries = pass::registries(config, Mode::Run);
    let mut repositories: Vec<ExaminedRepository> = stream::iter(&config.repositories)
        .map(|repository| repository::examine(config, repository))
        .buffered(MAX_CONCURRENT)
        .collect()
        .await;

    let mut findings = Vec::new();
    for examined in &mut repositories {
        findings.append(&mut examined.findings);
    }
    findings.extend(registries::examine(config, &registries, &repositories).await);
    findings.extend(keep::examine(&registries, &repositories).await);
    findings.extend(clusters::examine(config, &repositories).await);
    findings.extend(programs::examine(&repositories));
    findings.extend(policies::examine(config, &repositories));
    findings.extend(secrets::examine(config));
    Findings(findings)
}
