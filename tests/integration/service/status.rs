//! Tests what the daemon tells of itself at `/api/v1/status` and `/metrics`.

use serde_json::json;

use super::Daemon;
use crate::support::fleet::{APP, Fleet};
use crate::support::git_server::{Ask, Fault};
use crate::support::process::until;
use crate::support::world::deployment;

/// The name of each metric in the text of `/metrics`, sorted. A counter's ends in `_total`.
fn served_metrics(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    for declaration in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")) {
        let (name, kind) = declaration.split_once(' ').unwrap();
        let suffix = if kind == "counter" { "_total" } else { "" };
        names.push(format!("{name}{suffix}"));
    }
    names.sort();
    names
}

/// The name of each metric in the manual's table, sorted.
fn documented_metrics() -> Vec<&'static str> {
    let manual = include_str!("../../../docs/output.md");
    let rows = manual.lines().filter(|line| line.starts_with("| `tagpin_"));
    let mut names: Vec<_> = rows.filter_map(|row| row.split('`').nth(1)).collect();
    names.sort();
    names
}

#[test]
fn the_status_is_the_report_and_keeps_its_sites_while_the_remote_is_down() {
    let fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    fleet.once().exits(0);
    let report = fleet.once().json();
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    let before = daemon.status();
    for (key, value) in report.as_object().unwrap() {
        assert_eq!(&before[key], value);
    }
    assert_eq!(before["repositories"][0]["commit"], fleet.remote.tip());
    let succeeded = daemon.metric(r#"last_success_timestamp_seconds{repository="fleet"}"#);

    fleet
        .remote
        .fail(Ask::List, usize::MAX, Fault::Status(403, "not now".into()));
    daemon.announce_push(APP);
    until("the failure is shown", || {
        daemon.status()["repositories"][0]["failing"] == true
    });
    let after = daemon.status();
    assert_eq!(after["sites"], report["sites"]);
    assert_eq!(after["problems"][0]["repository"], "fleet");
    assert_eq!(
        after["repositories"][0]["sitesRead"],
        before["repositories"][0]["lastPass"]
    );
    assert_eq!(
        daemon.metric(r#"last_success_timestamp_seconds{repository="fleet"}"#),
        succeeded
    );
    assert_eq!(daemon.metric(r#"problems{repository="fleet"}"#), 1);
    assert_eq!(daemon.get("/healthz").code, 200);
    assert!(daemon.get("/").body.contains("as read"));
}

#[test]
fn the_metrics_count_what_happened_and_are_those_of_the_manual() {
    let fleet = Fleet::new(&[
        ("a.yaml", &deployment("nginx:1")),
        ("b.yaml", &deployment("<none>")),
    ]);
    fleet
        .registry
        .meddle(|_, reply| reply.header("ratelimit-remaining", "76;w=21600"));
    let started = chrono::Utc::now().timestamp().unsigned_abs();
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    for (series, value) in [
        (r#"sites{repository="fleet",outcome="update"}"#, 1),
        (r#"sites{repository="fleet",outcome="failed"}"#, 1),
        (r#"commits_total{repository="fleet"}"#, 1),
        (r#"passes_total{repository="fleet",result="success"}"#, 1),
        (
            &format!(
                r#"registry_requests_total{{host="{}",result="ok"}}"#,
                fleet.registry.host
            ),
            fleet.registry.log().len() as u64,
        ),
        ("docker_hub_pulls_remaining", 76),
        ("leader", 1),
    ] {
        assert_eq!(
            daemon.metric(series),
            value,
            "{series} in\n{}",
            daemon.get("/metrics").body
        );
    }
    assert!(daemon.metric(r#"last_success_timestamp_seconds{repository="fleet"}"#) >= started);

    let text = daemon.get("/metrics").body;
    assert_eq!(served_metrics(&text), documented_metrics());
}

#[test]
fn a_glob_that_matches_nothing_is_a_warning_in_the_log_and_on_the_page() {
    let mut fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    fleet.settings["policies"] =
        json!([{"name": "all"}, {"name": "still", "paths": ["prdo/**"], "pause": true}]);
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    let warning = "`prdo/**` in `paths` of policy still matches no file";
    daemon.wait_for_log(warning);
    let log = daemon.log();
    let is_warning = |line: &str| line.contains("WARN") && line.contains(warning);
    assert!(log.lines().any(is_warning), "{log}");
    assert!(daemon.status()["warnings"].to_string().contains(warning));
    let page = daemon.get("/").body;
    assert!(page.contains("prdo"), "{page}");
    assert!(page.contains("of policy still matches no file"), "{page}");
}
