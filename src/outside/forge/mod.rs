//! The one door to forges: pull requests on GitHub, GitLab, Gitea, Bitbucket and Azure DevOps,
//! behind the [`Forge`] trait.
//!
//! # Adding a forge
//!
//! Start from a copy of `gitea/`, whose files match these steps.
//!
//! 1. In `conventions.rs`, implement [`Conventions`]: where the API is, how to log in, what the
//!    forge calls its permissions, and where its web pages and releases are.
//! 2. In `models.rs`, declare the forge's JSON for a pull request, and implement
//!    [`ListedPull`](pull_cache::ListedPull) for it: how to list them, and how one becomes a
//!    [`Pull`].
//! 3. In `mod.rs`, implement [`Forge`]. Most methods build one [`ApiCall`](call::ApiCall) and give
//!    it to the [`Api`].
//! 4. Register it: add a variant to [`Kind`] in `config/forge.rs`, its [`Abilities`] in
//!    `config/abilities.rs`, and in this file a `mod` line and an arm in `Kind::conventions`.
//!    If it has a public host, add that in `config/remote/on_forge.rs`.
//! 5. Teach `daemon/hooks/git_events.rs` the event that it sends on a push.
//! 6. Regenerate the schemas, and add the forge to `on_every_forge!` in
//!    `tests/integration/pulls/contract.rs`, with a server or a fake.
//!
//! # What every forge shares
//!
//! A request passes through these files in order:
//!
//! - `call` describes it, and `address` knows the URL of the repository's API;
//! - `api` adds the credential, and `pages` repeats the request for each page of a list;
//! - `sender` sends it through the forge's `transport`, retries it and obeys rate limits, and
//!   `pace` keeps its writes below such a limit;
//! - `status` says what a failed response means, as an `error`.
//!
//! `pull` and `body` define a pull request as the rest of tagpin sees it, and `pull_cache` keeps
//! the last listing. `retry` opens a pull request or comments without making a duplicate. `json`,
//! `probe`, `reviewers` and `reviews` hold parts that several forges have in common.
//! `link_marker` hides a marker where HTML comments show.
//! `web_pages` makes links to commits and files.
//! `releases` reads the release notes of other projects.

mod address;
mod api;
mod body;
mod call;
mod conventions;
mod error;
mod json;
mod link_marker;
mod pace;
mod pages;
mod probe;
mod pull;
mod pull_cache;
mod releases;
mod retry;
mod reviewers;
mod reviews;
mod sender;
mod status;
mod transport;
mod web_pages;

mod azure;
mod bitbucket_cloud;
mod bitbucket_data_center;
mod gitea;
mod github;
mod gitlab;

use std::sync::Arc;

use futures::future::BoxFuture;

use self::address::ApiAddress;
use self::api::{Api, Login};
pub use self::body::{MARKER_START, normalize_body, split_at_marker};
use self::conventions::Conventions;
pub use self::error::Error;
pub use self::github::{App, AppCommitter, ChangedFile, CreatedCommit};
pub use self::probe::Probe;
pub use self::pull::{AutoMerge, BRANCH_PREFIX, MOST_TITLE_CHARS, NewPull, Pull, State};
pub use self::releases::{ReleaseError, ReleaseReader};
use self::sender::Sender;
pub use self::web_pages::WebPages;
use crate::config::Config;
use crate::config::abilities::Abilities;
use crate::config::forge::Kind;
use crate::config::repository::Repository;
use crate::history::ObjectId;

impl Kind {
    /// The list of forges. All shared code reaches a particular forge through this.
    fn conventions(self) -> &'static dyn Conventions {
        match self {
            Self::Github => &github::GitHubConventions,
            Self::Gitlab => &gitlab::GitLabConventions,
            Self::Gitea => &gitea::GiteaConventions,
            Self::BitbucketCloud => &bitbucket_cloud::CloudConventions,
            Self::BitbucketDataCenter => &bitbucket_data_center::DataCenterConventions,
            Self::AzureDevOps => &azure::AzureConventions,
        }
    }
}

/// What an asynchronous method of [`Forge`] returns. It is boxed so that `dyn Forge` is possible.
pub type ForgeFuture<'a, T> = BoxFuture<'a, Result<T, Error>>;

/// The pull requests of one repository, as a pass and `doctor` use them. Every request has a
/// deadline, obeys rate limits, and is retried where that is safe.
///
/// A pull request is "ours" if our user opened it from a branch of this repository whose name
/// starts with [`BRANCH_PREFIX`].
pub trait Forge: Send + Sync {
    fn kind(&self) -> Kind;

    fn abilities(&self) -> &'static Abilities {
        self.kind().abilities()
    }

    /// Our pull requests into `base`, newest first: all that are open, and the latest thousands
    /// that are not. After the first call, only what has changed is downloaded.
    fn pulls<'a>(&'a self, base: &'a str) -> ForgeFuture<'a, Vec<Arc<Pull>>>;

    /// Reads a listed pull request again. `None` means that it is no longer open, or has another
    /// base.
    fn reread<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Option<Pull>>;

    /// Opens a pull request. If one of ours is already open from that branch, returns that one
    /// unchanged. A forge implements [`Self::create_once`] in place of this.
    fn create<'a>(&'a self, new: &'a NewPull) -> ForgeFuture<'a, Pull> {
        Box::pin(retry::create(self, new))
    }

    /// Sets the title and body. A draft stays a draft.
    fn update<'a>(&'a self, pull: &'a Pull, title: &'a str, body: &'a str) -> ForgeFuture<'a, ()>;

    /// Closes a pull request with a new body, and then comments on it. If the comment fails, that
    /// is only logged. Auto-merge is not touched, and the branch is not deleted.
    fn close<'a>(&'a self, pull: &'a Pull, body: &'a str, comment: &'a str) -> ForgeFuture<'a, ()> {
        Box::pin(async move {
            self.close_silently(pull, body).await?;
            if let Err(error) = retry::comment(self, pull, comment).await {
                tracing::warn!("closed {} without saying why: {error}", pull.url);
            }
            Ok(())
        })
    }

    /// Adds `labels` to those that the pull request has, and creates any that the forge lacks.
    fn add_labels<'a>(&'a self, pull: &'a Pull, labels: &'a [String]) -> ForgeFuture<'a, ()>;

    /// Asks users, or teams written `organization/team`, for a review. Returns a warning for each
    /// that could not be asked.
    fn request_reviewers<'a>(
        &'a self,
        pull: &'a Pull,
        reviewers: &'a [String],
    ) -> ForgeFuture<'a, Vec<String>>;

    /// Whether somebody has approved the pull request, and that approval has been neither taken
    /// back nor dismissed.
    fn is_approved<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, bool>;

    /// Tells the forge to merge `head` once its checks pass. This is declined where the forge would
    /// not wait for any check. If the checks have passed already, it may be merged at once.
    fn arm_auto_merge<'a>(&'a self, pull: &'a Pull, head: ObjectId) -> ForgeFuture<'a, AutoMerge>;

    /// Cancels auto-merge, and takes the pull request out of any merge queue. Returns true if it
    /// was armed or queued.
    fn disarm_auto_merge<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, bool>;

    /// Whether auto-merge is stalled because the base takes only branches that are up to date, and
    /// this one is behind. That is never so if a person has cancelled auto-merge.
    /// Only a forge that has such a rule for a base implements this.
    fn is_stalled_behind_base<'a>(&'a self, _pull: &'a Pull) -> ForgeFuture<'a, bool> {
        Box::pin(async { Ok(false) })
    }

    /// Checks that the credential can open pull requests here, without writing anything.
    fn probe(&self) -> ForgeFuture<'_, Probe>;

    // The remaining methods are the single steps of `create` and `close`, which alone call them.

    /// Sends one request to open a pull request.
    fn create_once<'a>(&'a self, new: &'a NewPull) -> ForgeFuture<'a, Pull>;

    /// Closes a pull request and sets its body, which records who closed it. Where that takes two
    /// writes, the body comes first.
    fn close_silently<'a>(&'a self, pull: &'a Pull, body: &'a str) -> ForgeFuture<'a, ()>;

    /// Sends one request to add a comment.
    fn comment_once<'a>(&'a self, pull: &'a Pull, text: &'a str) -> ForgeFuture<'a, ()>;

    /// The text of each comment on the pull request, by anybody.
    fn comments<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Vec<String>>;
}

/// The repository's forge, or `None` if it has no `forge` key. This makes no request.
///
/// It logs in as `app` if there is one, and otherwise with the repository's token.
pub fn connect(
    config: &Config,
    repository: &Repository,
    app: Option<&Arc<App>>,
) -> Option<Arc<dyn Forge>> {
    let settings = repository.forge.as_ref()?;
    // Loading the config has already checked the address, and that there is an App or a token.
    let address = ApiAddress::of(&repository.url, settings).ok()?;
    let login = match app {
        Some(app) => Login::App(Arc::clone(app)),
        None => {
            let token = repository.auth.token.clone()?;
            let user = repository
                .auth
                .username
                .as_deref()
                .or(repository.url.user());
            Login::Token {
                token,
                user: user.map(String::from),
            }
        }
    };
    let sender = Sender::new(settings.kind, address, config.ca_file.as_deref());
    Some(settings.kind.conventions().connect(Api { sender, login }))
}
