//! Finds out which writes a proposal needs and checks that they are still safe, before `run_steps`
//! makes them.

use std::sync::Arc;

use super::run_steps::{BranchProgress, StepRunner};
use super::{PullOutcome, PullWriter, WriteError};
use crate::decide::HoldKind;
use crate::decide::Withdrawal;
use crate::pass::pulls::branch::Branch;
use crate::pass::pulls::compare::{BranchComparison, BranchStatus, BranchToCompare, Obstacle};
use crate::pass::pulls::comparison_cache::ComparisonKey;
use crate::pass::pulls::description;
use crate::pass::pulls::group::{self, Group};
use crate::pass::pulls::marker::PullBody;
use crate::pass::pulls::proposal::{Proposal, ProposedEdit};
use crate::pass::pulls::steps::{DesiredContent, DesiredPull, Step, steps};
use crate::pass::pulls::versions;
use crate::report::pull::cannot_update_notice;

impl PullWriter<'_> {
    /// Opens the proposal's pull request, or brings it up to date.
    pub async fn propose(
        &mut self,
        mut proposal: Proposal<'_>,
        outcome: &mut PullOutcome,
    ) -> Result<(), WriteError> {
        let BranchComparison {
            status,
            withdrawals,
        } = self.compare_branch(&proposal).await?;
        proposal
            .edits
            .retain(|edit| !withdrawals.contains_key(&edit.entry.site.id()));
        outcome.withdrawals = withdrawals;

        // Auto-merge would take a person's commit into the base branch on tagpin's authority.
        let has_only_our_edits =
            self.is_intact(&proposal) || matches!(status, BranchStatus::UpdatedFromBase(_));
        proposal.may_merge &= has_only_our_edits;

        match status {
            BranchStatus::UpToDate(head) | BranchStatus::UpdatedFromBase(head) => {
                let branch = BranchProgress::PushOutcome(head);
                self.bring_up_to_date(&proposal, branch, outcome).await
            }
            BranchStatus::NeedsCommits(commits) => {
                let branch = BranchProgress::Pending(Arc::new(commits));
                self.bring_up_to_date(&proposal, branch, outcome).await
            }
            BranchStatus::Obstructed(obstacle) => {
                self.leave_obstructed(&proposal, &obstacle, outcome).await
            }
            BranchStatus::NothingToWrite => match proposal.open {
                Some(open) => self.leave(open, open.body.notice.clone()).await,
                None => Ok(()),
            },
        }
    }

    /// Whether the proposal's branch holds nothing but our work, or does not exist yet.
    fn is_intact(&self, proposal: &Proposal) -> bool {
        let branch = self.branches.get(&proposal.branch);
        branch.is_none_or(Branch::is_intact)
    }

    /// Compares the proposal's branch with its edits, unless the cache has the result.
    async fn compare_branch(
        &mut self,
        proposal: &Proposal<'_>,
    ) -> Result<BranchComparison, WriteError> {
        let branch = self.branches.get(&proposal.branch);
        let head = branch.map(|branch| branch.head);
        let key = ComparisonKey::new(proposal, self.base.commit, head);
        let must_be_on_tip = self.branch_to_rebuild.as_ref() == Some(&proposal.branch);
        if !must_be_on_tip
            && let Some(head) = head
            && let Some(cached) = self.comparisons.get(&proposal.branch, head, &key)
        {
            return Ok(cached);
        }

        tracing::debug!("comparing {} with its edits", proposal.branch);
        let edits = proposal.as_part_of(self.plan);
        let to_compare = BranchToCompare {
            base: self.base.commit,
            branch: branch.cloned(),
            has_open_pull: proposal.open.is_some(),
            already_proposed: proposal.already_proposed_sites(),
            drops_an_edit: proposal.drops_an_edit(),
            must_be_on_tip,
        };
        let remote = &self.connection.remote;
        let comparison = remote
            .with_store(move |store| to_compare.compare_with(edits, store))
            .await?;
        self.comparisons
            .remember(&proposal.branch, key, &comparison);
        Ok(comparison)
    }

    /// Leaves a pull request on which a person's work is in the way. If that matters, its updates
    /// are held and a notice says why.
    async fn leave_obstructed(
        &self,
        proposal: &Proposal<'_>,
        obstacle: &Obstacle,
        outcome: &mut PullOutcome,
    ) -> Result<(), WriteError> {
        let Some(open) = proposal.open else {
            return Ok(());
        };
        let has_new_edits =
            description::edits_fingerprint(proposal) != open.body.record.edits_fingerprint;
        if !has_new_edits && !obstacle.contradicts_body {
            // With nothing new to add, whatever a person has made of the branch is up to them.
            return self.leave(open, proposal.notice.clone()).await;
        }
        let reason = format!(
            "pull request #{} has a person's commits, and {}; merge or close it",
            open.pull.number, obstacle.cause
        );
        for edit in &proposal.edits {
            let held = Withdrawal::Held(HoldKind::Key("pullRequest"), reason.clone());
            outcome.withdrawals.insert(edit.entry.site.id(), held);
        }
        let notice = cannot_update_notice(&obstacle.cause, self.notice_room());
        self.leave(open, Some(notice)).await
    }

    async fn bring_up_to_date(
        &mut self,
        proposal: &Proposal<'_>,
        branch: BranchProgress,
        outcome: &mut PullOutcome,
    ) -> Result<(), WriteError> {
        if self.connection.dry_run {
            return Ok(());
        }
        let Some(first_edit) = proposal.edits.first() else {
            return Ok(());
        };
        let options = group::options(&first_edit.entry);
        let mut content = description::desired_content(proposal, branch.head());
        content.is_persons_head = !self.is_intact(proposal);
        content.title_fingerprint =
            description::title_fingerprint(proposal, &self.connection.repository);
        if content.has_all_verdicts {
            content.has_more_details = self.has_more_details(proposal).await;
            content.has_all_verdicts = !self.would_lose_details(proposal, &content).await;
        }
        let auto_merge = proposal.wants_auto_merge();
        let desired = DesiredPull {
            content: Some(content.clone()),
            notice: proposal.notice.clone(),
            auto_merge,
        };
        let steps = steps(proposal.open.map(|open| &open.body), &desired);
        if steps.is_empty() {
            return Ok(());
        }

        // The registry may be slow, so it is asked before the last look at the pull request.
        let images = if steps.contains(&Step::Describe) {
            let mut images = description::compare_images(proposal, self.fact_cache).await;
            let reader = self.connection.release_reader.as_ref();
            let earlier_text = proposal.open.map_or("", |open| &open.body.text);
            versions::add(&mut images, self.fact_cache, reader, earlier_text).await;
            images
        } else {
            Vec::new()
        };
        let mut body = self.check_before_writing(proposal, outcome).await?;
        let may_have_armed = body.record.may_be_armed;
        body.notice = proposal.notice.clone();
        body.record.withdrawn = false;
        body.record.owner = self.connection.owner.clone();
        body.record.may_be_armed = auto_merge;

        let runner = StepRunner {
            writer: self,
            proposal,
            options,
            content: &content,
            images: &images,
            auto_merge,
            may_have_armed,
            branch,
            body,
            deferred_error: None,
        };
        runner.run(steps, outcome).await
    }

    /// Whether the registry describes more of the images than it did when the text was written.
    async fn has_more_details(&mut self, proposal: &Proposal<'_>) -> bool {
        let incomplete_before = proposal
            .open
            .map_or(0, |open| open.body.record.incomplete_images);
        if incomplete_before == 0 {
            return false;
        }
        let images = description::compare_images(proposal, self.fact_cache).await;
        description::count_incomplete(&images) < incomplete_before
    }

    /// Whether the text is only to be reworded, while the registry describes fewer of the images
    /// than it did. The rewording then waits, so that details do not vanish and come back.
    async fn would_lose_details(
        &mut self,
        proposal: &Proposal<'_>,
        content: &DesiredContent,
    ) -> bool {
        let Some(record) = proposal.open.map(|open| &open.body.record) else {
            return false;
        };
        let is_only_reworded = record.edits_fingerprint == content.edits_fingerprint
            && record.verdicts_fingerprint != content.verdicts_fingerprint;
        if !is_only_reworded {
            return false;
        }
        let images = description::compare_images(proposal, self.fact_cache).await;
        description::count_incomplete(&images) > record.incomplete_images
    }

    /// Fails if the plan has gone out of date. Otherwise it returns the body to start from, and
    /// puts the open pull request into `outcome` as the forge has it at this moment.
    async fn check_before_writing(
        &self,
        proposal: &Proposal<'_>,
        outcome: &mut PullOutcome,
    ) -> Result<PullBody, WriteError> {
        let Some(open) = proposal.open else {
            self.check_not_just_merged(proposal).await?;
            return Ok(PullBody::default());
        };
        let (pull, body) = self.reread_unchanged(open).await?;
        outcome.pull = Some(pull);
        Ok(body)
    }

    /// If a pull request is merged between the fetch and the listing, the plan proposes what the
    /// base branch has already. This fetches again to find out.
    async fn check_not_just_merged(&self, proposal: &Proposal<'_>) -> Result<(), WriteError> {
        if !proposal.edits.iter().any(|edit| self.was_merged(edit)) {
            return Ok(());
        }
        let latest = self.connection.remote.fetch().await?;
        if latest.commit != self.base.commit {
            return Err(WriteError::ChangedMeanwhile(self.base.branch.clone()));
        }
        Ok(())
    }

    fn was_merged(&self, edit: &ProposedEdit) -> bool {
        let Some(to) = edit.entry.decision.update() else {
            return false;
        };
        self.pulls
            .was_merged(&to.digest, &Group::of(&edit.entry), &edit.hash)
    }
}
