//! A real Gitea, over HTTP and SSH.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{APP, Lab};
use crate::support::gitea::{HOST_KEY_TYPES, PASSWORD, Project, USER, new_ssh_key};
use crate::support::process::succeed;
use crate::support::world::{deployment, write_files};

fn project(lab: &Lab) -> Project {
    Project::new(&lab.world, &[("web.yaml", &deployment(APP))])
}

fn over_ssh(lab: &Lab, project: &Project, known_hosts: &str) -> Value {
    let known_hosts = lab.world.folder(&[("hosts", known_hosts)]).join("hosts");
    json!({"url": project.ssh_url, "auth": {"sshKey": {"file": project.gitea.ssh_key}, "knownHosts": known_hosts}})
}

#[track_caller]
fn follows(lab: &Lab, config: &str, project: &Project, content: &str) {
    lab.release(content);
    lab.world.once(config).exits(0);
    assert_eq!(project.read("web.yaml"), lab.pinned(), "{content}");
}

#[test]
fn a_token_or_a_password_pushes_over_http_until_the_branch_is_protected() {
    let mut lab = Lab::new();
    let project = project(&lab);
    let config = lab.config(json!({"url": project.url, "auth": {"token": {"env": "TOKEN"}}}));
    lab.world.set("TOKEN", "wrong");
    lab.world.once(&config).exits(1).says("check `auth.token`");
    lab.world.set("TOKEN", &project.gitea.token);
    follows(&lab, &config, &project, "by token");

    lab.world.set("PASSWORD", PASSWORD);
    let by_password =
        json!({"url": project.url, "auth": {"username": USER, "token": {"env": "PASSWORD"}}});
    follows(&lab, &lab.config(by_password), &project, "by password");
    follows(&lab, &config, &project, "after the other's commit");

    project.api(
        "POST",
        "/branch_protections",
        json!({"rule_name": "main", "enable_push": false}),
    );
    lab.release("refused");
    let by_key = lab.config(over_ssh(
        &lab,
        &project,
        &project.gitea.known_host("ed25519"),
    ));
    for config in [config, by_key] {
        lab.world
            .once(&config)
            .exits(1)
            .says("Not allowed to push to protected branch main");
    }
}

#[test]
fn ssh_works_with_whichever_type_of_host_key_is_known() {
    let mut lab = Lab::new();
    let (project, temporary) = (project(&lab), lab.world.folder(&[]));
    lab.world.set("TMPDIR", temporary.display());
    write_files(
        lab.world.env["HOME"].as_ref(),
        &[(".ssh/known_hosts", "not a known_hosts line\n")],
    );
    let configs = HOST_KEY_TYPES
        .map(|kind| lab.config(over_ssh(&lab, &project, &project.gitea.known_host(kind))));
    for config in &configs {
        follows(&lab, config, &project, config);
    }
    follows(&lab, &configs[0], &project, "after the others' commits");
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
}

#[test]
fn ssh_falls_back_on_the_users_key_and_hashed_known_hosts() {
    let lab = Lab::new();
    let project = project(&lab);
    let folder = std::path::Path::new(&lab.world.env["HOME"]).join(".ssh");
    write_files(
        &folder,
        &[("known_hosts", &project.gitea.known_host("ed25519"))],
    );
    succeed(
        Command::new("ssh-keygen")
            .args(["-H", "-f"])
            .arg(folder.join("known_hosts")),
    );
    let config = lab.config(json!({"url": project.ssh_url.replace("git@", "")}));
    lab.world.once(&config).exits(1).says("set `auth.sshKey`");

    new_ssh_key(&folder.join("id_ed25519"), "ed25519");
    let public = new_ssh_key(&folder.join("id_rsa"), "rsa");
    project.api(
        "POST",
        "/keys",
        json!({"title": "deploy", "key": public, "read_only": false}),
    );
    follows(&lab, &config, &project, "by the second key");
}

#[test]
fn ssh_refuses_a_host_or_key_that_is_not_right() {
    let lab = Lab::new();
    let (project, folder) = (project(&lab), lab.world.folder(&[]));
    let (stranger, right) = (
        new_ssh_key(&folder.join("other"), "ed25519"),
        project.gitea.known_host("ed25519"),
    );
    let revoked = HOST_KEY_TYPES
        .map(|kind| format!("@revoked {}", project.gitea.known_host(kind)))
        .concat();
    for (known_hosts, words) in [
        (String::new(), "is not in"),
        (project.gitea.known_as(&stranger), "does not match"),
        (format!("{right}{revoked}"), "is revoked"),
    ] {
        lab.world
            .once(&lab.config(over_ssh(&lab, &project, &known_hosts)))
            .exits(1)
            .says(words)
            .says("SHA256:");
    }

    succeed(
        Command::new("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "locked", "-f"])
            .arg(folder.join("locked")),
    );
    for (key, words) in [
        ("other", "did not accept"),
        ("other.pub", "no private SSH key"),
        ("locked", "passphrase"),
    ] {
        let mut repository = over_ssh(&lab, &project, &right);
        repository["auth"]["sshKey"] = json!({"file": folder.join(key)});
        lab.world.once(&lab.config(repository)).exits(1).says(words);
    }
    assert_eq!(project.read("web.yaml"), deployment(APP));
}
