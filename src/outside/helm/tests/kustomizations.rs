//! Building a folder, and refusing one that would fetch, run or read what it must not.

use super::*;

const BASE: [(&str, &str); 2] = [
    ("base/kustomization.yaml", "resources: [pod.yaml]"),
    (
        "base/pod.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: a}, \
          spec: {containers: [{name: a, image: 'web:1'}]}}",
    ),
];

#[tokio::test]
async fn an_overlay_is_built_from_all_that_it_names() {
    let overlay = "
resources: [../base]
components: [../parts]
images: [{name: web, newTag: '2'}]
secretGenerator: [{name: s, files: [key=../common/secret.txt]}]
patchesStrategicMerge:
  - |
    apiVersion: v1
    kind: Pod
    metadata: {name: a, labels: {inline: patch}}
transformers:
  - ../common/plugin.yaml
  - |
    apiVersion: builtin
    kind: PrefixTransformer
    metadata: {name: p}
    prefix: prod-
    fieldSpecs: [{path: metadata/name}]
";
    let component = "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, namespace: x}";
    let plugin = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: p.yaml}";
    let patch = "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {file: patch}}}";
    let mut tree = files(&BASE);
    tree.0.extend(
        files(&[
            ("prod/kustomization.yaml", overlay),
            ("prod/p.yaml", patch),
            ("parts/Kustomization", component),
            ("common/plugin.yaml", plugin),
            ("common/secret.txt", "hunter2"),
        ])
        .0,
    );
    let helm = door();
    let output = helm.kustomize(&tree, "prod").await.unwrap();
    assert_eq!(images_in(&output), ["web:2"]);
    for expected in [
        "name: prod-a",
        "namespace: x",
        "inline: patch",
        "file: patch",
    ] {
        assert!(output.contains(expected), "{output}");
    }
    assert!(output.contains("Secret") && !output.contains("aHVudGVyMg"));

    tree.insert("prod/unused.yaml", []);
    assert_eq!(helm.kustomize(&tree, "prod").await.unwrap(), output);
    assert_eq!(helm.programs_run(), 1);
}

#[tokio::test]
async fn a_remote_base_is_named_and_not_fetched() {
    let server = Server::start().await;
    let base = format!(
        "resources: ['http://bot:s3cret@{}/base.yaml?t=s3cret']",
        server.host
    );
    let tree = files(&[
        ("kustomization.yaml", "resources: [base]"),
        ("base/kustomization.yaml", &base),
    ]);
    let helm = door();
    let error = assert_says(helm.kustomize(&tree, "").await, "/base.yaml is remote");
    assert!(error.to_string().starts_with("base/kustomization.yaml"));
    assert!(!format!("{error:?}").contains("s3cret"));
    assert_eq!(helm.programs_run(), 0);
    assert_eq!(server.take_log(), [""; 0]);
}

/// Only the check is called, so nothing could be fetched or read even if it failed.
#[test]
fn every_field_that_names_a_path_is_checked() {
    let vet = |kustomization: &str| {
        let mut tree = files(&BASE);
        tree.insert("kustomization.yaml", kustomization.as_bytes());
        kustomization::vetted_files(&tree, "")
    };
    let plugin =
        |kind, field| format!("generators: ['{{apiVersion: builtin, kind: {kind}, {field}}}']");
    for template in [
        "resources: [PATH]",
        "RESOURCEſ: [PATH]",
        "bases: [PATH]",
        "components: [PATH]",
        "crds: [PATH]",
        "configurations: [PATH]",
        "openapi: {path: PATH}",
        "patches: [{Path: PATH}]",
        "patches: [{<<: {path: PATH}}]",
        "patchesJson6902: [{path: PATH}]",
        "patchesStrategicMerge: [PATH]",
        "replacements: [{path: PATH}]",
        "configMapGenerator: [{files: [key=PATH]}]",
        "secretGenerator: [{envs: [PATH]}]",
        "transformers: [PATH]",
        "validators: [PATH]",
        &plugin("PatchTransformer", "path: PATH"),
        &plugin("PatchStrategicMergeTransformer", "paths: [PATH]"),
        &plugin("ReplacementTransformer", "replacements: [{path: PATH}]"),
        &plugin("ValueAddTransformer", "targetFilePath: PATH"),
        &plugin("SecretGenerator", "files: [PATH]"),
    ] {
        for (path, reason) in [
            ("https://a.example/x", "is remote"),
            ("/base/pod.yaml", "is outside"),
            ("base/../../tree/base/pod.yaml", "is outside"),
            ("absent.yaml", "is missing"),
        ] {
            assert_says(vet(&template.replace("PATH", path)), reason);
        }
    }
    for (kustomization, reason) in [
        ("resources: ['git@a.example:acme/web']", "is remote"),
        ("resources: [GitHub.com/acme/web]", "is remote"),
        ("resources: ['file:///base']", "is remote"),
        ("helmCharts: [{name: web}]", "`helmCharts`"),
        ("transformers: [base]", "the plugin base"),
        ("transformers: [base/pod.yaml]", "the plugin Pod"),
        (&plugin("HelmChartInflationGenerator", "a: b"), "the plugin"),
        ("imports: [base]", "its field `imports`"),
        ("resources: [", "no valid YAML"),
    ] {
        assert_says(vet(kustomization), reason);
    }
}

#[tokio::test]
async fn a_circle_is_left_for_kustomize_to_refuse() {
    let tree = files(&[
        ("a/kustomization.yaml", "resources: [../b]"),
        ("b/kustomization.yaml", "resources: [../a]"),
    ]);
    let error = assert_says(door().kustomize(&tree, "a").await, "cycle");
    assert!(error.is_refusal() && !error.to_string().contains("tagpin-helm-"));
    assert_says(door().kustomize(&tree, "c").await, "no kustomization.yaml");
}
