//! Tests the releases of helmfiles.

use serde_json::json;

use super::*;

const REPOSITORIES: &str = "repositories:
- {name: acme, url: 'https://charts.example'}
- {name: hub, url: ghcr.io/acme, oci: true}
---
";

#[test]
fn each_way_to_name_a_chart_is_understood() {
    let releases = "releases:
- {name: a, chart: acme/web, version: ~1.2}
- {name: b, chart: hub/web, version: 1.0.0}
- {name: c, chart: 'oci://ghcr.io/acme/db'}
- {name: d, chart: ../web}
- {name: e, chart: other/web}
- {name: f, chart: acme/web, version: '{{ .Values.version }}'}
- {name: g, chart: acme/web, version: 1.10}
- {name: h, chart: acme/web, installed: false}
";
    let text = [REPOSITORIES, releases].concat();
    let fleet = Fleet::of(&[("helmfile.d/a.yaml", &text), ("web/Chart.yaml", CHART)]);
    let charts: Vec<String> = fleet
        .deployed_by(Deployer::Helmfile)
        .iter()
        .map(chart)
        .collect();
    let expected = [
        "https://charts.example web ~1.2",
        "ghcr.io/acme/web 1.0.0",
        "ghcr.io/acme/db *",
        "./web",
        "unknown: its helmfile does not list the repository other",
        "unknown: its `version` is a template",
        "unknown: its `version` is a number that needs quotes",
    ];
    assert_eq!(charts, expected);
}

#[test]
fn values_and_parameters_keep_their_order() {
    let releases = "releases:
- name: web
  namespace: shop
  chart: acme/web
  missingFileHandler: Warn
  values: [{a: inline}, '{{ .Release.Name }}.yaml', gone.yaml, more.yaml.gotmpl]
  secrets: [keys.yaml]
  set: [{name: tag, value: 1.10}, {name: list, values: [a, 'b,c']}]
  setString: [{name: id, value: 7}]
";
    let text = [REPOSITORIES, releases].concat();
    let mut fleet = Fleet::of(&[("helmfile.yaml", &text), ("web.yaml", "a: file")]);
    let found = fleet.only(Deployer::Helmfile);
    let inline = "helmfile.yaml[Release shop/web]";
    assert_eq!(stack(&found), [inline, "web.yaml", inline]);
    let gaps = [
        elsewhere("the template more.yaml.gotmpl"),
        Gap::Secret("keys.yaml".into()),
    ];
    assert_eq!(found.gaps, gaps);
    assert_eq!(
        fleet.parameters(&found),
        ["tag=1.10", r"list={a,b\,c}", "id:=7"]
    );
    fleet.edit("helmfile.yaml", "inline", "edited");
    assert_eq!(
        fleet.values(&found),
        json!([{"a": "edited"}, {"a": "file"}])
    );
    assert_eq!(fleet.release(&found).namespace, "shop");
}

#[test]
fn shared_values_are_in_the_stack_of_each_release() {
    let text = format!(
        "templates:\n  base: &base\n    chart: 'oci://ghcr.io/acme/web'\n    values:\n    - {IMAGE}\
         releases:\n- {{<<: *base, name: a, namespace: shop}}\n- {{<<: *base, name: b}}\n"
    );
    let fleet = Fleet::of(&[("helmfile.yaml", &text)]);
    let sites = fleet.sites();
    assert_eq!(sites.len(), 1);
    assert_eq!(sites[0].workload.as_deref(), Some("Release shop/a"));
    let second = &fleet.deployed_by(Deployer::Helmfile)[1];
    assert_eq!(
        stack(second),
        ["helmfile.yaml[Release shop/a]", "helmfile.yaml[Release b]"]
    );
    assert_eq!(fleet.values(second)[0]["image"]["tag"], "1");
}
