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

/// Makes the passes, sends their notifications, and returns a report for each. They run side by
/// side, except that a repository waits for those that it is promoted from.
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
    let mut reports = vec![Report::default(); workers.len()];
    let mut waiting = Vec::from_iter(workers.iter_mut().zip(&mut reports));
    while !waiting.is_empty() {
        let names = Vec::from_iter(waiting.iter().map(|(worker, _)| name_of(worker)));
        let ready = ready_among(&names, config);
        let turns = waiting.extract_if(.., |(worker, _)| ready.contains(&name_of(worker)));
        let passes = turns.map(async |(worker, report)| {
            *report = pass_and_notify(worker, &expiries, config, &notifier).await;
        });
        join_all(passes).await;
    }
    drop(waiting);
    notifier.flush(FLUSH_TIMEOUT).await;
    reports
}

fn name_of(worker: &Worker) -> String {
    worker.repository().name.clone()
}

/// Those of the `waiting` repositories that are promoted from none of the others. Of repositories
/// that are promoted from each other, the first is ready.
fn ready_among(waiting: &[String], config: &Config) -> Vec<String> {
    let mut ready = Vec::new();
    for name in waiting {
        let upstream = config.upstream_of(name);
        if !upstream.iter().any(|source| waiting.contains(&source.name)) {
            ready.push(name.clone());
        }
    }
    if ready.is_empty() {
        ready.extend(waiting.first().cloned());
    }
    ready
}

async fn pass_and_notify(
    worker: &mut Worker,
    expiries: &[Expiry],
    config: &Config,
    notifier: &Notifier,
) -> Report {
    worker.expect_one_pass();
    let report = worker.pass(expiries).await;
    RepositoryNotifier::new(config, worker.repository()).notify(&report, notifier);
    report
}
