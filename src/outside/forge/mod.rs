//! The one door to forges: pull requests on GitHub, GitLab and Gitea, behind one trait.

mod api;
mod call;
mod dialect;
mod error;
mod gitea;
mod github;
mod gitlab;
mod ledger;
mod place;
mod shapes;
mod wire;

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures::future::BoxFuture;

use self::api::{Api, Login};
use self::dialect::Dialect;
pub use self::error::Error;
pub use self::github::App;
use self::place::Place;
use self::wire::Wire;
use crate::config::Config;
use crate::config::forge::Kind;
use crate::config::repository::Repository;
use crate::failure::Backoff;
use crate::history::ObjectId;

/// How the branch of each of our pull requests starts.
pub const BRANCH_PREFIX: &str = "tagpin/";
/// How the comment starts in which a body remembers what it proposes.
pub const MARKER_START: &str = "<!-- tagpin:";
/// Every forge keeps a title of this many characters whole, even with a draft's prefix.
pub const MOST_TITLE_CHARS: usize = 240;

pub type Answer<'a, T> = BoxFuture<'a, Result<T, Error>>;

impl Kind {
    fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Github => &github::GitHubDialect,
            Self::Gitlab => &gitlab::GitLabDialect,
            Self::Gitea => &gitea::GiteaDialect,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.dialect().name())
    }
}

/// One of our own pull requests.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    /// Its page.
    pub url: String,
    pub base: String,
    /// The head branch, without `refs/heads/`.
    pub branch: String,
    pub state: State,
    /// Without the prefix that makes a draft on GitLab and Gitea.
    pub title: String,
    /// With `\n` line ends and no space at its end, since forges differ in what they keep. Of one that is no
    /// longer open, a listing has only the marker.
    pub body: String,
    pub draft: bool,
    /// Whether auto-merge is armed. Gitea's listing does not tell.
    pub auto_merge: Option<bool>,
    /// The commit that brought it into the base, if it is merged.
    pub merge_commit: Option<ObjectId>,
    pub updated: DateTime<Utc>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Open,
    /// Without being merged.
    Closed,
    Merged,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewPull {
    pub base: String,
    /// Already pushed, and starting with [`BRANCH_PREFIX`].
    pub branch: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
}

/// How a request for auto-merge ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AutoMerge {
    Armed,
    /// Not now, for this reason, which says what to do. A later pass may ask again.
    Declined(String),
    /// The same, but the forge only has to catch up, which takes it seconds.
    PutOff(String),
}

impl AutoMerge {
    fn from_answer(answer: Result<(), Error>) -> Result<Self, Error> {
        let Err(error) = answer else {
            return Ok(Self::Armed);
        };
        let declined = |words| {
            Self::Declined(format!(
                "{} refused ({words}); the next pass asks again",
                error.kind
            ))
        };
        error.refusal().map(declined).ok_or(error.clone())
    }
}

/// What `doctor` learns of a forge that works.
#[derive(Debug)]
pub struct Probe {
    pub user: String,
    /// Why `autoMerge` cannot work here, if the forge says so.
    pub no_auto_merge: Option<String>,
}

/// One repository's pull requests. Every call has a deadline, obeys rate limits, and retries what is safe to retry.
pub trait Forge: Send + Sync {
    fn kind(&self) -> Kind;

    /// Whether it closes the pull requests of a deleted branch some time later, whichever are open by then.
    fn notices_deletion_late(&self) -> bool {
        false
    }

    /// The most bytes that a body may have.
    fn body_limit(&self) -> usize;

    /// Ours into `base`, newest first, all that are open and thousands that are not: opened by our user, from a branch
    /// of this repository under [`BRANCH_PREFIX`]. After the first call, only what has changed is downloaded.
    fn pulls<'a>(&'a self, base: &'a str) -> Answer<'a, Vec<Arc<Pull>>>;

    /// A listed one as it is now, if it is still open and into the same base.
    fn reread<'a>(&'a self, pull: &'a Pull) -> Answer<'a, Option<Pull>>;

    /// Opens a pull request. If we have one open from that branch already, that one is given as it is.
    fn create<'a>(&'a self, new: &'a NewPull) -> Answer<'a, Pull> {
        Box::pin(async move {
            let mut waits = Backoff::within_a_pass();
            loop {
                let error = match self.create_once(new).await {
                    Err(error) if error.is_unanswered() || error.refusal().is_some() => error,
                    result => return result,
                };
                let wait = waits.next();
                tokio::time::sleep(wait.unwrap_or_default()).await;
                let is_it =
                    |pull: &Arc<Pull>| pull.state == State::Open && pull.branch == new.branch;
                match self.pulls(&new.base).await?.into_iter().find(is_it) {
                    Some(pull) => return Ok(Arc::unwrap_or_clone(pull)),
                    // Just after a push, Gitea may not know the branch yet.
                    None if wait.is_some() && (error.is_unanswered() || error.has_status(404)) => {}
                    None => return Err(error),
                }
            }
        })
    }

    /// Sets the title and body. A draft stays one.
    fn update<'a>(&'a self, pull: &'a Pull, title: &'a str, body: &'a str) -> Answer<'a, ()>;

    /// Closes it and sets its body in one write, so that the body can record who closed it. Then it comments; if
    /// that fails, it is only logged. Auto-merge is not touched, and the branch is not deleted.
    fn close<'a>(&'a self, pull: &'a Pull, body: &'a str, comment: &'a str) -> Answer<'a, ()> {
        Box::pin(async move {
            self.close_silently(pull, body).await?;
            if let Err(error) = self.comment(pull, comment).await {
                tracing::warn!("closed {} without saying why: {error}", pull.url);
            }
            Ok(())
        })
    }

    fn comment<'a>(&'a self, pull: &'a Pull, text: &'a str) -> Answer<'a, ()> {
        Box::pin(async move {
            for wait in Backoff::within_a_pass() {
                match self.comment_once(pull, text).await {
                    Err(error) if error.is_unanswered() => tokio::time::sleep(wait).await,
                    result => return result,
                }
                if self
                    .comments(pull)
                    .await?
                    .iter()
                    .any(|said| tidy(said) == tidy(text))
                {
                    return Ok(());
                }
            }
            self.comment_once(pull, text).await
        })
    }

    /// Adds these to the labels that it has, creating any that the forge lacks.
    fn add_labels<'a>(&'a self, pull: &'a Pull, labels: &'a [String]) -> Answer<'a, ()>;

    /// Asks users, or teams written `organization/team`. Gives a warning for each that could not be asked.
    fn request_reviewers<'a>(
        &'a self,
        pull: &'a Pull,
        reviewers: &'a [String],
    ) -> Answer<'a, Vec<String>>;

    /// Has the forge merge `head` once its checks pass. It declines where the forge would not wait for any.
    /// If it is armed already, nothing is written.
    fn arm_auto_merge<'a>(&'a self, pull: &'a Pull, head: ObjectId) -> Answer<'a, AutoMerge>;

    /// Gives whether it was armed. If not, nothing is written.
    fn disarm_auto_merge<'a>(&'a self, pull: &'a Pull) -> Answer<'a, bool>;

    /// Tries the credential, writing nothing.
    fn probe(&self) -> Answer<'_, Probe>;

    /// One attempt of [`Self::create`].
    fn create_once<'a>(&'a self, new: &'a NewPull) -> Answer<'a, Pull>;

    /// The first step of [`Self::close`].
    fn close_silently<'a>(&'a self, pull: &'a Pull, body: &'a str) -> Answer<'a, ()>;

    /// One attempt of [`Self::comment`].
    fn comment_once<'a>(&'a self, pull: &'a Pull, text: &'a str) -> Answer<'a, ()>;

    /// The text of each comment, by anybody.
    fn comments<'a>(&'a self, pull: &'a Pull) -> Answer<'a, Vec<String>>;
}

/// The repository's forge, if it has a `forge` key. This makes no request.
pub fn connect(
    config: &Config,
    repository: &Repository,
    app: Option<&Arc<App>>,
) -> Option<Arc<dyn Forge>> {
    let settings = repository.forge.as_ref()?;
    let place = Place::of(&repository.url, settings).ok()?;
    let login = match app {
        Some(app) => Login::App(Arc::clone(app)),
        None => Login::Token {
            token: repository.auth.token.clone()?,
            user: repository
                .auth
                .username
                .as_deref()
                .or(repository.url.user())
                .map(Into::into),
        },
    };
    let api = Api {
        wire: Wire::new(settings.kind, place, config.ca_file.as_deref()),
        login,
    };
    Some(settings.kind.dialect().connect(api))
}

/// A body as [`Pull::body`] would give it back.
pub fn tidy(body: &str) -> String {
    body.replace("\r\n", "\n").trim_end().into()
}

/// A body in three: before its marker, the marker, and after it. Only one that starts a line counts.
pub fn split_at_marker(body: &str) -> Option<(&str, &str, &str)> {
    let starts_line = |at: &usize| *at == 0 || body[..*at].ends_with('\n');
    let (before, rest) = body.split_at(
        body.match_indices(MARKER_START)
            .map(|(at, _)| at)
            .find(starts_line)?,
    );
    let (marker, after) =
        rest.split_at(rest.find("-->").map_or(rest.len(), |end| end + "-->".len()));
    Some((before, marker, after))
}
