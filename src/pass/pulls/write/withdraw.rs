//! Closes a pull request that is no longer needed, and deletes its branch.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{PullOutcome, PullWriter, WriteError};
use crate::outside::forge::Pull;
use crate::pass::pulls::branch::Branch;
use crate::pass::pulls::own_pulls::OpenPull;
use crate::report::pull::withdrawal_notice;

/// How often, and at what interval, a forge is asked whether a deletion has closed a pull request.
const POLLS_AFTER_DELETION: usize = 30;
const POLL_INTERVAL: Duration = Duration::from_millis(500);

impl PullWriter<'_> {
    /// Closes the pull request, with a marker that keeps the close from counting as a rejection.
    pub async fn withdraw(
        &self,
        open: &OpenPull,
        reasons: &BTreeSet<String>,
        outcome: &mut PullOutcome,
    ) -> Result<(), WriteError> {
        if self.connection.dry_run {
            return Ok(());
        }
        let (pull, mut body) = self.reread_unchanged(open).await?;
        // Whoever armed auto-merge, the pull request must not merge the moment that it is reopened.
        if body.record.may_be_armed || pull.auto_merge == Some(true) {
            self.disarm_auto_merge(&pull, &mut body).await?;
        }
        let notice = withdrawal_notice(reasons, self.notice_room());
        body.notice = Some(notice.clone());
        body.record.withdrawn = true;
        body.record.owner = self.connection.owner.clone();
        let body = self.render(&body);

        // A forge that notices a deletion late could close the next pull request from this branch,
        // which would look like a rejection. There the branch goes first, so that its deletion
        // closes this pull request instead.
        if self.forge().abilities().notices_deletion_late && self.may_delete_branch(&pull.branch) {
            self.forge().update(&pull, &pull.title, &body).await?;
            // The pull request is closed even if the deletion fails.
            let deleted = self.delete_branch_and_wait(&pull).await;
            self.close(&pull, &body, &notice, outcome).await?;
            deleted
        } else {
            self.close(&pull, &body, &notice, outcome).await?;
            self.delete_branch_if_safe(&pull.branch).await
        }
    }

    /// Deletes a branch, unless it has a person's work or another pull request would close with it.
    pub async fn delete_branch_if_safe(&self, name: &str) -> Result<(), WriteError> {
        if !self.may_delete_branch(name) {
            return Ok(());
        }
        self.push_branch(name, None).await
    }

    fn may_delete_branch(&self, name: &str) -> bool {
        !self.connection.dry_run
            && !self.pulls.shared_branches.contains(name)
            && self.branches.get(name).is_some_and(Branch::is_intact)
    }

    /// Deletes the branch, and waits a while for the forge to close the pull request.
    async fn delete_branch_and_wait(&self, pull: &Pull) -> Result<(), WriteError> {
        self.delete_branch_if_safe(&pull.branch).await?;
        for _ in 0..POLLS_AFTER_DELETION {
            tokio::time::sleep(POLL_INTERVAL).await;
            let is_closed = self.forge().reread(pull).await?.is_none();
            if is_closed {
                break;
            }
        }
        Ok(())
    }

    /// Closes the pull request with this body, and repeats the notice as a comment.
    async fn close(
        &self,
        pull: &Pull,
        body: &str,
        notice: &str,
        outcome: &mut PullOutcome,
    ) -> Result<(), WriteError> {
        let comment = notice.trim_start_matches("> ");
        self.forge().close(pull, body, comment).await?;
        tracing::info!("withdrew {}", pull.url);
        outcome.pull = None;
        Ok(())
    }
}
