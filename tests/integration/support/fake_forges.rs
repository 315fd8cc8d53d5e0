//! A repository on a forge, as a person sees it: on real Gitea, or on a fake of another forge.
//!
//! Tests use the [`Forge`] trait, which [`real_gitea`] and [`fake`] implement. A fake keeps its
//! pull requests in a [`model`], which a file for each forge serves with the help of [`rest`].
//! tagpin reaches every forge through a [`front`], where tests count requests and make them fail.

mod azure;
mod bitbucket_cloud;
mod bitbucket_data_center;
mod fake;
mod front;
mod github;
mod github_graphql;
mod github_objects;
mod gitlab;
mod gitlab_merging;
mod model;
mod real_gitea;
mod rest;

use serde_json::Value;

pub use self::fake::Fake;
pub use self::front::{Fault, Front};
pub use self::github::APP_ID;
pub use self::github_objects::ObjectFault;
use self::real_gitea::RealGitea;
use super::git_server::Person;
use super::world::World;

/// The one user besides tagpin's. They may review, and open pull requests.
pub const STRANGER: &str = "stranger";

/// Which forge a test runs against.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    GitHub,
    GitLab,
    Gitea,
    BitbucketCloud,
    BitbucketDataCenter,
    Azure,
}

/// The state of a pull request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Open,
    Closed,
    Merged,
}

/// A pull request as a person sees it, in the same form on every forge.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    pub branch: String,
    pub state: State,
    /// The title, with a draft's prefix on a forge that has one.
    pub title: String,
    pub body: String,
    pub draft: bool,
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
    pub comments: Vec<String>,
    pub auto_merge: bool,
}

impl Pull {
    /// The line in which tagpin says why it has not updated the pull request. It may be empty.
    pub fn notice(&self) -> &str {
        let mut lines = self.body.lines();
        lines
            .find(|line| line.starts_with("> **tagpin"))
            .unwrap_or_default()
    }
}

/// Who opens a pull request that is not tagpin's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outsider {
    /// [`STRANGER`], from a branch of the repository.
    Stranger,
    /// tagpin's user, from a fork. A test can use this only once for each repository.
    Fork,
}

/// One repository on a forge, and what a person can do there. A test that is written against this
/// trait runs on every forge. All its pull requests are into `main`.
pub trait Forge {
    /// The repository's entry in the config, with its credential and `forge`.
    fn entry(&self) -> Value;

    /// A person with a clone of the repository.
    fn person(&self) -> &Person;

    /// The API as tagpin reaches it, for faults and counts.
    fn front(&self) -> &Front;

    /// Everybody's pull requests, in any state, oldest first.
    fn pulls(&self) -> Vec<Pull>;

    fn close(&self, number: u64);

    /// Reopens a pull request even if another is open from its branch, as Gitea allows. On
    /// Bitbucket Cloud, which cannot reopen, this asks for it with a comment.
    fn reopen(&self, number: u64);

    fn replace_body(&self, number: u64, body: &str);

    fn cancel_auto_merge(&self, number: u64);

    /// Approves a pull request as [`STRANGER`]. The approval stays when the branch is pushed to.
    fn approve(&self, number: u64);

    fn dismiss_approval(&self, number: u64);

    /// Squashes a pull request, with a message that has none of its commits' trailers. The branch
    /// stays.
    fn merge(&self, number: u64);

    /// Opens a pull request from a branch that has been pushed, and gives its number.
    fn open_as(&self, who: Outsider, branch: &str, body: &str) -> u64;

    /// Adds this many closed pull requests of tagpin's user, all newer than those that exist.
    fn add_closed(&self, count: usize);

    /// From now on, a merge into `main` needs a check, which starts for every commit of a pull
    /// request.
    fn require_check(&self);

    /// As [`Self::require_check`], and a branch must also be up to date with `main`.
    fn require_check_on_latest_base(&self);

    /// Waits until the forge has noticed that a pull request is behind such a base. Gitea would
    /// merge it until then.
    fn await_outdated(&self, _number: u64) {}

    /// Passes that check for the head of this branch. Gitea acts on it a little later.
    fn pass_check(&self, branch: &str);

    fn open_pulls(&self) -> Vec<Pull> {
        self.pulls()
            .into_iter()
            .filter(|pull| pull.state == State::Open)
            .collect()
    }

    /// A file as it stands on a branch.
    fn read(&self, branch: &str, path: &str) -> String {
        self.person().git(&["fetch", "-q", "--prune", "origin"]);
        self.person()
            .git(&["show", &format!("origin/{branch}:{path}")])
    }
}

impl Kind {
    /// A new repository with one commit on `main`.
    pub fn start(self, world: &World, files: &[(&str, &str)]) -> Box<dyn Forge> {
        match self {
            Self::Gitea => Box::new(RealGitea::start(world, files)),
            _ => Box::new(Fake::start(self, world, files)),
        }
    }

    pub fn has_labels(self) -> bool {
        !matches!(self, Self::BitbucketCloud | Self::BitbucketDataCenter)
    }

    /// How this forge's `reviewers` name [`STRANGER`], and somebody whom it does not know.
    pub fn reviewers(self) -> [&'static str; 2] {
        match self {
            Self::BitbucketCloud => [
                bitbucket_cloud::STRANGER_UUID,
                "{99999999-9999-9999-9999-999999999999}",
            ],
            Self::Azure => [azure::STRANGER_EMAIL, "nobody@acme.example"],
            _ => [STRANGER, "nobody-here"],
        }
    }
}
