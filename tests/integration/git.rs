//! Tests how tagpin reads from and pushes to git remotes.
//!
//! This file has the shared [`GitSetup`] and tests branches and history. [`access`] tests
//! credentials and transport, [`cache`] the local copy, [`faults`] a failing server, [`gitea`] a
//! real server over HTTP and SSH, [`servers`] those that differ from git's own, and
//! [`push_options`] that key. [`signing`], [`openpgp`] and [`app_signing`] test signed commits.

mod access;
mod app_signing;
mod cache;
mod faults;
mod gitea;
mod openpgp;
mod push_options;
mod servers;
mod signing;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::{Value, json};

use crate::support::fake_registry::FakeRegistry;
use crate::support::git_server::{Ask, Remote, git, git_command};
use crate::support::process::succeed;
use crate::support::world::{World, deployment, write_files};

const APP: &str = "ghcr.io/acme/app:stable";

/// A registry that holds [`APP`], and a world to run the binary in. Each test adds the remote and
/// the config that it needs.
struct GitSetup {
    registry: FakeRegistry,
    world: World,
}

impl GitSetup {
    fn new() -> Self {
        let setup = Self {
            registry: FakeRegistry::start(),
            world: World::new(),
        };
        setup.release("first");
        setup
    }

    /// Moves the tag to an image with this content.
    fn release(&self, content: &str) {
        self.registry.push("acme/app", "stable", content);
    }

    /// The manifest, as it should be after a pass.
    fn pinned(&self) -> String {
        deployment(&format!(
            "{APP}@{}",
            self.registry.digest("acme/app", "stable")
        ))
    }

    /// A new remote whose `web.yaml` names the image with no digest.
    fn remote(&self) -> Remote {
        Remote::new(&self.world, &[("web.yaml", &deployment(APP))])
    }

    /// A config file with this one repository entry.
    fn config(&self, repository: Value) -> String {
        self.config_with(repository, json!({}))
    }

    /// As [`Self::config`], with more top-level `settings`.
    fn config_with(&self, mut repository: Value, mut settings: Value) -> String {
        repository["name"] = "fleet".into();
        settings["repositories"] = json!([repository]);
        settings["registries"] = json!([self.registry.entry()]);
        self.world.config(settings)
    }

    /// Releases a new image, and expects one pass to pin it and leave the remote sound.
    #[track_caller]
    fn release_and_expect_pin(&self, config: &str, remote: &Remote, content: &str) {
        self.release(content);
        self.world.once(config).exits(0);
        assert_eq!(remote.read("web.yaml"), self.pinned(), "{content}");
        remote.git(&["fsck", "--strict"]);
    }
}

#[test]
fn only_a_new_commit_by_somebody_else_is_downloaded_and_only_what_it_changed() {
    let setup = GitSetup::new();
    // A large file that compresses badly, so that a second download of it would show.
    let noise: String = (0..20_000u64)
        .map(|n| format!("{:x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
        .collect();
    let remote = Remote::new(
        &setup.world,
        &[("web.yaml", &deployment(APP)), ("noise.txt", &noise)],
    );
    let config = setup.config(json!({"url": remote.url}));
    setup.release_and_expect_pin(&config, &remote, "one");
    let downloads = remote.count(Ask::Download);
    let bytes = remote.downloaded();
    setup.release_and_expect_pin(&config, &remote, "two");
    setup.world.once(&config).exits(0);
    assert_eq!(remote.count(Ask::Download), downloads);
    assert_eq!(remote.pushes(), 2);

    remote.commit(&[("notes.txt", "hello")]);
    setup.release_and_expect_pin(&config, &remote, "three");
    assert!(
        remote.downloaded() - bytes < bytes / 10,
        "{} after {bytes}",
        remote.downloaded()
    );
}

#[test]
fn a_commit_that_arrives_during_the_push_is_kept() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    remote.before_push(|person| {
        person.commit(&[("notes.txt", "mine")]);
    });
    let config = setup.config(json!({"url": remote.url}));
    setup.release_and_expect_pin(&config, &remote, "one");
    assert_eq!(remote.read("notes.txt"), "mine");
    assert_eq!(remote.commits(), 3);
}

#[test]
fn a_branch_that_is_rewound_during_the_push_stays_rewound() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    remote.commit(&[("mistake.txt", "")]);
    remote.before_push(|person| {
        person.git(&["push", "-q", "-f", "origin", "HEAD~:main"]);
    });
    let config = setup.config(json!({"url": remote.url}));
    setup.release_and_expect_pin(&config, &remote, "one");
    assert_eq!(
        remote.git(&["ls-tree", "--name-only", "main"]),
        "web.yaml\n"
    );
}

#[test]
fn rewritten_history_is_followed() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    let config = setup.config(json!({"url": remote.url}));
    setup.release_and_expect_pin(&config, &remote, "one");
    remote
        .person
        .git(&["commit", "-q", "--amend", "-m", "Start again"]);
    remote
        .person
        .git(&["push", "-q", "-f", "origin", "HEAD:main"]);
    remote.git(&["gc", "-q", "--prune=now"]);
    setup.release_and_expect_pin(&config, &remote, "one");
    assert_eq!(remote.commits(), 2);
    assert_eq!(
        remote.git(&["log", "--format=%s", "main~"]),
        "Start again\n"
    );
}

#[test]
fn a_refusal_shows_the_servers_words_without_their_colours() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    remote.refuse_pushes("\x1b[31mfrozen\x1b[0m until Monday");
    let config = setup.config(json!({"url": remote.url}));
    setup
        .world
        .once(&config)
        .exits(1)
        .says("frozen until Monday");
    assert_eq!(remote.pushes(), 1);
    assert_eq!(remote.commits(), 1);
}

#[test]
fn an_empty_repository_and_missing_branches_are_named() {
    let setup = GitSetup::new();
    for by_path in [false, true] {
        let remote = Remote::empty(&setup.world);
        let url = if by_path {
            remote.bare.to_str().unwrap()
        } else {
            &remote.url
        };
        let default = setup.config(json!({"url": url}));
        let live = setup.config(json!({"url": url, "branch": "env/live"}));
        setup.world.once(&default).exits(1).says("is empty");

        remote.commit_on("env/live", &[("web.yaml", &deployment(APP))]);
        setup.world.once(&default).exits(1).says("set `branch`");
        setup.world.once(&live).exits(0);
        assert_eq!(remote.git(&["show", "env/live:web.yaml"]), setup.pinned());

        remote.git(&["branch", "-m", "env/live", "other"]);
        setup.world.once(&live).exits(1).says("has no branch");
        assert_eq!(
            remote.git(&["branch", "--format=%(refname:short)"]),
            "other\n"
        );
    }
}

#[test]
fn a_local_repository_is_reached_by_path_or_file_url() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    let folder = remote.bare.parent().unwrap().file_name().unwrap().display();
    for url in [
        format!("file://{}", remote.bare.display()),
        format!("../{folder}/fleet.git"),
    ] {
        let config = setup.config(json!({"url": url}));
        setup.release_and_expect_pin(&config, &remote, &url);
        remote.commit(&[("notes.txt", &url)]);
        remote.git(&["gc", "-q"]);
        setup.release_and_expect_pin(&config, &remote, &format!("after {url}"));
    }
    assert_eq!(remote.commits(), 7);
    let config = setup.config(json!({"url": "nowhere.git"}));
    setup.world.once(&config).exits(1).says("nowhere.git");
}

#[test]
fn a_branch_that_is_checked_out_is_not_moved_under_its_work_tree() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    let linked = setup.world.folder(&[]);
    remote.git(&["worktree", "add", "-q", linked.to_str().unwrap(), "main"]);
    for url in [&remote.work, &remote.bare] {
        let config = setup.config(json!({"url": url}));
        setup.world.once(&config).exits(1).says("checked out");
        assert_eq!(git(url, &["rev-list", "--count", "main"]), "1\n");
    }
}

#[test]
fn the_users_git_config_changes_nothing() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    let settings =
        "[user]\nname = Me\n[core]\nautocrlf = true\n[url \"/nowhere\"]\ninsteadOf = http\n[broken";
    write_files(
        setup.world.env["HOME"].as_ref(),
        &[(".gitconfig", settings), (".config/git/config", settings)],
    );
    let config = setup.config(json!({"url": remote.url}));
    setup.release_and_expect_pin(&config, &remote, "one");
    assert_eq!(
        remote.git(&["log", "-1", "--format=%an %cn <%ce>"]),
        "tagpin tagpin <tagpin@localhost>\n"
    );
}

#[test]
fn another_branch_whose_name_is_not_utf8_is_passed_over() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    succeed(
        git_command(&remote.bare)
            .arg("branch")
            .arg(OsStr::from_bytes(b"caf\xe9")),
    );
    let config = setup.config(json!({"url": remote.url}));
    setup.release_and_expect_pin(&config, &remote, "one");
}

#[test]
fn a_new_tip_is_built_on_even_if_its_tree_is_already_cached() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    let config = setup.config(json!({"url": remote.url}));
    setup.release_and_expect_pin(&config, &remote, "one");
    remote.commit(&[("notes.txt", "oops")]);
    remote.revert_tip();
    let theirs = remote.tip();
    setup.release_and_expect_pin(&config, &remote, "two");
    assert_eq!(remote.git(&["rev-parse", "main~"]).trim(), theirs);
}
