//! Tests `scan --render` and `check --render`, with the real `helm` and `kustomize` and a chart in
//! the tree.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::fake_registry::FakeRegistry;
use crate::support::fleet::Fleet;
use crate::support::process::succeed;
use crate::support::world::{Ran, World, deployment, write_files};

const TEMPLATE: &str = r#"apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  template:
    spec:
      containers:
        - name: web
          image: "ghcr.io/acme/web:{{ .Values.image.tag | default .Chart.AppVersion }}"
          {{- with .Values.helper }}
          args: ["--helper={{ .image.repository }}:{{ .image.tag }}"]
          {{- end }}
          {{- if .Values.broken }}{{ fail "give a licence key" }}{{ end }}
"#;

const SOURCE: &str = "apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {url: 'https://git.acme.example/fleet.git'}
";

/// A chart whose default image, `ghcr.io/acme/web:1.4.0`, has no site, and Flux's source for it.
pub const CHART: [(&str, &str); 4] = [
    (
        "chart/Chart.yaml",
        "apiVersion: v2\nname: web\nversion: 1.0.0\nappVersion: 1.4.0\n",
    ),
    ("chart/values.yaml", "image: {}\n"),
    ("chart/templates/web.yaml", TEMPLATE),
    ("source.yaml", SOURCE),
];

const ORIGIN: &str = "https://git.acme.example/fleet.git";

/// A HelmRelease of [`CHART`] in the namespace `shop`. `more` are further keys of its `spec`.
pub fn release(name: &str, more: &str) -> String {
    let more: String = more.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: {name}
  namespace: shop
spec:
  chart:
    spec:
      chart: ./chart
      sourceRef: {{kind: GitRepository, name: flux-system, namespace: flux-system}}
{more}"
    )
}

fn overlay(tag: &str) -> String {
    format!("resources: [../base]\nimages:\n  - name: ghcr.io/acme/api\n    newTag: {tag}\n")
}

/// A checkout that has the chart, and a registry that has every image.
struct Scene {
    world: World,
    registry: FakeRegistry,
    folder: PathBuf,
    policies: Value,
}

impl Scene {
    fn new(files: &[(&str, &str)]) -> Self {
        let world = World::new();
        let scene = Self {
            folder: world.folder(&CHART),
            world,
            registry: FakeRegistry::start().any_name(),
            policies: json!([{"name": "all"}]),
        };
        scene.write(files);
        scene.git(&["init", "-q", "-b", "main"]);
        scene.git(&["remote", "add", "origin", ORIGIN]);
        scene
    }

    fn write(&self, files: &[(&str, &str)]) {
        write_files(&self.folder, files);
    }

    fn git(&self, args: &[&str]) {
        let mut git = self.world.command("git");
        git.args(["-c", "user.name=A", "-c", "user.email=a@acme.example"]);
        succeed(git.args(args).current_dir(&self.folder));
    }

    fn commit(&self) {
        self.git(&["add", "."]);
        self.git(&["commit", "-q", "-m", "Change"]);
    }

    /// Runs a command line, whose words have no spaces.
    fn run(&self, line: &str) -> Ran {
        let settings = json!({"registries": [self.registry.entry()], "policies": self.policies});
        let config = self.world.config(settings);
        let mut args: Vec<&str> = line.split(' ').collect();
        args.extend(["--config", &config]);
        self.world.tagpin_in(&self.folder, &args)
    }

    /// Each container that `scan --render` lists, as `path image:tag`.
    fn deployed(&self, paths: &str) -> Vec<String> {
        let ran = self.run(&format!("scan --render --format json {paths}"));
        let report = ran.exits(0).json();
        let describe = |one: &Value| format!("{} {}:{}", one["path"], one["image"], one["tag"]);
        let containers = report["deployed"].as_array().unwrap().iter();
        containers
            .map(|one| describe(one).replace('"', "").replace("ghcr.io/acme/", ""))
            .collect()
    }

    /// Each finding of `check`, as `rule path`.
    fn findings(&self, options: &str) -> Vec<String> {
        let ran = self.run(&format!("check --format sarif {options}"));
        let sarif = ran.json();
        let results = sarif["runs"][0]["results"].as_array().unwrap();
        let has_error = results.iter().any(|result| result["level"] == "error");
        ran.exits(has_error.into());
        let describe = |result: &Value| {
            let path = &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"];
            format!("{} {path}", result["ruleId"]).replace('"', "")
        };
        results.iter().map(describe).collect()
    }
}

const NONE: [&str; 0] = [];

#[test]
fn a_default_image_fails_the_check_until_it_is_pinned() {
    let mut scene = Scene::new(&[("web.yaml", &release("web", ""))]);
    let report = scene.run("scan --render --format json").exits(0).json();
    let mut container = report["deployed"][0].clone();
    container.as_object_mut().unwrap().remove("reason");
    let expected = json!({
        "repository": null, "path": "web.yaml", "line": 1, "workload": "Deployment shop/web",
        "image": "ghcr.io/acme/web", "tag": "1.4.0", "digest": null, "outcome": "unpinned",
    });
    assert_eq!(container, expected);
    scene
        .run("scan --render")
        .says("web.yaml deploys\n  Deployment shop/web  unpinned  ghcr.io/acme/web:1.4.0\n")
        .says("1 container would run: 1 unpinned");

    assert_eq!(scene.findings("."), NONE);
    assert_eq!(scene.findings("--render"), ["unpinned-deployed web.yaml"]);
    scene
        .run("check --render --format github")
        .says("::error file=web.yaml,line=1,title=tagpin unpinned-deployed::")
        .says("set `render: pin`");

    scene.policies = json!([{"name": "all", "render": "pin"}]);
    assert_eq!(scene.findings("--render").len(), 1);
    scene.run("pin").exits(0);
    let report = scene.run("check --render --format json").exits(0).json();
    let digest = scene.registry.digest("acme/web", "1.4.0");
    assert_eq!(report["deployed"][0]["digest"], digest);
}

#[test]
fn without_the_flag_no_program_runs_and_the_releases_are_counted() {
    let lone_tag = release("web", "values:\n  image:\n    tag: 2.0.0");
    let mut scene = Scene::new(&[("web.yaml", &lone_tag)]);
    scene
        .run("scan")
        .says("unpinned  tag 2.0.0  (its chart names the image");
    scene
        .run("scan --render")
        .says("helm        unpinned  ghcr.io/acme/web:2.0.0");

    scene.write(&[("web.yaml", &release("web", ""))]);
    let count = |scene: &Scene, command: &str| {
        let ran = scene.run(&format!("{command} --format json")).exits(0);
        assert!(ran.json().get("deployed").is_none());
        ran.json()["releasesNotLookedAt"].clone()
    };
    assert_eq!(count(&scene, "pin"), 1);
    scene.policies = json!([{"name": "all", "render": "pin"}]);
    let pinned = scene.run("pin --dry-run").exits(0);
    assert!(!pinned.out.contains("Not looked at"), "{}", pinned.out);

    let no_programs = scene.world.folder(&[]);
    scene.world.set("PATH", no_programs.display());
    for command in ["scan", "check"] {
        assert_eq!(count(&scene, command), 1);
        let ran = scene.run(command).exits(0);
        ran.says("the default images of 1 Helm release; `scan --render`");
        let ran = scene.run(&format!("{command} --render")).exits(1);
        ran.says("`helm` is not on PATH");
    }
    assert_eq!(scene.findings("--render"), ["unrenderable web.yaml"]);
    scene
        .run("check --render --offline")
        .exits(2)
        .says("leave out one of them");

    scene.policies = json!([{"name": "all", "render": "none"}]);
    let ran = scene.run("check --render").exits(0);
    ran.says("Not looked at: 1 Helm release, because of `render: none`");
}

#[test]
fn releases_builds_and_plain_manifests_are_listed_within_the_scope() {
    let scene = Scene::new(&[
        ("base/kustomization.yaml", "resources: [api.yaml]\n"),
        ("base/api.yaml", &deployment("ghcr.io/acme/api:dummy")),
        ("prod/kustomization.yaml", &overlay("v1")),
        ("staging/kustomization.yaml", &overlay("v2")),
        ("plain.yaml", &deployment("ghcr.io/acme/plain:3")),
        ("unused/Chart.yaml", CHART[0].1),
        ("unused/templates/a.yaml", &deployment("ghcr.io/acme/no:1")),
        ("web.yaml", &release("web", "")),
    ]);
    let plain = "plain.yaml plain:3";
    let prod = "prod/kustomization.yaml api:v1";
    let staging = "staging/kustomization.yaml api:v2";
    let web = "web.yaml web:1.4.0";
    assert_eq!(scene.deployed("."), [plain, prod, staging, web]);
    assert_eq!(scene.deployed("prod"), [prod]);
    assert_eq!(scene.deployed("base"), [prod, staging]);
    assert_eq!(scene.deployed("chart/values.yaml"), [web]);

    let exclusions = "version: 1\nexclude: [base/**, staging/**, plain.yaml, unused/**]\n";
    scene.write(&[(".tagpin.yaml", exclusions)]);
    assert_eq!(scene.deployed("."), [prod, web]);
    let expected = [
        "unpinned prod/kustomization.yaml",
        "unpinned-deployed web.yaml",
    ];
    assert_eq!(scene.findings("--render"), expected);
}

#[test]
fn a_site_is_judged_by_what_is_deployed() {
    let scene = Scene::new(&[]);
    let digest = scene.registry.digest("acme/web", "2.0.0");
    let image = |key: &str, name: &str| {
        format!("  {key}:\n    image:\n      repository: ghcr.io/acme/{name}\n      tag: 2.0.0\n")
    };
    let values = "values:\n  image:\n    tag: 2.0.0\n";
    let post_renderer = format!(
        "postRenderers:\n  - kustomize:\n      images:\n        - name: ghcr.io/acme/web\n          \
         newTag: 2.0.0\n          digest: {digest}\n"
    );
    let switched_off = image("metrics", "exporter");
    let as_argument = image("helper", "helper");
    let findings = |spec: String| {
        scene.write(&[("web.yaml", &release("web", &spec))]);
        scene.findings("--render")
    };

    assert_eq!(findings(values.into()), ["unpinned web.yaml"]);
    assert_eq!(findings(format!("{post_renderer}{values}")), NONE);
    assert_eq!(
        findings(format!("{post_renderer}{values}{switched_off}")),
        NONE
    );
    assert_ne!(scene.findings("."), NONE);
    assert_eq!(
        findings(format!("{post_renderer}{values}{as_argument}")),
        ["unpinned web.yaml"]
    );

    // The Secret may switch the component on.
    let secret = "valuesFrom:\n  - {kind: Secret, name: web}\n";
    assert_eq!(
        findings(format!("{secret}{post_renderer}{values}{switched_off}")),
        ["unpinned web.yaml"]
    );
}

#[test]
fn a_policy_or_a_marker_ignores_a_deployed_image() {
    let marked = release(
        "marked",
        "values:\n  image:\n    tag: 2.0.0 # tagpin: ignore",
    );
    let mut scene = Scene::new(&[("marked.yaml", &marked), ("web.yaml", &release("web", ""))]);
    assert_eq!(scene.findings("--render"), ["unpinned-deployed web.yaml"]);

    let ignore = |path: &str| json!([{"name": "theirs", "images": ["ghcr.io/acme/web"], "paths": [path], "ignore": true}]);
    scene.policies = ignore("marked.yaml");
    assert_eq!(scene.findings("--render"), ["unpinned-deployed web.yaml"]);
    scene.policies = ignore("web.yaml");
    assert_eq!(scene.findings("--render"), NONE);
}

#[test]
fn what_cannot_be_rendered_fails_and_what_is_unknown_warns() {
    let unknown = release("far", "").replace("GitRepository", "HelmRepository");
    let remote = format!("resources: [\"{ORIGIN}//base\", api.yaml]\n");
    let scene = Scene::new(&[
        ("far.yaml", &unknown),
        ("remote/kustomization.yaml", &remote),
        (
            "remote/api.yaml",
            "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n",
        ),
    ]);
    let warnings = [
        "not-rendered far.yaml",
        "not-rendered remote/kustomization.yaml",
    ];
    assert_eq!(scene.findings("--render"), warnings);
    scene
        .run("scan --render")
        .exits(0)
        .says("name its chart with a policy's `chart`")
        .says("fleet.git//base");

    scene.write(&[
        ("paid.yaml", &release("paid", "values: {broken: true}")),
        ("lost/kustomization.yaml", "resources: [missing.yaml]\n"),
        ("web.yaml", &release("web", "")),
    ]);
    for command in ["scan --render", "check --render"] {
        scene
            .run(command)
            .exits(1)
            .says("give a licence key")
            .says("the kustomization in ./lost cannot be rendered")
            .says("ghcr.io/acme/web:1.4.0");
    }
}

#[test]
fn since_blames_a_change_only_for_what_it_newly_deploys() {
    let lone_tag = release("old", "values:\n  image:\n    tag: 2.0.0");
    let scene = Scene::new(&[("web.yaml", &release("web", "")), ("old.yaml", &lone_tag)]);
    scene.commit();
    let since = "--render --since HEAD";
    assert_eq!(scene.findings("--render").len(), 2);
    assert_eq!(scene.findings(since), NONE);

    std::fs::remove_file(scene.folder.join("web.yaml")).unwrap();
    scene.write(&[("moved.yaml", &release("renamed", ""))]);
    assert_eq!(scene.findings(since), NONE);

    scene.write(&[(CHART[0].0, &CHART[0].1.replace("1.4.0", "1.5.0"))]);
    assert_eq!(scene.findings(since), ["unpinned-deployed moved.yaml"]);
}

#[test]
fn since_takes_the_exemptions_of_what_is_deployed_from_the_revision() {
    for exemption in [
        "policies: [{name: p, images: [ghcr.io/acme/web], ignore: true}]",
        "policies: [{name: p, render: none}]",
        "exclude: [web.yaml, chart]",
    ] {
        let scene = Scene::new(&[]);
        scene.commit();
        let settings = format!("version: 1\n{exemption}\n");
        scene.write(&[(".tagpin.yaml", &settings)]);
        scene.commit();
        scene.write(&[("web.yaml", &release("web", ""))]);
        assert_eq!(scene.findings("--render --since HEAD"), NONE, "{exemption}");
        let findings = scene.findings("--render --since HEAD^");
        assert_eq!(findings, ["unpinned-deployed web.yaml"], "{exemption}");
    }
}

#[test]
fn since_passes_a_change_that_starts_to_pin_default_images() {
    let mut scene = Scene::new(&[
        ("web.yaml", &release("web", "")),
        (
            ".tagpin.yaml",
            "version: 1\npolicies: [{name: p, render: verify}]\n",
        ),
    ]);
    scene.policies = json!([]);
    scene.commit();
    scene.write(&[(
        ".tagpin.yaml",
        "version: 1\npolicies: [{name: p, render: pin}]\n",
    )]);
    scene.run("pin").exits(0).says("1 updated");
    assert_eq!(scene.findings("--render --since HEAD"), NONE);
}

#[test]
fn the_removal_of_a_pin_is_reported_as_one() {
    let web = release("web", "");
    let mut fleet = Fleet::new(&[&CHART[..], &[("web.yaml", &web)]].concat());
    let source = SOURCE.replace(ORIGIN, &fleet.remote.url);
    fleet.remote.person.commit(&[("source.yaml", &source)]);
    fleet.settings["policies"] = json!([{"name": "all", "render": "pin"}]);
    fleet.once().exits(0);
    let digest = fleet.registry.digest("acme/web", "1.4.0");
    assert!(fleet.remote.read("web.yaml").contains(&digest));

    let no_workload = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\n";
    fleet.remote.person.commit(&[(CHART[2].0, no_workload)]);
    fleet
        .run(&[])
        .exits(0)
        .says("ghcr.io/acme/web:1.4.0 pin removed")
        .says("Remove the pin of ghcr.io/acme/web:1.4.0");
    assert_eq!(fleet.remote.read("web.yaml"), web);
    let message = fleet.remote.git(&["log", "-1", "--format=%B", "main"]);
    let trailer = format!("Tagpin-Update: ghcr.io/acme/web:1.4.0@{digest}");
    assert!(
        message.contains(&trailer) && !message.contains('→'),
        "{message}"
    );
}
