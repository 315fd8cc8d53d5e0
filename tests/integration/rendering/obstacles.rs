//! Tests what is written when a chart, a part of its values or `helm` itself cannot be had.

use serde_json::json;

use super::manifests::*;
use super::{Setup, assert_reports};
use crate::support::charts::{Chart, IMAGE, OCI_URL};
use crate::support::process::succeed;
use crate::support::real_registry::{PASSWORD, RealRegistry, USERNAME};

const FROM_SECRET: &str = "valuesFrom: [{kind: Secret, name: licence}]\n";

#[test]
fn a_first_pin_waits_for_its_chart_and_a_pinned_site_does_not() {
    let mut setup = Setup::new(&[Chart::with_digest_key("shop"), Chart::new("late")]);
    setup.commit("shop.yaml", &release_with_tag("shop"));
    setup.settle(0);

    setup.commit("late.yaml", &release_with_tag("late"));
    setup.rebuild("shop:4.2.0");
    setup.charts.fail_with(503);
    setup.clear_cache();
    let ran = setup.fleet.once().exits(1);
    assert_reports(&ran, "late.yaml", "failed", "503");
    assert_eq!(setup.read("late.yaml"), release_with_tag("late"));
    setup.assert_runs("shop.yaml", &["shop:4.2.0@"]);

    setup.charts.recover();
    setup.assert_pins(&[("late.yaml", &["late:4.2.0@"])]);
}

#[test]
fn a_pinned_name_that_the_chart_completes_is_not_looked_up_elsewhere_in_an_outage() {
    let chart = Chart::new("shop").image(&format!("ghcr.io/acme/{IMAGE}"));
    let mut setup = Setup::new(&[chart]);
    let values = "image: {repository: shop, tag: 4.2.0}\n";
    setup.commit("shop.yaml", &release_with_values("shop", values));
    setup.assert_pins(&[("shop.yaml", &["shop:4.2.0@"])]);

    setup.charts.fail_with(403);
    setup.clear_cache();
    let ran = setup.run_expecting_no_write(1);
    assert_reports(&ran, "shop.yaml", "failed", "403");
}

#[test]
fn a_digest_field_is_written_without_a_chart_that_does_not_exist() {
    let setup = Setup::new(&[]);
    setup.commit("shop.yaml", &release_with_tag("shop"));
    let ran = setup.run_expecting_no_write(1);
    assert_reports(
        &ran,
        "shop.yaml",
        "failed",
        "charts.acme.example/stable/shop",
    );

    let setup = setup.with("digestField", "digest");
    setup.settle(0);
    setup.charts.publish(&Chart::with_digest_key("shop"));
    setup.assert_runs("shop.yaml", &["shop:4.2.0@"]);
}

#[test]
fn a_secret_is_never_read_and_a_chart_that_needs_it_says_so() {
    let needy = Chart::new("needy").variable("{{ required `set the key` .Values.key }}");
    let setup = Setup::new(&[needy, Chart::new("shop")]);
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: licence, namespace: apps}\n\
                  stringData:\n  values.yaml: 'key: hunter2'\n";
    let release = |chart| release_with_tag(chart) + &indented(2, FROM_SECRET);
    setup.commit_all(&[
        ("needy.yaml", release("needy")),
        ("shop.yaml", release("shop")),
        ("secret.yaml", secret.into()),
    ]);
    let ran = setup.settle(1).says("set the key");
    assert_reports(&ran, "needy.yaml", "failed", "never reads a Secret");
    assert!(!ran.text().contains("hunter2"));
    assert_eq!(setup.read("needy.yaml"), release("needy"));
    setup.assert_runs("shop.yaml", &["shop:4.2.0@"]);
}

#[test]
fn without_helm_a_first_pin_fails_and_a_pinned_site_is_followed() {
    let mut setup = Setup::new(&[Chart::new("shop"), Chart::new("late")]);
    setup.commit("shop.yaml", &release_with_tag("shop"));
    setup.settle(0);
    setup.commit("late.yaml", &release_with_tag("late"));
    setup.rebuild("shop:4.2.0");

    let path = setup.fleet.world.env["PATH"].clone();
    let no_programs = setup.fleet.world.folder(&[]);
    setup.fleet.world.set("PATH", no_programs.display());
    let ran = setup.settle(1).says("PATH");
    assert_reports(&ran, "late.yaml", "failed", "helm");

    setup.fleet.world.set("PATH", path);
    assert_eq!(setup.read("late.yaml"), release_with_tag("late"));
    setup.assert_runs("shop.yaml", &["shop:4.2.0@"]);
}

#[test]
fn a_chart_that_helm_has_pushed_to_a_real_registry_is_fetched_with_its_login() {
    let registry = RealRegistry::start_secure();
    let chart = Chart::with_digest_key("shop");
    let mut setup = Setup::new(std::slice::from_ref(&chart));
    let archive = setup.fleet.world.folder(&[]).join("shop-1.0.0.tgz");
    std::fs::write(&archive, chart.archive()).unwrap();
    let url = format!("oci://{}/stable", registry.host);
    let mut push = setup.fleet.world.command("helm");
    push.arg("push").arg(&archive).arg(&url);
    push.args(["--username", USERNAME, "--password", PASSWORD]);
    succeed(push.arg("--ca-file").arg(registry.ca_file()));
    setup.commit(
        "shop.yaml",
        &release_with_tag("shop").replace(OCI_URL, &url),
    );

    let no_login = json!({"host": registry.host, "caFile": registry.ca_file()});
    setup.fleet.settings["registries"][0] = no_login;
    let ran = setup.run_expecting_no_write(1);
    assert_reports(&ran, "shop.yaml", "failed", &registry.host);

    setup.fleet.settings["registries"][0] = registry.entry();
    setup.assert_pins(&[("shop.yaml", &["shop:4.2.0@"])]);
}
