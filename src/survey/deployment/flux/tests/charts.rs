//! Which chart a HelmRelease deploys.

use std::sync::Arc;

use super::{RELEASE, SOURCE, assert_charts, deployments, deployments_in};
use crate::survey::Tree;

#[test]
fn every_kind_of_source_gives_its_chart_or_says_why_not() {
    let text = "
>>> all.yaml
{kind: HelmRepository, metadata: {name: oci}, spec: {type: oci, url: 'oci://r.example/charts'}}
---
{kind: OCIRepository, metadata: {name: o}, spec: {url: 'oci://r.example/o', ref: {tag: v1, semver: 2.x}}}
---
{kind: GitRepository, metadata: {name: git}, spec: {url: 'https://git.example/fleet'}}
---
{kind: GitRepository, metadata: {name: old}, spec: {url: 'https://git.example/fleet', ref: {tag: v1}}}
---
{kind: HelmChart, metadata: {name: c}, spec: {chart: c, sourceRef: {kind: HelmRepository, name: oci}}}
---
{kind: HelmRelease, metadata: {name: a}, spec: {chartRef: {kind: OCIRepository, name: o}}}
---
{kind: HelmRelease, metadata: {name: b}, spec: {chartRef: {kind: HelmChart, name: c}}}
---
{kind: HelmRelease, metadata: {name: c}, spec: {chart: {spec: {chart: ./web, sourceRef: {kind: GitRepository, name: git}}}}}
---
{kind: HelmRelease, metadata: {name: d}, spec: {chart: {spec: {chart: ./web, sourceRef: {kind: GitRepository, name: old}}}}}
---
{kind: HelmRelease, metadata: {name: e}, spec: {chart: {spec: {chart: web, sourceRef: {kind: Bucket, name: b}}}}}
---
{kind: HelmRelease, metadata: {name: f, namespace: shop}, spec: {chartRef: {kind: OCIRepository, name: gone}}}
>>> web/Chart.yaml
version: 0.1.0
";
    assert_charts(
        text,
        &[
            &[r#"Oci("r.example/o") 2.x"#],
            &[r#"Oci("r.example/charts/c") *"#],
            &["./web"],
            &["from a `tag`"],
            &["Bucket b"],
            &["OCIRepository shop/gone is not in this repository"],
        ],
    );
    assert!(deployments(text)[2].caveat.is_some());
}

#[test]
fn a_plain_release_is_found_without_reading_the_tree() {
    struct Untouchable;
    impl Tree for Untouchable {
        fn paths_under(&self, folder: &str) -> Vec<Arc<str>> {
            panic!("{folder} was listed")
        }
        fn read(&self, path: &str) -> Option<Arc<[u8]>> {
            panic!("{path} was read")
        }
    }
    let text = format!(
        "
>>> apps/kustomization.yaml
{{namespace: shop, resources: [web.yaml], patches: [{{path: deployment.yaml}}]}}
>>> apps/web.yaml
{SOURCE}\n---{RELEASE}
>>> flux.yaml
{{kind: Kustomization, spec: {{path: apps, postBuild: {{substitute: {{A: b}}}}}}}}
"
    );
    assert!(deployments_in(&text, &Untouchable)[0].chart.is_ok());
}

#[test]
fn a_source_is_taken_from_the_same_cluster_and_namespace() {
    let source = |url: &str| SOURCE.replace("a.example", url);
    let cluster = |name: &str| {
        format!(
            "
>>> clusters/{name}/all.yaml
{{kind: Kustomization, metadata: {{name: flux-system}}, spec: {{path: clusters/{name}}}}}
---
{{kind: Kustomization, metadata: {{name: a}}, spec: {{path: apps, targetNamespace: shop}}}}
---
{{kind: Kustomization, metadata: {{name: b}}, spec: {{path: sources/{name}, targetNamespace: shop}}}}
---
{{kind: Kustomization, metadata: {{name: c}}, spec: {{path: sources/x, targetNamespace: other}}}}
>>> sources/{name}/acme.yaml
{}",
            source(name)
        )
    };
    let rest = format!("\n>>> sources/x/acme.yaml\n{SOURCE}\n>>> apps/web.yaml{RELEASE}");
    assert_charts(
        &(cluster("dev") + &cluster("prod") + &rest),
        &[&["shop/web in apps", "//dev"], &["//prod"]],
    );

    let apart =
        |other: &str| format!(">>> a/s.yaml\n{SOURCE}\n>>> b/s.yaml\n{other}\n>>> w.yaml{RELEASE}");
    assert_charts(&apart(SOURCE), &[&["a.example"]]);
    assert_charts(&apart(&source("b")), &[&["a/s.yaml", "b/s.yaml", "differ"]]);
}

#[test]
fn overlays_patch_the_release_and_its_source_and_equal_ones_are_merged() {
    let text = format!(
        "
>>> a/kustomization.yaml
resources: [../base]
>>> b/kustomization.yaml
resources: [../base]
patches: [{{target: {{labelSelector: tier=back}}, patch: '[{{op: remove, path: /spec/chart}}]'}}]
>>> base/kustomization.yaml
resources: [web.yaml]
>>> base/web.yaml
{SOURCE}\n---{RELEASE}
>>> c/kustomization.yaml
resources: [../base]
patchesStrategicMerge: [patch.yaml]
patches:
  - target: {{kind: Helm.*y}}
    patch: '[{{op: replace, path: /spec/url, value: https://c.example}}]'
>>> c/patch.yaml
{{kind: HelmRelease, metadata: {{name: web}}, spec: {{chart: {{spec: {{version: 2.0.0}}}}}}}}
>>> d/kustomization.yaml
resources: [../base]
patches: [{{patch: '{{kind: HelmRelease, metadata: {{name: web}}, $patch: delete}}'}}]
"
    );
    assert_charts(
        &text,
        &[
            &["web in a", "a.example", "1.0.0"],
            &["web in c", "c.example", "2.0.0"],
        ],
    );
}

#[test]
fn a_variable_in_the_chart_must_be_known() {
    let tree = |settings: &str| {
        let release = RELEASE.replace("1.0.0", "'${VERSION}'");
        format!(
            "
>>> apps/web.yaml
{SOURCE}\n---{release}
>>> cluster/all.yaml
{{kind: Kustomization, metadata: {{name: flux-system}}, spec: {{path: cluster}}}}
---
{{kind: ConfigMap, metadata: {{name: settings}}, data: {settings}}}
---
kind: Kustomization
metadata: {{name: apps}}
spec: {{path: apps, postBuild: {{substituteFrom: [{{kind: ConfigMap, name: settings}}]}}}}
"
        )
    };
    assert_charts(&tree("{VERSION: 3.0.0}"), &[&["3.0.0"]]);
    assert_charts(&tree("{}"), &[&["holds the variable VERSION"]]);
}
