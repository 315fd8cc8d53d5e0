//! Carries out the action for each pull request. No other part of `pulls` writes to the remote or
//! the forge.
//!
//! `propose` prepares a pull request that is to be opened or updated, and `run_steps` makes its
//! writes. `withdraw` closes one, and `auto_merge` turns auto-merge on and off. This file leaves
//! one as it is, and has the reads and writes that they all share. `error` says what can go wrong.
//! `reviewers` finds whom to ask for a review.
//!
//! The order of the writes makes a crash between any two of them safe.

mod auto_merge;
mod error;
mod propose;
mod reviewers;
mod run_steps;
mod withdraw;

use tokio::sync::OnceCell;

pub use self::error::WriteError;
use super::body_room::BodyRoom;
use super::branch::Branches;
use super::comparison_cache::ComparisonCache;
use super::connection::ForgeConnection;
use super::marker::PullBody;
use super::own_pulls::{OpenPull, OwnPulls};
use super::results::Withdrawals;
use super::steps::{DesiredPull, Step, steps};
use crate::decide::Plan;
use crate::history::ObjectId;
use crate::outside::forge::{self, Forge, Pull};
use crate::outside::git::{PushOutcome, Tip};
use crate::pass::FactCache;
use crate::scan::code_owners::CodeOwners;

/// Writes to the pull requests of one repository and to their branches, unless the pass is a dry
/// run. The reconciler makes one for each pass, and calls it for each action.
pub struct PullWriter<'a> {
    pub connection: &'a ForgeConnection,
    pub base: &'a Tip,
    pub plan: &'a Plan,
    pub pulls: &'a OwnPulls,
    pub branches: &'a Branches,
    /// The branch that is rebuilt on the base although it holds its edits, so that it can merge.
    pub branch_to_rebuild: Option<String>,
    pub comparisons: &'a mut ComparisonCache,
    pub fact_cache: &'a mut FactCache,
    /// The base branch's `CODEOWNERS`, once a pull request has needed it.
    pub code_owners: OnceCell<CodeOwners>,
}

/// What came of one pull request. The writer fills it in as it goes, so it is right even if a write
/// fails.
#[derive(Default)]
pub struct PullOutcome {
    /// The pull request, while it is open.
    pub pull: Option<Pull>,
    /// True once the pull request holds and describes its edits. A later error does not fail them.
    pub is_proposed: bool,
    pub withdrawals: Withdrawals,
}

impl PullWriter<'_> {
    /// Sets the pull request's notice, and turns off the auto-merge that tagpin may have armed. The
    /// branch and the text stay as they are.
    pub async fn leave(&self, open: &OpenPull, notice: Option<String>) -> Result<(), WriteError> {
        let desired = DesiredPull {
            notice,
            ..DesiredPull::default()
        };
        let steps = steps(Some(&open.body), &desired);
        if self.connection.dry_run || steps.is_empty() || self.pulls.is_half_withdrawn(open) {
            return Ok(());
        }
        let (mut pull, mut body) = self.reread_unchanged(open).await?;
        if steps.contains(&Step::Disarm) {
            self.disarm_auto_merge(&pull, &mut body).await?;
        }
        body.notice = desired.notice;
        body.record.withdrawn = false;
        self.save_body(&mut pull, &body).await
    }

    fn forge(&self) -> &dyn Forge {
        &*self.connection.forge
    }

    /// The body as it is sent to the forge.
    fn render(&self, body: &PullBody) -> String {
        body.render_within(self.forge().abilities().body_limit)
    }

    /// The bytes that a notice may take on this forge.
    fn notice_room(&self) -> usize {
        BodyRoom::of(self.forge().abilities()).notice
    }

    /// Reads a listed pull request again, and fails if it has been closed or its marker changed.
    ///
    /// A pull request that a person has just closed must not come to record a newer digest, because
    /// that digest would then count as rejected.
    async fn reread_unchanged(&self, open: &OpenPull) -> Result<(Pull, PullBody), WriteError> {
        if let Some(pull) = self.forge().reread(&open.pull).await? {
            let body = PullBody::parse(&pull.body);
            if body.record == open.body.record {
                return Ok((pull, body));
            }
        }
        let changed = format!("pull request #{}", open.pull.number);
        Err(WriteError::ChangedMeanwhile(changed))
    }

    async fn save_body(&self, pull: &mut Pull, body: &PullBody) -> Result<(), WriteError> {
        let title = pull.title.clone();
        self.save_title_and_body(pull, title, body).await
    }

    /// Sends the title and the body to the forge, unless the pull request has both already.
    async fn save_title_and_body(
        &self,
        pull: &mut Pull,
        title: String,
        body: &PullBody,
    ) -> Result<(), WriteError> {
        let body = forge::normalize_body(&self.render(body));
        if title == pull.title && body == pull.body {
            return Ok(());
        }
        self.forge().update(pull, &title, &body).await?;
        pull.title = title;
        pull.body = body;
        Ok(())
    }

    /// Moves the branch to `new_head`, or deletes it if that is `None`. It fails if the branch has
    /// moved since this pass fetched.
    async fn push_branch(
        &self,
        branch: &str,
        new_head: Option<ObjectId>,
    ) -> Result<(), WriteError> {
        let name = format!("refs/heads/{branch}");
        let expected = self.base.refs.get(&name).copied();
        match self
            .connection
            .remote
            .replace(&name, expected, new_head)
            .await?
        {
            PushOutcome::Done => Ok(()),
            PushOutcome::LostRace => Err(WriteError::ChangedMeanwhile(branch.into())),
            PushOutcome::Refused(message) => Err(WriteError::PushRefused {
                branch: branch.into(),
                message,
            }),
        }
    }
}
