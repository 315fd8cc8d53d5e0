//! Pull requests.
//!
//! The `ledger` reads those that exist, `claims` finds their sites in the plan, `cycle` gives each its fate and
//! `steps` the writes that lead there: all pure. `branch`, `draft` and `conflict` read git, and only `act` writes.
//! `results` turns what happened into the next plan.

mod act;
mod branch;
mod claims;
mod conflict;
mod cycle;
mod draft;
mod group;
mod ledger;
mod marker;
mod results;
mod site_hashes;
mod statuses;
mod steps;
#[cfg(test)]
mod tests;
mod text;

use std::collections::HashSet;
use std::sync::Arc;

use self::act::{Actor, Compared, Done, Error};
use self::branch::Branches;
use self::claims::{Claims, PlanIndex};
use self::cycle::{Fate, Scene};
use self::group::Group;
use self::ledger::{Ledger, link};
use self::results::{Proposed, Results};
use self::site_hashes::SiteHashes;
use super::FactCache;
use super::clock::Clock;
use super::error::PassError;
use crate::config::repository::Repository;
use crate::config::{Config, OwnConfig};
use crate::decide::Plan;
use crate::failure::Failure;
use crate::history::{Memory, ObjectId};
use crate::outside::forge::{self, Forge};
use crate::outside::git::{self, Remote, Tip};
use crate::scan::SiteId;
use crate::survey::Survey;

/// Keeps one repository's pull requests in line with its plans. A pass has it list them before deciding, and
/// propose after pushing. The default one has no forge.
#[derive(Default)]
pub struct Proposer {
    connection: Option<Arc<Connection>>,
    /// What this pass's listing found. `None` if there was no reason to list.
    listing: Option<Result<Listing, Failure>>,
    merge_commits: Arc<HashSet<ObjectId>>,
    /// The heads at which the last pass found nothing but our work.
    intact: Arc<HashSet<ObjectId>>,
    compared: Compared,
}

/// The forge and the git remote of a repository that has a `forge` key.
struct Connection {
    forge: Arc<dyn Forge>,
    remote: Arc<Remote>,
    repository: Arc<Repository>,
    /// Tells our pull requests from those of another config entry or daemon with the same token.
    owner: String,
    dry_run: bool,
}

/// Our pull requests, as they bear on one survey's sites.
struct Listing {
    hashes: SiteHashes,
    ledger: Ledger,
}

/// What the pass knows by the time that it proposes.
pub struct ProposalContext<'a> {
    /// Where the branch stands after the push.
    pub base: &'a Tip,
    pub survey: &'a Survey,
    pub memory: &'a Memory,
    pub fact_cache: &'a mut FactCache,
    pub clock: &'a Clock,
}

impl Proposer {
    pub fn new(
        config: &Config,
        repository: &Arc<Repository>,
        remote: &Arc<Remote>,
        dry_run: bool,
    ) -> Self {
        let Some(forge) = forge::connect(config, repository, remote.app()) else {
            return Self::default();
        };
        let connection = Connection {
            forge,
            remote: Arc::clone(remote),
            repository: Arc::clone(repository),
            owner: marker::fingerprint(
                &(&repository.name, &repository.include, &repository.exclude),
                8,
            ),
            dry_run,
        };
        Self {
            connection: Some(Arc::new(connection)),
            ..Self::default()
        }
    }

    /// Reads our pull requests from the forge, unless there can be none and no site wants one.
    pub async fn list_pull_requests(&mut self, tip: &Tip, survey: &Survey) {
        self.listing = None;
        let Some(connection) = &self.connection else {
            return;
        };
        let has_branches = own_branches(tip).next().is_some();
        if !has_branches && !survey.sites.iter().any(|(_, settings)| settings.proposes()) {
            return;
        }
        let pulls = match connection.forge.pulls(&tip.branch).await {
            Ok(pulls) => pulls,
            Err(error) => {
                self.listing = Some(Err(error.into()));
                return;
            }
        };
        self.merge_commits = Arc::new(pulls.iter().filter_map(|pull| pull.merge_commit).collect());
        let hashes = SiteHashes::of(&survey.sites);
        let mut ledger = Ledger::new(pulls.iter().map(Arc::as_ref), &connection.owner, &hashes);
        if connection.forge.notices_deletion_late() {
            ledger.beware_of_late_deletions(|branch| {
                tip.refs.contains_key(&format!("refs/heads/{branch}"))
            });
        }
        self.listing = Some(Ok(Listing { hashes, ledger }));
    }

    /// The commits that merged our pull requests, as of the last listing that succeeded.
    pub fn merge_commits(&self) -> Arc<HashSet<ObjectId>> {
        Arc::clone(&self.merge_commits)
    }

    /// Tells `memory` of each update that a person rejected by closing its pull request. True if any was news to it.
    pub fn note_rejections(&self, plan: &Plan, memory: &mut Memory) -> bool {
        let Some(Ok(Listing { hashes, ledger })) = &self.listing else {
            return false;
        };
        let mut has_news = false;
        for entry in plan.proposals() {
            if let Some(to) = entry.decision.update()
                && let Some(reason) = cycle::rejection(entry, hashes, ledger)
            {
                has_news |= memory.refuse(&entry.site, &to.digest, reason);
            }
        }
        has_news
    }

    /// Opens, updates and withdraws pull requests, so that they hold what the plan proposes.
    pub async fn propose(&mut self, plan: Plan, mut context: ProposalContext<'_>) -> Proposed {
        let mut results = Results::default();
        let proposals: Vec<SiteId> = plan.proposals().map(|entry| entry.site.id()).collect();
        match (self.connection.clone(), self.listing.take()) {
            (Some(connection), Some(Ok(listing))) => {
                let reconciled = self
                    .reconcile(&connection, &listing, &plan, &mut context, &mut results)
                    .await;
                if let Err(error) = reconciled {
                    results.fail(proposals, error.into());
                }
            }
            (_, Some(Err(failure))) => results.fail(proposals, failure),
            _ if proposals.is_empty() => {}
            _ => results.fail(proposals, PassError::NoForge.into()),
        }
        results.apply_to(plan, context.clock.now())
    }

    async fn reconcile(
        &mut self,
        connection: &Connection,
        Listing { hashes, ledger }: &Listing,
        plan: &Plan,
        context: &mut ProposalContext<'_>,
        results: &mut Results,
    ) -> Result<(), git::Error> {
        results.pull_requests = ledger
            .open
            .iter()
            .rev()
            .map(|open| link(&open.pull))
            .collect();
        // Without the repository's own rules there are no sites, which must not look as if all were gone.
        let has_rules = !plan
            .problems
            .iter()
            .any(|problem| &*problem.path == OwnConfig::PATH);
        let branches = if has_rules {
            self.read_branches(connection, context.base, plan, ledger)
                .await?
        } else {
            Branches::new()
        };
        let intact = branches.values().filter(|branch| branch.built_on.is_some());
        self.intact = Arc::new(intact.map(|branch| branch.head).collect());
        self.compared.retain(|name, _| branches.contains_key(name));

        let scene = Scene {
            base: &context.base.branch,
            plan,
            hashes,
            ledger,
            branches: &branches,
        };
        let fates = if has_rules {
            let mut claims = read_claims(&scene, &connection.remote, context.survey).await?;
            statuses::judge(&mut claims, context).await;
            scene.fates(claims)
        } else {
            ledger
                .open
                .iter()
                .map(|open| Fate::Leave(open, Vec::new()))
                .collect()
        };

        let mut actor = Actor {
            forge: &*connection.forge,
            remote: &connection.remote,
            repository: &connection.repository,
            base: context.base,
            plan,
            owner: &connection.owner,
            ledger,
            branches: &branches,
            compared: &mut self.compared,
            fact_cache: context.fact_cache,
            dry_run: connection.dry_run,
        };
        let proposals: HashSet<SiteId> = plan.proposals().map(|entry| entry.site.id()).collect();
        let mut abandoned = ledger.abandoned.clone();
        for fate in fates {
            if let Fate::Propose(proposal) = &fate {
                abandoned.remove(&proposal.branch);
            }
            carry_out(fate, &proposals, &mut actor, results).await?;
        }
        for branch in abandoned {
            match actor.delete(&branch).await {
                Ok(()) | Err(Error::Overtaken(_)) => {}
                Err(error) => tracing::warn!("{branch} was not deleted: {error}"),
            }
        }
        Ok(())
    }

    /// Reads the branches of the groups that are open or wanted, and those that are to be deleted.
    async fn read_branches(
        &self,
        connection: &Connection,
        base: &Tip,
        plan: &Plan,
        ledger: &Ledger,
    ) -> Result<Branches, git::Error> {
        let mut groups: HashSet<Group> = plan.proposals().map(Group::of).collect();
        groups.extend(ledger.open.iter().map(|open| open.group.clone()));
        let mut heads = Vec::new();
        for (name, group, head) in own_branches(base) {
            if groups.contains(&group) || ledger.abandoned.contains(name) {
                heads.push((name.to_owned(), head));
            }
        }
        let committer = connection.repository.commit.author.to_string();
        branch::read_all(&connection.remote, heads, committer, &self.intact).await
    }
}

/// The name, group and head of each branch that tagpin has made from this base.
fn own_branches(base: &Tip) -> impl Iterator<Item = (&str, Group, ObjectId)> {
    base.refs.iter().filter_map(|(name, head)| {
        let name = name.strip_prefix("refs/heads/")?;
        Some((name, Group::of_branch(&base.branch, name)?, *head))
    })
}

/// The claims of each open pull request. Git is read only for one whose sites the plan no longer has.
async fn read_claims<'a>(
    scene: &Scene<'a>,
    remote: &Remote,
    survey: &Survey,
) -> Result<Vec<Claims<'a>>, git::Error> {
    let index = PlanIndex::new(scene.plan, scene.hashes);
    let mut claims = Vec::new();
    for open in &scene.ledger.open {
        let branch = scene.branches.get(&open.pull.branch);
        let mut former_sites = Vec::new();
        if let Some(branch) = branch
            && index.misses_a_site_of(open)
        {
            for file in branch::scan_former_files(remote, branch).await? {
                former_sites.extend(survey.relink(&file));
            }
        }
        claims.push(Claims::of(open, branch, &former_sites, &index));
    }
    Ok(claims)
}

/// Acts on one fate, and notes the result. The only error is a damaged cache, on which no other fate could be
/// carried out either.
async fn carry_out(
    fate: Fate<'_>,
    proposals: &HashSet<SiteId>,
    actor: &mut Actor<'_>,
    results: &mut Results,
) -> Result<(), git::Error> {
    let sites = fate.sites();
    let listed = match &fate {
        Fate::Propose(proposal) => proposal.open.map(|open| &open.pull),
        Fate::Leave(open, _) | Fate::Withdraw(open, _) => Some(&open.pull),
        Fate::Hold(..) => None,
    };
    let mut done = Done {
        pull: listed.cloned(),
        ..Done::default()
    };
    let result = match fate {
        Fate::Propose(proposal) => actor.propose(proposal, &mut done).await,
        Fate::Leave(open, _) => actor.leave(open, open.body.notice.clone()).await,
        Fate::Withdraw(open, reasons) => actor.withdraw(open, &reasons, &mut done).await,
        Fate::Hold(sites, reason) => {
            results.hold(sites, &reason);
            Ok(())
        }
    };
    results.note(listed, &sites, &mut done);
    match result {
        Ok(()) => {}
        Err(Error::Git(error)) if error.is_damaged_cache() => return Err(error),
        Err(error) => {
            let number = done.pull.as_ref().or(listed).map(|pull| pull.number);
            let not_proposed = sites
                .into_iter()
                .filter(|site| !done.is_proposed && proposals.contains(site));
            results.note_error(error, number, not_proposed.collect());
        }
    }
    Ok(())
}
