//! Choosing a tag, from the listing to the commit.

use serde_json::{Value, json};

use crate::support::fake_registry::{FakeRegistry, Image, Reply};
use crate::support::fleet::Fleet;
use crate::support::world::{World, deployment, write_files};

fn stocked<'a>(registry: FakeRegistry, tags: impl IntoIterator<Item = &'a str>) -> FakeRegistry {
    tags.into_iter()
        .for_each(|tag| drop(registry.push("acme/app", tag, "")));
    registry
}

fn pin_of(registry: &FakeRegistry, tag: &str) -> String {
    format!("{tag}@{}", registry.digest("acme/app", tag))
}

fn web(pin: &str) -> String {
    deployment(&format!("ghcr.io/acme/app:{pin}"))
}

/// A Deployment at `current`, after `pin` under `rule`.
fn chosen(registry: &FakeRegistry, rule: Value, current: &str, code: i32) -> String {
    let world = World::new();
    let folder = world.folder(&[("web.yaml", &web(current))]);
    let config = world.config(
        json!({"registries": [registry.entry()], "policies": [{"name": "p", "tags": rule}]}),
    );
    world.pin(&folder, &config).exits(code);
    std::fs::read_to_string(folder.join("web.yaml")).unwrap()
}

#[test]
fn a_tag_and_its_digest_change_together_in_every_format_from_one_listing() {
    let (world, registry) = (
        World::new(),
        stocked(FakeRegistry::start(), ["1.9", "1.10", "2.0"]),
    );
    let files = |tag: &str| {
        let (image, digest) = (
            format!("ghcr.io/acme/app:{}", pin_of(&registry, tag)),
            registry.digest("acme/app", tag),
        );
        [
            ("web.yaml", deployment(&image)),
            ("Dockerfile", format!("FROM {image}\n")),
            (
                "compose.yaml",
                format!("services:\n  web:\n    image: {image}\n"),
            ),
            (
                "task.json",
                json!({"containerDefinitions": [{"name": "web", "image": image}]}).to_string(),
            ),
            (
                "values.yaml",
                format!(
                    "image:\n  repository: ghcr.io/acme/app\n  tag: '{tag}'\n  digest: {digest}\n"
                ),
            ),
            (
                "a/kustomization.yaml",
                format!("images:\n- name: ghcr.io/acme/app\n  newTag: {tag}@{digest}\n"),
            ),
            ("run.sh", format!("docker run {image} # tagpin: track\n")),
        ]
    };
    let folder = world.folder(&[]);
    files("1.9")
        .iter()
        .for_each(|(path, text)| write_files(&folder, &[(path, text)]));
    let config =
        |policy| world.config(json!({"registries": [registry.entry()], "policies": [policy]}));

    world
        .pin(&folder, &config(json!({"name": "follow"})))
        .exits(0);
    assert_eq!(registry.count("tags"), 0);
    world
        .pin(
            &folder,
            &config(json!({"name": "bump", "tags": {"bump": "minor"}})),
        )
        .exits(0);
    assert_eq!(registry.count("tags"), 1);
    for (path, text) in files("1.10") {
        assert_eq!(std::fs::read_to_string(folder.join(path)).unwrap(), text);
    }
}

#[test]
fn every_page_counts_and_a_partial_list_changes_no_tag() {
    let tags: Vec<_> = (0..30).map(|minor| format!("1.{minor}.0")).collect();
    let registry = stocked(
        FakeRegistry::start().with_page_size(7),
        tags.iter().map(String::as_str),
    );
    let current = pin_of(&registry, "1.0.0");
    assert_eq!(
        chosen(&registry, json!({"semver": "1.x"}), &current, 0),
        web(&pin_of(&registry, "1.29.0"))
    );

    let pages = std::sync::atomic::AtomicUsize::new(0);
    registry.meddle(move |request, honest| {
        let is_late =
            request.kind == "tags" && pages.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= 2;
        if is_late { Reply::new(403) } else { honest }
    });
    assert_eq!(
        chosen(&registry, json!({"semver": "1.x"}), &current, 1),
        web(&current)
    );
}

#[test]
fn newest_reads_the_build_time_of_an_index_too() {
    let registry = FakeRegistry::start();
    for (tag, day, platforms) in [
        ("fff1111", 3, &[][..]),
        ("0a1b2c3", 7, &["linux/arm64"]),
        ("latest", 9, &[]),
    ] {
        let config = json!({"created": format!("2025-03-0{day}T00:00:00Z")});
        registry.push_image(
            "acme/app",
            tag,
            &Image {
                content: "",
                platforms,
                config,
            },
        );
    }
    let rule = json!({"newest": "created", "pattern": "^[0-9a-f]{7}$"});
    assert_eq!(
        chosen(&registry, rule, "fff1111", 0),
        web(&pin_of(&registry, "0a1b2c3"))
    );
}

#[test]
fn the_daemon_commits_a_higher_tag_once() {
    let mut fleet = Fleet::new(&[("web.yaml", &web("v1.2.3"))]);
    fleet.settings["policies"] = json!([{"name": "patches", "tags": {"bump": "patch"}}]);
    fleet.registry = stocked(fleet.registry, ["v1.2.3", "v1.2.4", "v1.3.0"]);
    assert_eq!(fleet.once().exits(0).outcomes(), ["update"]);
    assert_eq!(
        fleet.remote.read("web.yaml"),
        web(&pin_of(&fleet.registry, "v1.2.4"))
    );
    assert_eq!(fleet.once().exits(0).outcomes(), ["current"]);
    assert_eq!(fleet.remote.commits(), 2);
}
