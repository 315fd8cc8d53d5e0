//! `tagpin run` starts the daemon or, with `--once`, makes one pass over every repository.

use std::sync::Arc;

use super::{CommandError, Context, Exit, network, terminal};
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
    /// Work only on the repository of this name; it can be given several times
    #[arg(long = "repository", value_name = "NAME")]
    repositories: Vec<String>,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, CommandError> {
    let context = context.with_required_config()?;
    let config = Arc::unwrap_or_clone(context.config()?);
    let config = Arc::new(config.serving(&args.repositories)?);
    if args.once {
        config.require_repositories()?;
    } else {
        daemon::check_fit_to_serve(&config)?;
    }
    git::configure(config.ca_file.as_deref());

    if args.once {
        let reports = network::try_block_on(pass_once(&config, args.dry_run))?;
        context.print_reports(&reports)?;
        Ok(Exit::of_reports(&reports))
    } else {
        network::try_block_on(serve(context, config, args.dry_run))?;
        Ok(Exit::Done)
    }
}

/// Makes one pass over every repository, unless a signal comes first.
async fn pass_once(config: &Arc<Config>, dry_run: bool) -> Result<Vec<Report>, CommandError> {
    let stop_signal = daemon::stop_signal().map_err(CommandError::WatchSignals)?;
    tokio::select! {
        reports = daemon::once(config, dry_run, terminal::progress_bar()) => Ok(reports),
        () = stop_signal => Err(CommandError::StoppedBySignal),
    }
}

/// Runs the daemon until a signal stops it.
async fn serve(context: Context, config: Arc<Config>, dry_run: bool) -> Result<(), CommandError> {
    let config_path = context.config.clone().unwrap_or_default();
    let print_report = Arc::new(move |report: &Report| {
        // The daemon keeps working even if its standard output cannot be written.
        let _ = context.print_reports(std::slice::from_ref(report));
    });
    daemon::serve(config, config_path, dry_run, print_report)
        .await
        .map_err(CommandError::RunDaemon)
}
