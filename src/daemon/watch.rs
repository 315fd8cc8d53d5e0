//! One repository's loop.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use tokio::time::{sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::board::Board;
use super::desk::Desk;
use super::journal;
use super::notify::Herald;
use super::timetable::{Now, Pace, Timetable};
use super::tracked::Tracked;
use crate::image::Name;
use crate::pass::{Expiry, Worker};
use crate::report::Report;

/// The wall clock is looked at this often, in case it was set or the machine was suspended.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

/// Shows a dry run's report, when its diff has changed.
pub type Reporter = Arc<dyn Fn(&Report) + Send + Sync>;

pub struct Watch {
    pub worker: Worker,
    pub desk: Arc<Desk>,
    pub board: Arc<Board>,
    pub reporter: Reporter,
}

/// Why a pass begins.
struct Call {
    expiries: Vec<Expiry>,
    first_event: Option<Instant>,
}

impl Watch {
    /// Makes a pass now, then by the schedule and on webhooks, until `stop`.
    pub async fn run(mut self, start: Now, stop: CancellationToken) {
        let mut timetable = Timetable::new(self.worker.repository().schedule.clone(), start);
        let mut pace = Pace::new(start.steady);
        let mut herald = Herald::new(&self.board.config(), self.worker.repository());
        let mut images = HashSet::new();
        let mut next = Some(Call {
            expiries: vec![Expiry::All(start.steady)],
            first_event: None,
        });
        while let Some(call) = next {
            self.pass(&call.expiries, &mut timetable, &mut herald, &mut images)
                .await;
            if let Some(first_event) = call.first_event {
                pace.passed(first_event, Instant::now());
            }
            next = stop
                .run_until_cancelled(self.next_call(&mut timetable, &pace))
                .await;
        }
    }

    async fn pass(
        &mut self,
        expiries: &[Expiry],
        timetable: &mut Timetable,
        herald: &mut Herald,
        images: &mut HashSet<Name>,
    ) {
        self.desk.begin();
        let report = self.worker.pass(expiries).await;
        herald.announce(&report, &self.board.notifier);

        let now = Now::read();
        timetable.passed(&report, self.worker.has_passing_failures(), now);
        let next_pass = TimeDelta::from_std(timetable.wait(now))
            .ok()
            .and_then(|wait| now.wall.checked_add_signed(wait));
        // A pass that could not read the branch asked about nothing, but the same images are still tracked.
        if report.tip.is_some() {
            images.clear();
        }
        images.extend(self.worker.images());
        let tracked = Tracked::new(&report, images.clone(), &self.board.config().registries);
        let last = self.desk.record().report;
        let report = self.desk.end(report, tracked, next_pass);
        journal::record(&report, &last);
        if report.diff != last.diff {
            (self.reporter)(&report);
        }
    }

    async fn next_call(&mut self, timetable: &mut Timetable, pace: &Pace) -> Call {
        loop {
            let event = async {
                if pace.rested() > Instant::now() {
                    sleep_until(pace.rested().into()).await;
                }
                self.desk.rung().await;
            };
            let rang = tokio::select! {
                () = event => true,
                () = sleep(timetable.wait(Now::read()).min(LONGEST_SLEEP)) => false,
            };
            let mut expiries = timetable.due(Now::read());
            if !rang && expiries.is_empty() {
                continue;
            }
            let events = self.desk.take();
            let first_event = events.as_ref().map(|(_, arrivals)| arrivals.first);
            match events {
                Some((concern, arrivals)) if concern.everything => {
                    // The later floor must come last.
                    expiries.retain(
                        |expiry| !matches!(expiry, Expiry::All(tick) if *tick < arrivals.last),
                    );
                    expiries.insert(0, Expiry::All(arrivals.last));
                }
                Some((concern, arrivals)) if !concern.images.is_empty() => {
                    expiries.push(Expiry::Images(concern.images, arrivals.last));
                }
                None if expiries.is_empty() => continue,
                _ => {}
            }
            return Call {
                expiries,
                first_event,
            };
        }
    }
}
