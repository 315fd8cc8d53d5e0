//! The status object and the metrics.

use serde_json::json;

use super::Daemon;
use crate::support::fleet::{APP, Fleet};
use crate::support::git_server::{Ask, Fault};
use crate::support::process::until;
use crate::support::world::deployment;

#[test]
fn the_status_is_the_report_and_keeps_its_sites_while_the_remote_is_down() {
    let fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    fleet.once().exits(0);
    let (report, daemon) = (
        fleet.once().json(),
        Daemon::start(&fleet.world, &fleet.settings).ready(),
    );
    let before = daemon.status();
    report
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&before[key], value));
    assert_eq!(before["repositories"][0]["commit"], fleet.remote.tip());
    let succeeded = daemon.metric(r#"last_success_timestamp_seconds{repository="fleet"}"#);

    fleet
        .remote
        .fail(Ask::List, usize::MAX, Fault::Status(403, "not now".into()));
    daemon.hint(APP);
    until("the failure is shown", || {
        daemon.status()["repositories"][0]["failing"] == true
    });
    let after = daemon.status();
    assert_eq!(
        (&after["sites"], &after["problems"][0]["repository"]),
        (&report["sites"], &json!("fleet"))
    );
    assert_eq!(
        after["repositories"][0]["sitesRead"],
        before["repositories"][0]["lastPass"]
    );
    assert_eq!(
        daemon.metric(r#"last_success_timestamp_seconds{repository="fleet"}"#),
        succeeded
    );
    assert_eq!(
        (
            daemon.metric(r#"problems{repository="fleet"}"#),
            daemon.get("/healthz").code
        ),
        (1, 200)
    );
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

    let (text, manual) = (
        daemon.get("/metrics").body,
        include_str!("../../../docs/operating.md"),
    );
    let families = text
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    let mut served: Vec<_> = families
        .map(|(name, kind)| format!("{name}{}", if kind == "counter" { "_total" } else { "" }))
        .collect();
    let rows = manual
        .lines()
        .take_while(|line| *line != "### Alerts")
        .filter(|line| line.starts_with("| `tagpin_"));
    let mut listed: Vec<_> = rows.filter_map(|row| row.split('`').nth(1)).collect();
    served.sort();
    listed.sort();
    assert_eq!(served, listed);
}
