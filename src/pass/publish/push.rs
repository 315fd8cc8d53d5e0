//! Pushes a plan's updates to the branch.
//!
//! They go in one push. If the remote refuses that, they are tried again in `parts`, so that a
//! protected file holds up no other. A slot of `maxChanges` in which nothing has landed goes to the
//! next in turn. Each push is a compare-and-swap on the commit that the one before it left.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::CommitBase;
use super::parts::{Part, PartQueue};
use crate::decide::{Plan, PlanEntry, Slot, Withdrawal};
use crate::failure::Failure;
use crate::outside::git::{self, PushOutcome, RefUpdate, Tip};
use crate::pass::error::PassError;
use crate::pass::git_repository::GitRepository;
use crate::report::commit::Commit;
use crate::scan::SiteId;

/// How many pushes one try at a pass makes at most.
const MOST_PUSHES: usize = 64;
/// After this many refusals in a row, the whole and its halves and quarters have all been refused.
/// Single change sets are then tried, which differ from pass to pass so that each gets its turn.
const REFUSALS_BEFORE_SAMPLING: usize = 7;
/// After this many refusals in a row, the rest is taken to be protected too.
const MOST_REFUSALS_IN_A_ROW: usize = 10;

/// What came of the pushes to the branch.
pub struct PushResult {
    pub plan: Plan,
    /// The commits that reached the remote.
    pub commits: Vec<Commit>,
    pub failure: Option<Failure>,
}

/// What came of one push.
enum Attempt {
    Landed,
    /// The remote refused it, and may accept a part of it.
    Refused {
        failure: Failure,
        words: String,
    },
    /// It failed for a cause that every other push would meet too.
    Stopped(Failure),
}

/// Makes the pushes of one try at a pass, and gathers what becomes of each update.
struct Pusher<'a, Git> {
    git: &'a Git,
    tip: &'a Tip,
    commits: Vec<Commit>,
    /// The updates of those commits.
    landed: Vec<PlanEntry>,
    /// The updates that will not land in this pass.
    withdrawn: HashMap<SiteId, Withdrawal>,
    /// What stopped the pushes, or else the first refusal that was final for an update.
    failure: Option<Failure>,
    is_stopped: bool,
    pushes: usize,
    refusals_in_a_row: usize,
    /// Where in a list the samples are taken, from 0 for its start. It is random.
    sample_point: u16,
}

/// Commits the updates that need no pull request, and pushes them unless the branch has moved.
/// `waiting` is what `maxChanges` has held. Once anything has landed, no error is returned.
pub async fn push_updates(
    git: &impl GitRepository,
    tip: &Tip,
    plan: Plan,
    waiting: Vec<Slot>,
) -> Result<PushResult, git::Error> {
    let mut pusher = Pusher {
        git,
        tip,
        commits: Vec::new(),
        landed: Vec::new(),
        withdrawn: HashMap::new(),
        failure: None,
        is_stopped: false,
        pushes: 0,
        refusals_in_a_row: 0,
        sample_point: RandomState::new().hash_one(tip.commit) as u16,
    };
    let slots = if waiting.is_empty() {
        0
    } else {
        plan.used_slots()
    };
    let (plan, commits) = git.commit(pusher.base(), plan).await?;
    let attempt = pusher.push(commits).await;
    // In the usual case the plan is already right, and none of it needs to be copied.
    if matches!(attempt, Attempt::Landed) && waiting.is_empty() {
        return Ok(pusher.into_result(plan));
    }
    pusher.settle(&plan, attempt).await;
    pusher.fill_free_slots(&plan, slots, waiting).await;

    let landed = plan.part(std::mem::take(&mut pusher.landed));
    let plan = plan.with_pushes_of(&landed);
    let plan = plan.with_withdrawals(&pusher.withdrawn);
    Ok(pusher.into_result(plan))
}

impl<Git: GitRepository> Pusher<'_, Git> {
    fn base(&self) -> CommitBase {
        CommitBase {
            planned_on: self.tip.commit,
            parent: self.commits.last().map_or(self.tip.commit, |last| last.id),
            landed: self.landed.clone(),
        }
    }

    /// Pushes `commits`. If the forge signs them first, they get the ids of its copies.
    async fn sign_and_push(
        &self,
        mut update: RefUpdate,
        commits: &mut [Commit],
    ) -> Result<PushOutcome, git::Error> {
        let base = update.expected.unwrap_or(self.tip.commit);
        let copies = self.git.sign(base, update.new).await?;
        update.new = copies.in_place_of(update.new);
        for commit in commits {
            commit.id = copies.in_place_of(commit.id);
        }
        self.git.push(update).await
    }

    async fn push(&mut self, mut commits: Vec<Commit>) -> Attempt {
        let Some(last) = commits.last() else {
            return Attempt::Landed;
        };
        let update = RefUpdate {
            name: format!("refs/heads/{}", self.tip.branch),
            expected: Some(self.commits.last().map_or(self.tip.commit, |last| last.id)),
            new: last.id,
        };
        self.pushes += 1;
        match self.sign_and_push(update, &mut commits).await {
            Ok(PushOutcome::Done) => {
                self.refusals_in_a_row = 0;
                self.commits.extend(commits);
                Attempt::Landed
            }
            Ok(PushOutcome::Refused(words)) | Err(git::Error::CommitRefused(words)) => {
                self.refusals_in_a_row += 1;
                let failure = Failure::from(PassError::PushRefused {
                    branch: self.tip.branch.clone(),
                    words: words.clone(),
                });
                if git::refuses_every_push(&words) {
                    return Attempt::Stopped(failure);
                }
                Attempt::Refused { failure, words }
            }
            Ok(PushOutcome::LostRace) => Attempt::Stopped(PassError::LostRace.into()),
            Err(error) => Attempt::Stopped(error.into()),
        }
    }

    /// Commits and pushes these whole change sets of `plan`. Gives a plan of them alone.
    async fn push_part(&mut self, plan: &Plan, mut entries: Vec<PlanEntry>) -> (Plan, Attempt) {
        entries.sort_by_key(|entry| (entry.site.path.clone(), entry.site.line));
        let part = plan.part(entries);
        let (part, commits) = match self.git.commit(self.base(), part.clone()).await {
            Ok(committed) => committed,
            Err(error) => return (part, Attempt::Stopped(error.into())),
        };
        for unwritten in part.entries().iter().filter(|entry| !entry.is_update()) {
            self.withdrawn
                .insert(unwritten.site.id(), unwritten.withdrawal());
        }
        let attempt = self.push(commits).await;
        (part, attempt)
    }

    /// Records the `attempt` to push `plan`. If it was refused, pushes what can be pushed of it.
    async fn settle(&mut self, plan: &Plan, attempt: Attempt) {
        let mut queue = PartQueue::default();
        self.record(plan, attempt, &mut queue);
        while self.may_push(MOST_REFUSALS_IN_A_ROW) {
            let next = if self.is_sampling() {
                queue.take_change_set(|count| self.sample_position(count))
            } else {
                queue.take_next()
            };
            let Some(next) = next else {
                break;
            };
            let (part, attempt) = self.push_part(plan, next.change_sets.concat()).await;
            self.record(&part, attempt, &mut queue);
        }
        while let Some(untried) = queue.take_next() {
            self.fail(untried.change_sets.iter().flatten(), &untried.refusal);
        }
    }

    fn record(&mut self, part: &Plan, attempt: Attempt, queue: &mut PartQueue) {
        match attempt {
            Attempt::Landed => self.landed.extend(part.pushes().cloned()),
            Attempt::Stopped(failure) => {
                self.fail(part.pushes(), &failure);
                self.failure = Some(failure);
                self.is_stopped = true;
            }
            Attempt::Refused { failure, words } => {
                let change_sets = part.pushed_change_sets();
                if change_sets.len() < 2 {
                    self.fail(part.pushes(), &failure);
                    return;
                }
                let copy = |entries: Vec<&PlanEntry>| entries.into_iter().cloned().collect();
                let refused = Part {
                    change_sets: change_sets.into_iter().map(copy).collect(),
                    refusal: failure,
                };
                queue.add_halves(refused, &words);
            }
        }
    }

    /// Pushes what is `waiting`, until something has landed in as many `slots` as the plan took.
    async fn fill_free_slots(&mut self, plan: &Plan, slots: usize, mut waiting: Vec<Slot>) {
        // One more refusal is allowed here, so that what waits is tried even if the plan's own
        // pushes have used up all the others.
        while !waiting.is_empty() && self.may_push(MOST_REFUSALS_IN_A_ROW + 1) {
            let used = plan.part(self.landed.clone()).used_slots();
            let free = slots.saturating_sub(used).min(waiting.len());
            if free == 0 {
                return;
            }
            let entries = if self.is_sampling() {
                waiting.remove(self.sample_position(waiting.len()))
            } else {
                waiting.drain(..free).flatten().collect()
            };
            let (part, attempt) = self.push_part(plan, entries).await;
            self.settle(&part, attempt).await;
        }
    }

    fn may_push(&self, most_refusals: usize) -> bool {
        !self.is_stopped && self.pushes < MOST_PUSHES && self.refusals_in_a_row < most_refusals
    }

    fn is_sampling(&self) -> bool {
        self.refusals_in_a_row >= REFUSALS_BEFORE_SAMPLING
    }

    /// Which of `count` change sets or slots to try alone. Those of one pass are neighbours, as the
    /// environments of one application are.
    fn sample_position(&self, count: usize) -> usize {
        (count * usize::from(self.sample_point)) >> u16::BITS
    }

    fn fail<'e>(&mut self, entries: impl Iterator<Item = &'e PlanEntry>, failure: &Failure) {
        for entry in entries {
            let withdrawal = Withdrawal::Failed(failure.clone());
            self.withdrawn.insert(entry.site.id(), withdrawal);
        }
        self.failure.get_or_insert_with(|| failure.clone());
    }

    fn into_result(self, plan: Plan) -> PushResult {
        PushResult {
            plan,
            commits: self.commits,
            failure: self.failure,
        }
    }
}
