//! Tests a kustomization's `helmCharts`.

use serde_json::json;

use super::*;
use crate::text::yaml::Address;

const REMOTE: &str = "name: web, repo: 'https://charts.example', version: 1.0.0";
const INLINE: &str = "app/kustomization.yaml[]";

fn fleet_with(entry: &str, more: &str, files: &[(&str, &str)]) -> Fleet {
    let text = format!("helmCharts:\n- {{{entry}}}\n{more}");
    Fleet::of(&[&[("app/kustomization.yaml", text.as_str())], files].concat())
}

#[test]
fn a_copy_under_the_chart_home_beats_the_repository() {
    let cases = [
        (REMOTE, "app/charts/web", "https://charts.example web 1.0.0"),
        (REMOTE, "home/web-1.0.0/web", "./home/web-1.0.0/web"),
        (
            "name: web, repo: 'oci://ghcr.io/acme'",
            "other",
            "ghcr.io/acme/web *",
        ),
        ("name: web", "home/web", "./home/web"),
        (
            "name: web",
            "other",
            "unknown: home/web/Chart.yaml is not in this repository",
        ),
    ];
    for (entry, folder, expected) in cases {
        let path = format!("{folder}/Chart.yaml");
        let fleet = fleet_with(
            entry,
            "helmGlobals: {chartHome: ../home}",
            &[(&path, CHART)],
        );
        assert_eq!(chart(&fleet.only(Deployer::Kustomize)), expected);
    }
}

#[test]
fn values_merge_says_which_values_win() {
    let files = [("app/f.yaml", "{a: file, b: file}"), ("app/g.yaml", "c: 1")];
    let cases = [
        (
            "override",
            json!({"a": "inline"}),
            vec!["app/f.yaml", INLINE, "app/g.yaml"],
        ),
        (
            "merge",
            json!({"a": "file", "b": "file"}),
            vec![INLINE, "app/f.yaml", "app/g.yaml"],
        ),
        (
            "replace",
            json!({"a": "inline", "b": null}),
            vec![INLINE, "app/g.yaml"],
        ),
    ];
    for (merge, first, places) in cases {
        let entry = format!(
            "{REMOTE}, valuesMerge: {merge}, valuesFile: f.yaml, additionalValuesFiles: [g.yaml], \
             valuesInline: {{a: inline, b: null}}"
        );
        let fleet = fleet_with(&entry, "", &files);
        let found = fleet.only(Deployer::Kustomize);
        assert_eq!(stack(&found), places);
        assert_eq!(fleet.values(&found), json!([first, {"c": 1}]));
    }
}

#[test]
fn under_merge_the_charts_own_values_beat_inline_ones() {
    let entry = format!("{REMOTE}, valuesMerge: merge, valuesInline: {{a: 1}}");
    let fleet = fleet_with(&entry, "", &[]);
    let found = fleet.only(Deployer::Kustomize);
    assert_eq!(fleet.values(&found), json!([{"a": 1}, "values.yaml"]));
    assert_eq!(found.pin_homes, [PinHome::Images(Address::root(0))]);
}

#[test]
fn the_kustomizations_images_are_a_post_renderer() {
    let entry = format!("{REMOTE}, releaseName: shop, valuesFile: 'https://x.example/v.yaml'");
    let mut fleet = fleet_with(&entry, "namespace: prod\n", &[]);
    let found = fleet.only(Deployer::Kustomize);
    assert_eq!(
        found.gaps,
        [elsewhere("the file at https://x.example/v.yaml")]
    );
    let inline = PinHome::Values {
        owner: Address::root(0).under(&["helmCharts"]).item(0),
        keys: &["valuesInline"],
    };
    assert_eq!(found.pin_homes, [PinHome::Images(Address::root(0)), inline]);

    fleet.edit(
        "app/kustomization.yaml",
        "prod\n",
        "prod\nimages: [{name: a, newTag: b}]",
    );
    let expected = Release {
        name: "shop".into(),
        namespace: "prod".into(),
        post_renderers: vec![json!({"images": [{"name": "a", "newTag": "b"}]})],
        post_renders_hooks: true,
        ..Release::default()
    };
    assert_eq!(fleet.release(&found), expected);
}
