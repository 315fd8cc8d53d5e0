//! Tests that a chart's upgrade is rendered first, lands with the pins of its images, and is
//! described in its pull request.

use serde_json::json;

use super::manifests::{application, helm_release, kustomization, release_with_values, under};
use super::publishing::only_pull;
use super::versions::oci_release;
use super::{Setup, assert_reports};
use crate::support::charts::Chart;

use crate::support::fake_registry::{FakeRegistry, Reply};

fn shop(version: &str, app_version: &str) -> Chart {
    Chart::with_digest_key("shop").version(version, app_version)
}

fn demanding_a_host(chart: Chart) -> Chart {
    chart.variable("{{ required `host is now required` .Values.host }}")
}

/// Version 1.0.0 is deployed from `path` with its default image pinned, and 1.1.0 has just come.
fn pinned(mut setup: Setup, path: &str, text: &str) -> Setup {
    setup = setup.with("render", "pin").upgrading();
    setup.charts.publish(&shop("1.0.0", "3.1.0"));
    setup.commit(path, text);
    setup.settle(0);
    if let Some(forge) = &setup.forge {
        forge.merge(only_pull(&setup).number);
    }
    setup.charts.publish(&shop("1.1.0", "3.2.0"));
    setup
}

#[test]
fn an_upgrade_that_no_longer_renders_is_held_until_the_values_fit() {
    let schema = r#"{"type": "object", "required": ["host"]}"#;
    let by_schema = shop("1.1.0", "3.1.0").file("values.schema.json", schema);
    for (next, message) in [
        (
            demanding_a_host(shop("1.1.0", "3.1.0")),
            "host is now required",
        ),
        (by_schema, "missing property"),
    ] {
        let setup = Setup::new(&[shop("1.0.0", "3.1.0"), next]).upgrading();
        setup.commit("shop.yaml", &helm_release("shop", ""));
        assert_reports(
            &setup.run_expecting_no_write(0),
            "shop.yaml",
            "held",
            message,
        );

        setup.commit(
            "shop.yaml",
            &release_with_values("shop", "host: shop.example\n"),
        );
        setup.settle(0);
        assert!(setup.read("shop.yaml").contains("version: 1.1.0"));
    }
}

#[test]
fn with_render_none_an_upgrade_is_not_rendered() {
    let setup = Setup::new(&[demanding_a_host(shop("1.1.0", "3.1.0"))])
        .with("render", "none")
        .upgrading();
    setup.commit("shop.yaml", &application("shop", ""));
    setup.settle(0);
    assert!(setup.read("shop.yaml").contains("1.1.0"));
    assert_eq!(setup.charts.downloads(), 0);
}

#[test]
fn a_chart_and_its_pins_are_one_commit_and_one_revert() {
    for (path, text) in [
        ("shop.yaml", application("shop", "")),
        ("k/kustomization.yaml", kustomization("shop", "")),
    ] {
        let setup = pinned(Setup::new(&[]), path, &text);
        let before = setup.read(path);
        let commits = setup.fleet.remote.commits();
        setup.settle(0);
        setup.assert_runs(path, &["shop:3.2.0@"]);
        assert!(!setup.read(path).contains("3.1.0"));
        assert_eq!(setup.fleet.remote.commits(), commits + 1);
        assert!(
            setup
                .person()
                .git(&["log", "-1", "--format=%s"])
                .contains("/shop to 1.1.0")
        );

        setup.person().revert_tip();
        setup.run_expecting_no_write(0);
        assert_eq!(setup.read(path), before);

        setup.charts.publish(&shop("1.2.0", "3.3.0"));
        setup.settle(0);
        setup.assert_runs(path, &["shop:3.3.0@"]);
    }
}

#[test]
fn the_command_rollback_takes_a_charts_pins_back_with_it_outside_the_window() {
    let setup = pinned(Setup::new(&[]), "shop.yaml", &application("shop", ""));
    let before = setup.read("shop.yaml");
    setup.settle(0);
    let setup = setup.with("window", "0 0 29 2 *");
    setup.tagpin(&["rollback", "stable/shop"]).exits(0);
    let file = setup.person().work.join("shop.yaml");
    assert_eq!(std::fs::read_to_string(file).unwrap(), before);
}

#[test]
fn two_charts_of_one_kustomization_move_in_one_pass() {
    let setup = Setup::new(&[Chart::new("cache")]);
    let second = kustomization("cache", "").replace("helmCharts:\n", "");
    let setup = pinned(
        setup,
        "k/kustomization.yaml",
        &(kustomization("shop", "") + &second),
    );
    setup
        .charts
        .publish(&Chart::new("cache").version("1.1.0", "3.5.0"));
    let commits = setup.fleet.remote.commits();
    setup.settle(0);
    assert_eq!(setup.fleet.remote.commits(), commits + 2);
    let text = setup.read("k/kustomization.yaml");
    assert!(
        text.contains(&setup.digest("shop:3.2.0")) && text.contains(&setup.digest("cache:3.5.0"))
    );
    assert!(!text.contains("3.1.0"), "{text}");
}

#[test]
fn a_pin_in_values_is_recorded_for_the_digest_that_its_source_gets() {
    let setup = Setup::new(&[Chart::new("shop").hook("migrate", crate::support::charts::IMAGE)])
        .with("render", "pin")
        .upgrading();
    setup.commit("shop.yaml", &oci_release());
    assert_eq!(setup.settle(0).outcomes(), ["update"; 2]);
    setup.tagpin(&["check"]).exits(0);
}

#[test]
fn a_chart_waits_for_its_image_while_the_present_pins_go_on() {
    let setup = pinned(Setup::new(&[]), "shop.yaml", &application("shop", ""));
    setup.fleet.registry.meddle(|request, honest| {
        if request.path.ends_with("/3.2.0") {
            Reply::new(404)
        } else {
            honest
        }
    });
    setup.rebuild("shop:3.1.0");
    assert_reports(
        &setup.settle(0),
        "shop.yaml",
        "held",
        "pin of ghcr.io/acme/shop:3.2.0",
    );
    setup.assert_runs("shop.yaml", &["shop:3.1.0@"]);
}

#[test]
fn closing_an_upgrade_refuses_that_version_and_not_its_pins() {
    let setup = pinned(
        Setup::new(&[]).with_pull_requests(),
        "shop.yaml",
        &application("shop", ""),
    );
    let pull = only_pull(&setup);
    assert_eq!(
        setup.deployer(&pull.branch).deploy("shop.yaml").images(),
        setup.in_full(&["shop:3.2.0@"])
    );
    setup.forge().close(pull.number);
    setup.run_expecting_no_write(0);

    setup.charts.publish(&shop("1.1.1", "3.2.0"));
    setup.forge().merge(only_pull(&setup).number);
    setup.assert_runs("shop.yaml", &["shop:3.2.0@"]);
    assert_eq!(setup.settle(0).outcomes(), ["current"; 2]);
}

#[test]
fn an_open_upgrade_stays_whole_through_an_outage_an_approval_and_a_broken_successor() {
    let setup = pinned(
        Setup::new(&[]).with_pull_requests(),
        "shop.yaml",
        &application("shop", ""),
    );
    let pull = only_pull(&setup);
    let assert_unchanged = |code| {
        setup.run_expecting_no_write(code);
        assert_eq!(setup.forge().open_pulls()[0].body, pull.body);
    };
    setup.charts.fail_with(403);
    assert_unchanged(1);
    setup.charts.recover();
    setup
        .charts
        .publish(&demanding_a_host(shop("1.2.0", "3.3.0")));
    assert_unchanged(0);
    setup.forge().approve(pull.number);
    setup.charts.publish(&shop("1.3.0", "3.4.0"));
    assert_unchanged(0);
}

#[test]
fn an_upgrade_that_stops_rendering_is_withdrawn() {
    let charts = [
        shop("1.0.0", "3.1.0"),
        demanding_a_host(shop("1.1.0", "3.1.0")),
    ];
    let setup = Setup::new(&charts).with_pull_requests().upgrading();
    setup.commit(
        "shop.yaml",
        &release_with_values("shop", "host: shop.example\n"),
    );
    only_pull(&setup);
    setup.replace("shop.yaml", "host:", "name:");
    setup.settle(0);
    assert!(setup.forge().open_pulls().is_empty());
}

#[test]
fn the_pull_request_says_what_changes_and_shows_no_secret() {
    let role = |verbs| {
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "shop"},
        "rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": verbs}]}).to_string()
    };
    let definition = |scope| {
        format!(
            "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: carts.acme.example\nspec:\n  scope: {scope}\n"
        )
    };
    let secret = |data| {
        format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\nstringData: {{password: {data}}}\n"
        )
    };
    let old = shop("1.0.0", "3.1.0")
        .more_values("cache: {size: 1}\n")
        .pod("legacy", "busybox:1")
        .file("crds/carts.yaml", &definition("Cluster"))
        .file("templates/role.yaml", &role(json!(["get"])))
        .file("templates/secret.yaml", &secret("s3cret-one"));
    let new = shop("1.1.0", "3.2.0")
        .file("crds/carts.yaml", &definition("Namespaced"))
        .file("templates/role.yaml", &role(json!(["get", "list"])))
        .file("templates/secret.yaml", &secret("s3cret-two"))
        .file(
            "templates/odd.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '@all <b>|x'}\n",
        );
    let setup = Setup::new(&[old, new]).with_pull_requests().upgrading();
    setup.commit(
        "shop.yaml",
        &application(
            "shop",
            &under("valuesObject", "cache: {size: s3cret-three}\n"),
        ),
    );

    let body = only_pull(&setup).body;
    for line in [
        "**no longer has values that you set**: `cache.size`",
        "| `ghcr.io/acme/shop` | `3.1.0` | `3.2.0` |",
        "| `Pod legacy` | **removed** |",
        r"| `ConfigMap @all <b>\|x` | **added** |",
        "| `ClusterRole shop` | now allows `list` on `secrets` |",
        "| `CustomResourceDefinition carts.acme.example` | its **schema** changes |",
        "| `Secret login` | `stringData` |",
    ] {
        assert!(body.contains(line), "{line} is not in:\n{body}");
    }
    assert!(
        !body.contains("s3cret") && !body.contains("hash-"),
        "{body}"
    );
}

#[test]
fn helms_message_does_not_quote_a_password() {
    let schema = r#"{"properties": {"db": {"properties": {"password": {"pattern": "^x"}}}}}"#;
    let next = shop("1.1.0", "3.1.0").file("values.schema.json", schema);
    let setup = Setup::new(&[shop("1.0.0", "3.1.0"), next]).upgrading();
    let values = "db: {password: correct-horse}\n";
    setup.commit("shop.yaml", &release_with_values("shop", values));
    let ran = setup.run_expecting_no_write(0);
    assert_reports(&ran, "shop.yaml", "held", "/db/password");
    assert!(!ran.text().contains("correct-horse"), "{}", ran.text());
}

#[test]
fn a_chart_that_no_longer_renders_is_named_by_one_that_moves_with_it() {
    let cart = |version| Chart::new("cart").version(version, "3.1.0");
    let next = demanding_a_host(shop("1.1.0", "3.1.0"));
    let charts = [shop("1.0.0", "3.1.0"), next, cart("1.0.0"), cart("1.1.0")];
    let setup = Setup::new(&charts).with_policy(json!({
        "name": "charts", "formats": ["chart"], "tags": {"bump": "minor"}, "together": "sameTag",
    }));
    setup.commit("a.yaml", &application("shop", ""));
    setup.commit("b.yaml", &application("cart", ""));
    let ran = setup.run_expecting_no_write(0);
    assert_reports(&ran, "b.yaml", "held", "/shop:1.0.0 at a.yaml:");
}

#[test]
fn a_patch_of_a_chart_is_pushed_while_its_minor_waits_with_its_pins_and_notes() {
    let mut setup = Setup::new(&[shop("1.0.0", "3.1.0")])
        .with_pull_requests()
        .with("publish", "push")
        .with("review", "minor")
        .with("render", "pin")
        .upgrading();
    let github = FakeRegistry::start();
    let releases = json!([
        {"tag_name": "shop-1.1.0", "body": "News of the chart"},
        {"tag_name": "v1.1.0", "body": "News of the app"},
    ]);
    github.meddle(move |_, _| Reply::json(200, &releases));
    setup.fleet.settings["releaseNotes"] = json!({"githubApi": format!("http://{}", github.host)});
    setup.commit("shop.yaml", &helm_release("shop", ""));
    setup.settle(0);
    let mut minor = shop("1.1.0", "3.2.0");
    minor.sources = vec!["https://github.com/acme/shop".into()];
    setup.charts.publish(&minor);
    let number = only_pull(&setup).number;

    setup.charts.publish(&shop("1.0.1", "3.1.1"));
    let pull = only_pull(&setup);

    assert_eq!(pull.number, number);
    for (branch, image) in [("main", "shop:3.1.1@"), (&pull.branch, "shop:3.2.0@")] {
        let deployed = setup.deployer(branch).deploy("shop.yaml");
        assert_eq!(deployed.images(), setup.in_full(&[image]));
    }
    assert!(pull.body.contains("News of the chart"), "{}", pull.body);
    assert!(!pull.body.contains("News of the app"), "{}", pull.body);
}
