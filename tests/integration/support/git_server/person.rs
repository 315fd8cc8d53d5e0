//! Runs the git program as a person who works on the same repository as tagpin.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::process::succeed;
use crate::support::world::{World, write_files};

/// The git program, acting as a person with no config of their own.
pub fn git_command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            (
                "GIT_CONFIG_PARAMETERS",
                "'maintenance.auto=false' 'gc.auto=0'",
            ),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_AUTHOR_NAME", "Person"),
            ("GIT_AUTHOR_EMAIL", "person@example.com"),
            ("GIT_COMMITTER_NAME", "Person"),
            ("GIT_COMMITTER_EMAIL", "person@example.com"),
        ]);
    command
}

/// Runs git, which must work, and gives its output.
pub fn git(folder: &Path, args: &[&str]) -> String {
    succeed(git_command(folder).args(args))
}

/// A person's working copy. Tests use it to commit, revert and push beside tagpin.
#[derive(Clone)]
pub struct Person {
    pub work: PathBuf,
}

impl Person {
    /// An empty working copy whose remote is `origin`.
    pub fn new(world: &World, origin: &str) -> Self {
        let work = world.folder(&[]);
        git(&work, &["init", "-q", "-b", "main"]);
        git(&work, &["remote", "add", "origin", origin]);
        Self { work }
    }

    pub fn git(&self, args: &[&str]) -> String {
        git(&self.work, args)
    }

    /// Moves to where `branch` stands on the remote, or stays if there is no such branch.
    pub fn checkout(&self, branch: &str) {
        self.git(&["fetch", "-q", "--prune", "origin"]);
        let upstream = format!("origin/{branch}");
        if !self.git(&["branch", "-r", "--list", &upstream]).is_empty() {
            self.git(&["checkout", "-q", "-f", "-B", branch, &upstream]);
        }
    }

    /// Writes these files on top of `main`, pushes, and gives the commit's id.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        self.commit_on("main", files)
    }

    /// As [`Self::commit`], on any branch.
    pub fn commit_on(&self, branch: &str, files: &[(&str, &str)]) -> String {
        self.checkout(branch);
        write_files(&self.work, files);
        self.git(&["add", "-A"]);
        self.push_staged(branch)
    }

    /// Commits what is staged, pushes it to `branch`, and gives the commit's id.
    pub fn push_staged(&self, branch: &str) -> String {
        self.git(&["commit", "-q", "--allow-empty", "-m", "Edit by hand"]);
        self.git(&["push", "-q", "origin", &format!("HEAD:refs/heads/{branch}")]);
        self.git(&["rev-parse", "HEAD"]).trim().into()
    }

    /// Reverts the newest commit of `main`, and pushes.
    pub fn revert_tip(&self) {
        self.checkout("main");
        self.git(&["revert", "--no-edit", "HEAD"]);
        self.git(&["push", "-q", "origin", "HEAD:main"]);
    }
}
