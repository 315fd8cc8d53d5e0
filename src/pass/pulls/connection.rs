//! Connects a repository to its forge, and lists our pull requests there.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::branch::{self, Branch};
use super::group::Group;
use super::marker::{PullBody, fingerprint};
use super::own_pulls::OwnPulls;
use super::site_hashes::SiteHashes;
use crate::config::Config;
use crate::config::repository::Repository;
use crate::failure::Failure;
use crate::history::ObjectId;
use crate::outside::forge::{self, Forge, Pull, ReleaseReader, State};
use crate::outside::git::{self, Remote, Tip};
use crate::pass::tree::CommitScanner;
use crate::scan::Site;
use crate::survey::Survey;

const OWNER_DIGITS: usize = 8;

/// The forge and the git remote of a repository that has a `forge` key. The proposer keeps it from
/// pass to pass.
pub struct ForgeConnection {
    pub forge: Arc<dyn Forge>,
    /// `None` if release notes are switched off.
    pub release_reader: Option<ReleaseReader>,
    pub remote: Arc<Remote>,
    config: Arc<Config>,
    pub repository: Arc<Repository>,
    /// A fingerprint of the config entry, which each marker records. It tells our pull requests
    /// from those of another config entry or daemon with the same token.
    pub owner: String,
    pub dry_run: bool,
}

/// Our pull requests at the start of a pass, and the hashes by which they name the survey's sites.
pub struct PullListing {
    pub pulls: OwnPulls,
    pub hashes: SiteHashes,
    /// The commits that merged any of the pull requests.
    pub merge_commits: Arc<HashSet<ObjectId>>,
}

impl ForgeConnection {
    /// `None` if the repository has no forge.
    pub fn new(
        config: &Arc<Config>,
        repository: &Arc<Repository>,
        remote: &Arc<Remote>,
        dry_run: bool,
    ) -> Option<Self> {
        let forge = forge::connect(config, repository, remote.app())?;
        let identity = (&repository.name, &repository.include, &repository.exclude);
        Some(Self {
            forge,
            release_reader: ReleaseReader::new(config, repository, remote.app()),
            config: Arc::clone(config),
            remote: Arc::clone(remote),
            repository: Arc::clone(repository),
            owner: fingerprint(&identity, OWNER_DIGITS),
            dry_run,
        })
    }

    /// The sites of the files that a branch changes, as they were before it changed them.
    ///
    /// This surveys the whole tree of that time, because other files may have given a site its
    /// image's name.
    pub async fn former_sites(
        &self,
        branch: &Branch,
        scanner: &Arc<Mutex<CommitScanner>>,
    ) -> Result<Vec<Arc<Site>>, git::Error> {
        let Some(former) = branch.below_our_commits else {
            return Ok(Vec::new());
        };
        let head = branch.head;
        let config = Arc::clone(&self.config);
        let repository = Arc::clone(&self.repository);
        let scanner = Arc::clone(scanner);
        let work = self.remote.with_store(move |store| {
            let changes = store.changes(Some(former), head)?;
            let changed: HashSet<Arc<str>> =
                changes.into_iter().map(|change| change.path).collect();
            let mut scanner = scanner.lock().unwrap_or_else(PoisonError::into_inner);
            let survey = scanner.survey(store, former, &config, &repository)?;
            let sites = survey.sites.into_iter().map(|(site, _)| site);
            Ok(sites.filter(|site| changed.contains(&site.path)).collect())
        });
        work.await
    }

    /// Asks the forge for our pull requests into the branch of `tip`.
    pub async fn list(&self, tip: &Tip, survey: &Survey) -> Result<PullListing, Failure> {
        let mut listed = self.forge.pulls(&tip.branch).await?;
        self.restore_deleted_markers(&mut listed, tip).await?;
        // A rollback counts as a person's edit, however it is merged.
        let updates = listed.iter().filter(|pull| {
            let group = Group::of_branch(&pull.base, &pull.branch);
            !group.is_some_and(|group| group.is_rollback())
        });
        let merge_commits = updates.filter_map(|pull| pull.merge_commit).collect();
        let hashes = SiteHashes::of(&survey.sites);
        let mut pulls = OwnPulls::new(listed.iter().map(Arc::as_ref), &self.owner, &hashes);
        if self.forge.abilities().notices_deletion_late {
            let exists = |branch: &str| tip.refs.contains_key(&format!("refs/heads/{branch}"));
            pulls.allow_for_late_deletions(exists);
        }
        Ok(PullListing {
            pulls,
            hashes,
            merge_commits: Arc::new(merge_commits),
        })
    }

    /// A person who closes a pull request may write their reason over its whole body. Until its
    /// branch is deleted or used again, that still shows what they refused.
    async fn restore_deleted_markers(
        &self,
        newest_first: &mut [Arc<Pull>],
        tip: &Tip,
    ) -> Result<(), git::Error> {
        let mut seen_branches = HashSet::new();
        let mut unmarked = HashMap::new();
        for pull in newest_first {
            let is_last_of_branch = seen_branches.insert(pull.branch.clone());
            if is_last_of_branch
                && pull.state == State::Closed
                && forge::split_at_marker(&pull.body).is_none()
            {
                unmarked.insert(pull.branch.clone(), pull);
            }
        }
        let own_branches = branch::own_branches(tip);
        let wanted = own_branches
            .filter(|branch| unmarked.contains_key(&branch.name))
            .collect();
        let committer = self.repository.commit.author.to_string();
        let branches = branch::read_all(&self.remote, wanted, &committer, &Arc::default()).await?;
        for (name, pull) in unmarked {
            let Some(branch) = branches.get(&name) else {
                continue;
            };
            let mut body = PullBody::default();
            for (_, pin) in &branch.pins {
                body.record.pins.entry(pin.to_string()).or_default();
            }
            Arc::make_mut(pull).body = body.marker();
        }
        Ok(())
    }
}
