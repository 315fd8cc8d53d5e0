//! Tests what becomes of the pin of a default image when its tag, its chart or its values change.
//!
//! Each test has two releases of one chart. Flux's pin selects the image by its tag, and Argo CD's
//! is in the values.

use super::manifests::*;
use super::{Setup, assert_reports};
use crate::support::charts::Chart;

const PATHS: [&str; 2] = ["argo.yaml", "flux.yaml"];

/// A crontab that matches the first minute of 29 February alone.
const CLOSED_WINDOW: &str = "0 0 29 2 *";

/// Both releases, pinned at version 1.0.0. Version 1.0.1 deploys the same tag, and 2.0.0 another.
fn pinned() -> Setup {
    let chart = Chart::with_digest_key("shop");
    let charts = [
        chart.clone().version("1.0.1", "3.1.0"),
        chart.clone().version("2.0.0", "3.2.0"),
        chart,
    ];
    let setup = Setup::new(&charts).with("render", "pin");
    setup.commit_all(&[
        (
            "argo.yaml",
            application("shop", "valuesObject:\n  replicas: 2\n"),
        ),
        ("flux.yaml", release_with_values("shop", "replicas: 2\n")),
    ]);
    setup.fleet.once().exits(0);
    setup
}

fn upgrade(setup: &Setup, version: &str) {
    for path in PATHS {
        setup.replace(path, ": 1.0.0\n", &format!(": {version}\n"));
    }
}

#[track_caller]
fn assert_both_run(setup: &Setup, image: &str) {
    for path in PATHS {
        setup.assert_runs(path, &[image]);
    }
}

#[track_caller]
fn assert_neither_has(setup: &Setup, words: &str) {
    for path in PATHS {
        let text = setup.read(path);
        assert!(!text.contains(words), "{words:?} is in:\n{text}");
    }
}

#[test]
fn a_new_digest_is_followed_within_the_window() {
    let setup = pinned();
    let old = setup.digest("shop:3.1.0");
    let texts = PATHS.map(|path| setup.read(path));
    setup.rebuild("shop:3.1.0");
    let mut setup = setup.with("window", CLOSED_WINDOW);
    assert_eq!(setup.run_expecting_no_write(0).outcomes(), ["held", "held"]);

    setup = setup.with("window", "* * * * *");
    setup.settle(0);
    assert_both_run(&setup, "shop:3.1.0@");
    let new = setup.digest("shop:3.1.0");
    assert_eq!(
        PATHS.map(|path| setup.read(path)),
        texts.map(|text| text.replace(&old, &new))
    );
}

#[test]
fn an_upgrade_to_another_tag_replaces_the_pin_despite_a_closed_window() {
    let setup = pinned().with("window", CLOSED_WINDOW);
    upgrade(&setup, "2.0.0");
    setup.assert_runs("flux.yaml", &["shop:3.2.0"]);
    setup
        .tagpin(&["check"])
        .exits(1)
        .says("chart version 1.0.0");

    let commits = setup.fleet.remote.commits();
    setup.settle(0);
    assert_both_run(&setup, "shop:3.2.0@");
    assert_neither_has(&setup, "3.1.0");
    assert_eq!(setup.fleet.remote.commits(), commits + 1);
    setup.tagpin(&["check"]).exits(0);
}

#[test]
fn an_upgrade_with_the_same_tag_only_records_the_new_version() {
    let setup = pinned().with("window", CLOSED_WINDOW);
    upgrade(&setup, "1.0.1");
    let [argo, flux] = PATHS.map(|path| setup.read(path));
    setup.settle(0);
    assert_eq!(
        setup.read("argo.yaml"),
        argo.replace("chart=1.0.0", "chart=1.0.1")
    );
    assert_eq!(setup.read("flux.yaml"), flux);
    assert_both_run(&setup, "shop:3.1.0@");
    setup.tagpin(&["check"]).exits(0);
}

#[test]
fn an_upgrade_that_drops_the_image_gives_the_file_back_as_it_was() {
    let setup = pinned();
    let empty = Chart::new("shop")
        .image("ghcr.io/acme/other:1")
        .version("3.0.0", "1");
    setup.charts.publish(&empty);
    let ignore = serde_json::json!({"name": "other", "images": ["**/other"], "ignore": true});
    let setup = setup.with_policy(ignore);
    upgrade(&setup, "3.0.0");
    setup.settle(0);
    let argo = application("shop", "valuesObject:\n  replicas: 2\n");
    let flux = release_with_values("shop", "replicas: 2\n");
    assert_eq!(setup.read("argo.yaml"), argo.replace("1.0.0", "3.0.0"));
    assert_eq!(setup.read("flux.yaml"), flux.replace("1.0.0", "3.0.0"));
}

#[test]
fn a_tag_that_a_person_sets_afterwards_takes_over() {
    let setup = pinned();
    let holder = "image: # tagpin: added\n";
    setup.replace(
        "argo.yaml",
        holder,
        &format!("{holder}            tag: 4.2.0\n"),
    );
    setup.replace(
        "flux.yaml",
        "replicas: 2\n",
        "replicas: 2\n    image: {tag: 4.2.0}\n",
    );
    setup.settle(0);
    assert_both_run(&setup, "shop:4.2.0@");
    assert_neither_has(&setup, "default=");
}

#[test]
fn a_digest_that_a_person_has_reverted_is_held_and_a_later_one_is_written() {
    let setup = pinned();
    let first = format!("shop:3.1.0@{}", setup.digest("shop:3.1.0"));
    setup.rebuild("shop:3.1.0");
    setup.fleet.once().exits(0);
    setup.person().revert_tip();
    let ran = setup.settle(0);
    assert_eq!(ran.outcomes(), ["held", "held"]);
    assert_both_run(&setup, &first);

    setup.rebuild("shop:3.1.0");
    setup.settle(0);
    assert_both_run(&setup, "shop:3.1.0@");
}

#[test]
fn a_first_pin_that_a_person_has_reverted_waits_for_a_new_digest() {
    let setup = pinned();
    setup.person().revert_tip();
    let ran = setup.settle(0);
    assert_eq!(ran.outcomes(), ["held", "held"]);
    assert_both_run(&setup, "shop:3.1.0");

    setup.rebuild("shop:3.1.0");
    setup.settle(0);
    assert_both_run(&setup, "shop:3.1.0@");
}

#[test]
fn an_outage_removes_no_pin_even_after_an_upgrade() {
    let mut setup = pinned();
    setup.charts.fail_with(403);
    setup.clear_cache();
    setup.rebuild("shop:3.1.0");
    setup.fleet.once().exits(1);
    assert_both_run(&setup, "shop:3.1.0@");

    upgrade(&setup, "2.0.0");
    let ran = setup.run_expecting_no_write(1);
    assert_reports(&ran, "argo.yaml", "failed", "403");

    setup.charts.recover();
    setup.settle(0);
    assert_both_run(&setup, "shop:3.2.0@");
}

#[test]
fn an_outdated_pin_goes_even_if_its_successor_cannot_be_resolved() {
    let setup = pinned();
    let chart = Chart::with_digest_key("shop").version("3.0.0", "missing");
    setup.charts.publish(&chart);
    upgrade(&setup, "3.0.0");
    setup.settle(1);
    assert_both_run(&setup, "shop:missing");
}

#[test]
fn pins_are_kept_up_under_verify_though_no_new_one_is_made() {
    let setup = pinned().with("render", "verify");
    setup.rebuild("shop:3.1.0");
    setup.settle(0);
    assert_both_run(&setup, "shop:3.1.0@");

    upgrade(&setup, "2.0.0");
    setup.settle(0);
    assert_both_run(&setup, "shop:3.2.0");
    assert_neither_has(&setup, "tagpin");
}
