//! Helm image maps whose chart is unknown, which take a first digest only where a person says so.

use super::{assert_edits, assert_pins, survey};

const WAYS_OUT: &str =
    "name the chart with a policy's `chart`, name the key with `digestField`, or set `ignore`";

#[test]
fn no_key_and_no_name_of_an_image_is_taken_as_a_hint() {
    for map in [
        "repository: acme/app, tag: v1",
        "repository: acme/app, tag: v1, sha: ''",
        "repository: acme/app, tag: v1, digest: ''",
        "repository: acme/app, tag: v1, checksum: sha256:<old>",
        "registry: registry.k8s.io, image: ingress-nginx/controller, tag: v1",
        "repository: quay.io/prometheus/node-exporter, tag: v1",
    ] {
        assert_pins(&format!(">>> values.yaml\nimage: {{{map}}}\n"), &[WAYS_OUT]);
    }
}

#[test]
fn the_reason_says_why_the_chart_is_unknown() {
    assert_pins(
        "
>>> .tagpin.yaml
{version: 1, policies: [{name: off, paths: ['chart/**'], render: none}]}
>>> chart/Chart.yaml
name: app
>>> chart/values.yaml
image: {repository: a, tag: v1}
>>> release.yaml
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: apps}
spec:
  chartRef: {kind: OCIRepository, name: elsewhere}
  values: {image: {repository: a, tag: v1}}
>>> values.yaml
image: {repository: a, tag: v1}
",
        &[
            "`render` is `none`",
            "elsewhere is not in this repository",
            "nothing in this repository deploys this file",
        ],
    );
}

#[test]
fn a_whole_reference_and_a_map_that_has_a_digest_need_no_chart() {
    assert_pins(
        "
>>> values.yaml
a: {image: a:1«→@sha256:<a:1>»}
b: {image: {repository: b, tag: v1@sha256:«<old>→<b:v1>»}}
c: {image: {repository: c, tag: v1, sha: «<old>→<c:v1>»}}
",
        &[],
    );
}

#[test]
fn a_marker_of_flux_moves_the_tag_alone() {
    assert_edits(
        r#"
>>> .tagpin.yaml
{version: 1, policies: [{name: "apps:web", markedOnly: true, resolveAs: acme/web}]}
>>> values.yaml
image:
  repository: acme/web
  tag: «v1→v2» # {"$imagepolicy": "apps:web:tag"}
  digest: ""
"#,
        Some("v2"),
        &[],
    );
}

#[test]
fn a_digest_under_a_key_needs_that_of_each_override_of_its_tag() {
    let survey = survey(
        "
>>> .tagpin.yaml
{version: 1, policies: [{name: all, digestField: digest}]}
>>> values-cleared.yaml
image: {tag: v3, digest: ''}
>>> values-dev.yaml
image: {tag: '${TAG}'}
>>> values-prod.yaml
image: {tag: v2}
>>> values.yaml
image: {repository: a, tag: v1}
",
    );
    let id_in = |path: &str| {
        let mut sites = survey.sites.iter();
        let (site, _) = sites.find(|(site, _)| &*site.path == path).unwrap();
        site.id()
    };
    let [of_dev, of_prod] = &survey.prerequisites[..] else {
        panic!("{:?}", survey.prerequisites)
    };
    assert_eq!(of_dev.site, id_in("values.yaml"));
    assert_eq!(of_dev.needs, None);
    assert!(of_dev.reason.contains("the tag that values-dev.yaml sets"));
    assert_eq!(of_prod.site, id_in("values.yaml"));
    assert_eq!(of_prod.needs, Some(id_in("values-prod.yaml")));
}

#[test]
fn an_object_that_deploys_a_chart_and_does_not_parse_is_a_problem() {
    for object in [
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec:\n\thelm: [",
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nspec:\n\tvalues: [",
    ] {
        let problems = super::survey(&format!(">>> app.yaml\n{object}")).problems;
        assert_eq!(problems.len(), 1, "{object}");
    }
}
