//! What a pass needs of git.

use std::collections::HashSet;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::log::{HistoryCache, HistoryRequest, SavedHistories};
use super::publish::{self, CommitBase};
use super::render::WantedFiles;
use super::tree::{CommitScanner, CommitTree};
use crate::config::Config;
use crate::config::repository::Repository;
use crate::decide::Plan;
use crate::failure::Failure;
use crate::history::{FileHistory, ObjectId};
use crate::outside::git::{Error, PushOutcome, RefUpdate, Remote, SignedCopies, Tip};
use crate::report::commit::Commit;
use crate::survey::{Files, Survey};

/// The one file in the commit on the state ref.
const STATE_FILE: &str = "state.json";

/// One tracked branch and its state ref. [`RemoteRepository`] is the real one. The simulation has
/// another that lives in memory, so that it can run the real pass a hundred thousand times.
pub trait GitRepository {
    async fn fetch(&self) -> Result<Tip, Error>;

    async fn survey(&mut self, commit: ObjectId) -> Result<Survey, Error>;

    /// Those of the wanted files that the commit has.
    async fn files(&self, commit: ObjectId, wanted: WantedFiles) -> Result<Files, Error>;

    /// The history of each of the files at `paths`, or why it cannot be read. `merges` are the
    /// commits that merged our pull requests. The only error is a damaged cache.
    async fn histories(
        &mut self,
        tip: &Tip,
        survey: &Arc<Survey>,
        merges: Arc<HashSet<ObjectId>>,
        paths: &[Arc<str>],
    ) -> Result<Vec<Result<FileHistory, Failure>>, Error>;

    /// Whether the branch, as [`Self::histories`] last read it, has lost a commit that was its tip
    /// at the time `seen_at`.
    fn has_dropped(&self, commit: ObjectId, seen_at: DateTime<Utc>) -> bool;

    /// Commits the plan's pushes on top of `base`, in the cache. The plan comes back without those
    /// that cannot be written.
    async fn commit(&self, base: CommitBase, plan: Plan) -> Result<(Plan, Vec<Commit>), Error>;

    /// As [`Self::commit`], but gives the diff of all the plan's updates and writes nothing.
    async fn diff(&self, base: ObjectId, plan: Plan) -> Result<(Plan, String), Error>;

    /// The commits to push in place of those from `head` down to `base`, if the forge signs them.
    async fn sign(&self, _base: ObjectId, _head: ObjectId) -> Result<SignedCopies, Error> {
        Ok(SignedCopies::default())
    }

    async fn push(&self, update: RefUpdate) -> Result<PushOutcome, Error>;

    /// The state file in this commit of the ref `name`. `None` if it has no such file that can be
    /// read.
    async fn read_state(&self, name: &str, commit: ObjectId) -> Result<Option<Vec<u8>>, Error>;

    /// Makes a commit of the state file, and moves the ref `name` to it if that is still at
    /// `expected`.
    async fn write_state(
        &self,
        name: &str,
        expected: Option<ObjectId>,
        content: Vec<u8>,
    ) -> Result<(ObjectId, PushOutcome), Error>;
}

/// A repository on a git server. It keeps the scans and the log that it has read, for the next
/// pass.
pub struct RemoteRepository {
    config: Arc<Config>,
    repository: Arc<Repository>,
    pub(super) remote: Arc<Remote>,
    scanner: CommitScanner,
    log: HistoryCache,
    /// `None` if there is no state directory.
    saved_histories: Option<Arc<SavedHistories>>,
    /// False if no pass will follow this one, so that the timelines of files need not be kept.
    pub(super) has_later_passes: bool,
}

impl RemoteRepository {
    pub fn new(config: &Arc<Config>, repository: &Arc<Repository>, remote: Arc<Remote>) -> Self {
        Self {
            config: Arc::clone(config),
            repository: Arc::clone(repository),
            remote,
            scanner: CommitScanner::default(),
            log: HistoryCache::default(),
            saved_histories: SavedHistories::of(config, repository).map(Arc::new),
            has_later_passes: true,
        }
    }
}

impl GitRepository for RemoteRepository {
    async fn fetch(&self) -> Result<Tip, Error> {
        self.remote.fetch().await
    }

    async fn survey(&mut self, commit: ObjectId) -> Result<Survey, Error> {
        // The work runs on another thread, so it takes the scanner along and gives it back.
        let mut scanner = std::mem::take(&mut self.scanner);
        let config = Arc::clone(&self.config);
        let repository = Arc::clone(&self.repository);
        let work = self.remote.with_store(move |store| {
            let survey = scanner.survey(store, commit, &config, &repository)?;
            Ok((survey, scanner))
        });
        let (survey, scanner) = work.await?;
        self.scanner = scanner;
        Ok(survey)
    }

    async fn files(&self, commit: ObjectId, wanted: WantedFiles) -> Result<Files, Error> {
        let work = self.remote.with_store(move |store| {
            let tree = CommitTree::new(store, commit, None);
            let files = wanted.read(&tree);
            tree.finish()?;
            Ok(files)
        });
        work.await
    }

    async fn histories(
        &mut self,
        tip: &Tip,
        survey: &Arc<Survey>,
        merges: Arc<HashSet<ObjectId>>,
        paths: &[Arc<str>],
    ) -> Result<Vec<Result<FileHistory, Failure>>, Error> {
        let request = HistoryRequest {
            remote: &self.remote,
            tip,
            survey,
            scanner: &self.scanner,
            saved: self.saved_histories.as_ref(),
            own_merges: &merges,
            paths,
        };
        let histories = request.read(&mut self.log).await;
        if !self.has_later_passes {
            self.log.forget_files();
        }
        histories
    }

    fn has_dropped(&self, commit: ObjectId, seen_at: DateTime<Utc>) -> bool {
        self.log.has_dropped(commit, seen_at)
    }

    async fn commit(&self, base: CommitBase, plan: Plan) -> Result<(Plan, Vec<Commit>), Error> {
        let repository = Arc::clone(&self.repository);
        let scanner = self.scanner.clone();
        let work = self.remote.with_store(move |store| {
            publish::commit_pushes(store, &base, plan, &repository, &scanner)
        });
        work.await
    }

    async fn diff(&self, base: ObjectId, plan: Plan) -> Result<(Plan, String), Error> {
        if plan.updates().next().is_none() {
            return Ok((plan, String::new()));
        }
        let work = self.remote.with_store(move |store| {
            let (plan, files) =
                publish::rewrite_updates(plan, |path| publish::read_for_edit(store, base, path))?;
            Ok((plan, publish::diff_of(&files)))
        });
        work.await
    }

    async fn sign(&self, base: ObjectId, head: ObjectId) -> Result<SignedCopies, Error> {
        self.remote.sign_with_app(base, head).await
    }

    async fn push(&self, update: RefUpdate) -> Result<PushOutcome, Error> {
        self.remote.push(update).await
    }

    async fn read_state(&self, name: &str, commit: ObjectId) -> Result<Option<Vec<u8>>, Error> {
        self.remote.fetch_refs(&[(name.into(), commit)], 1).await?;
        self.remote
            .with_store(move |store| publish::read_regular_file(store, commit, STATE_FILE))
            .await
    }

    async fn write_state(
        &self,
        name: &str,
        expected: Option<ObjectId>,
        content: Vec<u8>,
    ) -> Result<(ObjectId, PushOutcome), Error> {
        let author = self.repository.commit.author.clone();
        // The commit has no parent, so the ref's history never grows.
        let work = self.remote.with_store(move |store| {
            store.root_commit(STATE_FILE, content, &author, "Update tagpin's state")
        });
        let commit = work.await?;
        let pushed = self.remote.replace(name, expected, Some(commit)).await?;
        Ok((commit, pushed))
    }
}
