//! Tests that a slip in a path or a settings file lets nothing through in silence, and that a
//! change cannot exempt itself from `check --since`.

use serde_json::json;

use crate::checks::committed;
use crate::support::fake_registry::FakeRegistry;
use crate::support::fleet::{APP, Fleet};
use crate::support::world::{World, deployment, write_files};

const PAUSE: &str = "version: 1\npolicies: [{name: hold, paths: [a], pause: true}]\n";
const GOES_FIRST: &str = "merge a new exemption first, on its own";

/// A fleet with a site in `a/x`, one in `ab`, and these other files.
fn fleet(more: &[(&str, &str)]) -> Fleet {
    let web = deployment(APP);
    Fleet::new(&[&[("a/x/web.yaml", &*web), ("ab/web.yaml", &*web)], more].concat())
}

#[test]
fn a_folder_means_all_below_it_and_a_glob_that_matches_nothing_is_a_warning() {
    let mut fleet = fleet(&[(".tagpin.yml", "version: 1\nexclude: [./a, gone]\n")]);
    fleet.repository()["include"] = json!(["a*", "lost/"]);
    fleet.settings["policies"] = json!([
        {"name": "all", "paths": ["/ab", "prod/**"]},
        {"name": "next", "paths": ["a/x"], "promote": {"from": ["staging"]}},
        {"name": "other", "repositories": ["other"], "paths": ["elsewhere"]},
    ]);
    let ran = fleet.once().exits(0);
    assert_eq!(ran.outcomes(), ["update"]);
    let warnings = ran.json()["warnings"].take();
    assert_eq!(warnings.as_array().unwrap().len(), 4, "{warnings}");
    assert_eq!(warnings[0]["path"], ".tagpin.yml");
    fleet
        .run(&[])
        .exits(0)
        .says("warning  .tagpin.yml: `gone` in `exclude` matches no file")
        .says("warning  fleet: `lost/**` in `include`")
        .says("`prod/**` in `paths` of policy all")
        .says("`staging` in `promote.from` of policy next");
}

#[test]
fn settings_with_the_short_extension_are_obeyed_unless_there_are_both() {
    let fleet = fleet(&[(".tagpin.yml", PAUSE), (".tagpin.yaml", "version: 1\n")]);
    let ran = fleet.once().exits(1).says("merge the two files");
    assert!(ran.outcomes().is_empty());

    let fleet = self::fleet(&[(".tagpin.yml", PAUSE)]);
    assert_eq!(fleet.once().exits(0).outcomes(), ["held", "update"]);
    fleet.remote.commit(&[(".tagpin.yml", "version: 2\n")]);
    fleet.run(&[]).exits(1).says(".tagpin.yml:1");
}

#[test]
fn unusable_settings_stop_their_folder_whatever_the_policies_say() {
    for (path, text) in [
        ("a/.tagpin.yml", "version: 2\n"),
        ("a/.Tagpin.yaml", "version: 1\n"),
    ] {
        let mut fleet = fleet(&[(path, text)]);
        fleet.settings["policies"] = json!([{"name": "all", "pause": false}]);
        fleet.repository()["include"] = json!(["**/web.yaml"]);
        let ran = fleet.once().exits(1);
        assert_eq!(ran.outcomes(), ["held", "update"]);
        assert_eq!(ran.json()["problems"][0]["path"], path);
        fleet.repository()["exclude"] = json!(["a"]);
        fleet.once().exits(0);
    }
}

#[test]
fn since_takes_settings_from_the_revision() {
    let world = World::new();
    let since = ["check", "--offline", "--since", "HEAD"];
    let web = deployment("redis:7");
    for exemption in [
        "exclude: [new]",
        "include: [README]",
        "policies: [{name: p, images: [redis], ignore: true}]",
    ] {
        let settings = format!("version: 1\n{exemption}\n");
        let folder = committed(&world, &[("README", "")]);
        write_files(&folder, &[(".tagpin.yml", &settings)]);
        world.tagpin_in(&folder, &since).exits(0);
        write_files(&folder, &[("new/web.yaml", &web)]);
        world.tagpin_in(&folder, &since).exits(1).says(GOES_FIRST);

        let folder = committed(&world, &[(".tagpin.yaml", &settings)]);
        let edited = format!("{settings}# A note.\n");
        write_files(
            &folder,
            &[("new/web.yaml", &web), (".tagpin.yaml", &edited)],
        );
        world.tagpin_in(&folder, &since).exits(0);
        write_files(&folder, &[(".tagpin.yaml", "version: 1\n")]);
        let ran = world.tagpin_in(&folder, &since).exits(1);
        assert!(!ran.text().contains(GOES_FIRST), "{}", ran.text());
    }
}

#[test]
fn since_takes_markers_from_the_revision() {
    let world = World::new();
    let settings = "version: 1\npolicies: [{name: free, markedOnly: true, ignore: true}]\n";
    let ignored = "- {name: a, image: 'a:1'} # tagpin: ignore";
    let flux = r#"- {name: b, image: 'b:2'} # {"$imagepolicy": "no:where"}"#;
    let containers = |lines: &str| format!("containers:\n{lines}\n");
    let old = containers(&format!("{ignored}\n- {{name: b, image: 'b:1'}}"));
    for (lines, code) in [
        ("- {name: a, image: 'a:2'} # tagpin: ignore", 0),
        ("- {name: a, image: 'c:1'} # tagpin: ignore", 0),
        ("- {name: b, image: 'b:1'} # tagpin: ignore", 0),
        ("- {name: b, image: 'b:2'} # tagpin: ignore", 1),
        ("- {name: b, image: 'b:2'} # tagpin: policy=free", 1),
        ("- {name: b, image: 'b:2'} # tagpin: policy=nowhere", 1),
        (flux, 1),
        (
            &format!("- {{name: c, image: 'a:2'}} # tagpin: ignore\n{ignored}"),
            1,
        ),
    ] {
        let folder = committed(&world, &[(".tagpin.yaml", settings), ("pod.yaml", &old)]);
        write_files(&folder, &[("pod.yaml", &containers(lines))]);
        let ran = world.tagpin_in(&folder, &["check", "--offline", "--since", "HEAD"]);
        assert_eq!(ran.code, Some(code), "{lines}\n{}", ran.text());
        assert_eq!(ran.text().contains(GOES_FIRST), code == 1, "{lines}");
    }
}

#[test]
fn since_keeps_a_gate_that_the_change_loosens() {
    let world = World::new();
    let registry = FakeRegistry::start();
    let digest = registry.push_index("acme/app", "stable", "", &["linux/amd64"]);
    let config = world.config(json!({"registries": [registry.entry()]}));
    let strict = "version: 1\npolicies: [{name: p, platforms: [linux/arm64]}]\n";
    let folder = committed(&world, &[(".tagpin.yaml", strict)]);
    let web = deployment(&format!("{APP}@{digest}"));
    write_files(
        &folder,
        &[("web.yaml", &web), (".tagpin.yaml", "version: 1\n")],
    );
    world
        .tagpin_in(&folder, &["check", "--config", &config, "--since", "HEAD"])
        .exits(1)
        .says("linux/arm64")
        .says(GOES_FIRST);
}

#[test]
fn settings_with_a_slip_in_their_name_stop_their_folder() {
    for name in [".Tagpin.yaml", ".tagpin.json", ".tagpin"] {
        let ran = fleet(&[(name, PAUSE)]).once().exits(1);
        assert_eq!(
            ran.says("named .tagpin.yaml; rename it").outcomes(),
            ["held", "held"]
        );
    }
}

#[test]
fn a_pause_that_matches_no_image_is_a_warning() {
    let mut fleet = fleet(&[]);
    fleet.settings["policies"] = json!([
        {"name": "all"},
        {"name": "slip", "images": ["acme/app"], "pause": true},
        {"name": "meant", "images": ["ghcr.io/acme/**"], "pause": true},
    ]);
    let ran = fleet.run(&[]).exits(0);
    let ran = ran.says("`docker.io/acme/app` in `images` of policy slip matches no image");
    assert!(!ran.text().contains("of policy meant"), "{}", ran.text());
}
