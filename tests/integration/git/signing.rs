//! `commit.signingKey`, as git and Gitea judge it.

use std::process::Command;

use serde_json::{Value, json};

use super::{APP, Lab};
use crate::support::gitea::{Project, new_ssh_key};
use crate::support::process::succeed;
use crate::support::world::{deployment, write_files};

#[test]
fn git_accepts_the_signature_of_each_type_of_key() {
    let lab = Lab::new();
    let (remote, folder) = (lab.remote(), lab.world.folder(&[]));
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
        lab.follows(
            &lab.config(json!({"url": remote.url, "commit": commit})),
            &remote,
            kind,
        );
        remote.git(&["-c", &signers, "verify-commit", "main"]);
    }
}

#[test]
fn a_key_that_cannot_sign_stops_the_commit() {
    let lab = Lab::new();
    let (remote, folder) = (lab.remote(), lab.world.folder(&[]));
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
        lab.world.once(&lab.config(repository)).exits(1).says(words);
    }
    assert_eq!(remote.commits(), 1);
}

#[test]
fn gitea_shows_the_commit_as_verified_on_a_branch_that_requires_it() {
    let mut lab = Lab::new();
    let project = Project::new(&lab.world, &[("web.yaml", &deployment(APP))]);
    let rule = json!({"rule_name": "main", "enable_push": true, "require_signed_commits": true});
    project.api("POST", "/branch_protections", rule);
    lab.world.set("TOKEN", &project.gitea.token);
    let mut repository = json!({"url": project.url, "auth": {"token": {"env": "TOKEN"}}});
    lab.world
        .once(&lab.config(repository.clone()))
        .exits(1)
        .says("unverified commit");

    repository["commit"] =
        json!({"author": "Tester <t@example.com>", "signingKey": {"file": project.gitea.ssh_key}});
    lab.world.once(&lab.config(repository)).exits(0);
    assert_eq!(project.read("web.yaml"), lab.pinned());
    let commit = project.api(
        "GET",
        &format!(
            "/git/commits/{}",
            project.git(&["rev-parse", "HEAD"]).trim()
        ),
        Value::Null,
    );
    assert_eq!(
        commit["commit"]["verification"]["verified"], true,
        "{commit}"
    );
}
