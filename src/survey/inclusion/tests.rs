//! Roots, what they include, and what `kustomize build` is given for each.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{BuildInputs, Inclusions};
use crate::scan::{self, FileScan};
use crate::survey::{Files, Tree};

/// The files of a text in which `>>> path` starts each.
pub fn tree_of(text: &str) -> Files {
    let mut files = Files::default();
    for part in text.split(">>> ").skip(1) {
        let (path, content) = part.split_once('\n').unwrap();
        files.insert(path, content.as_bytes());
    }
    files
}

pub fn scans_of(files: &Files) -> Vec<FileScan> {
    let files = files.0.iter();
    files.map(|(path, bytes)| scan::scan(path, bytes)).collect()
}

pub fn facts_of(scans: &[FileScan]) -> Vec<(&Arc<str>, &scan::cross_file::CrossFileFact)> {
    let by_file = scans.iter().filter_map(|scan| scan.facts.as_deref());
    by_file
        .flat_map(|(path, facts)| facts.iter().map(move |fact| (path, fact)))
        .collect()
}

fn inclusions_of(files: &Files) -> Inclusions {
    Inclusions::new(&facts_of(&scans_of(files)), files)
}

fn inputs_of_sole_root(text: &str) -> BuildInputs {
    let files = tree_of(text);
    let roots = inclusions_of(&files).roots;
    let builds = Vec::from_iter(roots.builds());
    assert_eq!(builds.len(), 1, "{builds:#?}");
    builds[0].inputs(&files).unwrap().unwrap()
}

fn settings_at(inputs: &BuildInputs, path: &str) -> Value {
    serde_json::from_slice(&inputs.files.read(path).unwrap()).unwrap()
}

#[test]
fn a_root_is_what_nothing_else_includes() {
    let files = tree_of(
        "
>>> apps/base/kustomization.yaml
resources: [web.yaml]
>>> apps/dev/kustomization.yaml
resources: [../base]
>>> apps/prod/kustomization.yaml
{bases: [../base], patches: [{path: patch.yaml}]}
>>> cluster/apps.yaml
{kind: Kustomization, metadata: {name: apps}, spec: {path: ./apps/wrong}}
>>> cluster/kustomization.yaml
resources: [apps.yaml, sync.yaml]
patches:
  - target: {kind: Kustomization, name: apps}
    patch: '[{op: replace, path: /spec/path, value: ./apps/prod}]'
>>> cluster/sync.yaml
{kind: Kustomization, metadata: {name: flux-system}, spec: {path: ./cluster}}
>>> part/kustomization.yaml
kind: Component
>>> plain.yaml
{kind: Application, spec: {source: {path: plain}}}
",
    );
    let roots = inclusions_of(&files).roots;
    let including = |path| Vec::from_iter(roots.builds_including(path).iter().map(|r| &*r.folder));
    let folders = Vec::from_iter(roots.builds().map(|root| &*root.folder));
    assert_eq!(folders, ["apps/dev", "apps/prod", "cluster"]);
    assert_eq!(including("apps/base/web.yaml"), ["apps/dev", "apps/prod"]);
    assert_eq!(including("apps/prod/patch.yaml"), ["apps/prod"]);
    assert!(including("apps/base/other.yaml").is_empty());
    assert!(including("plain/web.yaml").is_empty());
}

#[test]
fn a_path_in_a_generated_artifact_leads_back_to_the_tree() {
    let files = tree_of(
        "
>>> flux.yaml
kind: ArtifactGenerator
spec:
  artifacts:
    - name: apps
      copy:
        - {from: '@repo/apps/base/**', to: '@artifact/base/'}
        - {from: '@repo/apps/prod/**', to: '@artifact/live/'}
---
{kind: Kustomization, spec: {path: ./live/web, sourceRef: {kind: ExternalArtifact, name: apps}}}
",
    );
    let roots = inclusions_of(&files).roots;
    let folders = Vec::from_iter(roots.builds().map(|root| &*root.folder));
    assert_eq!(folders, ["apps/prod/web"]);
}

#[test]
fn cycles_and_diamonds_end() {
    let tower = |prefix: &str| {
        let mut text = String::from(">>> 30/kustomization.yaml\nresources: [web.yaml, ../1]\n");
        text += ">>> 30/web.yaml\n{kind: HelmRelease, metadata: {name: web}}\n";
        for level in 0..30 {
            text += &format!(">>> {level}/kustomization.yaml\nresources: [a, b]\n");
            for side in ["a", "b"] {
                let below = format!("resources: [../../{}]", level + 1);
                text += &format!(">>> {level}/{side}/kustomization.yaml\n{below}\n{prefix}\n");
            }
        }
        inclusions_of(&tree_of(&text))
    };
    let alike = tower("");
    assert_eq!(alike.catalog.instances.len(), 1);
    assert!(!alike.is_cut_short);
    assert_eq!(alike.roots.builds_including("30/web.yaml").len(), 1);
    assert!(tower("namePrefix: x").is_cut_short);
}

#[test]
fn flux_generates_a_kustomization_and_adds_its_settings() {
    let inputs = inputs_of_sole_root(
        "
>>> .sourceignore
/apps/draft.yaml
>>> apps/db/kustomization.yaml
configMapGenerator: [{name: db, files: [conf=db.conf]}]
secretGenerator: [{name: db, files: [password]}]
>>> apps/db/db.conf
>>> apps/db/password
>>> apps/db/unlisted.yaml
{apiVersion: v1, kind: Pod}
>>> apps/deep/web.yaml
{apiVersion: v1, kind: Pod}
>>> apps/draft.yaml
{apiVersion: v1, kind: Pod}
>>> apps/notes.yaml
no: object
>>> flux.yaml
kind: Kustomization
spec:
  path: ./apps
  targetNamespace: shop
  images: [{name: web, newTag: v2}]
  postBuild: {substitute: {TAG: v3}}
",
    );
    assert_eq!(
        settings_at(&inputs, "apps/kustomization.yaml"),
        json!({
            "resources": ["./db", "./deep/web.yaml"],
            "namespace": "shop",
            "images": [{"name": "web", "newTag": "v2"}],
        })
    );
    assert_eq!(
        Vec::from_iter(inputs.paths.iter().map(|path| &**path)),
        [
            "apps/db/db.conf",
            "apps/db/kustomization.yaml",
            "apps/deep/web.yaml",
            "flux.yaml"
        ]
    );
    assert_eq!(inputs.deployed("image: a:${TAG}"), "image: a:v3");
}

#[test]
fn what_would_be_fetched_is_left_out_and_no_patch_misses_it() {
    let inputs = inputs_of_sole_root(
        "
>>> app.yaml
{kind: Application, spec: {source: {path: web, kustomize: {images: ['a=acme/a:2']}}}}
>>> web/kustomization.yaml
resources: ['https://git.example/base?ref=1']
helmCharts: [{name: db}]
images: [{name: a, digest: old}]
patchesStrategicMerge: [patch.yaml]
patches: [{path: 'https://git.example/patch.yaml'}]
>>> web/patch.yaml
{kind: Pod, metadata: {name: db}}
",
    );
    let settings = settings_at(&inputs, "web/kustomization.yaml");
    assert_eq!(
        inputs.remote_bases,
        ["https://git.example/base", "https://git.example/patch.yaml"]
    );
    assert_eq!(settings["resources"], json!([]));
    assert_eq!(settings.get("helmCharts"), None);
    assert_eq!(
        settings["images"],
        json!([{"name": "a", "newName": "acme/a", "newTag": "2"}])
    );
    assert_eq!(
        settings["patches"][0]["target"],
        json!({"kind": "Pod", "name": "db"})
    );
}
