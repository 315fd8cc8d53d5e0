//! A branch that a person shares with tagpin, and what must hold of it after any fault.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::support::fleet::APP;
use crate::support::git_server::{Person, git, git_command};
use crate::support::process::until;
use crate::support::world::deployment;

/// `main`, whose `web.yaml` follows one image.
pub struct Branch {
    /// [`APP`], unless it is changed.
    pub image: &'static str,
    bare: PathBuf,
    person: Person,
    /// The lines that the person has added to that same file.
    notes: String,
    /// The person's commits.
    commits: Vec<String>,
}

pub fn pinned(digest: &str) -> String {
    deployment(&format!("{APP}@{digest}"))
}

impl Branch {
    pub fn new(bare: &Path, person: &Person) -> Self {
        Self {
            image: APP,
            bare: bare.into(),
            person: person.clone(),
            notes: String::new(),
            commits: Vec::new(),
        }
    }

    /// The person adds a line, and tries again if somebody else pushed first.
    pub fn edit(&mut self) {
        let (person, note) = (
            &self.person,
            format!("# note {}\n", self.notes.lines().count()),
        );
        until("the person's push is taken", || {
            person.checkout("main");
            let mut file = std::fs::File::options()
                .append(true)
                .open(person.work.join("web.yaml"))
                .unwrap();
            file.write_all(note.as_bytes()).unwrap();
            person.git(&["commit", "-qam", "Edit by hand"]);
            git_command(&person.work)
                .args(["push", "-q", "origin", "HEAD:main"])
                .output()
                .unwrap()
                .status
                .success()
        });
        self.notes += &note;
        self.commits
            .push(person.git(&["rev-parse", "HEAD"]).trim().into());
    }

    /// The person replaces all history with one commit, by force.
    pub fn squash(&mut self) {
        self.person.checkout("main");
        let root = self
            .person
            .git(&["commit-tree", "-m", "Start afresh", "HEAD^{tree}"])
            .trim()
            .to_owned();
        self.person
            .git(&["push", "-qf", "origin", &format!("{root}:refs/heads/main")]);
        self.commits = vec![root];
    }

    /// A file such as `main:web.yaml`, or nothing if it is not there.
    pub fn show(&self, file: &str) -> String {
        String::from_utf8(
            git_command(&self.bare)
                .args(["show", file])
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    }

    /// Whether it has this digest, and all that the person wrote.
    pub fn holds(&self, digest: &str) -> bool {
        self.show("main:web.yaml") == deployment(&format!("{}@{digest}", self.image)) + &self.notes
    }

    /// The remote is sound, the person's commits are there, and only `released` digests were written: once each,
    /// and in that order.
    #[track_caller]
    pub fn audit(&self, released: &[String], case: &str) {
        git(&self.bare, &["fsck", "--strict"]);
        let log = git(
            &self.bare,
            &[
                "log",
                "--reverse",
                "--patch",
                "--format=%H",
                "main",
                "--",
                "web.yaml",
            ],
        );
        for commit in &self.commits {
            assert!(
                log.contains(commit),
                "{case}: the person's {commit} is lost"
            );
        }
        let mut later = released.iter();
        for line in log
            .lines()
            .filter(|line| line.starts_with('+') && line.contains("image:"))
        {
            assert!(
                later.any(|digest| line.contains(digest)),
                "{case}: wrong, repeated or out of order: {line}"
            );
        }
    }
}
