//! `tagpin doctor`

use serde_json::json;

use crate::cli::context::{OutputFormat, block_on};
use crate::cli::{Context, Exit, Failure, doctor, terminal};
use crate::decide::Mode;
use crate::outside::git;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(context: &Context, _: &Args) -> Result<Exit, Failure> {
    let config = context.required_config()?;
    git::configure(config.ca_file.as_deref());
    let findings = block_on(async {
        doctor::examine(&config, &crate::pass::registries(&config, Mode::Run)).await
    })?;
    match context.format {
        OutputFormat::Json => terminal::print_json(&json!({"version": 1, "checks": findings}))?,
        _ => terminal::print(&findings)?,
    }
    Ok(Exit::findings_if(findings.has_failures()))
}
