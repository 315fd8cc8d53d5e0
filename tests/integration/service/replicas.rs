//! Tests leader election among several daemons, with a Lease on a real kube-apiserver.

use serde_json::json;

use super::Daemon;
use crate::support::fleet::{APP, Fleet};
use crate::support::kube::Namespace;
use crate::support::process::until;
use crate::support::world::deployment;

/// A fleet whose config elects a leader through the Lease `tagpin`.
fn fleet(lease_duration: &str) -> Fleet {
    let mut fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    fleet.settings["leaderElection"] = json!({"lease": "tagpin", "leaseDuration": lease_duration});
    fleet
}

/// Starts a daemon as if in the Pod of this name.
fn replica(fleet: &mut Fleet, kubeconfig: &str, pod: &str) -> Daemon {
    fleet.world.set("KUBECONFIG", kubeconfig);
    fleet.world.set("HOSTNAME", pod);
    Daemon::start(&fleet.world, &fleet.settings)
}

#[test]
fn a_standby_passes_events_on_and_takes_over_from_a_killed_leader_with_no_second_commit() {
    let namespace = Namespace::new();
    let mut fleet = fleet("10s");
    let account = namespace.account("tagpin", "get,create,update", "leases");
    let first = replica(&mut fleet, &account, "pod-a").ready();
    let second = replica(&mut fleet, &account, "pod-b").ready();
    assert_eq!(second.status()["role"], "standby");
    assert_eq!(second.status()["leader"], "pod-a");
    let page = second.get("/").body;
    assert!(page.contains("The leader is <code>pod-a</code>"));

    let digest = fleet.registry.push("acme/app", "stable", "second");
    assert!(second.announce_push(APP).body.starts_with("forwarded"));
    until("the leader commits", || {
        fleet.remote.read("web.yaml").contains(&digest)
    });
    assert_eq!(first.metric("leader"), 1);
    assert_eq!(second.metric("leader"), 0);
    assert_eq!(second.passes("fleet"), 0);

    drop(first);
    let digest = fleet.registry.push("acme/app", "stable", "third");
    until("the standby has made a pass", || {
        second.get("/readyz").code == 200 && second.passes("fleet") > 0
    });
    assert!(fleet.remote.read("web.yaml").contains(&digest));
    let lease = namespace.get("lease/tagpin");
    assert_eq!(lease["spec"]["holderIdentity"], "pod-b");
    assert_eq!(lease["spec"]["leaseTransitions"], 1);
    assert_eq!(fleet.remote.commits(), 4);
    assert_eq!(fleet.remote.pushes(), 3);
}

#[test]
fn a_leader_that_stops_hands_over_without_waiting_out_its_lease() {
    let namespace = Namespace::new();
    let mut fleet = fleet("1h");
    let mut first = replica(&mut fleet, &namespace.kubeconfig, "one-name").ready();
    let second = replica(&mut fleet, &namespace.kubeconfig, "one-name").ready();
    assert_eq!(second.status()["role"], "standby");
    first.signal("TERM");
    assert_eq!(first.exit_code(), Some(0));
    until("the standby leads", || second.passes("fleet") == 1);
    assert_eq!(fleet.remote.commits(), 2);
}

#[test]
fn a_leader_that_cannot_renew_stops_its_passes_and_stays_healthy() {
    let namespace = Namespace::new();
    let mut fleet = fleet("6s");
    let account = namespace.account("tagpin", "get,create,update", "leases");
    let daemon = replica(&mut fleet, &account, "pod").ready();
    let mut binding = namespace.get("rolebinding/tagpin");
    namespace.kubectl(&["delete", "rolebinding", "tagpin"]);
    until("it has stepped down", || {
        daemon.status()["repositories"] == json!([])
    });
    let digest = fleet.registry.push("acme/app", "stable", "new");
    assert!(daemon.announce_push(APP).body.starts_with("forwarded"));
    assert_eq!(daemon.get("/healthz").code, 200);
    assert_eq!(daemon.metric("leader"), 0);
    assert_eq!(fleet.remote.commits(), 2);

    binding["metadata"] = json!({"name": "tagpin"});
    namespace.create(&[binding]);
    until("it leads again", || {
        fleet.remote.read("web.yaml").contains(&digest)
    });
}

#[test]
fn each_missing_verb_is_named() {
    let namespace = Namespace::new();
    let mut fleet = fleet("1h");
    for (missing, granted) in [
        ("get", "create,update"),
        ("create", "get,update"),
        ("update", "get,create"),
    ] {
        if missing == "update" {
            // Only a Lease that exists is updated.
            let lease = json!({
                "apiVersion": "coordination.k8s.io/v1",
                "kind": "Lease",
                "metadata": {"name": "tagpin"},
                "spec": {"holderIdentity": "another"},
            });
            namespace.create(&[lease]);
        }
        let account = namespace.account(missing, granted, "leases");
        let daemon = replica(&mut fleet, &account, "pod");
        let advice = format!("grant the RBAC verb `{missing}` on `leases.coordination.k8s.io`");
        daemon.wait_for_log(&advice);
        let readiness = daemon.get("/readyz");
        assert_eq!(readiness.code, 503, "{readiness:?}");
        assert!(readiness.body.contains(&advice), "{readiness:?}");
    }
    assert_eq!(fleet.remote.commits(), 1);
}

#[test]
fn only_the_real_daemon_needs_the_cluster() {
    let fleet = fleet("15s");
    fleet
        .world
        .tagpin(&["run", "--config", &fleet.config()])
        .exits(1)
        .says("`leaderElection` needs a cluster");
    let dry =
        Daemon::start_with(&fleet.world, &fleet.settings, &["--dry-run"], |path| path).ready();
    assert_eq!(dry.status()["dryRun"], true);
    assert_eq!(fleet.remote.commits(), 1);
    fleet.once().exits(0);
}
