//! Makes the writes that open or update one pull request, with a method for each [`Step`].

use std::sync::Arc;

use super::{PullOutcome, PullWriter, WriteError};
use crate::config::pulls::PullRequest;
use crate::history::ObjectId;
use crate::outside::forge::{NewPull, Pull};
use crate::pass::pulls::marker::PullBody;
use crate::pass::pulls::pending_commits::PendingCommits;
use crate::pass::pulls::proposal::Proposal;
use crate::pass::pulls::steps::{DesiredContent, Step};
use crate::pass::pulls::{description, group};
use crate::report::pull::ImageUpdate;

/// Whether the remote's branch holds the edits yet.
pub enum BranchProgress {
    /// It does, at this head.
    PushOutcome(ObjectId),
    /// It lacks these commits.
    Pending(Arc<PendingCommits>),
}

/// Runs the steps for one proposal, and carries what each step leaves for the next. `propose` fills
/// it in once it knows that the writes are safe.
pub struct StepRunner<'a> {
    pub writer: &'a PullWriter<'a>,
    pub proposal: &'a Proposal<'a>,
    pub options: &'a PullRequest,
    pub content: &'a DesiredContent,
    /// Empty unless the steps include `Describe`.
    pub images: &'a [ImageUpdate<'a>],
    /// True if auto-merge should be armed at the end.
    pub auto_merge: bool,
    /// True if the marker said, before these steps, that tagpin may have armed auto-merge.
    pub may_have_armed: bool,
    pub branch: BranchProgress,
    /// The body that the next `Describe` or `Save` writes.
    pub body: PullBody,
    /// An error of `Request` or `Arm`. It is returned at the end, so that `Save` still records what
    /// did succeed.
    pub deferred_error: Option<WriteError>,
}

impl BranchProgress {
    pub fn head(&self) -> Option<ObjectId> {
        match self {
            Self::PushOutcome(head) => Some(*head),
            Self::Pending(_) => None,
        }
    }
}

impl StepRunner<'_> {
    pub async fn run(
        mut self,
        steps: Vec<Step>,
        outcome: &mut PullOutcome,
    ) -> Result<(), WriteError> {
        for step in steps {
            match (step, &mut outcome.pull) {
                (Step::Push, _) => self.push().await?,
                (Step::Describe, Some(pull)) => self.describe(pull).await?,
                (Step::Describe, None) => outcome.pull = Some(self.open().await?),
                (Step::Disarm, Some(pull)) => self.disarm(pull).await?,
                (Step::Request, Some(pull)) => self.request(pull).await,
                (Step::Arm, Some(pull)) => self.arm(pull).await,
                (Step::Save, Some(pull)) => self.writer.save_body(pull, &self.body).await?,
                (Step::Disarm | Step::Request | Step::Arm | Step::Save, None) => {}
            }
            let is_pushed = self.branch.head().is_some();
            let is_described = self.body.record.edits_fingerprint == self.content.edits_fingerprint;
            outcome.is_proposed = is_pushed && is_described && outcome.pull.is_some();
        }
        match self.deferred_error {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// A failure stops the steps only if tagpin may have armed auto-merge itself.
    async fn disarm(&mut self, pull: &mut Pull) -> Result<(), WriteError> {
        match self.writer.disarm_auto_merge(pull, &mut self.body).await {
            Ok(()) => {
                pull.auto_merge = None;
                self.body.record.may_be_armed = self.auto_merge;
            }
            Err(error) if self.may_have_armed => return Err(error),
            Err(error) => tracing::warn!("{} may still merge by itself: {error}", pull.url),
        }
        Ok(())
    }

    async fn push(&mut self) -> Result<(), WriteError> {
        let BranchProgress::Pending(commits) = &self.branch else {
            return Ok(());
        };
        let parent = commits.parent.commit();
        let commits = Arc::clone(commits);
        let repository = Arc::clone(&self.writer.connection.repository);
        let remote = &self.writer.connection.remote;
        let head = remote
            .with_store(move |store| commits.commit(store, &repository))
            .await?;
        let head = remote.sign_with_app(parent, head).await?.in_place_of(head);
        self.writer
            .push_branch(&self.proposal.branch, Some(head))
            .await?;
        self.branch = BranchProgress::PushOutcome(head);
        Ok(())
    }

    async fn describe(&mut self, pull: &mut Pull) -> Result<(), WriteError> {
        self.fill_body();
        self.writer
            .save_title_and_body(pull, self.title(), &self.body)
            .await
    }

    async fn open(&mut self) -> Result<Pull, WriteError> {
        self.fill_body();
        let new_pull = NewPull {
            base: self.writer.base.branch.clone(),
            branch: self.proposal.branch.clone(),
            title: self.title(),
            body: self.writer.render(&self.body),
            draft: self.options.draft == Some(true),
        };
        let pull = self.writer.forge().create(&new_pull).await?;
        tracing::info!("opened {}: {}", pull.url, pull.title);
        Ok(pull)
    }

    fn fill_body(&mut self) {
        let forge = self.writer.forge().abilities();
        description::fill_body(
            &mut self.body,
            self.proposal,
            self.content,
            self.images,
            forge,
        );
    }

    fn title(&self) -> String {
        let repository = &self.writer.connection.repository;
        let template = repository.commit.message.as_ref();
        group::title(&self.proposal.entries(), &repository.name, template)
    }

    async fn request(&mut self, pull: &Pull) {
        // The reviewers are asked even if the labels fail.
        let labelled = self.add_labels(pull).await;
        let reviewers_asked = self.request_reviewers(pull).await;
        match reviewers_asked.and(labelled) {
            Ok(()) => {
                self.body.record.requests_fingerprint = self.content.requests_fingerprint.clone();
            }
            Err(error) => self.deferred_error = Some(error),
        }
    }

    async fn add_labels(&self, pull: &Pull) -> Result<(), WriteError> {
        let labels = self.options.labels.as_deref().unwrap_or_default();
        if !labels.is_empty() {
            self.writer.forge().add_labels(pull, labels).await?;
        }
        Ok(())
    }

    async fn request_reviewers(&self, pull: &Pull) -> Result<(), WriteError> {
        let reviewers = self.writer.reviewers(self.options, self.proposal).await?;
        if reviewers.is_empty() {
            return Ok(());
        }
        for warning in self
            .writer
            .forge()
            .request_reviewers(pull, &reviewers)
            .await?
        {
            tracing::warn!("{}: {warning}", pull.url);
        }
        Ok(())
    }

    async fn arm(&mut self, pull: &Pull) {
        // A label or a review that could not be requested may be what should hold the merge.
        if self.deferred_error.is_some() {
            return;
        }
        let Some(head) = self.branch.head() else {
            return;
        };
        let was_just_pushed = self.content.head.is_none();
        match self
            .writer
            .arm_auto_merge(pull, head, was_just_pushed)
            .await
        {
            Ok(is_armed) => self.body.record.armed_head = is_armed.then_some(head),
            Err(error) => self.deferred_error = Some(error),
        }
    }
}
