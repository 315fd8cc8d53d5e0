//! `scan` and `check`.

use std::path::PathBuf;

use serde_json::json;

use crate::support::fake_registry::{FakeRegistry, Reply};
use crate::support::fleet::APP;
use crate::support::git_server::git;
use crate::support::world::{STALE, World, deployment, write_files};

const BROKEN: &str = "containers: [\n  image: redis:6\n- name: a\n";

fn committed(world: &World, files: &[(&str, &str)]) -> PathBuf {
    let folder = world.folder(files);
    for args in [&["init"][..], &["add", "."], &["commit", "-m", "Start"]] {
        git(&folder, args);
    }
    folder
}

#[test]
fn scan_lists_every_site_and_asks_no_registry() {
    let (world, registry) = (World::new(), FakeRegistry::start());
    let config = world.config(json!({"registries": [registry.entry()]}));
    let folder = world.folder(&[
        ("a.yaml", &deployment("nginx:1.27")),
        ("b.yaml", &deployment(&format!("{APP}@{STALE}"))),
        ("c.yaml", &deployment("app:${TAG}")),
    ]);
    let scan =
        |args: &[&str]| world.tagpin_in(&folder, &[&["scan", "--config", &config], args].concat());
    assert_eq!(
        scan(&["--format", "json"]).exits(0).outcomes(),
        ["unpinned", "pinned", "skipped"]
    );
    let listed = scan(&["a.yaml"]).exits(0).out;
    assert_eq!(
        listed,
        "a.yaml:10  kubernetes  unpinned  nginx:1.27\n1 site: 1 unpinned\n"
    );
    write_files(&folder, &[("d.yaml", BROKEN)]);
    scan(&[])
        .exits(1)
        .says("problem  d.yaml:")
        .says("c.yaml:10");
    assert_eq!(registry.log().len(), 0);
}

#[test]
fn check_fails_what_would_not_deploy_and_warns_of_a_moved_tag() {
    let (world, registry) = (World::new(), FakeRegistry::start());
    let (old, new) = (
        registry.push("acme/app", "stable", "old"),
        registry.push("acme/app", "stable", "new"),
    );
    let local_id = registry.document("acme/app", &new)["config"]["digest"]
        .as_str()
        .unwrap()
        .to_owned();
    let config = world.config(json!({"registries": [registry.entry()]}));
    for (image, offline, online, said) in [
        (format!("{APP}@{new}"), 0, 0, "1 site: 1 pinned\n"),
        (
            format!("{APP}@{old}"),
            0,
            0,
            "web.yaml:10: warning: ghcr.io/acme/app:stable: the tag has moved on",
        ),
        (
            format!("ghcr.io/acme/app:gone@{old}"),
            0,
            0,
            "but not the tag",
        ),
        (format!("ghcr.io/acme/app@{old}"), 0, 0, "1 skipped"),
        (
            format!("ghcr.io/acme/app@{local_id}"),
            0,
            1,
            "local image ID",
        ),
        (format!("{APP}@{local_id}"), 0, 1, "local image ID"),
        (
            APP.into(),
            1,
            1,
            "web.yaml:10: error: ghcr.io/acme/app:stable: it has no digest",
        ),
        ("'<none>@<none>'".into(), 1, 1, "never tagged or pushed"),
    ] {
        let folder = world.folder(&[("web.yaml", &deployment(&image))]);
        registry.take_requests();
        world
            .tagpin_in(&folder, &["check", "--offline", "--config", &config])
            .exits(offline);
        assert_eq!(registry.log().len(), 0);
        world
            .tagpin_in(&folder, &["check", "--config", &config])
            .exits(online)
            .says(said);
    }
}

#[test]
fn check_judges_paused_sites_and_their_gates_but_not_ignored_ones() {
    let (world, registry) = (World::new(), FakeRegistry::start());
    let digest = registry.push_index("acme/app", "stable", "", &["linux/amd64"]);
    let folder = world.folder(&[("web.yaml", &deployment(&format!("{APP}@{digest}")))]);
    let check = |policy| {
        let config = world.config(json!({"registries": [registry.entry()], "policies": [policy]}));
        world.tagpin_in(&folder, &["check", "--config", &config])
    };
    check(json!({"name": "p", "platforms": ["linux/amd64"]})).exits(0);
    check(json!({"name": "p", "platforms": ["linux/arm64"], "pause": true}))
        .exits(1)
        .says("linux/arm64");
    check(json!({"name": "p", "platforms": ["linux/arm64"], "ignore": true}))
        .exits(0)
        .says("1 skipped");
    registry.meddle(|_, _| Reply::new(403));
    check(json!({"name": "p"}))
        .exits(1)
        .says("web.yaml:10: error");
}

#[test]
fn check_warns_of_a_marker_that_does_nothing_unless_it_is_an_old_one() {
    let world = World::new();
    let marked = |marker: &str| format!("containers:\n- image: redis:7 {marker}\n");
    let folder = committed(
        &world,
        &[
            ("a.yaml", &marked("")),
            ("b.yaml", &marked("# tagpin: pasue")),
        ],
    );
    let check = |args: &[&str]| {
        world
            .tagpin_in(&folder, &[&["check", "--offline"], args].concat())
            .exits(0)
    };
    check(&["b.yaml"])
        .says("b.yaml:2: warning: redis:7: its marker `pasue`")
        .says("1 warning");
    assert_eq!(
        check(&["b.yaml", "--format", "sarif"]).json()["runs"][0]["results"][0]["ruleId"],
        "idle-marker"
    );
    for (marker, summary) in [
        ("# tagpin: ignroe", "2 skipped; 1 warning\n"),
        ("# tagpin: policy=nowhere", "2 skipped; 1 warning\n"),
        ("# tagpin: ignore", "2 skipped\n"),
    ] {
        write_files(&folder, &[("a.yaml", &marked(marker))]);
        check(&["--since", "HEAD"]).says(summary);
    }
}

#[test]
fn since_passes_every_change_that_brings_no_new_image() {
    let world = World::new();
    let (web, none) = (deployment("nginx"), deployment("'<none>@<none>'"));
    let old = [
        ("web.yaml", &*web),
        ("none.yaml", &*none),
        ("broken.yaml", BROKEN),
    ];
    for (path, text, code) in [
        ("web.yaml", format!("# a comment\n{web}"), 0),
        ("copy.yaml", deployment("docker.io/library/nginx:latest"), 0),
        ("copy.yaml", none.clone(), 0),
        ("copy.yaml", format!("# an image\n{BROKEN}"), 0),
        ("web.yaml", format!("{web}]: ["), 0),
        ("broken.yaml", deployment("redis:6"), 0),
        (".tagpin.yaml", "version: 1".into(), 0),
        ("web.yaml", deployment("nginx:1.27"), 1),
        ("new.yaml", deployment("Nginx:1"), 1),
        ("broken.yaml", BROKEN.replace("redis:6", "redis:7"), 1),
        (".tagpin.yaml", "version: 2".into(), 1),
    ] {
        let folder = committed(&world, &old);
        write_files(&folder, &[(path, &text)]);
        let ran = world.tagpin_in(&folder, &["check", "--offline", "--since", "HEAD"]);
        assert_eq!(ran.code, Some(code), "{path}:\n{text}\n{}", ran.text());
    }
}

#[test]
fn a_named_path_that_git_ignores_is_not_passed_in_silence() {
    let world = World::new();
    let folder = committed(
        &world,
        &[
            (".gitignore", "out/\n"),
            ("out/a.yaml", &deployment("redis:7")),
            ("b/c", ""),
        ],
    );
    let ran = world
        .tagpin_in(&folder, &["check", "--offline", "out/a.yaml", "b"])
        .exits(0);
    assert_eq!(
        ran.says("nothing at out/a.yaml is read")
            .text()
            .matches("nothing at")
            .count(),
        1
    );
}

#[test]
fn since_needs_a_revision_that_exists() {
    let world = World::new();
    let args = ["check", "--offline", "--since", "origin/main"];
    world
        .tagpin_in(&committed(&world, &[("a", "")]), &args)
        .exits(2)
        .says("origin/main");
    world
        .tagpin_in(&world.folder(&[]), &args)
        .exits(2)
        .says("--since");
}

#[test]
fn sarif_and_annotations_keep_odd_paths_as_text() {
    let world = World::new();
    let folder = world.folder(&[("a b,c:%\n::error.yaml", &deployment("redis:7"))]);
    let check = |format| {
        world
            .tagpin_in(&folder, &["check", "--offline", "--format", format])
            .exits(1)
    };
    let run = check("sarif").json()["runs"][0].take();
    let place = json!({"artifactLocation": {"uri": "a%20b%2Cc%3A%25%0A%3A%3Aerror.yaml"}, "region": {"startLine": 10}});
    assert_eq!(run["results"][0]["locations"][0]["physicalLocation"], place);
    assert_eq!(
        [
            &run["results"][0]["ruleId"],
            &run["tool"]["driver"]["rules"][0]["id"]
        ],
        ["unpinned"; 2]
    );
    let said = check("github").out;
    assert!(
        said.starts_with(
            "::error file=a b%2Cc%3A%25%0A%3A%3Aerror.yaml,line=10,title=tagpin unpinned::"
        ),
        "{said}"
    );
    assert_eq!(said.lines().count(), 2);
}

#[test]
fn each_pre_commit_hook_judges_the_files_that_it_is_given() {
    let world = World::new();
    let folder = world.folder(&[("a.yaml", &deployment("redis:7")), ("README", "")]);
    let hooks: Vec<serde_json::Value> =
        serde_yaml::from_str(include_str!("../../.pre-commit-hooks.yaml")).unwrap();
    assert_eq!(hooks.len(), 2);
    for hook in &hooks {
        let command = hook["entry"]
            .as_str()
            .unwrap()
            .strip_prefix("tagpin ")
            .unwrap()
            .split(' ');
        let args: Vec<_> = command
            .chain(
                hook["args"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|a| a.as_str().unwrap()),
            )
            .collect();
        world
            .tagpin_in(&folder, &[&args[..], &["README"]].concat())
            .exits(0);
        world
            .tagpin_in(&folder, &[&args[..], &["README", "a.yaml"]].concat())
            .exits(1)
            .says("a.yaml:10");
    }
}
