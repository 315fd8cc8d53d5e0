//! One pass over every repository, with no ports and no election.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use indicatif::ProgressBar;

use super::notify::{Herald, Notifier};
use crate::config::Config;
use crate::decide::Mode;
use crate::pass::{Expiry, SharedAnswers, Worker};
use crate::report::Report;

const LAST_NOTIFICATIONS: Duration = Duration::from_secs(15);

pub async fn once(config: &Arc<Config>, dry_run: bool, progress: ProgressBar) -> Vec<Report> {
    let notifier = Notifier::for_one_pass();
    if !dry_run {
        notifier.follow(config);
    }
    let expiry = [Expiry::All(Instant::now())];
    let mut workers = Worker::all(
        config,
        &SharedAnswers::new(crate::pass::registries(config, Mode::Run), progress),
        dry_run,
    );
    let passes = workers.iter_mut().map(async |worker| {
        let report = worker.pass(&expiry).await;
        Herald::new(config, worker.repository()).announce(&report, &notifier);
        report
    });
    let reports = join_all(passes).await;
    notifier.finish(LAST_NOTIFICATIONS).await;
    reports
}
