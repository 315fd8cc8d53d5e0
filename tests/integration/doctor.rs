//! Tests `tagpin doctor`, which tries every repository, registry, forge and secret of a config
//! without writing anything, and says what to fix.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::support::fake_forges::{Fake, Fault, Forge, Kind};
use crate::support::fake_registry::{Auth, Reply};
use crate::support::fleet::{APP, Fleet};
use crate::support::gitea::{Project, USER, new_ssh_key};
use crate::support::world::{Ran, deployment};

/// A set-up in which everything works, until a test breaks a part of it.
fn fleet() -> Fleet {
    let fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    fleet.registry.push("acme/app", "stable", "one");
    fleet
}

fn doctor(fleet: &Fleet) -> Ran {
    fleet
        .world
        .tagpin(&["doctor", "--config", &fleet.config(), "--format", "json"])
}

/// The status and kind of each check in the report, such as `ok registry`.
fn checks(ran: &Ran) -> Vec<String> {
    let report = ran.json();
    let checks = report["checks"].as_array().unwrap();
    let describe =
        |check: &Value| format!("{} {}", check["status"], check["kind"]).replace('"', "");
    checks.iter().map(describe).collect()
}

#[test]
fn what_works_gets_a_line_with_its_credential_and_nothing_is_written() {
    let mut fleet = fleet();
    fleet.remote.set_token("git-s3cret");
    fleet.world.set("TOKEN", "git-s3cret");
    fleet.world.set("RUST_LOG", "trace");
    fleet.repository()["auth"] = json!({"token": {"env": "TOKEN"}});
    let ran = doctor(&fleet).exits(0);
    assert_eq!(checks(&ran), ["ok repository", "ok registry"]);
    let ran = fleet
        .world
        .tagpin(&["doctor", "--config", &fleet.config()])
        .exits(0);
    let ran = ran
        .says("1 of 1 sites selected [credential: the environment variable TOKEN]")
        .says("ghcr.io");
    assert!(!ran.text().contains("s3cret"));
    assert_eq!(fleet.remote.pushes(), 0);
    assert_eq!(fleet.remote.commits(), 1);
}

#[test]
fn a_repository_that_can_only_be_read_fails_and_the_rest_is_still_tried() {
    let mut fleet = fleet();
    fleet.remote.git(&["config", "http.receivepack", "false"]);
    let gone = json!({"name": "gone", "url": fleet.remote.url.replace("fleet", "gone")});
    fleet.settings["repositories"]
        .as_array_mut()
        .unwrap()
        .push(gone);
    fleet.settings["policies"] =
        json!([{"name": "all"}, {"name": "elsewhere", "repositories": ["gone"]}]);
    let ran = doctor(&fleet)
        .exits(1)
        .says("can be read, but not pushed to")
        .says("set `auth.token`");
    assert_eq!(
        checks(&ran),
        ["failed repository", "failed repository", "ok registry"]
    );
}

#[test]
fn a_secret_of_the_daemon_that_cannot_be_read_is_a_warning() {
    let mut fleet = fleet();
    fleet.settings["webhooks"] = json!({"listen": "127.0.0.1:1", "secret": {"env": "HOOK"}});
    fleet.settings["notify"] = json!([{"kind": "slack", "url": {"env": "CHAT"}}]);
    let ran = doctor(&fleet)
        .exits(0)
        .says("webhooks.secret")
        .says("notify[0].url");
    assert_eq!(
        checks(&ran),
        [
            "ok repository",
            "ok registry",
            "warning secret",
            "warning secret"
        ]
    );
    fleet.world.set("HOOK", "s3cret");
    fleet.world.set("CHAT", "http://127.0.0.1:1/s3cret");
    let ran = doctor(&fleet).exits(0);
    assert_eq!(checks(&ran), ["ok repository", "ok registry"]);
}

#[test]
fn a_gate_that_could_not_work_is_warned_of() {
    let mut fleet = fleet();
    fleet.settings["policies"] = json!([
        {"name": "a", "signedBy": [{"key": {"file": "gone.pub"}}]},
        {"name": "b", "minAge": null},
    ]);
    let ran = doctor(&fleet)
        .exits(0)
        .says("gone.pub")
        .says("policies[1].minAge: this key has no value");
    assert_eq!(
        checks(&ran),
        ["ok repository", "ok registry", "warning secret"]
    );
}

#[test]
fn a_wrong_registry_password_fails_with_its_source() {
    let mut fleet = fleet();
    fleet.registry = fleet.registry.with_auth(Auth::Basic, Some("bot:right"));
    let login = json!({"username": "bot", "password": {"env": "PW"}});
    fleet.settings["registries"] = json!([fleet.registry.entry_with(login)]);
    fleet.world.set("PW", "wrong");
    let ran = doctor(&fleet).exits(1).says("variable PW");
    assert_eq!(checks(&ran), ["ok repository", "failed registry"]);
    fleet.world.set("PW", "right");
    doctor(&fleet).exits(0);
}

#[test]
fn tags_are_listed_where_a_policy_needs_them() {
    let mut fleet = fleet();
    fleet.registry.meddle(|request, reply| {
        if request.kind == "tags" {
            Reply::new(403)
        } else {
            reply
        }
    });
    doctor(&fleet).exits(0);
    fleet.settings["policies"] = json!([{"name": "all", "tags": {"bump": "minor"}}]);
    doctor(&fleet).exits(1).says("cannot be listed");
    fleet.registry.behave();
    doctor(&fleet).exits(0).says("its tags listed");
}

#[test]
fn settings_that_do_nothing_are_warnings_and_a_missing_forge_fails() {
    let mut fleet = fleet();
    fleet.remote.commit(&[(
        ".tagpin.yaml",
        "version: 1\npolicies: [{name: own, paths: [nowhere]}]\n",
    )]);
    fleet.settings["policies"] = json!([
        {"name": "all", "publish": "pullRequest"},
        {"name": "typo", "images": ["ghcr.io/acne/*"]},
    ]);
    let key = fleet.world.folder(&[]).join("key");
    new_ssh_key(&key, "ed25519");
    fleet.repository()["commit"] = json!({"signingKey": {"file": key}});
    let ran = doctor(&fleet)
        .exits(1)
        .says("has no `forge`")
        .says("set `commit.author`")
        .says("typo");
    let expected = [
        "ok repository",
        "warning repository",
        "failed forge",
        "warning signing",
        "ok registry",
        "warning policy",
        "warning policy",
    ];
    assert_eq!(checks(&ran), expected);
    fleet.settings["policies"][0]["publish"] = "push".into();
    doctor(&fleet).exits(0).says("`nowhere` in `paths`");

    fleet
        .remote
        .commit(&[(".tagpin.yaml", "version: 1\npolices: []\n")]);
    doctor(&fleet).exits(1).says(".tagpin.yaml:2");
    fleet.settings["nonsense"] = true.into();
    doctor(&fleet).exits(2);
}

#[test]
fn each_forge_is_tried_without_a_write_and_a_missing_permission_is_named() {
    for (kind, permission) in [
        (Kind::GitHub, "`Pull requests: read`"),
        (Kind::GitLab, "`api` scope"),
        (Kind::Gitea, "`write:repository`"),
        (Kind::BitbucketCloud, "`Pull requests: Write`"),
        (Kind::BitbucketDataCenter, "`Repository write`"),
        (Kind::Azure, "`Code (Read & write)`"),
    ] {
        let mut fleet = fleet();
        let forge = kind.start(&fleet.world, &[("web.yaml", &deployment(APP))]);
        *fleet.repository() = forge.entry();
        let ran = doctor(&fleet).exits(0);
        assert_eq!(checks(&ran), ["ok repository", "ok forge", "ok registry"]);
        forge.front().fail("GET fleet", 1, Fault::Status(403));
        forge.front().fail("GET /pulls", 1, Fault::Status(403));
        forge
            .front()
            .fail("GET /pullrequests", 1, Fault::Status(403));
        let ran = doctor(&fleet).exits(1).says(permission);
        assert_eq!(checks(&ran)[1], "failed forge");
        assert_eq!(forge.front().writes(), 0);
    }
}

#[test]
fn giteas_own_scopes_are_the_ones_that_are_named() {
    let mut fleet = fleet();
    let project = Project::new(&fleet.world, &[("web.yaml", &deployment(APP))]);
    *fleet.repository() = json!({
        "name": "fleet",
        "url": project.url,
        "auth": {"token": {"env": "T"}},
        "forge": {"kind": "gitea"},
    });
    for (scopes, code, words) in [
        (
            &["read:repository", "read:user", "write:issue"][..],
            1,
            "but not pushed to",
        ),
        (
            &["write:repository", "write:issue"],
            1,
            "needs the `read:user` scope",
        ),
        (
            &["write:repository", "read:user"],
            1,
            "needs the `write:issue` scope",
        ),
        (
            &["write:repository", "read:user", "write:issue"],
            0,
            &format!("knows tagpin as {USER}"),
        ),
    ] {
        fleet.world.set("T", project.gitea.new_token(scopes));
        doctor(&fleet).exits(code).says(words);
    }
}

#[test]
fn a_github_app_is_tried_for_git_and_the_api_with_one_token() {
    let mut fleet = fleet();
    let github = Fake::start(
        Kind::GitHub,
        &fleet.world,
        &[("web.yaml", &deployment(APP))],
    );
    *fleet.repository() = github.entry();
    fleet.repository()["auth"] = github.install_app(TimeDelta::hours(1));
    doctor(&fleet)
        .exits(0)
        .says("knows tagpin as tagpin-bot[bot]")
        .says("GitHub App 7");
    assert_eq!(github.front().count("POST /access_tokens"), 1);

    fleet.repository()["auth"]["githubApp"]["appId"] = 8.into();
    doctor(&fleet).exits(1).says("cannot log in as the App");
    fleet.world.set("KEY", "not-a-key");
    fleet.repository()["auth"]["githubApp"]["privateKey"] = json!({"env": "KEY"});
    doctor(&fleet).exits(1).says("holds no RSA private key");
}

#[test]
fn a_program_gets_a_line_only_if_a_chart_needs_it() {
    let release = |more: &str| {
        format!(
            "apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: {{name: web}}\n\
             spec: {{url: 'oci://ghcr.io/acme/charts/web'}}\n---\n\
             apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: web}}\n\
             spec:\n  chartRef: {{kind: OCIRepository, name: web}}\n{more}"
        )
    };
    let post_renderer = "  postRenderers: [{kustomize: {images: [{name: a, newName: b}]}}]\n";
    let none = json!({"name": "all", "render": "none"});
    let silent = json!({"name": "all"});
    for (more, policies, needed) in [
        ("", json!([silent]), 1),
        (post_renderer, json!([silent]), 2),
        ("", json!([{"name": "all", "render": "pin"}]), 2),
        (post_renderer, json!([none, silent]), 0),
        (
            "",
            json!([none, {"name": "a", "paths": ["*"], "render": "verify"}]),
            1,
        ),
    ] {
        let files = [
            ("web.yaml", &*deployment(APP)),
            ("chart.yaml", &release(more)),
        ];
        let mut fleet = Fleet::new(&files);
        fleet.registry.push("acme/app", "stable", "one");
        fleet.settings["policies"] = policies;
        let count = |ran: &Ran, line| checks(ran).iter().filter(|check| *check == line).count();
        assert_eq!(count(&doctor(&fleet).exits(0), "ok program"), needed);

        let no_programs = fleet.world.folder(&[]);
        fleet.world.set("PATH", no_programs.display());
        let ran = doctor(&fleet).exits((needed > 0).into());
        assert_eq!(count(&ran, "failed program"), needed);
        if needed > 0 {
            ran.says("`helm` is not on PATH").says("render: none");
        }
    }
}
