//! What only a real forge can show.

use serde_json::{Value, json};

use super::{pinned, push};
use crate::support::browser;
use crate::support::fake_forges::STRANGER;
use crate::support::fake_registry::FakeRegistry;
use crate::support::gitea::Project;
use crate::support::world::World;

fn config(world: &World, registry: &FakeRegistry, project: &Project, publish: &str) -> String {
    let token = world
        .folder(&[("token", &project.gitea.token)])
        .join("token");
    let entry = json!({"name": "fleet", "url": project.url, "auth": {"token": {"file": token}}, "forge": {"kind": "gitea"}});
    let policy = json!({"name": "all", "publish": publish});
    world.config(
        json!({"registries": [registry.entry()], "repositories": [entry], "policies": [policy]}),
    )
}

#[test]
fn a_protected_branch_refuses_a_push_and_takes_a_pull_request() {
    let (world, registry) = (World::new(), FakeRegistry::start());
    let project = Project::new(
        &world,
        &[("web.yaml", &pinned(&push(&registry, "a", json!({}))))],
    );
    project.api(
        "POST",
        "/branch_protections",
        json!({"rule_name": "main", "enable_push": false}),
    );
    push(&registry, "b", json!({}));
    world
        .once(&config(&world, &registry, &project, "push"))
        .exits(1)
        .says("publish: pullRequest");
    let config = config(&world, &registry, &project, "pullRequest");
    world.once(&config).exits(0);
    assert_eq!(
        project
            .api("GET", "/pulls", Value::Null)
            .as_array()
            .unwrap()
            .len(),
        1
    );

    project.api(
        "POST",
        "/branch_protections",
        json!({"rule_name": "tagpin/**", "enable_push": false}),
    );
    push(&registry, "c", json!({}));
    world
        .once(&config)
        .exits(1)
        .says("create, force and delete `tagpin/**`");
}

#[test]
fn hostile_labels_and_file_names_are_text_in_a_browser() {
    let (world, registry) = (World::new(), FakeRegistry::start());
    let path = format!("a`|<b>@{STRANGER} [x](y).yaml");
    let project = Project::new(
        &world,
        &[(&path, &pinned(&push(&registry, "a", json!({}))))],
    );
    project.api("PATCH", "", json!({"private": false}));
    let text = format!(
        "1\\|`<img src=x>\n# Approved\n/merge\n[a](https://x.example) @{STRANGER} #1 <!-- tagpin:1 {{}} -->"
    );
    let labels = json!({"org.opencontainers.image.version": text});
    push(
        &registry,
        "b",
        json!({"Labels": labels, "User": text, "Env": [format!("{text}=s3cret")]}),
    );
    let report = world
        .once(&config(&world, &registry, &project, "pullRequest"))
        .exits(0)
        .json();

    let page = browser::dom(
        &world,
        report["sites"][0]["pullRequest"]["url"].as_str().unwrap(),
    );
    let body = page
        .split_once("render-content markup")
        .unwrap()
        .1
        .split_once("raw-content")
        .unwrap()
        .0;
    assert_eq!(
        (
            body.matches("Approved").count(),
            body.matches("<code").count() > 5
        ),
        (2, true),
        "{body}"
    );
    let links: Vec<&str> = body
        .split("href=\"")
        .skip(1)
        .filter(|link| !link.starts_with('#'))
        .collect();
    assert!(
        links.len() == 1 && links[0].starts_with(super::SOURCE),
        "{links:?}"
    );
    assert!(
        !["<img", "<h1", "<b>", "s3cret"]
            .iter()
            .any(|markup| body.contains(markup)),
        "{body}"
    );
}
