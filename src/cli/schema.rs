//! `tagpin schema`

use super::{Exit, Failure, terminal};
use crate::config::{Config, OwnConfig};

#[derive(clap::Args)]
pub struct Args {
    /// Describe a repository's own .tagpin.yaml instead
    #[arg(long)]
    repository: bool,
}

pub fn run(args: &Args) -> Result<Exit, Failure> {
    let schema = if args.repository {
        schemars::schema_for!(OwnConfig)
    } else {
        schemars::schema_for!(Config)
    };
    terminal::print_json(&schema).map(|()| Exit::Done)
}
