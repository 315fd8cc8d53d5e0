//! Arms and disarms a pull request's auto-merge, by which the forge merges it once its checks pass.

use std::time::Duration;

use super::{PullWriter, WriteError};
use crate::history::ObjectId;
use crate::outside::forge::{AutoMerge, Pull};
use crate::pass::pulls::marker::PullBody;

/// How often auto-merge is asked for again after a push. A forge declines it until the checks of
/// the new head have started.
const RETRIES_AFTER_PUSH: u64 = 3;
/// How often auto-merge is asked for again when the forge says that it only has to catch up.
const RETRIES_WHEN_NOT_READY: u64 = 6;

impl PullWriter<'_> {
    /// Asks the forge to merge `head` by itself, and returns true if the forge agreed. Each retry
    /// waits one second longer than the one before.
    pub(super) async fn arm_auto_merge(
        &self,
        pull: &Pull,
        head: ObjectId,
        was_just_pushed: bool,
    ) -> Result<bool, WriteError> {
        let mut retries = 0;
        loop {
            let (reason, max_retries) = match self.forge().arm_auto_merge(pull, head).await? {
                AutoMerge::Armed => return Ok(true),
                AutoMerge::NotReadyYet(reason) => (reason, RETRIES_WHEN_NOT_READY),
                AutoMerge::Declined(reason) if was_just_pushed => (reason, RETRIES_AFTER_PUSH),
                AutoMerge::Declined(reason) => (reason, 0),
            };
            if retries >= max_retries {
                tracing::warn!("{} will not merge by itself: {reason}", pull.url);
                return Ok(false);
            }
            retries += 1;
            tokio::time::sleep(Duration::from_secs(retries)).await;
        }
    }

    /// Turns auto-merge off, and notes that in `body`, which the caller saves.
    pub(super) async fn disarm_auto_merge(
        &self,
        pull: &Pull,
        body: &mut PullBody,
    ) -> Result<(), WriteError> {
        let was_armed = self
            .forge()
            .disarm_auto_merge(pull)
            .await
            .map_err(WriteError::Disarm)?;
        // If it was off already, a person has cancelled it. The head then stays on record, so that
        // it is not armed again.
        if was_armed {
            body.record.armed_head = None;
        }
        body.record.may_be_armed = false;
        Ok(())
    }
}
