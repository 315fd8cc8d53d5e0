//! `tagpin doctor`

use indicatif::ProgressBar;
use serde_json::json;

use super::context::{OutputFormat, block_on};
use super::{Context, Exit, Failure, terminal};
use crate::plan::Oracle;
use crate::policy::Mode;
use crate::{doctor, git};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(context: &Context, _: &Args) -> Result<Exit, Failure> {
    let config = context.required_config()?;
    git::configure(config.ca_file.as_deref());
    let findings = block_on(async {
        doctor::examine(&config, Oracle::new(&config, Mode::Run, ProgressBar::hidden()).registries()).await
    })?;
    match context.format {
        OutputFormat::Json => terminal::print_json(&json!({"version": 1, "checks": findings}))?,
        _ => terminal::print(&findings)?,
    }
    Ok(Exit::findings_if(findings.has_failures()))
}
