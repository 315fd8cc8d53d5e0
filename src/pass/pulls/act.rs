//! Carries out each pull request's fate, through git and the forge.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::branch::Branches;
use super::cycle::Proposal;
use super::draft::{Brief, Draft, Obstacle, Withdrawals, Work};
use super::ledger::{Known, Ledger};
use super::marker::{Body, fingerprint};
use super::steps::{Aim, Step, steps};
use super::{group, text};
use crate::config::pulls::PullRequest;
use crate::config::repository::Repository;
use crate::decide::{Plan, Withdrawal};
use crate::failure::{Classified, ErrorKind};
use crate::history::ObjectId;
use crate::outside::forge::{self, AutoMerge, Forge, NewPull, Pull};
use crate::outside::git::{self, Pushed, Remote, Tip};
use crate::pass::FactCache;
use crate::report::pull;

const LOOKS_AFTER_DELETION: usize = 30;

/// How often auto-merge is asked for again, each time after a wait one second longer. A forge declines it until the
/// checks of a new head have started.
const RETRIES_AFTER_PUSH: u64 = 3;
const RETRIES_WHEN_PUT_OFF: u64 = 6;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Git(#[from] git::Error),
    #[error("{0}")]
    Forge(#[from] forge::Error),
    #[error(
        "the push to {branch} was refused: {words}; let tagpin's user create, force and delete `tagpin/**`"
    )]
    Refused { branch: String, words: String },
    /// Somebody was quicker, so the plan is out of date.
    #[error("{0} changed during this pass; the next one looks again")]
    Overtaken(String),
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Git(error) => error.kind(),
            Self::Forge(error) => error.kind(),
            Self::Refused { .. } => ErrorKind::Lasting,
            Self::Overtaken(_) => ErrorKind::Passing,
        }
    }
}

/// What came of one pull request, even if a step failed.
#[derive(Default)]
pub struct Done {
    /// The pull request, if it is open now.
    pub pull: Option<Pull>,
    /// Whether it holds and describes its edits, so that a later error is not theirs.
    pub is_proposed: bool,
    pub withdrawals: Withdrawals,
}

/// For each branch that held its edits or was stuck, a fingerprint of all that the comparison rested on. While that
/// stays the same, no file has to be read and scanned again.
pub type Compared = HashMap<String, (String, Option<Obstacle>)>;

pub struct Actor<'a> {
    pub forge: &'a dyn Forge,
    pub remote: &'a Remote,
    pub repository: &'a Arc<Repository>,
    pub base: &'a Tip,
    pub plan: &'a Plan,
    pub owner: &'a str,
    pub ledger: &'a Ledger,
    pub branches: &'a Branches,
    pub compared: &'a mut Compared,
    pub fact_cache: &'a mut FactCache,
    pub dry_run: bool,
}

impl Actor<'_> {
    pub async fn propose(
        &mut self,
        mut proposal: Proposal<'_>,
        done: &mut Done,
    ) -> Result<(), Error> {
        let (work, withdrawals) = self.compare(&proposal).await?;
        proposal
            .edits
            .retain(|edit| !withdrawals.contains_key(&edit.entry.site.id()));
        done.withdrawals = withdrawals;
        let (head, draft) = match (work, proposal.open) {
            (Work::None(head), _) => (Some(head), None),
            (Work::Commits(draft), _) => (None, Some(draft)),
            // With nothing new to add, whatever a person has made of the branch is up to them.
            (
                Work::Stuck(Obstacle {
                    belies_body: false, ..
                }),
                Some(open),
            ) if text::content(&proposal, None).shown == open.body.record.shown => {
                return self.leave(open, None).await;
            }
            (Work::Stuck(Obstacle { cause, .. }), Some(open)) => {
                let number = open.pull.number;
                let reason = format!(
                    "pull request #{number} has a person's commits, and {cause}; merge or close it"
                );
                for edit in &proposal.edits {
                    done.withdrawals
                        .insert(edit.entry.site.id(), Withdrawal::Held(reason.clone()));
                }
                return self.leave(open, Some(pull::standstill(&cause))).await;
            }
            (Work::Impossible, Some(open)) => {
                return self.leave(open, open.body.notice.clone()).await;
            }
            (Work::Stuck(_) | Work::Impossible, None) => return Ok(()),
        };
        if self.dry_run {
            return Ok(());
        }
        self.bring_up_to_date(&proposal, head, draft, done).await
    }

    /// As [`Brief::work`].
    async fn compare(&mut self, proposal: &Proposal<'_>) -> Result<(Work, Withdrawals), Error> {
        let (base, branch) = (self.base.commit, self.branches.get(&proposal.branch));
        let (shown, drops_an_edit) = (
            proposal.open.map(|open| &open.body.record.shown),
            proposal.drops_an_edit(),
        );
        let (head, edits) = (
            branch.map(|branch| branch.head),
            text::content(proposal, None).shown,
        );
        let grounds = fingerprint(&(base, head, edits, shown, drops_an_edit), 32);
        let known = self
            .compared
            .get(&proposal.branch)
            .filter(|(known, _)| *known == grounds);
        if let Some((head, (_, obstacle))) = head.zip(known) {
            return Ok((
                obstacle.clone().map_or(Work::None(head), Work::Stuck),
                Withdrawals::new(),
            ));
        }
        tracing::debug!("comparing {} with its edits", proposal.branch);
        let plan = self
            .plan
            .part(proposal.entries().into_iter().cloned().collect());
        let (proposed, is_open) = (proposal.proposed(), proposal.open.is_some());
        let brief = Brief {
            base,
            plan,
            proposed,
            branch: branch.cloned(),
            is_open,
            drops_an_edit,
        };
        let (work, failures) = self
            .remote
            .with_store(move |store| brief.work(store))
            .await?;
        let obstacle = match &work {
            Work::None(_) if failures.is_empty() => None,
            Work::Stuck(obstacle) if failures.is_empty() => Some(obstacle.clone()),
            _ => return Ok((work, failures)),
        };
        self.compared
            .insert(proposal.branch.clone(), (grounds, obstacle));
        Ok((work, failures))
    }

    /// Changes nothing but the notice, and keeps it from merging by itself.
    pub async fn leave(&self, open: &Known, notice: Option<String>) -> Result<(), Error> {
        let aim = Aim {
            notice,
            ..Aim::default()
        };
        let steps = steps(Some(&open.body), &aim);
        if self.dry_run || steps.is_empty() {
            return Ok(());
        }
        let (mut pull, mut body) = self.afresh(open).await?;
        if steps.contains(&Step::Disarm) {
            self.disarm(&pull, &mut body).await?;
        }
        (body.notice, body.record.withdrawn) = (aim.notice, false);
        self.save(&mut pull, None, &body).await
    }

    pub async fn withdraw(
        &self,
        open: &Known,
        reasons: &BTreeSet<String>,
        done: &mut Done,
    ) -> Result<(), Error> {
        if self.dry_run {
            return Ok(());
        }
        let (pull, mut body) = self.afresh(open).await?;
        // Whoever armed it, it must not merge the moment that it is reopened.
        if body.record.auto_merge || pull.auto_merge == Some(true) {
            self.disarm(&pull, &mut body).await?;
        }
        let notice = pull::withdrawal(reasons);
        (body.notice, body.record.withdrawn) = (Some(notice.clone()), true);
        body.record.owner = self.owner.into();
        let (body, mut deleted) = (body.joined(), None);
        if self.forge.notices_deletion_late() && self.may_delete(&pull.branch) {
            self.forge.update(&pull, &pull.title, &body).await?;
            deleted = Some(self.delete_and_wait(&pull).await);
        }
        self.forge
            .close(&pull, &body, notice.trim_start_matches("> "))
            .await?;
        tracing::info!("withdrew {}", pull.url);
        done.pull = None;
        match deleted {
            Some(deleted) => deleted,
            None => self.delete(&pull.branch).await,
        }
    }

    /// Lets the deletion close this pull request, so that it cannot close the next one from the same branch, which
    /// would pass for a refusal.
    async fn delete_and_wait(&self, pull: &Pull) -> Result<(), Error> {
        self.delete(&pull.branch).await?;
        for _ in 0..LOOKS_AFTER_DELETION {
            tokio::time::sleep(Duration::from_millis(500)).await;
            if self.forge.reread(pull).await?.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn may_delete(&self, name: &str) -> bool {
        !self.dry_run
            && !self.ledger.shared.contains(name)
            && self
                .branches
                .get(name)
                .is_some_and(|branch| branch.built_on.is_some())
    }

    /// Deletes a branch, unless it has a person's work on it, or another pull request would close with it.
    pub async fn delete(&self, name: &str) -> Result<(), Error> {
        if self.may_delete(name) {
            self.swap(name, None).await
        } else {
            Ok(())
        }
    }

    async fn bring_up_to_date(
        &mut self,
        proposal: &Proposal<'_>,
        mut head: Option<ObjectId>,
        mut draft: Option<Draft>,
        done: &mut Done,
    ) -> Result<(), Error> {
        let Some(options) = proposal
            .edits
            .first()
            .map(|edit| group::options(&edit.entry))
        else {
            return Ok(());
        };
        let mut content = text::content(proposal, head);
        if let Some(unread) = proposal
            .open
            .map(|open| open.body.record.unread)
            .filter(|unread| *unread > 0)
        {
            content.knows_more = content.has_all_verdicts
                && text::unread(&text::images(proposal, self.fact_cache).await) < unread;
        }
        // Auto-merge would take a person's commit into the base on tagpin's authority.
        let is_ours = self
            .branches
            .get(&proposal.branch)
            .is_none_or(|branch| branch.built_on.is_some());
        let is_draft = proposal.open.is_some_and(|open| open.pull.draft);
        let auto_merge =
            options.auto_merge == Some(true) && proposal.may_merge && is_ours && !is_draft;
        let aim = Aim {
            content: Some(content.clone()),
            notice: None,
            auto_merge,
        };
        let steps = steps(proposal.open.map(|open| &open.body), &aim);
        if steps.is_empty() {
            return Ok(());
        }
        // The registry may be slow, so it is asked before the last look at the pull request.
        let describes = steps.contains(&Step::Describe);
        let images = if describes {
            text::images(proposal, self.fact_cache).await
        } else {
            Vec::new()
        };
        let mut body = Body::default();
        match proposal.open {
            Some(open) => {
                let pull;
                (pull, body) = self.afresh(open).await?;
                done.pull = Some(pull);
            }
            None => self.check_not_just_merged(proposal).await?,
        }
        (body.notice, body.record.withdrawn, body.record.owner) = (None, false, self.owner.into());
        let we_armed = std::mem::replace(&mut body.record.auto_merge, auto_merge);
        let mut later_error = None;
        for step in steps {
            match (step, &mut done.pull) {
                (Step::Push, _) => {
                    let Some(draft) = draft.take() else { continue };
                    let repository = Arc::clone(self.repository);
                    head = Some(
                        self.remote
                            .with_store(move |store| draft.commit(store, &repository))
                            .await?,
                    );
                    self.swap(&proposal.branch, head).await?;
                }
                (Step::Describe, pull) => {
                    text::describe(
                        &mut body,
                        proposal,
                        &content,
                        &images,
                        self.forge.body_limit(),
                    );
                    let title = group::title(&proposal.entries());
                    match pull {
                        Some(pull) => self.save(pull, Some(title), &body).await?,
                        None => {
                            *pull = Some(
                                self.open(proposal, title, &body, options.draft == Some(true))
                                    .await?,
                            )
                        }
                    }
                }
                (_, None) => {}
                (Step::Disarm, Some(pull)) => match self.disarm(pull, &mut body).await {
                    Ok(()) => (pull.auto_merge, body.record.auto_merge) = (None, auto_merge),
                    Err(error) if we_armed => return Err(error),
                    Err(error) => tracing::warn!("{} may still merge by itself: {error}", pull.url),
                },
                (Step::Save, Some(pull)) => self.save(pull, None, &body).await?,
                (Step::Request, Some(pull)) => match self.request(pull, options).await {
                    Ok(()) => body.record.requested.clone_from(&content.requested),
                    Err(error) => later_error = Some(error),
                },
                // A label or a review that is missing may be what should have held the merge.
                (Step::Arm, Some(_)) if later_error.is_some() => {}
                (Step::Arm, Some(pull)) => match self.arm(pull, head, content.head.is_none()).await
                {
                    Ok(armed) => body.record.armed = armed,
                    Err(error) => later_error = Some(error),
                },
            }
            done.is_proposed =
                head.is_some() && done.pull.is_some() && body.record.shown == content.shown;
        }
        later_error.map_or(Ok(()), Err)
    }

    /// A pull request that was closed since it was listed must not come to record, and so refuse, a newer digest.
    async fn afresh(&self, open: &Known) -> Result<(Pull, Body), Error> {
        let pull = self.forge.reread(&open.pull).await?;
        let read = pull
            .map(|pull| (Body::parse(&pull.body), pull))
            .filter(|(body, _)| body.record == open.body.record);
        read.map(|(body, pull)| (pull, body))
            .ok_or_else(|| Error::Overtaken(format!("pull request #{}", open.pull.number)))
    }

    /// A merge between our fetch and our look at the forge leaves a plan that wants what the base now has.
    async fn check_not_just_merged(&self, proposal: &Proposal<'_>) -> Result<(), Error> {
        let was_merged = proposal.edits.iter().any(|edit| {
            let to = edit.entry.decision.update();
            to.is_some_and(|to| {
                self.ledger
                    .was_merged(&to.digest, &group::Group::of(&edit.entry), &edit.hash)
            })
        });
        if was_merged && self.remote.fetch().await?.commit != self.base.commit {
            return Err(Error::Overtaken(self.base.branch.clone()));
        }
        Ok(())
    }

    async fn swap(&self, branch: &str, new: Option<ObjectId>) -> Result<(), Error> {
        let name = format!("refs/heads/{branch}");
        match self
            .remote
            .replace(&name, self.base.refs.get(&name).copied(), new)
            .await?
        {
            Pushed::Done => Ok(()),
            Pushed::LostRace => Err(Error::Overtaken(branch.into())),
            Pushed::Refused(words) => Err(Error::Refused {
                branch: branch.into(),
                words,
            }),
        }
    }

    async fn open(
        &self,
        proposal: &Proposal<'_>,
        title: String,
        body: &Body,
        draft: bool,
    ) -> Result<Pull, Error> {
        let (base, branch) = (self.base.branch.clone(), proposal.branch.clone());
        let pull = self
            .forge
            .create(&NewPull {
                base,
                branch,
                title,
                body: body.joined(),
                draft,
            })
            .await?;
        tracing::info!("opened {}: {}", pull.url, pull.title);
        Ok(pull)
    }

    async fn save(&self, pull: &mut Pull, title: Option<String>, body: &Body) -> Result<(), Error> {
        let (title, body) = (
            title.unwrap_or_else(|| pull.title.clone()),
            forge::tidy(&body.joined()),
        );
        if (&title, &body) != (&pull.title, &pull.body) {
            self.forge.update(pull, &title, &body).await?;
            (pull.title, pull.body) = (title, body);
        }
        Ok(())
    }

    async fn request(&self, pull: &Pull, options: &PullRequest) -> Result<(), Error> {
        let labelled = match options.labels.as_deref() {
            None | Some([]) => Ok(()),
            Some(labels) => self.forge.add_labels(pull, labels).await,
        };
        if let Some(reviewers) = options
            .reviewers
            .as_ref()
            .filter(|reviewers| !reviewers.is_empty())
        {
            for warning in self.forge.request_reviewers(pull, reviewers).await? {
                tracing::warn!("{}: {warning}", pull.url);
            }
        }
        Ok(labelled?)
    }

    /// Gives the head, if the forge agreed.
    async fn arm(
        &self,
        pull: &Pull,
        head: Option<ObjectId>,
        just_pushed: bool,
    ) -> Result<Option<ObjectId>, Error> {
        let Some(head) = head else { return Ok(None) };
        let mut retries = 0;
        loop {
            let (why, most) = match self.forge.arm_auto_merge(pull, head).await? {
                AutoMerge::Armed => return Ok(Some(head)),
                AutoMerge::PutOff(why) => (why, RETRIES_WHEN_PUT_OFF),
                AutoMerge::Declined(why) => (why, if just_pushed { RETRIES_AFTER_PUSH } else { 0 }),
            };
            if retries >= most {
                tracing::warn!("{} will not merge by itself: {why}", pull.url);
                return Ok(None);
            }
            retries += 1;
            tokio::time::sleep(Duration::from_secs(retries)).await;
        }
    }

    /// If it was off already, a person has cancelled it. The head then stays on record, and so is not armed again.
    async fn disarm(&self, pull: &Pull, body: &mut Body) -> Result<(), Error> {
        if self.forge.disarm_auto_merge(pull).await? {
            body.record.armed = None;
        }
        body.record.auto_merge = false;
        Ok(())
    }
}
