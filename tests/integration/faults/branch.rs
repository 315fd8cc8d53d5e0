//! A branch that a person shares with tagpin, and what must hold of it after any fault.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::support::fleet::APP;
use crate::support::git_server::{Person, git, git_command};
use crate::support::process::until;
use crate::support::world::deployment;

/// The branch `main`, whose `web.yaml` follows one image. It remembers what the person has written
/// there, so that a test can check that tagpin lost none of it.
pub struct Branch {
    /// The image in `web.yaml`. It is [`APP`] unless the test sets another.
    pub image: &'static str,
    bare: PathBuf,
    person: Person,
    /// The lines that the person has added to `web.yaml`.
    notes: String,
    /// The ids of the person's commits.
    commits: Vec<String>,
}

/// A manifest in which [`APP`] is pinned to this digest.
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
        let note = format!("# note {}\n", self.notes.lines().count());
        until("the person's push is taken", || self.try_to_push(&note));
        self.notes += &note;
        let commit = self.person.git(&["rev-parse", "HEAD"]);
        self.commits.push(commit.trim().into());
    }

    /// Commits a line at the end of `web.yaml`. Gives `true` if the remote took the push.
    fn try_to_push(&self, note: &str) -> bool {
        let person = &self.person;
        person.checkout("main");
        let path = person.work.join("web.yaml");
        let mut file = File::options().append(true).open(path).unwrap();
        file.write_all(note.as_bytes()).unwrap();
        person.git(&["commit", "-qam", "Edit by hand"]);
        let mut push = git_command(&person.work);
        push.args(["push", "-q", "origin", "HEAD:main"]);
        push.output().unwrap().status.success()
    }

    /// The person replaces all history with one commit, by force.
    pub fn squash(&mut self) {
        let person = &self.person;
        person.checkout("main");
        let root = person.git(&["commit-tree", "-m", "Start afresh", "HEAD^{tree}"]);
        let root = root.trim();
        person.git(&["push", "-qf", "origin", &format!("{root}:refs/heads/main")]);
        self.commits = vec![root.into()];
    }

    /// The text of a file such as `main:web.yaml`, which is empty if the file is not there.
    pub fn show(&self, file: &str) -> String {
        let output = git_command(&self.bare).args(["show", file]).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    /// Whether `web.yaml` has this digest, and all that the person wrote.
    pub fn is_pinned_to(&self, digest: &str) -> bool {
        let expected = deployment(&format!("{}@{digest}", self.image)) + &self.notes;
        self.show("main:web.yaml") == expected
    }

    /// Checks that the remote passes `git fsck`, that the person's commits are there, and that only
    /// `released` digests were written: at most once each, and in that order.
    #[track_caller]
    pub fn assert_history_is_sound(&self, released: &[String], case: &str) {
        git(&self.bare, &["fsck", "--strict"]);
        let oldest_first = [
            "log",
            "--reverse",
            "--patch",
            "--format=%H",
            "main",
            "--",
            "web.yaml",
        ];
        let log = git(&self.bare, &oldest_first);
        for commit in &self.commits {
            assert!(
                log.contains(commit),
                "{case}: the person's {commit} is lost"
            );
        }
        let written = log
            .lines()
            .filter(|line| line.starts_with('+') && line.contains("image:"));
        // Each search goes on from the last match, so a repeated or earlier digest is not found.
        let mut later_digests = released.iter();
        for line in written {
            let is_later = later_digests.any(|digest| line.contains(digest));
            assert!(is_later, "{case}: wrong, repeated or out of order: {line}");
        }
    }
}
