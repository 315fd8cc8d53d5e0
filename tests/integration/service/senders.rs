//! Tests that the daemon understands the webhooks of the real docker-registry and the real Gitea.

use std::net::TcpStream;

use serde_json::json;

use super::{Daemon, SECRET};
use crate::support::git_server::Remote;
use crate::support::gitea::{Project, USER};
use crate::support::process::{Process, free_port, succeed, until};
use crate::support::world::{World, deployment};

/// Pushes an image with crane, and gives its digest.
fn push(world: &World, image: &str, content: &str) -> String {
    let folder = world.folder(&[("content", content)]);
    succeed(
        world
            .command("tar")
            .current_dir(&folder)
            .args(["-cf", "layer.tar", "content"]),
    );
    let append = ["append", "--oci-empty-base", "-f", "layer.tar", "-t", image];
    let reference = succeed(world.command("crane").current_dir(&folder).args(append));
    let (_, digest) = reference.trim().rsplit_once('@').unwrap();
    digest.into()
}

/// Starts docker-registry at `host`, with its notifications going to the daemon.
fn start_registry(world: &World, host: &str, daemon: &Daemon) -> Process {
    let folder = world.folder(&[]);
    let endpoint = json!({
        "name": "tagpin",
        "url": format!("http://{}/hooks/registry", daemon.webhook_address),
        "headers": {"Authorization": [format!("Bearer {SECRET}")]},
        "timeout": "60s",
    });
    let config = json!({
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": folder}},
        "http": {"addr": host},
        "notifications": {"endpoints": [endpoint]},
    });
    std::fs::write(folder.join("config.yaml"), config.to_string()).unwrap();
    let mut command = world.command("docker-registry");
    command.arg("serve").arg(folder.join("config.yaml"));
    let process = Process::start(&mut command, folder.join("log"));
    until("docker-registry listens", || {
        TcpStream::connect(host).is_ok()
    });
    process
}

#[test]
fn docker_registry_reports_a_push_and_the_pulls_that_follow_cause_nothing() {
    let world = World::new();
    let host = format!("127.0.0.1:{}", free_port());
    let image = format!("{host}/acme/app:stable");
    let remote = Remote::new(
        &world,
        &[("web.yaml", &deployment("registry.example/acme/app:stable"))],
    );
    let registries = json!([{"host": "registry.example", "endpoint": format!("http://{host}")}]);
    let repositories = json!([{"name": "fleet", "url": remote.url}]);
    let daemon = Daemon::start(
        &world,
        &json!({"registries": registries, "repositories": repositories}),
    );

    let _registry = start_registry(&world, &host, &daemon);

    for content in ["first", "second"] {
        let digest = push(&world, &image, content);
        until("the push is committed", || {
            remote.read("web.yaml").contains(&digest)
        });
    }
    let count = |result| {
        daemon.metric(&format!(
            r#"webhooks_total{{hook="registry",result="{result}"}}"#
        ))
    };
    until("the pass ends", || {
        daemon.status()["repositories"][0]["running"] == false
    });
    // Events arrive in order, so once this push's has, so have those of the daemon's own requests.
    push(&world, &format!("{host}/acme/untracked:1"), "third");
    daemon.wait_for_log("depends on 127.0.0.1");
    assert_eq!(count("accepted"), 2);
    assert_eq!(count("malformed"), 0);
    assert_eq!(remote.commits(), 3);
}

#[test]
fn gitea_reports_commits_and_packages_with_its_own_signature() {
    let mut world = World::new();
    let project = Project::new(&world, &[("README", "")]);
    let gitea = &project.gitea;
    let host = project.gitea.url.trim_start_matches("http://");
    world.set("TOKEN", &gitea.token);
    succeed(
        world
            .command("crane")
            .args(["auth", "login", host, "-u", USER, "-p", &gitea.token]),
    );
    let image = format!("{host}/{USER}/{}:stable", project.name);
    let first = push(&world, &image, "first");
    let repositories =
        json!([{"name": "fleet", "url": project.url, "auth": {"token": {"env": "TOKEN"}}}]);
    let daemon = Daemon::start(
        &world,
        &json!({"registries": [{"host": host}], "repositories": repositories}),
    )
    .ready();
    let hook = |path: &str, event: &str, form: &str| {
        let config = json!({
            "url": format!("http://{}/hooks/{path}", daemon.webhook_address),
            "content_type": form,
            "secret": SECRET,
        });
        json!({"type": "gitea", "active": true, "events": [event], "config": config})
    };
    project.api("POST", "/hooks", hook("git", "push", "form"));
    let package_hook = gitea.api("POST", "/user/hooks", hook("registry", "package", "json"));

    project.commit(&[("web.yaml", &deployment(&image))]);
    until("the new file is pinned", || {
        project.read("web.yaml").contains(&first)
    });
    let second = push(&world, &image, "second");
    until("the new image is committed", || {
        project.read("web.yaml").contains(&second)
    });
    assert!(
        !daemon.log().contains("refused a webhook"),
        "{}",
        daemon.log()
    );
    gitea.api(
        "DELETE",
        &format!("/user/hooks/{}", package_hook["id"]),
        json!(null),
    );
}
