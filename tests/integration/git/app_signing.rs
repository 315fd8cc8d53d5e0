//! Tests `commit.signWithApp` against the fake of GitHub, which keeps its objects in real git.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::GitSetup;
use crate::support::fake_forges::{Fake, Fault, Forge, Kind, ObjectFault};
use crate::support::git_server::{Ask, Fault as GitFault, git_command};
use crate::support::process::succeed;
use crate::support::world::{Ran, deployment};

/// A repository on GitHub whose `web.yaml` has an update, and an App that has its commits signed.
struct AppSetup {
    github: Fake,
    repository: Value,
    policy: Value,
    git: GitSetup,
}

impl AppSetup {
    fn new() -> Self {
        let git = GitSetup::new();
        let github = Fake::start(Kind::GitHub, &git.world, &[("web.yaml", &git.pinned())]);
        let mut repository = github.entry();
        repository["auth"] = github.install_app(TimeDelta::hours(1));
        repository["commit"] = json!({"signWithApp": true});
        git.release("second");
        Self {
            github,
            repository,
            policy: json!({"name": "all"}),
            git,
        }
    }

    /// Runs a pass with an empty cache.
    fn once(&self) -> Ran {
        let settings = json!({"policies": [self.policy]});
        let config = self.git.config_with(self.repository.clone(), settings);
        self.git.world.once(&config)
    }

    /// Adds `count` files that each pin an image of their own, which has an update.
    fn add_images(&self, count: usize) {
        let mut files = Vec::new();
        for number in 0..count {
            let name = format!("acme/other-{number}");
            let old = self
                .git
                .registry
                .push(&name, "stable", &format!("old {name}"));
            self.git
                .registry
                .push(&name, "stable", &format!("new {name}"));
            let manifest = deployment(&format!("ghcr.io/{name}:stable@{old}"));
            files.push((format!("apps/{number}/web.yaml"), manifest));
        }
        let files = files
            .iter()
            .map(|(path, text)| (path.as_str(), text.as_str()));
        self.github.remote.commit(&Vec::from_iter(files));
    }

    /// Counts the commits of a range, each of which GitHub must have signed for the App.
    #[track_caller]
    fn signed_commits(&self, range: &str) -> usize {
        let remote = &self.github.remote;
        remote.git(&["fsck", "--strict"]);
        let ids = remote.git(&["rev-list", range]);
        for id in ids.lines() {
            let commit = remote.git(&["cat-file", "commit", id]);
            for part in [
                "\nauthor tagpin-bot[bot] ",
                "\ngpgsig ",
                "\nTagpin-Update: ",
            ] {
                assert!(commit.contains(part), "{commit}");
            }
        }
        ids.lines().count()
    }

    fn refs(&self) -> String {
        self.github.remote.git(&["for-each-ref"])
    }
}

#[test]
fn pushed_commits_are_signed_and_keep_modes_and_encodings() {
    let mut setup = AppSetup::new();
    setup.repository["commit"]["message"] = "chore: {{ subject }}".into();
    setup.add_images(2);
    let remote = &setup.github.remote;
    let as_utf16 = |text: &str| -> Vec<u8> {
        let with_mark = format!("\u{feff}{text}");
        with_mark
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    let web = remote.read("web.yaml");
    std::fs::write(remote.work.join("wide.yaml"), as_utf16(&web)).unwrap();
    std::fs::write(remote.work.join("dos é.yaml"), web.replace('\n', "\r\n")).unwrap();
    std::fs::set_permissions(remote.work.join("web.yaml"), Permissions::from_mode(0o755)).unwrap();
    remote.person.git(&["add", "-A"]);
    let before = remote.push_staged("main");

    let config = setup.git.config(setup.repository.clone());
    let ran = setup
        .git
        .world
        .tagpin(&["run", "--once", "--config", &config]);
    ran.exits(0).says(&format!("pushed   {:.7}", remote.tip()));
    assert_eq!(setup.signed_commits(&format!("{before}..main")), 3);
    assert!(
        remote
            .git(&["ls-tree", "main", "web.yaml"])
            .starts_with("100755")
    );
    let pinned = setup.git.pinned();
    assert_eq!(remote.read("web.yaml"), pinned);
    assert_eq!(remote.read("dos é.yaml"), pinned.replace('\n', "\r\n"));
    remote.checkout("main");
    assert_eq!(
        std::fs::read(remote.work.join("wide.yaml")).unwrap(),
        as_utf16(&pinned)
    );
    assert_eq!(setup.github.front().count("POST /git/trees"), 3);

    let refs = setup.refs();
    setup.once().exits(0);
    assert_eq!(setup.refs(), refs);
    assert_eq!(setup.github.front().count("POST /git/commits"), 3);
}

#[test]
fn an_app_pushes_its_own_commits_unless_it_is_told_otherwise() {
    let mut setup = AppSetup::new();
    setup.repository["commit"] = json!({"author": "Bot <bot@example.com>"});
    setup.once().exits(0);
    assert_eq!(setup.github.remote.read("web.yaml"), setup.git.pinned());
    assert_eq!(setup.github.front().count("POST /git/commits"), 0);
}

#[test]
fn a_person_who_pushes_during_the_signing_keeps_their_commit() {
    let setup = AppSetup::new();
    let remote = &setup.github.remote;
    remote.before_push(|person| {
        person.commit(&[("notes.txt", "mine")]);
    });
    setup.once().exits(0);
    assert_eq!(remote.read("notes.txt"), "mine");
    assert_eq!(remote.read("web.yaml"), setup.git.pinned());
    assert_eq!(remote.commits(), 3);
    assert_eq!(setup.signed_commits("main~..main"), 1);
}

#[test]
fn the_history_tells_the_apps_commits_from_a_rollback_that_github_committed() {
    let setup = AppSetup::new();
    let remote = &setup.github.remote;
    setup.once().exits(0);
    let good = setup.git.pinned();
    let message = remote.git(&["log", "-1", "--format=%B"]);
    // The tag returns twice. If the App counted as a person, the second return would be held.
    for release in ["bad", "second", "bad"] {
        setup.git.release(release);
        setup.once().exits(0);
        assert_eq!(remote.read("web.yaml"), setup.git.pinned(), "{release}");
    }

    // A person goes back by a pull request that GitHub squashes, and that quotes our message.
    remote.checkout("main");
    std::fs::write(remote.work.join("web.yaml"), &good).unwrap();
    let mut commit = git_command(&remote.work);
    commit.env("GIT_COMMITTER_NAME", "GitHub");
    commit.env("GIT_COMMITTER_EMAIL", "noreply@github.com");
    succeed(commit.args(["commit", "-qam", &message]));
    remote.person.git(&["push", "-q", "origin", "main"]);
    assert_eq!(setup.once().exits(0).outcomes(), ["held"]);
    assert_eq!(remote.read("web.yaml"), good);
}

#[test]
fn a_pull_request_is_rebuilt_until_a_person_commits_to_it() {
    let mut setup = AppSetup::new();
    setup.policy["publish"] = "pullRequest".into();
    setup.once().exits(0);
    let branch = setup.github.pulls().remove(0).branch;
    setup.git.release("third");
    setup.once().exits(0);
    assert_eq!(setup.signed_commits(&format!("main..{branch}")), 1);
    assert_eq!(setup.github.read(&branch, "web.yaml"), setup.git.pinned());
    let refs = setup.refs();
    setup.once().exits(0);
    assert_eq!(setup.refs(), refs);

    let theirs = setup
        .github
        .remote
        .commit_on(&branch, &[("notes.txt", "mine")]);
    setup.git.release("fourth");
    setup.once().exits(0);
    assert_eq!(setup.signed_commits(&format!("{theirs}..{branch}")), 1);
    assert_eq!(setup.github.read(&branch, "notes.txt"), "mine");
    assert_eq!(setup.github.read(&branch, "web.yaml"), setup.git.pinned());
    assert_eq!(setup.github.pulls().len(), 1);
}

#[test]
fn a_commit_that_is_not_what_was_asked_for_is_never_pushed() {
    let setup = AppSetup::new();
    let tip = setup.github.remote.tip();
    for (fault, words) in [
        (
            ObjectFault::Unsigned,
            "did not verify the commit that it made (unsigned)",
        ),
        (ObjectFault::AltersFiles, "another tree"),
        (ObjectFault::SwapsTree, "another tree"),
        (ObjectFault::DropsParent, "another parent"),
        (ObjectFault::DropsTrailers, "another message"),
        (ObjectFault::GivesWrongId, "does not fit that id"),
    ] {
        setup.github.set_object_fault(fault);
        setup.once().exits(1).says(words);
        assert_eq!(setup.github.remote.tip(), tip, "{fault:?}");
    }
}

#[test]
fn a_pass_that_ends_at_any_write_leaves_nothing_behind() {
    let setup = AppSetup::new();
    let remote = &setup.github.remote;
    let front = setup.github.front();
    let refs = setup.refs();
    for (request, fault, words) in [
        (
            "POST /git/trees",
            Fault::Status(403),
            "needs `Contents: write` on",
        ),
        (
            "POST /git/trees",
            Fault::LoseAnswer,
            "cannot make a signed commit",
        ),
        (
            "POST /git/commits",
            Fault::LoseAnswer,
            "cannot make a signed commit",
        ),
        ("POST /git/commits", Fault::RateLimit(600), "rate limit"),
    ] {
        front.fail(request, 99, fault.clone());
        setup.once().exits(1).says(words);
        assert_eq!(setup.refs(), refs);
        front.fail(request, 0, fault);
    }
    remote.fail(Ask::Push, 99, GitFault::Status(500, String::new()));
    setup.once().exits(1);
    assert_eq!(setup.refs(), refs);

    front.fail("POST /git/trees", 1, Fault::RateLimit(1));
    front.fail("POST /git/commits", 1, Fault::LoseAnswer);
    remote.fail(Ask::Push, 1, GitFault::LoseAnswer);
    setup.once().exits(0);
    assert_eq!(remote.commits(), 2);
    assert_eq!(setup.signed_commits("main~..main"), 1);
}

#[test]
fn a_restricted_path_holds_up_no_other_image() {
    let setup = AppSetup::new();
    setup.add_images(2);
    let before = setup.github.remote.tip();
    let fault = ObjectFault::RestrictedPath("apps/1/web.yaml");
    setup.github.set_object_fault(fault);
    setup.once().exits(1).says("File path is restricted");
    assert_eq!(setup.signed_commits(&format!("{before}..main")), 2);
    assert_eq!(setup.github.remote.read("web.yaml"), setup.git.pinned());
}

#[test]
fn a_pass_signs_no_more_commits_than_the_hourly_limit_can_bear() {
    let setup = AppSetup::new();
    setup.add_images(21);
    let range = format!("{}..main", setup.github.remote.tip());
    setup.once().exits(0).says("maxChanges");
    assert_eq!(setup.signed_commits(&range), 20);
    setup.once().exits(0);
    assert_eq!(setup.signed_commits(&range), 22);
}
