//! Reaching, reading and pushing to git remotes.

mod access;
mod cache;
mod faults;
mod gitea;
mod signing;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::{Value, json};

use crate::support::fake_registry::FakeRegistry;
use crate::support::git_server::{Ask, Remote, git, git_command};
use crate::support::process::succeed;
use crate::support::world::{World, deployment, write_files};

const APP: &str = "ghcr.io/acme/app:stable";

/// A registry that holds [`APP`], and a manifest that names it.
struct Lab {
    registry: FakeRegistry,
    world: World,
}

impl Lab {
    fn new() -> Self {
        let lab = Self {
            registry: FakeRegistry::start(),
            world: World::new(),
        };
        lab.release("first");
        lab
    }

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

    fn remote(&self) -> Remote {
        Remote::new(&self.world, &[("web.yaml", &deployment(APP))])
    }

    fn config(&self, repository: Value) -> String {
        self.config_with(repository, json!({}))
    }

    fn config_with(&self, mut repository: Value, mut settings: Value) -> String {
        repository["name"] = "fleet".into();
        settings["repositories"] = json!([repository]);
        settings["registries"] = json!([self.registry.entry()]);
        self.world.config(settings)
    }

    /// Releases a new image, and expects one pass to pin it and leave the remote sound.
    #[track_caller]
    fn follows(&self, config: &str, remote: &Remote, content: &str) {
        self.release(content);
        self.world.once(config).exits(0);
        assert_eq!(remote.read("web.yaml"), self.pinned(), "{content}");
        remote.git(&["fsck", "--strict"]);
    }
}

#[test]
fn only_a_new_commit_by_somebody_else_is_downloaded_and_only_what_it_changed() {
    let lab = Lab::new();
    let noise: String = (0..20_000u64)
        .map(|n| format!("{:x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
        .collect();
    let remote = Remote::new(
        &lab.world,
        &[("web.yaml", &deployment(APP)), ("noise.txt", &noise)],
    );
    let config = lab.config(json!({"url": remote.url}));
    lab.follows(&config, &remote, "one");
    let (downloads, bytes) = (remote.count(Ask::Download), remote.downloaded());
    lab.follows(&config, &remote, "two");
    lab.world.once(&config).exits(0);
    assert_eq!(
        (remote.count(Ask::Download), remote.pushes()),
        (downloads, 2)
    );

    remote.commit(&[("notes.txt", "hello")]);
    lab.follows(&config, &remote, "three");
    assert!(
        remote.downloaded() - bytes < bytes / 10,
        "{} after {bytes}",
        remote.downloaded()
    );
}

#[test]
fn a_commit_that_arrives_during_the_push_is_kept() {
    let lab = Lab::new();
    let remote = lab.remote();
    remote.before_push(|person| drop(person.commit(&[("notes.txt", "mine")])));
    lab.follows(&lab.config(json!({"url": remote.url})), &remote, "one");
    assert_eq!(
        (remote.read("notes.txt").as_str(), remote.commits()),
        ("mine", 3)
    );
}

#[test]
fn a_branch_that_is_rewound_during_the_push_stays_rewound() {
    let lab = Lab::new();
    let remote = lab.remote();
    remote.commit(&[("mistake.txt", "")]);
    remote.before_push(|person| drop(person.git(&["push", "-q", "-f", "origin", "HEAD~:main"])));
    lab.follows(&lab.config(json!({"url": remote.url})), &remote, "one");
    assert_eq!(
        remote.git(&["ls-tree", "--name-only", "main"]),
        "web.yaml\n"
    );
}

#[test]
fn rewritten_history_is_followed() {
    let lab = Lab::new();
    let remote = lab.remote();
    let config = lab.config(json!({"url": remote.url}));
    lab.follows(&config, &remote, "one");
    remote
        .person
        .git(&["commit", "-q", "--amend", "-m", "Start again"]);
    remote
        .person
        .git(&["push", "-q", "-f", "origin", "HEAD:main"]);
    remote.git(&["gc", "-q", "--prune=now"]);
    lab.follows(&config, &remote, "one");
    assert_eq!(
        (
            remote.commits(),
            remote.git(&["log", "--format=%s", "main~"]).as_str()
        ),
        (2, "Start again\n")
    );
}

#[test]
fn a_refusal_shows_the_servers_words_without_their_colours() {
    let lab = Lab::new();
    let remote = lab.remote();
    remote.refuse_pushes("\x1b[31mfrozen\x1b[0m until Monday");
    lab.world
        .once(&lab.config(json!({"url": remote.url})))
        .exits(1)
        .says("frozen until Monday");
    assert_eq!((remote.pushes(), remote.commits()), (1, 1));
}

#[test]
fn an_empty_repository_and_missing_branches_are_named() {
    let lab = Lab::new();
    for by_path in [false, true] {
        let remote = Remote::empty(&lab.world);
        let url = if by_path {
            remote.bare.to_str().unwrap()
        } else {
            &remote.url
        };
        let (default, live) = (
            lab.config(json!({"url": url})),
            lab.config(json!({"url": url, "branch": "env/live"})),
        );
        lab.world.once(&default).exits(1).says("is empty");

        remote.commit_on("env/live", &[("web.yaml", &deployment(APP))]);
        lab.world.once(&default).exits(1).says("set `branch`");
        lab.world.once(&live).exits(0);
        assert_eq!(remote.git(&["show", "env/live:web.yaml"]), lab.pinned());

        remote.git(&["branch", "-m", "env/live", "other"]);
        lab.world.once(&live).exits(1).says("has no branch");
        assert_eq!(
            remote.git(&["branch", "--format=%(refname:short)"]),
            "other\n"
        );
    }
}

#[test]
fn a_local_repository_is_reached_by_path_or_file_url() {
    let lab = Lab::new();
    let remote = lab.remote();
    let folder = remote.bare.parent().unwrap().file_name().unwrap().display();
    for url in [
        format!("file://{}", remote.bare.display()),
        format!("../{folder}/fleet.git"),
    ] {
        let config = lab.config(json!({"url": url}));
        lab.follows(&config, &remote, &url);
        remote.commit(&[("notes.txt", &url)]);
        remote.git(&["gc", "-q"]);
        lab.follows(&config, &remote, &format!("after {url}"));
    }
    assert_eq!(remote.commits(), 7);
    lab.world
        .once(&lab.config(json!({"url": "nowhere.git"})))
        .exits(1)
        .says("nowhere.git");
}

#[test]
fn a_branch_that_is_checked_out_is_not_moved_under_its_work_tree() {
    let lab = Lab::new();
    let remote = lab.remote();
    let linked = lab.world.folder(&[]);
    remote.git(&["worktree", "add", "-q", linked.to_str().unwrap(), "main"]);
    for url in [&remote.work, &remote.bare] {
        lab.world
            .once(&lab.config(json!({"url": url})))
            .exits(1)
            .says("checked out");
        assert_eq!(git(url, &["rev-list", "--count", "main"]), "1\n");
    }
}

#[test]
fn the_users_git_config_changes_nothing() {
    let lab = Lab::new();
    let remote = lab.remote();
    let settings =
        "[user]\nname = Me\n[core]\nautocrlf = true\n[url \"/nowhere\"]\ninsteadOf = http\n[broken";
    write_files(
        lab.world.env["HOME"].as_ref(),
        &[(".gitconfig", settings), (".config/git/config", settings)],
    );
    lab.follows(&lab.config(json!({"url": remote.url})), &remote, "one");
    assert_eq!(
        remote.git(&["log", "-1", "--format=%an %cn <%ce>"]),
        "tagpin tagpin <tagpin@localhost>\n"
    );
}

#[test]
fn another_branch_whose_name_is_not_utf8_is_passed_over() {
    let lab = Lab::new();
    let remote = lab.remote();
    succeed(
        git_command(&remote.bare)
            .arg("branch")
            .arg(OsStr::from_bytes(b"caf\xe9")),
    );
    lab.follows(&lab.config(json!({"url": remote.url})), &remote, "one");
}

#[test]
fn a_new_tip_is_built_on_even_if_its_tree_is_already_cached() {
    let lab = Lab::new();
    let remote = lab.remote();
    let config = lab.config(json!({"url": remote.url}));
    lab.follows(&config, &remote, "one");
    remote.commit(&[("notes.txt", "oops")]);
    remote.revert_tip();
    let theirs = remote.tip();
    lab.follows(&config, &remote, "two");
    assert_eq!(remote.git(&["rev-parse", "main~"]).trim(), theirs);
}
