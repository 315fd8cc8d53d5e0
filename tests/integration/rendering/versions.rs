//! Tests that the versions of charts move under the same policies, holds and commands as images.

use serde_json::json;

use super::manifests::{application, helm_release, helmfile, kustomization};
use super::{Setup, assert_reports};
use crate::support::charts::{Chart, HTTP_URL, OCI_URL};
use crate::support::fake_registry::Reply;
use crate::support::process::succeed;

fn shop(version: &str) -> Chart {
    Chart::new("shop").version(version, "3.1.0")
}

fn setup() -> Setup {
    Setup::new(&[shop("1.0.0"), shop("1.1.0"), shop("2.0.0")])
}

/// An OCIRepository of the chart `shop`, and a HelmRelease that deploys it.
pub fn oci_release() -> String {
    format!(
        "apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {{name: shop, namespace: apps}}
spec:
  url: {OCI_URL}/shop
  ref:
    tag: 1.0.0
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: shop, namespace: apps}}
spec:
  chartRef: {{kind: OCIRepository, name: shop}}
"
    )
}

#[test]
fn every_place_moves_and_the_index_is_fetched_once() {
    let setup = setup().upgrading();
    let files = [
        ("flux.yaml", helm_release("shop", "")),
        ("argo.yaml", application("shop", "")),
        ("k/kustomization.yaml", kustomization("shop", "")),
        ("helmfile.yaml", helmfile("shop", "")),
    ];
    setup.commit_all(&files);
    setup.fleet.once().exits(0);
    let log = setup.charts.registry.log();
    assert_eq!(
        log.iter()
            .filter(|one| one.path.ends_with("index.yaml"))
            .count(),
        1
    );
    for (path, text) in files {
        assert_eq!(setup.read(path), text.replace("1.0.0", "1.1.0"));
    }
    assert_eq!(setup.run_expecting_no_write(0).outcomes(), ["current"; 4]);
}

#[test]
fn without_a_policy_for_charts_nothing_is_asked_written_or_failed() {
    let setup = setup().with("tags", json!({"bump": "minor"}));
    let broken = oci_release().replace("tag: 1.0.0", "tag: 1.0.0\n    digest: nonsense");
    setup.commit_all(&[
        ("a.yaml", oci_release()),
        ("b.yaml", broken),
        ("c.yaml", application("shop", "")),
    ]);
    let ran = setup.run_expecting_no_write(0);
    assert_reports(&ran, "a.yaml", "skipped", "formats: [chart]");
    assert_reports(&ran, "b.yaml", "skipped", "not a valid digest");
    setup.tagpin(&["check"]).exits(0);
    setup.tagpin(&["pin"]).exits(0).says("formats: [chart]");
    assert_eq!(setup.person().git(&["status", "--porcelain"]), "");
    assert!(setup.charts.registry.log().is_empty());
}

#[test]
fn a_chart_in_an_http_repository_passes_no_gate_on_signatures() {
    let source =
        json!({"issuer": "https://issuer.example", "repository": "https://git.example/shop"});
    let setup = setup().upgrading().with("builtFrom", source);
    setup.commit("argo.yaml", &application("shop", ""));
    let ran = setup.run_expecting_no_write(0);
    assert_reports(&ran, "argo.yaml", "held", "HTTP repository");
    setup.tagpin(&["check"]).exits(1).says("builtFrom: {}");
}

#[test]
fn check_wants_a_digest_where_one_fits_and_a_version_that_exists() {
    let setup = setup().upgrading();
    setup.commit("argo.yaml", &application("shop", ""));
    setup.tagpin(&["check"]).exits(0);
    setup.replace("argo.yaml", "1.0.0", "1.0.7");
    setup.tagpin(&["check"]).exits(1).says("no such version");
    setup.commit("flux.yaml", &oci_release());
    setup
        .tagpin(&["check", "--offline"])
        .exits(1)
        .says("no digest");
}

#[test]
fn a_rollback_holds_the_version_in_every_file_until_a_later_one() {
    let setup = setup().upgrading();
    setup.commit("a.yaml", &application("shop", ""));
    setup.settle(0);
    setup.replace("a.yaml", "1.1.0", "1.0.0");
    setup.commit("helmfile.yaml", &helmfile("shop", ""));
    assert_eq!(setup.run_expecting_no_write(0).outcomes(), ["held"; 2]);

    let chart = format!("{HTTP_URL}/shop");
    setup
        .tagpin(&["explain", &chart])
        .exits(0)
        .says("reverted 1.1.0");
    setup.tagpin(&["history", &chart]).exits(0).says("1.1.0");

    setup.charts.publish(&shop("1.2.0+up7"));
    setup.settle(0);
    assert!(setup.read("a.yaml").contains("targetRevision: 1.2.0+up7\n"));
}

#[test]
fn a_version_is_promoted_from_a_field_that_has_no_digest() {
    let prod = json!({"name": "prod", "paths": ["prod/**"], "promote": {"from": ["staging/**"]}});
    let setup = setup().upgrading().with_policy(prod);
    let staging = helm_release("shop", "");
    setup.commit_all(&[
        ("staging/shop.yaml", &staging),
        ("prod/a/shop.yaml", &staging),
        ("prod/b/shop.yaml", &oci_release()),
    ]);
    setup.fleet.once().exits(0);
    assert_eq!(setup.read("prod/a/shop.yaml"), staging);

    setup.settle(0);
    assert_eq!(
        setup.read("prod/a/shop.yaml"),
        staging.replace("1.0.0", "1.1.0")
    );
    let digest = setup.charts.registry.digest("stable/shop", "1.1.0");
    assert!(
        setup
            .read("prod/b/shop.yaml")
            .contains(&format!("tag: 1.1.0\n    digest: {digest}\n"))
    );

    setup.replace("prod/a/shop.yaml", "1.1.0", "1.0.0");
    setup.run_expecting_no_write(0);
    setup.charts.publish(&shop("1.2.0"));
    setup.fleet.once().exits(0);
    setup.settle(0);
    assert!(setup.read("prod/a/shop.yaml").contains("1.2.0"));
}

#[test]
fn an_image_among_a_charts_versions_is_passed_over() {
    let setup = setup().upgrading();
    setup.charts.registry.push("stable/shop", "1.2.0", "");
    setup.commit_all(&[
        ("a.yaml", oci_release()),
        ("b.yaml", helm_release("shop", "")),
    ]);
    setup.settle(0);
    assert!(setup.read("a.yaml").contains("tag: 1.1.0"));
    assert!(setup.read("b.yaml").contains("version: 1.1.0"));
}

#[test]
fn a_broken_index_or_archive_fails_only_its_own_charts() {
    let cut_off = "entries:\n  shop:\n  - urls: [shop-1.10.0.tgz]\n    version: 1.1";
    for (path, body, words) in [
        ("index.yaml", cut_off, "cut off"),
        ("1.1.0.tgz", "other", "hash"),
    ] {
        let setup = setup().upgrading();
        let index = format!(
            "entries:\n  shop:\n  - {{version: 1.1.0, urls: [shop-1.1.0.tgz], digest: {}}}\n",
            "a".repeat(64)
        );
        setup
            .charts
            .registry
            .meddle(move |request, honest| match &request.path {
                asked if asked.ends_with(path) => Reply::new(200).body(body),
                asked if asked.ends_with("index.yaml") => Reply::new(200).body(index.clone()),
                _ => honest,
            });
        setup.commit_all(&[
            ("argo.yaml", application("shop", "")),
            ("flux.yaml", helm_release("shop", "")),
        ]);
        assert_reports(&setup.settle(1), "argo.yaml", "failed", words);
        assert_eq!(setup.read("argo.yaml"), application("shop", ""));
        assert!(setup.read("flux.yaml").contains("1.1.0"));
    }
}

#[test]
fn gates_judge_a_chart_in_an_http_repository_and_leave_out_what_fits_only_images() {
    let setup = setup()
        .with("platforms", json!(["linux/arm64"]))
        .with("minAge", "1h")
        .upgrading();
    setup.commit("argo.yaml", &application("shop", ""));
    assert_reports(&setup.settle(0), "argo.yaml", "held", "minAge is 1h");

    let setup = setup
        .with("minAge", "0s")
        .with("render", "none")
        .with("verify", "layers");
    setup.settle(0);
    assert!(setup.read("argo.yaml").contains("1.1.0"));
    assert_eq!(setup.charts.downloads(), 1);
}

#[test]
fn helm_accepts_the_lock_after_each_commit() {
    let cache = |version| Chart::new("cache").version(version, "3.1.0");
    let mut setup =
        Setup::new(&[shop("1.0.0"), shop("1.1.0"), cache("1.0.0"), cache("1.2.0")]).upgrading();
    // Helm knows nothing of `registries`, so the chart names the server by its own address.
    let server = &setup.charts.registry;
    setup.fleet.settings["registries"][0] = server.entry_with(json!({"host": server.host}));
    let url = format!("http://{}/stable", server.host);
    let chart_file = format!(
        "apiVersion: v2
name: top
version: 0.1.0
dependencies:
  - {{name: shop, repository: '{url}', version: 1.0.0, condition: shop.on, tags: [a], import-values: [{{parent: p, child: image}}]}}
  - {{name: cache, repository: '{url}', version: 1.0.0, alias: near}}
  - {{name: cache, repository: '{url}', version: '>=1.0.0 <2.0.0', alias: far}}
"
    );
    let world = &setup.fleet.world;
    let helm = |folder: &std::path::Path, args: &[&str]| {
        succeed(world.command("helm").args(args).current_dir(folder))
    };
    let first = world.folder(&[("Chart.yaml", &chart_file)]);
    helm(&first, &["repo", "add", "acme", &url]);
    helm(&first, &["dependency", "update"]);
    let lock = std::fs::read_to_string(first.join("Chart.lock")).unwrap();
    setup.commit_all(&[("top/Chart.yaml", &chart_file), ("top/Chart.lock", &lock)]);

    setup.settle(0);
    assert!(setup.read("top/Chart.lock").contains("version: 1.1.0"));
    for commit in ["HEAD", "HEAD~"] {
        let file = |name| {
            setup
                .person()
                .git(&["show", &format!("{commit}:top/{name}")])
        };
        assert_ne!(file("Chart.lock").trim(), lock.trim());
        let folder = world.folder(&[
            ("Chart.yaml", &file("Chart.yaml")),
            ("Chart.lock", &file("Chart.lock")),
        ]);
        helm(&folder, &["dependency", "build"]);
    }

    setup.charts.publish(&shop("1.3.0"));
    setup.replace("top/Chart.yaml", "alias: far", "alias: farther");
    assert_reports(
        &setup.run_expecting_no_write(0),
        "top/Chart.yaml",
        "held",
        "helm dependency update",
    );
}

#[test]
fn set_takes_a_version_as_its_file_spells_it() {
    let setup = Setup::new(&[shop("1.0.0"), shop("1.2.0+up7")]).upgrading();
    setup.commit("a.yaml", &application("shop", ""));
    for name in ["shop".to_owned(), format!("{HTTP_URL}/shop")] {
        setup
            .tagpin(&["set", &format!("{name}:1.2.0+up7")])
            .exits(0)
            .says("targetRevision: 1.2.0+up7");
        setup.person().git(&["checkout", "-q", "--", "a.yaml"]);
    }
}
