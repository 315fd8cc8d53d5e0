//! Holds what webhooks have asked of one repository, until its loop is free to make a pass.

use std::sync::Mutex;
use std::time::Instant;

use tokio::sync::Notify;

use super::dependencies::{Dependencies, RelevantChanges};
use crate::daemon::lock;
use crate::daemon::refresh::RefreshRequest;

/// The refresh requests that wait for one repository, merged into one. The webhook port offers
/// every request to it, and the repository's loop takes what has gathered.
#[derive(Default)]
pub struct RefreshQueue {
    contents: Mutex<QueueContents>,
    /// Wakes the loop when a request is queued.
    queued: Notify,
}

#[derive(Default)]
struct QueueContents {
    /// `None` until the first pass has ended, and while a pass runs, since a pass may change them.
    dependencies: Option<Dependencies>,
    request: RefreshRequest,
    /// `None` if no request waits.
    arrivals: Option<Arrivals>,
}

/// When the first and the last of the waiting requests arrived.
#[derive(Clone, Copy)]
pub struct Arrivals {
    pub first: Instant,
    pub last: Instant,
}

/// What the waiting requests mean for this repository.
pub struct PendingRefresh {
    pub changes: RelevantChanges,
    pub arrivals: Arrivals,
}

impl RefreshQueue {
    /// Queues the request if it may affect this repository, and returns true if so.
    ///
    /// While the dependencies are unknown, every request is queued. [`Self::take`] then discards
    /// what turns out to be irrelevant.
    pub fn offer(&self, request: &RefreshRequest, now: Instant) -> bool {
        let mut contents = lock(&self.contents);
        if let Some(dependencies) = &contents.dependencies
            && dependencies.relevant_changes(request).is_none()
        {
            return false;
        }
        contents.request.merge(request.clone());
        let arrivals = contents.arrivals.get_or_insert(Arrivals {
            first: now,
            last: now,
        });
        arrivals.last = arrivals.last.max(now);
        self.queued.notify_one();
        true
    }

    /// Waits until there may be something to [`take`](Self::take).
    pub async fn wait(&self) {
        self.queued.notified().await;
    }

    /// Empties the queue. `None` if nothing in it affects this repository.
    pub fn take(&self) -> Option<PendingRefresh> {
        let mut contents = lock(&self.contents);
        let request = std::mem::take(&mut contents.request);
        let arrivals = contents.arrivals.take()?;
        let dependencies = contents.dependencies.as_ref()?;
        let changes = dependencies.relevant_changes(&request)?;
        Some(PendingRefresh { changes, arrivals })
    }

    pub fn forget_dependencies(&self) {
        lock(&self.contents).dependencies = None;
    }

    pub fn set_dependencies(&self, dependencies: Dependencies) {
        lock(&self.contents).dependencies = Some(dependencies);
    }
}
