//! Tests how `render: pin` first pins the images that a chart deploys by default.

use serde_json::json;

use super::manifests::*;
use super::{Setup, assert_reports};
use crate::support::charts::{Chart, HTTP_URL, TAG};
use crate::support::world::write_files;

const ALL_PINNED: &[&str] = &["migrate:v8@", "shop:3.1.0@"];

/// A chart with a key for its own digest, and a hook that takes one in its tag.
fn chart_with_hook() -> Chart {
    let hook_image = "{{ .Values.hook.image.repository }}:{{ .Values.hook.image.tag }}";
    Chart::with_digest_key("shop")
        .more_values("hook:\n  image: {repository: ghcr.io/acme/migrate, tag: v8}\n")
        .hook("migrate", hook_image)
}

fn pinning(charts: &[Chart]) -> Setup {
    Setup::new(charts).with("render", "pin")
}

/// The lines of a file that a person has written, with their line ends.
fn own_lines(text: &str) -> String {
    let lines = text.split_inclusive('\n');
    lines.filter(|line| !line.contains("# tagpin:")).collect()
}

/// Asserts that the releases in these files have all their images pinned, by added lines alone.
#[track_caller]
fn assert_pins_defaults(files: &[(&str, String)]) -> Setup {
    let setup = pinning(&[chart_with_hook()]);
    setup.commit_all(files);
    let releases: Vec<_> = files.iter().map(|(path, _)| (*path, ALL_PINNED)).collect();
    setup.assert_pins(&releases);
    for (path, text) in files {
        assert_eq!(own_lines(&setup.read(path)), *text);
    }
    setup
}

#[test]
fn defaults_are_left_alone_unless_a_policy_asks() {
    let setup = Setup::new(&[chart_with_hook()]);
    setup.commit("shop.yaml", &helm_release("shop", ""));
    setup.run_expecting_no_write(0);
}

#[test]
fn under_flux() {
    let post_renderer = "postRenderers:
  - kustomize:
      images: [{name: other, newName: mirror.example/other}]
";
    for spec in [
        "",
        "values:\n  replicas: 2\n",
        post_renderer,
        "postRenderStrategy: nohooks",
    ] {
        assert_pins_defaults(&[("shop.yaml", helm_release("shop", spec))]);
    }
}

#[test]
fn under_argo_cd() {
    let parameters = "parameters:\n  - name: replicas\n    value: '2'\n";
    assert_pins_defaults(&[
        ("bare.yaml", application("shop", "")),
        (
            "object.yaml",
            application("shop", "valuesObject:\n  replicas: 2\n"),
        ),
        (
            "string.yaml",
            application("shop", "values: |\n  replicas: 2\n"),
        ),
        (
            "quoted.yaml",
            application("shop", "values: 'replicas: 2'\n"),
        ),
        ("parameters.yaml", application("shop", parameters)),
    ]);
}

#[test]
fn under_kustomize_and_helmfile() {
    assert_pins_defaults(&[
        ("k/kustomization.yaml", kustomization("shop", "")),
        ("helmfile.yaml", helmfile("shop", "")),
    ]);
}

#[test]
fn under_the_chart_that_a_policy_names() {
    let setup = pinning(&[chart_with_hook()]).with_policy(json!({
        "name": "shop",
        "paths": ["envs/*"],
        "chart": {"url": format!("{HTTP_URL}/shop"), "version": "1.0.0"},
    }));
    setup.commit("envs/prod.yaml", "replicas: 2\n");
    setup.settle(0);
    let deployed = setup.deployer("main").template("shop", &["envs/prod.yaml"]);
    assert_eq!(deployed.images(), setup.in_full(ALL_PINNED));
    assert_eq!(own_lines(&setup.read("envs/prod.yaml")), "replicas: 2\n");
}

#[test]
fn added_lines_end_as_the_others_do() {
    let windows = |text: String| text.replace('\n', "\r\n");
    let files = [
        ("flux.yaml", windows(helm_release("shop", ""))),
        (
            "argo.yaml",
            windows(application("shop", "values: |\n  replicas: 2\n")),
        ),
    ];
    let setup = assert_pins_defaults(&files);
    for (path, _) in files {
        assert!(
            !setup.read(path).replace("\r\n", "").contains('\n'),
            "{path}"
        );
    }
}

#[test]
fn a_tag_of_a_person_and_a_default_are_pinned_in_one_pass_of_pin() {
    let setup = pinning(&[chart_with_hook()]);
    let helm = under("valuesObject", &own_tag("shop"));
    let folder = setup.fleet.world.folder(&[]);
    write_files(&folder, &[("flux.yaml", &release_with_tag("shop"))]);
    write_files(&folder, &[("argo.yaml", &application("shop", &helm))]);
    let config = setup.fleet.config();
    setup.fleet.world.pin(&folder, &config).exits(0);
    let again = setup.fleet.world.pin(&folder, &config).exits(0);
    assert_eq!(again.outcomes(), ["current"; 4]);

    let mut deployer = setup.deployer("main");
    deployer.root = &folder;
    for path in ["flux.yaml", "argo.yaml"] {
        let images = deployer.deploy(path).images();
        assert_eq!(images, setup.in_full(&["migrate:v8@", "shop:4.2.0@"]));
    }
}

#[test]
fn a_default_that_no_value_can_pin_is_reached_by_flux_and_reported_under_argo_cd() {
    let chart = Chart::new("shop")
        .label(TAG)
        .pod("probe", "ghcr.io/acme/probe:v1");
    let setup = pinning(&[chart]);
    setup.commit_all(&[
        ("flux.yaml", helm_release("shop", "")),
        ("argo.yaml", application("shop", "")),
    ]);
    let ran = setup.assert_pins(&[("flux.yaml", &["probe:v1@", "shop:3.1.0@"])]);
    assert_eq!(setup.read("argo.yaml"), application("shop", ""));
    assert_reports(&ran, "argo.yaml", "skipped", "app.kubernetes.io/version");
    assert_reports(&ran, "argo.yaml", "skipped", "none of the chart's values");
}

#[test]
fn an_image_that_a_policy_ignores_stays_unpinned() {
    let ignore = json!({"name": "hooks", "images": ["ghcr.io/acme/migrate"], "ignore": true});
    let setup = pinning(&[chart_with_hook()]).with_policy(ignore);
    setup.commit_all(&[
        ("flux.yaml", helm_release("shop", "")),
        ("argo.yaml", application("shop", "")),
    ]);
    let images: &[&str] = &["migrate:v8", "shop:3.1.0@"];
    setup.assert_pins(&[("flux.yaml", images), ("argo.yaml", images)]);
}

#[test]
fn a_tag_that_is_ignored_paused_or_excluded_is_not_pinned_as_a_default() {
    let mut setup = pinning(&[chart_with_hook()]);
    setup.fleet.repository()["exclude"] = json!(["excluded/**"]);
    let marked = |chart: &str, word: &str| {
        let release = release_with_tag("shop").replace("name: shop", &format!("name: {chart}"));
        release.replace("4.2.0", &format!("4.2.0 # tagpin: {word}"))
    };
    let url = &setup.fleet.remote.url;
    setup.commit_all(&[
        ("ignored.yaml", marked("ignored", "ignore")),
        ("paused.yaml", marked("paused", "pause")),
        (
            "argo.yaml",
            application_with_files("shop", url, &["excluded/values.yaml"]),
        ),
        ("excluded/values.yaml", own_tag("shop")),
        ("excluded/shop.yaml", helm_release("shop", "")),
    ]);
    let images: &[&str] = &["migrate:v8@", "shop:4.2.0"];
    setup.assert_pins(&[
        ("ignored.yaml", images),
        ("paused.yaml", images),
        ("argo.yaml", images),
        ("excluded/shop.yaml", &["migrate:v8", "shop:3.1.0"]),
    ]);
}

#[test]
fn a_chart_that_fails_is_reported_and_holds_up_no_other() {
    let broken = Chart::new("broken").variable("{{ fail `set a domain` }}");
    let setup = pinning(&[broken, Chart::new("shop")]);
    setup.commit_all(&[
        ("broken.yaml", helm_release("broken", "")),
        ("shop.yaml", helm_release("shop", "")),
    ]);
    let ran = setup.settle(1);
    assert_reports(&ran, "broken.yaml", "failed", "set a domain");
    setup.assert_runs("shop.yaml", &["shop:3.1.0@"]);
}
