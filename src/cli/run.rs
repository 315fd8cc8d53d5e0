//! `tagpin run`

use std::sync::Arc;

use super::context::block_on;
use super::{Context, Exit, Failure, terminal};
use crate::config::Config;
use crate::daemon;
use crate::outside::git;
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
    if let Some(unfit) = if args.once {
        config.lacks_repositories()
    } else {
        daemon::unfit_to_serve(&config)
    } {
        return Err(Failure::Usage(unfit));
    }
    git::configure(config.ca_file.as_deref());
    if args.once {
        return context.show(&block_on(once(&config, args.dry_run))??);
    }
    let (path, context) = (context.config.clone().unwrap_or_default(), context.clone());
    let reporter =
        Arc::new(move |report: &Report| drop(context.show(std::slice::from_ref(report))));
    let served = block_on(daemon::serve(config, path, args.dry_run, reporter))?;
    served
        .map(|()| Exit::Done)
        .map_err(|error| Failure::Failed(error.to_string()))
}

async fn once(config: &Arc<Config>, dry_run: bool) -> Result<Vec<Report>, Failure> {
    let stop = daemon::told_to_stop()
        .map_err(|cause| Failure::Failed(format!("cannot watch for signals: {cause}")))?;
    tokio::select! {
        reports = daemon::once(config, dry_run, terminal::progress()) => Ok(reports),
        () = stop => Err(Failure::Failed("stopped by a signal; the next run does what is left".into())),
    }
}
