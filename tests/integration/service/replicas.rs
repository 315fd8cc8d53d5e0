//! Leader election, on a real kube-apiserver.

use serde_json::json;

use super::Daemon;
use crate::support::fleet::{APP, Fleet};
use crate::support::kube::Namespace;
use crate::support::process::until;
use crate::support::world::deployment;

fn fleet(lease_duration: &str) -> Fleet {
    let mut fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    fleet.settings["leaderElection"] = json!({"lease": "tagpin", "leaseDuration": lease_duration});
    fleet
}

fn replica(fleet: &mut Fleet, kubeconfig: &str, pod: &str) -> Daemon {
    fleet.world.set("KUBECONFIG", kubeconfig);
    fleet.world.set("HOSTNAME", pod);
    Daemon::start(&fleet.world, &fleet.settings)
}

#[test]
fn a_standby_passes_events_on_and_takes_over_from_a_killed_leader_with_no_second_commit() {
    let (namespace, mut fleet) = (Namespace::new(), fleet("10s"));
    let account = namespace.account("tagpin", "get,create,update", "leases");
    let first = replica(&mut fleet, &account, "pod-a").ready();
    let second = replica(&mut fleet, &account, "pod-b").ready();
    assert_eq!(
        (&second.status()["role"], &second.status()["leader"]),
        (&json!("standby"), &json!("pod-a"))
    );
    assert!(
        second
            .get("/")
            .body
            .contains("The leader is <code>pod-a</code>")
    );

    let digest = fleet.registry.push("acme/app", "stable", "second");
    assert!(second.hint(APP).body.starts_with("forwarded"));
    until("the leader commits", || {
        fleet.remote.read("web.yaml").contains(&digest)
    });
    assert_eq!(
        (
            first.metric("leader"),
            second.metric("leader"),
            second.passes("fleet")
        ),
        (1, 0, 0)
    );

    drop(first);
    let digest = fleet.registry.push("acme/app", "stable", "third");
    until("the standby has made a pass", || {
        second.get("/readyz").code == 200 && second.passes("fleet") > 0
    });
    assert!(fleet.remote.read("web.yaml").contains(&digest));
    let lease = namespace.get("lease/tagpin");
    assert_eq!(
        (
            &lease["spec"]["holderIdentity"],
            &lease["spec"]["leaseTransitions"]
        ),
        (&json!("pod-b"), &json!(1))
    );
    assert_eq!((fleet.remote.commits(), fleet.remote.pushes()), (4, 3));
}

#[test]
fn a_leader_that_stops_hands_over_without_waiting_out_its_lease() {
    let (namespace, mut fleet) = (Namespace::new(), fleet("1h"));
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
    let (namespace, mut fleet) = (Namespace::new(), fleet("6s"));
    let daemon = replica(
        &mut fleet,
        &namespace.account("tagpin", "get,create,update", "leases"),
        "pod",
    )
    .ready();
    let binding = namespace.get("rolebinding/tagpin");
    namespace.kubectl(&["delete", "rolebinding", "tagpin"]);
    until("it has stepped down", || {
        daemon.status()["repositories"] == json!([])
    });
    let digest = fleet.registry.push("acme/app", "stable", "new");
    assert!(daemon.hint(APP).body.starts_with("forwarded"));
    assert_eq!(
        (
            daemon.get("/healthz").code,
            daemon.metric("leader"),
            fleet.remote.commits()
        ),
        (200, 0, 2)
    );

    let mut binding = binding;
    binding["metadata"] = json!({"name": "tagpin"});
    namespace.create(&[binding]);
    until("it leads again", || {
        fleet.remote.read("web.yaml").contains(&digest)
    });
}

#[test]
fn each_missing_verb_is_named() {
    let (namespace, mut fleet) = (Namespace::new(), fleet("1h"));
    for (missing, granted) in [
        ("get", "create,update"),
        ("create", "get,update"),
        ("update", "get,create"),
    ] {
        if missing == "update" {
            let (metadata, spec) = (
                json!({"name": "tagpin"}),
                json!({"holderIdentity": "another"}),
            );
            namespace.create(&[
                json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}),
            ]);
        }
        let daemon = replica(
            &mut fleet,
            &namespace.account(missing, granted, "leases"),
            "pod",
        );
        let advice = format!("grant the RBAC verb `{missing}` on `leases.coordination.k8s.io`");
        daemon.logs(&advice);
        let readiness = daemon.get("/readyz");
        assert!(
            readiness.code == 503 && readiness.body.contains(&advice),
            "{readiness:?}"
        );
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
    assert_eq!(
        (&dry.status()["dryRun"], fleet.remote.commits()),
        (&json!(true), 1)
    );
    fleet.once().exits(0);
}
