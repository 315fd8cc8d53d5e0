//! `tagpin run`

use std::sync::Arc;
use std::time::Instant;

use futures::future::join_all;

use super::context::block_on;
use super::{Context, Exit, Failure, terminal};
use crate::config::Config;
use crate::daemon::{self, Worker};
use crate::git;
use crate::plan::{Expiry, Oracle};
use crate::policy::Mode;
use crate::report::Report;

#[derive(clap::Args)]
pub struct Args {
    /// Make one pass over every repository, print the report and exit; no port is opened
    #[arg(long)]
    pub once: bool,
    /// Print a diff and push nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, Failure> {
    let config = context.required_config()?;
    if config.repositories.is_empty() {
        return Err(Failure::Usage("the config has no `repositories`; add one with a `name` and a `url`".into()));
    }
    git::configure(config.ca_file.as_deref());
    if args.once {
        return context.show(&block_on(once(&config, args.dry_run))?);
    }
    let context = context.clone();
    let reporter = Arc::new(move |report: &Report| drop(context.show(std::slice::from_ref(report))));
    block_on(daemon::serve(config, args.dry_run, reporter))?.map_err(|error| Failure::Failed(error.to_string()))?;
    Ok(Exit::Done)
}

async fn once(config: &Arc<Config>, dry_run: bool) -> Vec<Report> {
    let expiry = [Expiry::All(Instant::now())];
    let mut workers = Worker::all(config, &Oracle::new(config, Mode::Run, terminal::progress()), dry_run);
    join_all(workers.iter_mut().map(|worker| worker.pass(&expiry))).await
}
