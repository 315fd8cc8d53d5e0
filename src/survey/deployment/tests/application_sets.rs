//! Tests Argo CD's ApplicationSets.

use serde_json::json;

use super::*;
use crate::text::yaml::Address;

const GO: &str = "goTemplate: true";

/// `more` are further lines of the set's `spec`.
fn fleet_with(generator: &str, source: &str, more: &str, files: &[(&str, &str)]) -> Fleet {
    let text = format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: all}}\nspec:\n  \
         generators: [{{{generator}}}]\n  template: {{spec: {{source: {{{source}}}}}}}\n  {more}\n"
    );
    Fleet::of(&[&[("set.yaml", text.as_str())], files].concat())
}

/// Each Application's chart and release name.
fn generated(fleet: &Fleet) -> Vec<String> {
    let shown = |one: &Deployment| format!("{} as {}", chart(one), fleet.release(one).name);
    fleet
        .deployed_by(Deployer::ArgoCd)
        .iter()
        .map(shown)
        .collect()
}

#[test]
fn a_list_fills_in_files_and_values() {
    let mut fleet = fleet_with(
        "list: {elements: [{env: dev, values: {size: s}}, {env: prod, values: {size: l}}]}",
        "repoURL: fleet, path: web, helm: {valueFiles: ['{{env}}.yaml'], \
         values: 'size: {{ values.size }} {{ .Release.Name }}'}",
        "",
        &[
            ("web/Chart.yaml", CHART),
            ("web/dev.yaml", "a: 1"),
            ("web/prod.yaml", "a: 2"),
        ],
    );
    let found = fleet.deployed_by(Deployer::ArgoCd);
    assert_eq!(
        stack(&found[1]),
        ["web/prod.yaml", "set.yaml[ApplicationSet all]"]
    );
    let home = PinHome::Values {
        owner: Address::root(0).under(&["spec", "template", "spec", "source"]),
        keys: &["helm", "values"],
    };
    assert_eq!(found[1].pin_homes[0], home);
    fleet.edit("set.yaml", "size: l", "size: xl");
    let expected = json!([{"a": 2}, {"size": "xl {{ .Release.Name }}"}]);
    assert_eq!(fleet.values(&found[1]), expected);
}

#[test]
fn folders_are_matched_in_both_styles() {
    let generator =
        "git: {repoURL: fleet, directories: [{path: apps/old, exclude: true}, {path: apps/*}]}";
    let files = [
        ("apps/a/Chart.yaml", CHART),
        ("apps/a/charts/sub/Chart.yaml", CHART),
        ("apps/B_1/Chart.yaml", CHART),
        ("apps/.hidden/Chart.yaml", CHART),
        ("apps/old/Chart.yaml", CHART),
    ];
    let styles = [
        (
            "",
            "path: '{{path}}', helm: {releaseName: '{{path[0]}}-{{path.basenameNormalized}}'}",
        ),
        (
            GO,
            "path: '{{.path.path}}', \
             helm: {releaseName: '{{index .path.segments 0}}-{{.path.basenameNormalized}}'}",
        ),
    ];
    for (style, source) in styles {
        let fleet = fleet_with(
            generator,
            &format!("repoURL: fleet, {source}"),
            style,
            &files,
        );
        assert_eq!(
            generated(&fleet),
            ["./apps/B_1 as apps-b-1", "./apps/a as apps-a"]
        );
        let found = fleet.deployed_by(Deployer::ArgoCd);
        assert!(
            found[0].pin_homes.is_empty(),
            "a pin would reach both charts"
        );
    }
}

#[test]
fn a_matrix_hands_parameters_to_its_second_generator() {
    let mut fleet = fleet_with(
        "matrix: {generators: [{list: {elements: [{env: dev}, {env: prod}]}}, \
         {git: {repoURL: fleet, files: [{path: '{{.env}}/*.json'}]}}]}",
        "repoURL: ghcr.io/acme, chart: web, targetRevision: '{{.chart.version}}', \
         helm: {releaseName: '{{.env}}-{{.name | default .path.filename}}'}",
        GO,
        &[
            ("dev/eu/a.json", r#"{"chart": {"version": "2.0.0"}}"#),
            (
                "prod/b.json",
                r#"[{"name": "x", "chart": {"version": "1.0.0"}}]"#,
            ),
        ],
    );
    let expected = [
        "ghcr.io/acme/web 2.0.0 as dev-a.json",
        "ghcr.io/acme/web 1.0.0 as prod-x",
    ];
    assert_eq!(generated(&fleet), expected);
    let prod = &fleet.deployed_by(Deployer::ArgoCd)[1];
    fleet.edit("prod/b.json", "\"x\"", "\"y\"");
    assert_eq!(fleet.release(prod).name, "prod-y");
}

#[test]
fn a_merge_overrides_the_items_that_match_or_may_match() {
    let source = "repoURL: r.example/c, chart: web, targetRevision: '{{.values.v}}'";
    let overrides = "{list: {elements: [{name: b, values: {v: 2.0.0}}]}}";
    let bases = [
        "list: {elements: [{name: b, values: {v: 0.1.0}}, {name: a, values: {v: 1.0.0}}]}",
        "clusters: {values: {v: 1.0.0}}",
    ];
    for base in bases {
        let generator =
            format!("merge: {{mergeKeys: [name], generators: [{{{base}}}, {overrides}]}}");
        let expected = [
            "r.example/c/web 2.0.0 as release-name",
            "r.example/c/web 1.0.0 as release-name",
        ];
        assert_eq!(
            generated(&fleet_with(&generator, source, GO, &[])),
            expected
        );
    }
}

#[test]
fn many_overrides_for_clusters_do_not_multiply() {
    let cluster = |minor| format!("{{clusters: {{values: {{v: 1.{minor}.0}}}}}}, ");
    let clusters: String = (0..12).map(cluster).collect();
    let generator = format!("merge: {{mergeKeys: [server], generators: [{clusters}]}}");
    let source = "repoURL: r.example/c, chart: web, targetRevision: '{{values.v}}'";
    assert_eq!(
        generated(&fleet_with(&generator, source, "", &[])).len(),
        12
    );
}

#[test]
fn a_selector_and_a_generators_template_apply() {
    let generator = "selector: {matchLabels: {env: prod}}, \
                     list: {elements: [{env: dev}, {env: prod}], \
                     template: {spec: {source: {repoURL: '', chart: 'web-{{env}}'}}}}";
    let fleet = fleet_with(generator, "repoURL: r.example/c, chart: web", "", &[]);
    assert_eq!(
        generated(&fleet),
        ["r.example/c/web-prod * as release-name"]
    );
}

#[test]
fn clusters_get_stand_ins_unless_they_choose_the_chart_or_a_file() {
    for (style, name) in [("", "{{name}}"), (GO, "{{.metadata.labels.env}}")] {
        let source = format!("repoURL: r.example/c, chart: web, helm: {{values: 'a: {name}'}}");
        let fleet = fleet_with("clusters: {}", &source, style, &[]);
        let found = fleet.only(Deployer::ArgoCd);
        assert_eq!(chart(&found), "r.example/c/web *");
        assert_eq!(fleet.values(&found), json!([{"a": "tagpin-stand-in"}]));
        assert_eq!(found.gaps.len(), 1);

        for field in [
            format!("targetRevision: '{name}'"),
            format!("helm: {{valueFiles: ['{name}.yaml']}}"),
        ] {
            let source = format!("repoURL: r.example/c, chart: web, {field}");
            let fleet = fleet_with("clusters: {}", &source, style, &[]);
            assert!(fleet.only(Deployer::ArgoCd).chart.is_err(), "{field}");
        }
    }
}

#[test]
fn a_template_patch_is_applied_if_it_can_be_filled_in() {
    let more = "goTemplate: true
  templatePatch: |
    spec:
      source:
        helm:
          valueFiles:
          {{- range $file := .files }}
            - {{ $file }}
          {{- end }}";
    let generator = "list: {elements: [{files: [a.yaml, b.yaml]}]}";
    let mut fleet = fleet_with(generator, "repoURL: r.example/c, chart: web", more, &[]);
    assert_eq!(
        fleet.values(&fleet.only(Deployer::ArgoCd)),
        json!(["a.yaml", "b.yaml"])
    );
    fleet.edit("set.yaml", ":= .files", ":= shuffle .files");
    assert!(chart(&fleet.only(Deployer::ArgoCd)).contains("templatePatch"));
}

#[test]
fn too_many_applications_leave_one_unknown() {
    let list = format!("{{list: {{elements: [{}]}}}}", "{a: b}, ".repeat(40));
    let generator = format!("matrix: {{generators: [{list}, {list}]}}");
    let fleet = fleet_with(&generator, "repoURL: r.example/c, chart: web", "", &[]);
    let found = fleet.deployed_by(Deployer::ArgoCd);
    assert_eq!(found.len(), 1001);
    assert!(chart(&found[1000]).contains("more than 1000 Applications"));
}
