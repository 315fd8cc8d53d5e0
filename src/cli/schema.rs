//! `tagpin schema` prints the JSON Schema of a config file, for editors and validators.

use super::{CommandError, Exit, terminal};
use crate::config::{Config, OwnConfig};

#[derive(clap::Args)]
pub struct Args {
    /// Describe a repository's own .tagpin.yaml instead
    #[arg(long)]
    repository: bool,
}

pub fn run(args: &Args) -> Result<Exit, CommandError> {
    let schema = if args.repository {
        schemars::schema_for!(OwnConfig)
    } else {
        schemars::schema_for!(Config)
    };
    terminal::print_json(&schema)?;
    Ok(Exit::Done)
}
