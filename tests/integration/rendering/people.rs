//! Tests that the pin of a default image overrules nobody, and does not outlive its chart.

use serde_json::json;

use super::manifests::*;
use super::{Setup, assert_reports};
use crate::support::charts::{Chart, TAG};

/// An Application that is pinned in its values, and whose chart a person has then upgraded.
fn upgraded() -> Setup {
    let chart = Chart::with_digest_key("shop").pod("tool", "{{ .Values.toolImage }}");
    let chart = chart.more_values("toolImage: ghcr.io/acme/tool:1\n");
    let charts = [chart.clone().version("2.0.0", "3.2.0"), chart];
    let setup = Setup::new(&charts).with("render", "pin");
    setup.commit("argo.yaml", &application("shop", ""));
    setup.settle(0);
    setup.replace("argo.yaml", ": 1.0.0\n", ": 2.0.0\n");
    setup
}

#[test]
fn an_outdated_pin_that_a_person_puts_back_stays_until_a_new_digest() {
    let setup = upgraded();
    setup.settle(0);
    setup.person().revert_tip();
    let ran = setup.settle(0);
    assert_reports(&ran, "argo.yaml", "held", "its replacement is held");
    let old_digest = setup.digest("shop:3.1.0");
    assert!(setup.read("argo.yaml").contains(&old_digest));

    setup.rebuild("shop:3.2.0");
    setup.settle(0);
    setup.assert_runs("argo.yaml", &["shop:3.2.0@", "tool:1@"]);
}

#[test]
fn max_changes_does_not_delay_the_pins_of_an_upgraded_chart() {
    let mut setup = upgraded();
    setup.fleet.repository()["maxChanges"] = json!(1);
    setup.fleet.once().exits(0);
    setup.assert_runs("argo.yaml", &["shop:3.2.0@", "tool:1@"]);
}

#[test]
fn an_outdated_pin_fails_although_it_is_paused_or_ignored() {
    for key in ["pause", "ignore"] {
        let policy = json!({"name": "shop", "images": ["**/shop"], key: true});
        let setup = upgraded().with_policy(policy);
        assert_reports(
            &setup.fleet.once().exits(1),
            "argo.yaml",
            "failed",
            "delete the line",
        );
        setup
            .tagpin(&["check"])
            .exits(1)
            .says("chart version 1.0.0");
    }
}

#[test]
fn the_pin_of_a_name_with_no_tag_lapses_too() {
    let chart = Chart::new("shop").image("ghcr.io/acme/shop");
    let later = chart
        .clone()
        .image("ghcr.io/acme/shop:2")
        .version("2.0.0", "2");
    let setup = Setup::new(&[chart, later]).with("render", "pin");
    setup.commit("flux.yaml", &helm_release("shop", ""));
    setup.settle(0);
    setup.assert_runs("flux.yaml", &["shop:latest@"]);

    setup.replace("flux.yaml", ": 1.0.0\n", ": 2.0.0\n");
    setup.assert_runs("flux.yaml", &["shop:2"]);
}

#[test]
fn a_selector_is_not_added_where_it_would_reach_a_manifest_too() {
    let setup = Setup::new(&[Chart::new("shop")]).with("render", "pin");
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: old}\nspec:\n  containers:\n    \
               - image: ghcr.io/acme/shop:3.1.0 # tagpin: ignore\n";
    let kustomization = format!("resources: [pod.yaml]\n{}", kustomization("shop", ""));
    setup.commit_all(&[("kustomization.yaml", &*kustomization), ("pod.yaml", pod)]);
    setup.settle(0);
    let text = setup.read("kustomization.yaml");
    assert!(
        text.contains("valuesInline") && text.contains(&setup.digest("shop:3.1.0")),
        "{text}"
    );
    assert!(!text.contains("images:"), "{text}");
}

#[test]
fn no_pin_in_values_overrules_a_secret() {
    let chart = Chart::new("shop").hook("migrate", "{{ .Values.hookImage }}");
    let chart = chart.more_values("hookImage: ghcr.io/acme/migrate:7\n");
    let setup = Setup::new(&[chart]).with("render", "pin");
    setup.commit(
        "flux.yaml",
        &helm_release("shop", "valuesFrom: [{kind: Secret, name: keys}]\n"),
    );
    let ran = setup.settle(0);
    assert_reports(&ran, "flux.yaml", "skipped", "the secret keys");
    assert!(!setup.read("flux.yaml").contains("hookImage"));
}

#[test]
fn a_name_that_a_person_ignores_gets_no_pin() {
    let setup = Setup::new(&[Chart::new("shop")]).with("render", "pin");
    let values = "image:\n  repository: ghcr.io/acme/shop # tagpin: ignore\n";
    setup.commit("flux.yaml", &release_with_values("shop", values));
    setup.run_expecting_no_write(0);
}

#[test]
fn a_tag_that_a_post_renderer_pins_passes_the_check() {
    let setup = Setup::new(&[Chart::new("shop").label(TAG)]).with("render", "pin");
    setup.commit("flux.yaml", &release_with_tag("shop"));
    let ran = setup.settle(0);
    assert_reports(&ran, "flux.yaml", "skipped", "pins it");
    setup.tagpin(&["check"]).exits(0);
}

#[test]
fn a_pinned_digest_is_not_moved_once_it_also_goes_to_a_fork() {
    let setup = Setup::new(&[Chart::new("shop")]);
    let url = "https://git.acme.example/fleet.git";
    let fork = application_with_files("shop", url, &["base.yaml", "fork.yaml"]);
    setup.commit_all(&[
        (
            "app.yaml",
            application_with_files("shop", url, &["base.yaml"]),
        ),
        ("base.yaml", own_tag("shop")),
    ]);
    setup.settle(0);
    setup.commit_all(&[
        ("other-app.yaml", &*fork),
        ("fork.yaml", "image: {repository: ghcr.io/fork/shop}\n"),
    ]);
    setup.rebuild("shop:4.2.0");
    let ran = setup.run_expecting_no_write(0);
    assert_reports(&ran, "base.yaml", "skipped", "ghcr.io/fork/shop");
}
