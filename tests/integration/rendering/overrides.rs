//! Tests values that lie over others, where a digest beneath could reach an image that is not its
//! own.

use serde_json::json;

use super::manifests::*;
use super::{Setup, assert_reports};
use crate::support::charts::{Chart, TAG};
use crate::support::world::STALE;

const BOTH_PINNED: [(&str, &[&str]); 2] = [
    ("dev.yaml", &["shop:4.2.0@"]),
    ("prod.yaml", &["shop:4.1.0@"]),
];

/// Commits two Applications. Both read `envs/base.yaml`, and that of `prod.yaml` has `prod_values`
/// over it.
fn commit_environments(setup: &Setup, prod_values: &str) {
    let url = setup.fleet.settings["repositories"][0]["url"]
        .as_str()
        .unwrap();
    let dev = application_with_files("shop", url, &["envs/base.yaml"]);
    let prod = application_with_files("shop", url, &["envs/base.yaml", "envs/prod.yaml"]);
    setup.commit_all(&[
        ("dev.yaml", dev),
        (
            "prod.yaml",
            prod.replace("{name: shop,", "{name: shop-prod,"),
        ),
        ("envs/base.yaml", own_tag("shop")),
        ("envs/prod.yaml", prod_values.into()),
    ]);
}

fn with_older_tag_in_prod(setup: Setup) -> Setup {
    commit_environments(&setup, "image:\n  tag: 4.1.0\n");
    setup
}

#[test]
fn each_environment_runs_its_own_tag_with_its_own_digest() {
    for chart in [Chart::new("shop"), Chart::with_digest_key("shop")] {
        let setup = with_older_tag_in_prod(Setup::new(&[chart]));
        setup.assert_pins(&BOTH_PINNED);
        setup.rebuild("shop:4.2.0");
        setup.assert_pins(&BOTH_PINNED);
    }
}

#[test]
fn a_digest_that_an_override_inherits_moves_only_along_with_a_pin_of_that_override() {
    let pause = json!({"name": "prod", "paths": ["envs/prod.yaml"], "pause": true});
    let setup = Setup::new(&[Chart::with_digest_key("shop")]).with_policy(pause);
    let mut setup = with_older_tag_in_prod(setup);
    setup.replace(
        "envs/base.yaml",
        "4.2.0\n",
        &format!("4.2.0\n  digest: {STALE}\n"),
    );
    let ran = setup.run_expecting_no_write(0);
    assert_reports(&ran, "envs/base.yaml", "held", "runs the tag 4.1.0");

    setup.fleet.settings["policies"][1]["pause"] = json!(false);
    setup.assert_pins(&BOTH_PINNED);
}

#[test]
fn base_values_wait_while_their_override_is_paused() {
    let pause = json!({"name": "prod", "paths": ["envs/prod.yaml"], "pause": true});
    let setup = Setup::new(&[Chart::with_digest_key("shop")]).with_policy(pause);
    let mut setup = with_older_tag_in_prod(setup);
    let ran = setup.run_expecting_no_write(0);
    assert_reports(&ran, "envs/base.yaml", "held", "envs/prod.yaml");

    setup.fleet.settings["policies"][1]["pause"] = json!(false);
    setup.assert_pins(&BOTH_PINNED);
}

#[test]
fn base_values_and_their_override_are_proposed_together() {
    let setup = Setup::new(&[Chart::with_digest_key("shop")]).with_pull_requests();
    let setup = with_older_tag_in_prod(setup);
    setup.settle(0);
    let pulls = setup.forge().open_pulls();
    assert_eq!(pulls.len(), 1, "{pulls:#?}");
    setup.forge().merge(pulls[0].number);
    setup.run_expecting_no_write(0);
    for (path, images) in BOTH_PINNED {
        setup.assert_runs(path, images);
    }
}

#[test]
fn base_values_take_no_digest_that_an_override_would_give_to_another_repository() {
    let with_both_places = Chart::with_digest_key("shop").label("fixed");
    for chart in [Chart::new("shop"), with_both_places] {
        let setup = Setup::new(&[chart]);
        commit_environments(&setup, "image:\n  repository: ghcr.io/acme/shop-fips\n");
        let ran = setup.run_expecting_no_write(0);
        assert_reports(&ran, "envs/base.yaml", "skipped", "ghcr.io/acme/shop-fips");
    }
}

#[test]
fn base_values_take_no_digest_that_would_beat_a_tag_which_cannot_be_pinned() {
    let setup = Setup::new(&[Chart::with_digest_key("shop")]);
    commit_environments(&setup, "image:\n  tag: 4.1.0 # tagpin: ignore\n");
    let ran = setup.run_expecting_no_write(0);
    assert_reports(&ran, "envs/base.yaml", "skipped", "a digest here would");
}

#[test]
fn a_digest_that_an_override_has_come_to_inherit_is_no_longer_moved() {
    let setup = Setup::new(&[Chart::with_digest_key("shop")]);
    commit_environments(&setup, "replicas: 3\n");
    setup.settle(0);
    setup.commit(
        "envs/prod.yaml",
        "image:\n  repository: ghcr.io/acme/shop-fips\n",
    );
    setup.rebuild("shop:4.2.0");
    let ran = setup.run_expecting_no_write(0);
    assert_reports(&ran, "envs/base.yaml", "skipped", "a new digest here would");
}

#[test]
fn values_take_the_digest_of_the_repository_that_a_parameter_sets() {
    let setup = Setup::new(&[Chart::new("shop")]);
    let parameters = "parameters: [{name: image.repository, value: ghcr.io/acme/fork}]\n";
    let helm = under("valuesObject", &own_tag("shop")) + parameters;
    setup.commit("shop.yaml", &application("shop", &helm));
    setup.assert_pins(&[("shop.yaml", &["fork:4.2.0@"])]);
}

#[test]
fn a_patch_of_a_release_and_its_base_each_get_their_own_digest() {
    let patch = "apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: apps}
spec:
  values:
    image:
      tag: 4.1.0
";
    let setup = Setup::new(&[Chart::with_digest_key("shop")]);
    setup.commit_all(&[
        ("base/kustomization.yaml", "resources: [shop.yaml]\n"),
        ("base/shop.yaml", &release_with_tag("shop")),
        ("dev/kustomization.yaml", "resources: [../base]\n"),
        (
            "prod/kustomization.yaml",
            "resources: [../base]\npatches: [{path: patch.yaml}]\n",
        ),
        ("prod/patch.yaml", patch),
    ]);
    setup.settle(0);
    for (overlay, image) in [("dev", "shop:4.2.0@"), ("prod", "shop:4.1.0@")] {
        let deployed = setup.deployer("main").deploy_overlay(overlay);
        assert_eq!(deployed.images(), setup.in_full(&[image]));
    }
}

#[test]
fn a_chart_in_the_repository_is_tried_with_each_of_its_values_files() {
    let setup = Setup::new(&[]);
    let mut files = Chart::new("shop")
        .values(&own_tag("shop"))
        .files_in("chart");
    files.push((
        "chart/ci/old-values.yaml".into(),
        "image: {tag: 4.1.0}\n".into(),
    ));
    setup.commit_all(&files);
    setup.settle(0);
    let deployer = setup.deployer("main");
    let alone = deployer.template("chart", &[]);
    let overridden = deployer.template("chart", &["chart/ci/old-values.yaml"]);
    assert_eq!(alone.images(), setup.in_full(&["shop:4.2.0@"]));
    assert_eq!(overridden.images(), setup.in_full(&["shop:4.1.0@"]));
}

#[test]
fn the_defaults_of_a_chart_that_nothing_deploys_take_no_digest_under_a_key() {
    let values = own_tag("shop") + "  digest: ''\n";
    let setup = Setup::new(&[]);
    setup.commit_all(
        &Chart::with_digest_key("shop")
            .values(&values)
            .files_in("chart"),
    );
    let ran = setup.run_expecting_no_write(0);
    assert_reports(
        &ran,
        "chart/values.yaml",
        "skipped",
        "name that with `digestField`",
    );

    let setup = setup.with("digestField", "digest");
    setup.settle(0);
    let deployed = setup.deployer("main").template("chart", &[]);
    assert_eq!(deployed.images(), setup.in_full(&["shop:4.2.0@"]));
}

#[test]
fn the_tag_of_a_subchart_takes_no_digest_of_a_repository_that_its_parent_replaces() {
    let parent = Chart::new("shop")
        .values(&own_tag("shop"))
        .label(TAG)
        .more_values("db: {image: {repository: ghcr.io/acme/real-db}}\n");
    let mut files = parent.files_in("chart");
    let subchart = Chart::new("db").values(&own_tag("db"));
    files.extend(subchart.files_in("chart/charts/db"));
    let setup = Setup::new(&[]);
    setup.commit_all(&files);
    setup.settle(0);
    let deployed = setup.deployer("main").template("chart", &[]);
    assert_eq!(
        deployed.images(),
        setup.in_full(&["real-db:4.2.0@", "shop:4.2.0"])
    );
}
