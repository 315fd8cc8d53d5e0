//! Pull requests.
//!
//! The `ledger` reads those that exist, `claims` finds their sites in the plan, `cycle` gives each its fate and
//! `steps` the writes that lead there: all pure. `branch`, `draft` and `conflict` read git, and only `act` writes.

mod act;
mod branch;
mod claims;
mod conflict;
mod cycle;
mod draft;
mod group;
mod ledger;
mod marker;
mod places;
mod steps;
#[cfg(test)]
mod tests;
mod text;

use std::collections::HashSet;
use std::sync::Arc;

use chrono::{TimeDelta, Utc};

use self::act::{Actor, Compared, Done, Error};
use self::branch::Branches;
use self::claims::Claims;
use self::cycle::{Fate, Scene};
use self::group::Group;
use self::ledger::{Ledger, link};
use self::places::Places;
use super::Judge;
use crate::config::repository::Repository;
use crate::config::{Config, OwnConfig};
use crate::decide::{Outcome, Plan};
use crate::history::ObjectId;
use crate::outside::forge::{self, Forge};
use crate::outside::git::{self, Remote, Tip};
use crate::report::Report;
use crate::survey::Survey;

/// How soon the daemon looks again after somebody was quicker.
const SOON: TimeDelta = TimeDelta::seconds(5);

/// Keeps one repository's pull requests.
pub struct Proposer {
    forge: Option<Arc<dyn Forge>>,
    repository: Arc<Repository>,
    /// Tells our pull requests from those of another entry or daemon with the same token.
    owner: String,
    dry_run: bool,
    /// What the last look found, if there was a reason to look.
    listing: Option<Result<Listing, String>>,
    merges: Arc<HashSet<ObjectId>>,
    /// The heads at which the last pass found nothing but our work.
    intact: Arc<HashSet<ObjectId>>,
    compared: Compared,
}

/// Our pull requests, as they bear on one survey's sites.
struct Listing {
    places: Places,
    ledger: Ledger,
}

impl Proposer {
    pub fn new(
        config: &Config,
        repository: &Arc<Repository>,
        remote: &Remote,
        dry_run: bool,
    ) -> Self {
        Self {
            forge: forge::connect(config, repository, remote.app()),
            repository: Arc::clone(repository),
            owner: marker::fingerprint(
                &(&repository.name, &repository.include, &repository.exclude),
                8,
            ),
            dry_run,
            listing: None,
            merges: Arc::default(),
            intact: Arc::default(),
            compared: Compared::new(),
        }
    }

    /// Reads our pull requests, before the plan is made. Gives the commits that merged any of them; if the forge
    /// does not answer, those that were known before.
    pub async fn look(&mut self, tip: &Tip, survey: &Survey) -> Arc<HashSet<ObjectId>> {
        self.listing = None;
        if let Some(forge) = &self.forge
            && (own_branches(tip).next().is_some()
                || survey.sites.iter().any(|(_, settings)| settings.proposes()))
        {
            let pulls = forge
                .pulls(&tip.branch)
                .await
                .map_err(|error| error.to_string());
            self.listing = Some(pulls.map(|pulls| {
                self.merges = Arc::new(pulls.iter().filter_map(|pull| pull.merge_commit).collect());
                let places = Places::of(&survey.sites);
                let mut ledger = Ledger::new(pulls.iter().map(Arc::as_ref), &self.owner, &places);
                if forge.notices_deletion_late() {
                    ledger.beware_of_late_deletions(|branch| {
                        tip.refs.contains_key(&format!("refs/heads/{branch}"))
                    });
                }
                Listing { places, ledger }
            }));
        }
        Arc::clone(&self.merges)
    }

    /// The plan's updates that a person has refused, each with the reason.
    pub fn refusals(&self, plan: &Plan) -> Vec<(usize, String)> {
        let Some(Ok(Listing { places, ledger })) = &self.listing else {
            return Vec::new();
        };
        cycle::refusals(plan, places, ledger)
    }

    /// Brings the pull requests in line with the plan, after the push. `base` is where the branch now stands.
    pub async fn propose(
        &mut self,
        remote: &Remote,
        base: &Tip,
        judge: &mut Judge<'_>,
        report: &mut Report,
    ) -> Result<(), git::Error> {
        let cause = match (self.forge.clone(), self.listing.take()) {
            (Some(forge), Some(Ok(found))) => match self.reconcile(&*forge, found, remote, base, judge, report).await {
                Err(error) if !error.is_damaged_cache() => error.to_string(),
                result => return result,
            },
            (_, Some(Err(cause))) => cause,
            _ if cycle::updates(&report.plan).next().is_none() => return Ok(()),
            _ => {
                "`publish: pullRequest` needs a forge; add `forge: {kind: github}` (or gitlab, gitea) to the repository"
                    .into()
            }
        };
        let updates = cycle::updates(&report.plan)
            .map(|(index, ..)| index)
            .collect();
        fail(report, updates, &cause);
        Ok(())
    }

    async fn reconcile(
        &mut self,
        forge: &dyn Forge,
        Listing { places, ledger }: Listing,
        remote: &Remote,
        base: &Tip,
        judge: &mut Judge<'_>,
        report: &mut Report,
    ) -> Result<(), git::Error> {
        report.pull_requests = ledger
            .open
            .iter()
            .rev()
            .map(|open| link(&open.pull))
            .collect();
        // Without the repository's own rules there are no sites, which must not look as if all were gone.
        let has_rules = !report
            .plan
            .problems
            .iter()
            .any(|problem| &*problem.path == OwnConfig::PATH);
        let branches = if has_rules {
            self.read_branches(remote, base, &report.plan, &ledger)
                .await?
        } else {
            Branches::new()
        };
        self.intact = Arc::new(
            branches
                .values()
                .filter(|it| it.built_on.is_some())
                .map(|it| it.head)
                .collect(),
        );
        self.compared.retain(|name, _| branches.contains_key(name));
        let plan = report.plan.clone();
        let scene = Scene {
            base: &base.branch,
            plan: &plan,
            places: &places,
            ledger: &ledger,
            branches: &branches,
        };
        let fates = if has_rules {
            scene.fates(judged_claims(&scene, judge).await)
        } else {
            ledger
                .open
                .iter()
                .map(|open| Fate::Leave(open, Vec::new()))
                .collect()
        };
        let mut actor = Actor {
            forge,
            remote,
            repository: &self.repository,
            base,
            owner: &self.owner,
            ledger: &ledger,
            branches: &branches,
            compared: &mut self.compared,
            fact_cache: judge.fact_cache,
            dry_run: self.dry_run,
        };
        let mut abandoned = ledger.abandoned.clone();
        for fate in fates {
            if let Fate::Propose(proposal) = &fate {
                abandoned.remove(&proposal.branch);
            }
            carry_out(fate, &mut actor, report).await?;
        }
        for branch in abandoned {
            match actor.delete(&branch).await {
                Ok(()) | Err(Error::Overtaken(_)) => {}
                Err(error) => tracing::warn!("{branch} was not deleted: {error}"),
            }
        }
        Ok(())
    }

    async fn read_branches(
        &self,
        remote: &Remote,
        base: &Tip,
        plan: &Plan,
        ledger: &Ledger,
    ) -> Result<Branches, git::Error> {
        let wanted = cycle::updates(plan).map(|(_, entry, _)| Group::of(entry));
        let groups: HashSet<Group> = wanted
            .chain(ledger.open.iter().map(|open| open.group.clone()))
            .collect();
        let heads = own_branches(base)
            .filter(|(name, group, _)| groups.contains(group) || ledger.abandoned.contains(*name));
        let heads = heads.map(|(name, _, head)| (name.into(), head)).collect();
        branch::read_all(
            remote,
            heads,
            self.repository.commit.author.to_string(),
            &self.intact,
        )
        .await
    }
}

fn own_branches(base: &Tip) -> impl Iterator<Item = (&str, Group, ObjectId)> {
    base.refs.iter().filter_map(|(name, head)| {
        let name = name.strip_prefix("refs/heads/")?;
        Some((name, Group::of_branch(&base.branch, name)?, *head))
    })
}

async fn judged_claims(scene: &Scene<'_>, judge: &mut Judge<'_>) -> Vec<Claims> {
    let claims = |open: &ledger::Known| {
        Claims::of(
            open,
            scene.branches.get(&open.pull.branch),
            scene.plan,
            scene.places,
        )
    };
    let mut claims: Vec<Claims> = scene.ledger.open.iter().map(claims).collect();
    let waiting = claims.iter().flat_map(|claims| &claims.waiting);
    let questions: Vec<_> = waiting
        .map(|claim| (&scene.plan.entries[claim.entry], &claim.pin))
        .collect();
    let standings = judge.standings(&questions).await;
    for (claim, standing) in claims
        .iter_mut()
        .flat_map(|claims| &mut claims.waiting)
        .zip(standings)
    {
        claim.standing = standing;
    }
    claims
}

/// Acts on one fate, and puts the result into the report.
async fn carry_out(
    fate: Fate<'_>,
    actor: &mut Actor<'_>,
    report: &mut Report,
) -> Result<(), git::Error> {
    let (open, entries) = match &fate {
        Fate::Propose(proposal) => (proposal.open, cycle::indices(&proposal.edits)),
        Fate::Leave(open, entries) => (Some(*open), entries.clone()),
        Fate::Withdraw(open, _) => (Some(*open), Vec::new()),
        Fate::Hold(entries, _) => (None, entries.clone()),
    };
    let mut done = Done {
        pull: open.map(|open| open.pull.clone()),
        ..Done::default()
    };
    let result = match fate {
        Fate::Propose(proposal) => actor.propose(proposal, &mut done).await,
        Fate::Leave(open, _) => actor.leave(open, open.body.notice.clone()).await,
        Fate::Withdraw(open, reasons) => actor.withdraw(open, &reasons, &mut done).await,
        Fate::Hold(entries, reason) => {
            report.plan.overrule(entries, Outcome::Held, &reason);
            Ok(())
        }
    };
    let link = done.pull.as_ref().map(link);
    match (open, &link) {
        (None, Some(link)) => report.pull_requests.push(Arc::clone(link)),
        (Some(open), None) => report
            .pull_requests
            .retain(|link| link.number != open.pull.number),
        _ => {}
    }
    entries
        .iter()
        .for_each(|index| report.plan.entries[*index].pull_request.clone_from(&link));
    let is_update =
        |plan: &Plan, index: usize| plan.entries[index].decision.outcome == Outcome::Update;
    for (index, outcome, reason) in done.overruled {
        let index = Some(index).filter(|index| is_update(&report.plan, *index));
        report.plan.overrule(index, outcome, &reason);
    }
    let updates = entries
        .into_iter()
        .filter(|index| !done.is_proposed && is_update(&report.plan, *index))
        .collect();
    match result {
        Ok(()) => {}
        Err(Error::Git(error)) if error.is_damaged_cache() => return Err(error),
        Err(error @ Error::Overtaken(_)) => {
            report
                .plan
                .overrule(updates, Outcome::Held, &error.to_string());
            report.wake = report.wake.into_iter().chain([Utc::now() + SOON]).min();
        }
        Err(error) => match done.pull.as_ref().or(open.map(|open| &open.pull)) {
            Some(pull) => fail(
                report,
                updates,
                &format!("pull request #{}: {error}", pull.number),
            ),
            None => fail(report, updates, &error.to_string()),
        },
    }
    Ok(())
}

/// Fails these updates. With none, the cause belongs to no site.
fn fail(report: &mut Report, updates: Vec<usize>, cause: &str) {
    if updates.is_empty() {
        report.setbacks.push(cause.into());
    }
    report.plan.overrule(updates, Outcome::Failed, cause);
}
