//! `tagpin run --once`: one pass over every repository, with no ports and no election.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use indicatif::ProgressBar;

use super::notify::{Notifier, RepositoryNotifier};
use crate::config::Config;
use crate::decide::Mode;
use crate::pass::{self, Expiry, SharedAnswers, Worker};
use crate::report::Report;

/// How long the command waits, after the passes, for its notifications to be sent.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(15);

/// Makes the passes side by side, sends their notifications, and returns a report for each.
pub async fn once(config: &Arc<Config>, dry_run: bool, progress: ProgressBar) -> Vec<Report> {
    let notifier = Notifier::for_one_pass();
    if !dry_run {
        notifier.set_receivers(config);
    }
    let expiries = [Expiry::All(Instant::now())];
    let registries = pass::registries(config, Mode::Run);
    let mut workers = Worker::all(
        config,
        &SharedAnswers::new(config, registries, progress),
        dry_run,
    );
    let passes = workers
        .iter_mut()
        .map(|worker| pass_and_notify(worker, &expiries, config, &notifier));
    let reports = join_all(passes).await;
    notifier.flush(FLUSH_TIMEOUT).await;
    reports
}

async fn pass_and_notify(
    worker: &mut Worker,
    expiries: &[Expiry],
    config: &Config,
    notifier: &Notifier,
) -> Report {
    let report = worker.pass(expiries).await;
    RepositoryNotifier::new(config, worker.repository()).notify(&report, notifier);
    report
}
