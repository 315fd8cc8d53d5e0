//! One repository's loop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::Utc;
use tokio_util::sync::CancellationToken;

use super::backoff::Backoff;
use super::board::Board;
use super::{Reporter, Worker, journal};
use crate::plan::Expiry;
use crate::report::Report;

const FIRST_RETRY: Duration = Duration::from_secs(1);

/// Makes a pass now, then by the schedule, until `stop`.
pub async fn watch(
    mut worker: Worker,
    started: Instant,
    board: Arc<Board>,
    reporter: Reporter,
    stop: CancellationToken,
) {
    let name = worker.repository().name.clone();
    let mut backoff = Backoff::starting_at(FIRST_RETRY);
    let mut last = Report::default();
    let (mut tick, mut expiry) = (started, Expiry::All(started));
    loop {
        board.begin(&name);
        let report = worker.pass(&[expiry]).await;
        journal::record(&report, &last);
        if report.diff != last.diff {
            reporter(&report);
        }
        board.end(&name);

        let scheduled = worker.repository().schedule.wait(Utc::now(), tick.elapsed());
        let wait = if report.failure.is_some() {
            backoff.wait()
        } else if worker.has_unknowns() {
            backoff.wait().min(scheduled)
        } else {
            backoff = Backoff::starting_at(FIRST_RETRY);
            scheduled
        };
        last = report;
        let wake = Instant::now() + wait;
        if stop.run_until_cancelled(tokio::time::sleep_until(wake.into())).await.is_none() {
            return;
        }
        expiry = if wait >= scheduled {
            tick = wake;
            Expiry::All(tick)
        } else {
            Expiry::Unknown
        };
    }
}
