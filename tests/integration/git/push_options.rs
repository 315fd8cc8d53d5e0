//! Tests `pushOptions` with real git's hooks over HTTP, and with real Gitea over HTTP and SSH.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{APP, GitSetup};
use crate::support::fake_forges::{Fake, Forge, Kind};
use crate::support::git_server::Remote;
use crate::support::gitea::Project;
use crate::support::process::until;
use crate::support::world::{deployment, write_files};

/// Logs each ref that is pushed, with the first two options that came with it.
const LOGGING_HOOK: &str = r#"#!/bin/sh
while read -r old new ref; do
  echo "$ref|$GIT_PUSH_OPTION_0|$GIT_PUSH_OPTION_1" >> pushes.log
done
"#;

fn log_pushes(remote: &Remote) {
    remote.git(&["config", "receive.advertisePushOptions", "true"]);
    write_files(&remote.bare, &[("hooks/pre-receive", LOGGING_HOOK)]);
    let hook = remote.bare.join("hooks/pre-receive");
    std::fs::set_permissions(hook, Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn options_go_with_each_push_to_a_branch_and_with_no_other() {
    let setup = GitSetup::new();
    let manifest = setup.pinned();
    let files = ["now.yaml", "reviewed.yaml", "later.yaml"].map(|path| (path, manifest.as_str()));
    let github = Fake::start(Kind::GitHub, &setup.world, &files);
    log_pushes(&github.remote);
    let mut repository = github.entry();
    repository["pushOptions"] = json!(["ci.skip", "note=by tagpin"]);
    let mut settings = json!({"policies": [
        {"name": "now", "paths": ["now.yaml"]},
        {"name": "reviewed", "paths": ["reviewed.yaml"], "publish": "pullRequest"},
        {"name": "later", "paths": ["later.yaml"], "minAge": "1h"},
    ]});
    setup.release("second");
    let config = setup.config_with(repository.clone(), settings.clone());
    setup
        .world
        .tagpin(&["doctor", "--config", &config])
        .exits(0);
    setup.world.once(&config).exits(0);
    // With no policy left for it, the pull request is withdrawn and its branch deleted.
    settings["policies"].as_array_mut().unwrap().remove(1);
    setup
        .world
        .once(&setup.config_with(repository, settings))
        .exits(0);

    let branch = github.pulls().remove(0).branch;
    let log = std::fs::read_to_string(github.remote.bare.join("pushes.log")).unwrap();
    let expected = format!(
        "refs/heads/main|ci.skip|note=by tagpin\n\
         refs/heads/{branch}|ci.skip|note=by tagpin\n\
         refs/tagpin/state||\n\
         refs/heads/{branch}||\n"
    );
    assert!(log.starts_with(&expected), "{log}");
}

#[test]
fn a_server_that_takes_no_options_is_named_as_one() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    let config = setup.config(json!({"url": remote.url, "pushOptions": ["ci.skip"]}));
    let doctor = setup.world.tagpin(&["doctor", "--config", &config]);
    for ran in [doctor, setup.world.once(&config)] {
        let ran = ran.exits(1).says("does not take push options");
        assert!(!ran.text().contains("cache"), "{}", ran.text());
    }
    assert_eq!(remote.commits(), 1);

    let config = setup.config(json!({"url": remote.url, "pushOptions": ["a\0b"]}));
    setup.world.once(&config).exits(2).says("pushOptions[0]");
}

#[test]
fn gitea_acts_on_an_option_over_http_and_ssh() {
    let mut setup = GitSetup::new();
    let project = Project::new(&setup.world, &[("web.yaml", &deployment(APP))]);
    setup.world.set("TOKEN", &project.gitea.token);
    let hosts = setup
        .world
        .file("hosts", &project.gitea.known_host("ed25519"));
    let by_key = json!({"sshKey": {"file": project.gitea.ssh_key}, "knownHosts": hosts});
    let by_token = json!({"token": {"env": "TOKEN"}});
    for (url, auth, is_template) in [
        (&project.ssh_url, by_key, true),
        (&project.url, by_token, false),
    ] {
        setup.release(url);
        let options = [format!("repo.template={is_template}")];
        let config = setup.config(json!({"url": url, "auth": auth, "pushOptions": options}));
        setup.world.once(&config).exits(0);
        assert_eq!(project.read("web.yaml"), setup.pinned());
        until("Gitea has applied the option", || {
            project.api("GET", "", Value::Null)["template"] == is_template
        });
    }
}
