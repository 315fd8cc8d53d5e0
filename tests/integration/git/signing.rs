//! Tests `commit.signingKey`: git and Gitea must accept the signatures on tagpin's commits.

use std::process::Command;

use serde_json::{Value, json};

use super::{APP, GitSetup};
use crate::support::gitea::{Project, new_ssh_key};
use crate::support::process::succeed;
use crate::support::world::{deployment, write_files};

#[test]
fn git_accepts_the_signature_of_each_type_of_key() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    let folder = setup.world.folder(&[]);
    let signers = format!(
        "gpg.ssh.allowedSignersFile={}",
        folder.join("signers").display()
    );
    for kind in ["ed25519", "ecdsa", "rsa"] {
        let public = new_ssh_key(&folder.join(kind), kind);
        write_files(
            &folder,
            &[("signers", &format!("bot@example.com {public}"))],
        );
        let commit =
            json!({"author": "Bot <bot@example.com>", "signingKey": {"file": folder.join(kind)}});
        let config = setup.config(json!({"url": remote.url, "commit": commit}));
        setup.release_and_expect_pin(&config, &remote, kind);
        remote.git(&["-c", &signers, "verify-commit", "main"]);
    }
}

#[test]
fn a_key_that_cannot_sign_stops_the_commit() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    let folder = setup.world.folder(&[]);
    succeed(
        Command::new("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "locked", "-f"])
            .arg(folder.join("locked")),
    );
    for (key, words) in [
        ("locked", "has a passphrase"),
        ("locked.pub", "no OpenSSH private key"),
        ("gone", "cannot read"),
    ] {
        let repository =
            json!({"url": remote.url, "commit": {"signingKey": {"file": folder.join(key)}}});
        let config = setup.config(repository);
        setup.world.once(&config).exits(1).says(words);
    }
    assert_eq!(remote.commits(), 1);
}

#[test]
fn gitea_shows_the_commit_as_verified_on_a_branch_that_requires_it() {
    let mut setup = GitSetup::new();
    let project = Project::new(&setup.world, &[("web.yaml", &deployment(APP))]);
    let rule = json!({"rule_name": "main", "enable_push": true, "require_signed_commits": true});
    project.api("POST", "/branch_protections", rule);
    setup.world.set("TOKEN", &project.gitea.token);
    let mut repository = json!({"url": project.url, "auth": {"token": {"env": "TOKEN"}}});
    let config = setup.config(repository.clone());
    setup.world.once(&config).exits(1).says("unverified commit");

    repository["commit"] =
        json!({"author": "Tester <t@example.com>", "signingKey": {"file": project.gitea.ssh_key}});
    let config = setup.config(repository);
    setup.world.once(&config).exits(0);
    assert_eq!(project.read("web.yaml"), setup.pinned());
    let head = project.git(&["rev-parse", "HEAD"]);
    let commit = project.api("GET", &format!("/git/commits/{}", head.trim()), Value::Null);
    assert_eq!(
        commit["commit"]["verification"]["verified"], true,
        "{commit}"
    );
}
