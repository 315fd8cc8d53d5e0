//! Keeps what the charts of one commit have said, and tells when to ask them again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, stream};

use super::{MAX_AT_ONCE, Renderer};
use crate::failure::Failure;
use crate::image::Digest;
use crate::survey::deployment::ChartSource;
use crate::survey::{Files, Survey};

/// A survey whose charts have been asked. It serves for as long as the tree and the charts stay.
pub struct Inspection {
    pub survey: Arc<Survey>,
    /// Each remote chart that was found, and the hash of its contents.
    pub(super) charts: HashMap<ChartSource, Digest>,
    /// Why the other charts were not, or did not render.
    pub(super) failures: Vec<Failure>,
    /// The renderer's `stale_before`, when the charts were last asked.
    pub(super) asked_since: Instant,
}

impl Inspection {
    pub fn has_passing_failures(&self) -> bool {
        self.failures.iter().any(Failure::is_passing)
    }

    /// False if it is time to ask again, and something has failed or a chart has changed.
    pub async fn is_current(&mut self, renderer: &Renderer) -> bool {
        if self.asked_since == renderer.stale_before {
            return true;
        }
        self.asked_since = renderer.stale_before;
        if !self.failures.is_empty() {
            return false;
        }
        let no_files = Files::default();
        let mut checks = Vec::new();
        for (source, id) in &self.charts {
            let found = renderer
                .helm
                .chart(source, &no_files, renderer.stale_before);
            checks.push(async move { found.await.is_ok_and(|chart| chart.id == *id) });
        }
        let results: Vec<bool> = stream::iter(checks)
            .buffer_unordered(MAX_AT_ONCE)
            .collect()
            .await;
        !results.contains(&false)
    }
}
