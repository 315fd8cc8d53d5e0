//! How forges are spoken to: paging, rate limits, lost answers and credentials.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::support::fake_forges::{Fake, Fault, Forge, Kind, STRANGER, State};
use crate::support::fake_registry::FakeRegistry;
use crate::support::fleet::APP;
use crate::support::gitea::Project;
use crate::support::process::{Process, until};
use crate::support::world::{Ran, World, deployment};

const FAKES: [Kind; 2] = [Kind::GitHub, Kind::GitLab];

/// An image that has moved on from the one in git.
struct Scene {
    registry: FakeRegistry,
    manifest: String,
    pull_request: Value,
    world: World,
}

impl Scene {
    fn new() -> Self {
        let registry = FakeRegistry::start();
        let manifest = deployment(&format!(
            "{APP}@{}",
            registry.push("acme/app", "stable", "first")
        ));
        let scene = Self {
            registry,
            manifest,
            pull_request: json!({}),
            world: World::new(),
        };
        scene.release("second");
        scene
    }

    fn release(&self, content: &str) -> String {
        self.registry.push("acme/app", "stable", content)
    }

    fn files(&self) -> [(&str, &str); 1] {
        [("web.yaml", &self.manifest)]
    }

    fn config(&self, repository: &Value) -> String {
        let policy =
            json!({"name": "all", "publish": "pullRequest", "pullRequest": self.pull_request});
        self.world
            .config(json!({"registries": [self.registry.entry()], "repositories": [repository], "policies": [policy]}))
    }

    fn once(&self, repository: &Value) -> Ran {
        self.world.once(&self.config(repository))
    }

    fn daemon(&self, mut repository: Value) -> Process {
        repository["schedule"] = "1s".into();
        self.world
            .start(&["run", "--config", &self.config(&repository)])
    }

    #[track_caller]
    fn until_proposed(&self, forge: &dyn Forge, content: &str) {
        let digest = self.release(content);
        until(content, || {
            forge
                .open_pulls()
                .iter()
                .any(|pull| pull.body.contains(&digest))
        });
    }
}

fn pulls_path(kind: Kind) -> &'static str {
    if kind == Kind::GitLab {
        "/merge_requests"
    } else {
        "/pulls"
    }
}

#[test]
fn a_refusal_under_500_newer_pull_requests_is_found_and_later_listings_take_one_page() {
    for kind in FAKES {
        let scene = Scene::new();
        let forge = Fake::start(kind, &scene.world, &scene.files());
        scene.once(&forge.entry()).exits(0);
        forge.close(1);
        forge.add_closed(500);
        assert_eq!(scene.once(&forge.entry()).exits(0).outcomes(), ["held"]);

        let listing = format!("GET {}", pulls_path(kind));
        let counts = || {
            (
                forge.front().count(&listing),
                forge.front().count("GET /user"),
            )
        };
        let (before, mut daemon) = (counts(), scene.daemon(forge.entry()));
        until("three passes have listed", || counts().1 > before.1 + 3);
        daemon.signal("TERM");
        daemon.exit_code();
        let (pages, listings) = (counts().0 - before.0, counts().1 - before.1);
        assert!(
            pages <= listings + 6,
            "{pages} pages for {listings} listings"
        );
        assert_eq!(forge.open_pulls(), []);
    }
}

#[test]
fn updating_many_takes_one_listing_and_an_idle_pass_compares_no_branch() {
    let mut scene = Scene::new();
    scene.pull_request = json!({"group": "directory"});
    scene.world.set("RUST_LOG", "debug");
    let files =
        ["a/web.yaml", "b/web.yaml", "c/web.yaml"].map(|path| (path, scene.manifest.as_str()));
    let github = Fake::start(Kind::GitHub, &scene.world, &files);
    let listings = || github.front().count("GET /pulls");
    scene.once(&github.entry()).exits(0);
    let (third, before) = (scene.release("third"), listings());
    scene.once(&github.entry()).exits(0);
    assert_eq!(listings() - before, 1);
    assert_eq!(
        github
            .open_pulls()
            .iter()
            .filter(|pull| pull.body.contains(&third))
            .count(),
        3
    );

    let (before, daemon) = (listings(), scene.daemon(github.entry()));
    until("three passes are over", || listings() > before + 3);
    assert_eq!(daemon.log().matches("with its edits").count(), 3);
    github
        .person()
        .commit(&[("a/web.yaml", &format!("# Edited.\n{}", scene.manifest))]);
    let branch = github.pulls().remove(0).branch;
    until("the branch is rebuilt", || {
        github.read(&branch, "a/web.yaml").starts_with("# Edited.")
    });
}

#[test]
fn a_listing_that_cannot_be_finished_opens_nothing() {
    let scene = Scene::new();
    let forge = Fake::start(Kind::GitHub, &scene.world, &scene.files());
    forge.front().fail("GET /pulls", 99, Fault::Status(502));
    scene
        .once(&forge.entry())
        .exits(1)
        .says("cannot list pull requests");
    assert_eq!(forge.front().writes(), 0);
    forge.front().fail("GET /pulls", 2, Fault::Status(502));
    scene.once(&forge.entry()).exits(0);
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_ends_the_asking() {
    for kind in FAKES {
        let scene = Scene::new();
        let forge = Fake::start(kind, &scene.world, &scene.files());
        forge.front().fail(" ", 99, Fault::RateLimit(600));
        scene.once(&forge.entry()).exits(1).says("rate limit");
        assert_eq!(forge.front().count(" "), 1);

        forge.front().fail(" ", 0, Fault::RateLimit(600));
        forge.front().fail("POST ", 1, Fault::RateLimit(1));
        scene.once(&forge.entry()).exits(0);
        assert_eq!(forge.open_pulls().len(), 1);
    }
}

#[test]
fn a_write_whose_answer_is_lost_is_not_made_twice() {
    for kind in [Kind::GitHub, Kind::GitLab, Kind::Gitea] {
        let scene = Scene::new();
        let forge = kind.start(&scene.world, &scene.files());
        let create = format!("POST {}", pulls_path(kind));
        forge.front().fail(&create, 1, Fault::LoseAnswer);
        scene.once(&forge.entry()).exits(0);
        assert_eq!(
            (forge.pulls().len(), forge.front().count(&create)),
            (1, 1),
            "{kind:?}"
        );

        scene.release("first");
        forge.front().fail(
            if kind == Kind::GitLab {
                "POST /notes"
            } else {
                "POST /comments"
            },
            1,
            Fault::LoseAnswer,
        );
        scene.once(&forge.entry()).exits(0);
        let pull = forge.pulls().remove(0);
        assert_eq!(
            (pull.state, pull.comments.len()),
            (State::Closed, 1),
            "{kind:?}"
        );

        scene.release("third");
        forge.front().fail(&create, 1, Fault::Status(502));
        scene.once(&forge.entry()).exits(0);
        assert_eq!(forge.open_pulls().len(), 1, "{kind:?}");
    }
}

#[test]
fn a_missing_permission_is_named_and_no_token_is_logged() {
    for (kind, permission) in [
        (Kind::GitHub, "`Pull requests: write`"),
        (Kind::GitLab, "Developer role"),
    ] {
        let mut scene = Scene::new();
        scene.world.set("RUST_LOG", "trace");
        let forge = Fake::start(kind, &scene.world, &scene.files());
        forge.front().fail("POST ", 1, Fault::Status(403));
        assert!(
            !scene
                .once(&forge.entry())
                .exits(1)
                .says(permission)
                .text()
                .contains("s3cret")
        );
    }
}

#[test]
fn an_apps_token_is_renewed_for_git_and_the_api_when_it_ages_or_is_revoked() {
    let scene = Scene::new();
    let github = Fake::start(Kind::GitHub, &scene.world, &scene.files());
    let (mut repository, issued) = (github.entry(), || {
        github.front().count("POST /access_tokens")
    });
    repository["auth"] = github.install_app(TimeDelta::hours(1));
    let daemon = scene.daemon(repository.clone());
    scene.until_proposed(&github, "third");
    assert_eq!(issued(), 1);
    github.revoke_token();
    scene.until_proposed(&github, "fourth");
    assert_eq!(issued(), 2);
    assert!(!daemon.log().contains("s3cret"));
    drop(daemon);

    github.install_app(TimeDelta::minutes(5));
    scene.release("fifth");
    scene.once(&repository).exits(0);
    assert!(issued() > 3, "a token near its end is not used again");
    assert_eq!(github.pulls().len(), 1);
}

#[test]
fn a_workflows_token_which_is_no_users_still_finds_its_own_pull_request() {
    let scene = Scene::new();
    let github = Fake::start(Kind::GitHub, &scene.world, &scene.files());
    github.install_app(TimeDelta::hours(1));
    scene.once(&github.entry()).exits(0);
    github.close(1);
    assert_eq!(scene.once(&github.entry()).exits(0).outcomes(), ["held"]);
}

#[test]
fn auto_merge_is_declined_where_no_check_would_hold_it_back() {
    for kind in [Kind::GitHub, Kind::GitLab, Kind::Gitea] {
        let mut scene = Scene::new();
        scene.pull_request = json!({"autoMerge": true});
        let forge = kind.start(&scene.world, &scene.files());
        scene.once(&forge.entry()).exits(0);
        assert!(
            matches!(&forge.pulls()[..], [pull] if pull.state == State::Open && !pull.auto_merge),
            "{kind:?}"
        );
        forge.require_check();
        scene.once(&forge.entry()).exits(0);
        let (pull, writes) = (forge.pulls().remove(0), forge.front().writes());
        assert!(pull.state == State::Open && pull.auto_merge, "{kind:?}");
        scene.once(&forge.entry()).exits(0);
        assert_eq!(forge.front().writes(), writes, "{kind:?}");
        forge.pass_check(&pull.branch);
        until("it is merged", || forge.pulls()[0].state == State::Merged);
    }
}

#[test]
fn gitlab_is_not_asked_to_merge_on_the_trial_merge_of_an_earlier_head() {
    let mut scene = Scene::new();
    let gitlab = Fake::start(Kind::GitLab, &scene.world, &scene.files());
    scene.once(&gitlab.entry()).exits(0);
    gitlab.pass_trial_merge(1);
    scene.pull_request = json!({"autoMerge": true});
    scene.release("third");
    scene.once(&gitlab.entry()).exits(0).says("no pipeline");
    assert_eq!(gitlab.pulls()[0].state, State::Open);
    gitlab.pass_trial_merge(1);
    scene.once(&gitlab.entry()).exits(0);
    assert_eq!(gitlab.pulls()[0].state, State::Merged);
}

#[test]
fn giteas_least_scopes_do_everything_beside_an_ssh_key() {
    let mut scene = Scene::new();
    scene.pull_request =
        json!({"labels": ["images"], "reviewers": [STRANGER, "nobody"], "autoMerge": true});
    let project = Project::new(&scene.world, &scene.files());
    project.api(
        "PUT",
        &format!("/collaborators/{STRANGER}"),
        json!({"permission": "write"}),
    );
    project.api(
        "POST",
        "/branch_protections",
        json!({"rule_name": "main", "required_approvals": 1}),
    );
    scene.world.set(
        "TOKEN",
        project
            .gitea
            .new_token(&["write:repository", "write:issue", "read:user"]),
    );
    scene
        .world
        .set("HOSTS", project.gitea.known_host("ed25519"));
    let repository = json!({
        "name": "fleet",
        "url": project.ssh_url,
        "auth": {"sshKey": {"file": project.gitea.ssh_key}, "knownHosts": {"env": "HOSTS"}, "token": {"env": "TOKEN"}},
        "forge": {"kind": "gitea", "api": format!("{}/api/v1", project.gitea.url)},
    });
    scene.once(&repository).exits(0).says("nobody");
    let pull = project.api("GET", "/pulls/1", Value::Null);
    assert_eq!(
        (
            &pull["labels"][0]["name"],
            &pull["requested_reviewers"][0]["login"]
        ),
        (&json!("images"), &json!(STRANGER))
    );

    scene.release("first");
    scene.once(&repository).exits(0);
    let events = project
        .api("GET", "/issues/1/timeline", Value::Null)
        .to_string();
    for kind in [
        "pull_scheduled_merge",
        "pull_cancel_scheduled_merge",
        "close",
        "comment",
    ] {
        assert!(events.contains(&format!("\"type\":\"{kind}\"")), "{kind}");
    }
}
