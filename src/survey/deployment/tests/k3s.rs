//! Tests the HelmChart objects of k3s.

use serde_json::json;

use super::*;

#[test]
fn a_config_lies_over_its_chart() {
    let object = |kind: &str, spec: &str| {
        format!(
            "apiVersion: helm.cattle.io/v1\nkind: {kind}\n\
             metadata: {{name: web, namespace: kube-system}}\nspec: {{{spec}}}\n"
        )
    };
    let spec = "repo: 'https://charts.example', chart: web, version: 1.0.0, targetNamespace: shop, \
                valuesContent: 'a: 1', set: {b: 2, c: 'true', d: '1,2'}, \
                valuesSecrets: [{name: keys}]";
    let fleet = Fleet::of(&[
        ("chart.yaml", &object("HelmChart", spec)),
        (
            "config.yaml",
            &object("HelmChartConfig", "valuesContent: 'a: 2'"),
        ),
    ]);
    let found = fleet.only(Deployer::K3s);
    assert_eq!(chart(&found), "https://charts.example web 1.0.0");
    let expected = [
        "chart.yaml[HelmChart kube-system/web]",
        "config.yaml[HelmChartConfig kube-system/web]",
    ];
    assert_eq!(stack(&found), expected);
    assert_eq!(found.gaps, [Gap::Secret("keys".into())]);
    assert_eq!(fleet.values(&found), json!([{"a": 1}, {"a": 2}]));
    assert_eq!(fleet.parameters(&found), ["b=2", "c=true", r"d:=1\,2"]);
    assert_eq!(fleet.release(&found).namespace, "shop");
}
