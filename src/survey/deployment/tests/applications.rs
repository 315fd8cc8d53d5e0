//! Tests Argo CD's Applications.

use serde_json::json;

use super::*;
use crate::text::yaml::Address;

const REMOTE: &str = "repoURL: 'https://charts.example/', chart: web, targetRevision: 1.2.3";
const LOCAL: &str = "repoURL: 'https://git.example/acme/fleet', path: ./web/";
const INLINE: &str = "app.yaml[Application argocd/shop]";

fn application(spec: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\n\
         metadata: {{name: shop, namespace: argocd}}\n\
         spec: {{destination: {{namespace: prod}}, {spec}}}\n"
    )
}

fn fleet_with(source: &str, files: &[(&str, &str)]) -> Fleet {
    let text = application(&format!("source: {{{source}}}"));
    Fleet::of(&[&[("app.yaml", text.as_str())], files].concat())
}

fn home_keys(deployment: &Deployment) -> Vec<String> {
    let keys = |home: &PinHome| match home {
        PinHome::Values { keys, .. } | PinHome::Parameters { keys, .. } => keys.join("."),
        other => panic!("{other:?}"),
    };
    deployment.pin_homes.iter().map(keys).collect()
}

#[test]
fn each_way_to_name_a_chart_is_understood() {
    let cases = [
        (REMOTE, "https://charts.example web 1.2.3"),
        ("repoURL: ghcr.io/acme, chart: web", "ghcr.io/acme/web *"),
        (
            "repoURL: 'oci://ghcr.io/acme', chart: web, targetRevision: 1.x",
            "ghcr.io/acme/web 1.x",
        ),
        (
            "repoURL: 'oci://ghcr.io/acme/web', path: ., targetRevision: 1.0.0",
            "ghcr.io/acme/web 1.0.0",
        ),
        (LOCAL, "./web"),
        (
            "repoURL: 'https://me:secret@git.example/other', path: web, helm: {}",
            "unknown: its chart is in another repository, https://git.example/other",
        ),
        (
            "repoURL: fleet, path: gone, helm: {}",
            "unknown: gone/Chart.yaml is not in this repository",
        ),
        (
            "repoURL: ghcr.io/acme, chart: web, targetRevision: {{ .Values.version }}",
            "unknown: its `targetRevision` is a template",
        ),
    ];
    for (source, expected) in cases {
        let fleet = fleet_with(source, &[("web/Chart.yaml", CHART)]);
        assert_eq!(chart(&fleet.only(Deployer::ArgoCd)), expected);
    }
}

#[test]
fn other_sources_deploy_no_chart() {
    let plugin = format!("{LOCAL}, plugin: {{name: x}}");
    for source in [
        "repoURL: fleet, path: plain",
        "repoURL: other, path: web",
        &plugin,
    ] {
        let fleet = fleet_with(source, &[("web/Chart.yaml", CHART)]);
        assert!(fleet.deployed_by(Deployer::ArgoCd).is_empty(), "{source}");
    }
}

#[test]
fn files_of_a_chart_in_the_tree_are_stacked_in_order() {
    let source = format!(
        "{LOCAL}, helm: {{ignoreMissingValueFiles: true, valuesObject: {{from: inline}}, \
         valueFiles: \
         [values.yaml, ../$ARGOCD_APP_NAME.yaml, gone.yaml, /env/*.yaml, sealed.yaml]}}"
    );
    let files = [
        ("web/Chart.yaml", CHART),
        ("web/values.yaml", "from: own"),
        ("web/sealed.yaml", "key: ENC[x]\nsops: {mac: x}"),
        ("shop.yaml", "from: shop"),
        ("env/b.yaml", "from: b"),
        ("env/a.yaml", "from: a"),
        ("env/deep/c.yaml", "from: c"),
    ];
    let mut fleet = fleet_with(&source, &files);
    let found = fleet.only(Deployer::ArgoCd);
    let expected = [
        "web/values.yaml",
        "shop.yaml",
        "env/a.yaml",
        "env/b.yaml",
        INLINE,
    ];
    assert_eq!(stack(&found), expected);
    assert_eq!(found.gaps, [Gap::Secret("web/sealed.yaml".into())]);

    fleet.edit("app.yaml", "inline", "edited");
    let layers = ["own", "shop", "a", "b", "edited"].map(|from| json!({ "from": from }));
    assert_eq!(fleet.values(&found), json!(layers));
}

#[test]
fn a_missing_file_is_an_error() {
    let source = format!("{LOCAL}, helm: {{valueFiles: [gone.yaml]}}");
    let fleet = fleet_with(&source, &[("web/Chart.yaml", CHART)]);
    let error = fleet.only(Deployer::ArgoCd).recipe.release(&fleet);
    assert!(matches!(error, Err(ReleaseError::Missing { path }) if &*path == "web/gone.yaml"));
}

#[test]
fn a_remote_chart_takes_its_own_files_and_those_of_a_ref() {
    let spec = format!(
        "sources: [{{repoURL: fleet.git, ref: here}}, {{repoURL: other.git, ref: there}}, \
         {{{REMOTE}, helm: {{fileParameters: [{{name: script, path: x.sh}}], valueFiles: \
         [values-ha.yaml, $here/prod.yaml, $there/prod.yaml, 'https://x.example/v.yaml?token=1', \
         'secrets+age-import:///key.txt?secrets.yaml']}}}}]"
    );
    let fleet = Fleet::of(&[("app.yaml", &application(&spec)), ("prod.yaml", "a: 1")]);
    let found = fleet.only(Deployer::ArgoCd);
    assert_eq!(stack(&found), ["prod.yaml", INLINE]);
    assert_eq!(fleet.values(&found), json!(["values-ha.yaml", {"a": 1}]));
    let gaps = [
        elsewhere("the file $there/prod.yaml of another repository"),
        elsewhere("the file at https://x.example/v.yaml"),
        Gap::Secret("secrets.yaml".into()),
        elsewhere("the file parameter script"),
    ];
    assert_eq!(found.gaps, gaps);
    let home = PinHome::Values {
        owner: Address::root(0).under(&["spec", "sources"]).item(2),
        keys: &["helm", "valuesObject"],
    };
    assert_eq!(found.pin_homes[0], home);
}

#[test]
fn a_values_object_hides_a_values_string() {
    let cases = [
        (
            "values: 'a: 1', valuesObject: {b: 2}",
            json!([{"b": 2}]),
            "helm.valuesObject",
        ),
        ("values: 'a: 1'", json!([{"a": 1}]), "helm.values"),
        ("", json!([]), "helm.valuesObject"),
    ];
    for (settings, values, home) in cases {
        let fleet = fleet_with(&format!("{REMOTE}, helm: {{{settings}}}"), &[]);
        let found = fleet.only(Deployer::ArgoCd);
        assert_eq!(fleet.values(&found), values);
        assert_eq!(home_keys(&found), [home, "helm.parameters"]);
    }
}

#[test]
fn settings_reach_the_release() {
    let source = format!(
        r"{REMOTE}, helm: {{releaseName: web, kubeVersion: 1.30.0, apiVersions: [a/v1],
          parameters: [
          {{name: a, value: 'x,y\,z'}}, {{name: b, value: '{{x,y}}'}},
          {{name: c, value: '${{ARGOCD_APP_NAME}}-$ARGOCD_APP_NAMESPACE-$$1',
           forceString: true}}]}}"
    );
    let fleet = fleet_with(&source, &[]);
    let found = fleet.only(Deployer::ArgoCd);
    assert_eq!(
        fleet.parameters(&found),
        [r"a=x\,y\,z", "b={x,y}", "c:=shop-prod-$1"]
    );
    let release = fleet.release(&found);
    assert_eq!([release.name, release.namespace], ["web", "prod"]);
    assert_eq!(release.kube_version.unwrap(), "1.30.0");
    assert_eq!(release.api_versions, ["a/v1"]);
}

#[test]
fn override_files_replace_the_parameters() {
    let source = format!("{LOCAL}, helm: {{parameters: [{{name: a, value: app}}]}}");
    let files = [
        ("web/Chart.yaml", CHART),
        (
            "web/.argocd-source.yaml",
            "helm: {releaseName: x, parameters: [{name: b, value: all}]}",
        ),
        (
            "web/.argocd-source-shop.yaml",
            "helm: {parameters: [{name: c, value: own}]}",
        ),
        (
            "web/.argocd-source-other.yaml",
            "helm: {releaseName: other}",
        ),
    ];
    let fleet = fleet_with(&source, &files);
    let found = fleet.only(Deployer::ArgoCd);
    let expected = [
        INLINE,
        "web/.argocd-source.yaml[]",
        "web/.argocd-source-shop.yaml[]",
    ];
    assert_eq!(stack(&found), expected);
    assert_eq!(fleet.parameters(&found), ["c=own"]);
    assert_eq!(fleet.release(&found).name, "x");
    assert_eq!(home_keys(&found), ["helm.valuesObject"]);
}

#[test]
fn a_listed_application_has_the_workload_of_its_sites() {
    let source = format!(
        "source: {{{REMOTE}, helm: {{valuesObject: {{{}}}}}}}",
        IMAGE.trim()
    );
    let item = application(&source).replace('\n', "\n  ");
    let text = format!("kind: Namespace\n---\nkind: List\nitems:\n- {item}");
    let fleet = Fleet::of(&[("app.yaml", &text)]);
    let found = fleet.only(Deployer::ArgoCd);
    assert_eq!(found.line, 5);
    assert_eq!(
        found.stack[0].part,
        ValuesPart::Inline(fleet.sites()[0].workload.clone())
    );
    assert_eq!(fleet.release(&found).name, "shop");
}
