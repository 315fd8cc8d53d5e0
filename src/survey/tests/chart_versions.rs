//! Tests where the versions of charts are found, and which chart each belongs to.

use super::{assert_edits, assert_reports, survey};

const SOURCE: &str = "
>>> base/source.yaml
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: acme}
spec: {url: 'https://charts.acme.example/Stable/'}
";

fn names_in(tree: &str) -> Vec<String> {
    let sites = survey(tree).sites;
    let images = sites.iter().filter_map(|(site, _)| site.subject.image());
    images.map(ToString::to_string).collect()
}

#[test]
fn each_place_spells_a_version_as_its_tool_wants() {
    let tree = "
>>> app.yaml
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web}
spec:
  sources:
    - {repoURL: ghcr.io/acme, chart: web, targetRevision: '«1.0.0→2.0.0+up1»'}
    - {repoURL: 'oci://ghcr.io/acme/files', path: ., targetRevision: «1.0.0→2.0.0_up1»}
    - {repoURL: 'https://git.acme.example/web.git', path: chart, targetRevision: 1.0.0}
>>> k3s.yaml
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata: {name: web}
spec: {chart: 'oci://ghcr.io/acme/web', version: «v1.0.0→2.0.0+up1»}
>>> source.yaml
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: files}
spec:
  url: oci://ghcr.io/acme/files
  ref:
    tag: «latest→2.0.0_up1» # This comment stays.«→
    digest: sha256:<ghcr.io/acme/files:2.0.0_up1>»
";
    assert_edits(tree, Some("2.0.0_up1"), &[]);
}

#[test]
fn the_patch_of_an_overlay_gets_its_chart_from_the_base() {
    let tree = format!(
        "{SOURCE}>>> base/web.yaml
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: web}}
spec: {{chart: {{spec: {{chart: web, version: 1.0.0, sourceRef: {{kind: HelmRepository, name: acme}}}}}}}}
>>> base/kustomization.yaml
resources: [source.yaml, web.yaml]
>>> prod/kustomization.yaml
resources: [../base]
patches: [{{path: web.yaml}}]
>>> prod/web.yaml
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: web}}
spec: {{chart: {{spec: {{version: 1.1.0}}}}}}
>>> staging/kustomization.yaml
resources: [../base]
patches:
  - target: {{kind: HelmRelease}}
    patch: |
      - {{op: replace, path: /spec/chart/spec/version, value: 1.1.0}}
"
    );
    let expected = ["1.0.0", "1.1.0", "1.1.0"]
        .map(|version| format!("https://charts.acme.example/Stable/web:{version}"));
    assert_eq!(names_in(&tree), expected);

    let survey = survey(&tree);
    let mut deployed = Vec::new();
    for (site, _) in &survey.sites {
        let positions = survey.deployments_of_version(site);
        deployed.push(Vec::from_iter(
            positions
                .iter()
                .map(|position| &*survey.deployments()[*position].name),
        ));
    }
    assert_eq!(
        deployed,
        [
            vec![],
            vec!["HelmRelease web in prod"],
            vec!["HelmRelease web in staging"]
        ]
    );
}

#[test]
fn a_base_gets_no_digest_while_an_overlay_sets_a_tag_alone() {
    let tree = "
>>> base/kustomization.yaml
resources: [source.yaml]
>>> base/source.yaml
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: web}
spec: {url: 'oci://ghcr.io/acme/web', ref: {tag: 1.0.0}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web}
spec: {chartRef: {kind: OCIRepository, name: web}}
>>> prod/kustomization.yaml
resources: [../base]
patches:
  - patch: |
      kind: OCIRepository
      metadata: {name: web}
      spec: {ref: {tag: 0.9.0}}
";
    assert_reports(
        tree,
        &["base/source.yaml:4 skipped: a digest here would override the tag that prod/"],
    );
}

#[test]
fn what_cannot_move_says_why_and_quotes_no_login() {
    let tree = "
>>> a/Chart.yaml
dependencies:
  - {name: a, repository: 'https://charts.example', version: '>=1.0.0 <2.0.0'}
  - {name: b, repository: '@acme', version: 1.0.0}
  - {name: c, repository: 'https://me:s3cret@charts.example', version: 1.0.0}
  - {name: d, repository: 'file://../d', version: 1.0.0}
  - {name: e, repository: 'https://charts.example', version: 1.0.0}
  - {name: f, repository: 'https://charts.example'}
>>> a/charts/e-1.0.0.tgz
>>> flux.yaml
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web}
spec: {chart: {spec: {chart: web, version: 1.0.0, sourceRef: {kind: HelmRepository, name: gone}}}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: web}
spec: {url: 'oci://ghcr.io/acme/web', ref: {tag: 1.0.0, semver: 1.x}}
>>> helmfile.lock
>>> helmfile.yaml
releases: [{name: web, chart: 'oci://ghcr.io/acme/web', version: 1.0.0}]
";
    let reasons = [
        "a range",
        "an alias",
        "a login",
        "e-1.0.0.tgz",
        "no version",
        "gone is not in",
        "a range",
        "helmfile.lock",
    ];
    assert_reports(tree, &reasons);
    assert!(!format!("{:?}", survey(tree).sites).contains("s3cret"));
}

#[test]
fn a_version_with_a_marker_that_names_an_image_is_that_images_tag() {
    let tree = "
>>> source.yaml
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: web}
spec:
  url: oci://ghcr.io/acme/web
  ref:
    tag: 1.0.0 # tagpin: image=ghcr.io/acme/other
";
    assert_eq!(names_in(tree), ["ghcr.io/acme/other:1.0.0"]);
}
