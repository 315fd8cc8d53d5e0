//! A repository on a forge, as a person sees it: on real Gitea, or on a stateful fake of GitHub or GitLab.

mod fake;
mod front;
mod github;
mod gitlab;
mod model;
mod real;

use serde_json::Value;

pub use self::fake::Fake;
pub use self::front::{Fault, Front};
pub use self::github::APP_ID;
use super::git_server::Person;
use super::world::World;

/// The one user besides tagpin's. They may review, and open pull requests.
pub const STRANGER: &str = "stranger";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    GitHub,
    GitLab,
    Gitea,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Open,
    Closed,
    Merged,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    pub branch: String,
    pub state: State,
    /// With a draft's prefix, where the forge has one.
    pub title: String,
    pub body: String,
    pub draft: bool,
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
    pub comments: Vec<String>,
    pub auto_merge: bool,
}

/// Who opens a pull request that is not tagpin's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outsider {
    /// [`STRANGER`], from a branch of the repository.
    Stranger,
    /// tagpin's user, from a fork. It can be used once.
    Fork,
}

/// Every pull request is into `main`.
pub trait Forge {
    /// The repository's entry in the config, with its credential and `forge`.
    fn entry(&self) -> Value;

    /// Somebody with a clone.
    fn person(&self) -> &Person;

    /// The API as tagpin reaches it, for faults and counts.
    fn front(&self) -> &Front;

    /// Everybody's, in any state, oldest first.
    fn pulls(&self) -> Vec<Pull>;

    fn close(&self, number: u64);

    /// Even if another is open from its branch, as Gitea allows.
    fn reopen(&self, number: u64);

    fn cancel_auto_merge(&self, number: u64);

    /// Squashes it, with a message that has none of its commits' trailers. The branch stays.
    fn merge(&self, number: u64);

    /// Opens one from a branch that has been pushed, and gives its number.
    fn open_as(&self, who: Outsider, branch: &str, body: &str) -> u64;

    /// From now on, a merge into `main` needs a check, which starts for every commit of a pull request.
    fn require_check(&self);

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
            Self::Gitea => Box::new(real::Real::start(world, files)),
            _ => Box::new(Fake::start(self, world, files)),
        }
    }
}
