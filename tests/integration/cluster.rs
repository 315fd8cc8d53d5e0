//! Tests tagpin against a real kube-apiserver: here, that a new pin makes a Deployment roll out,
//! and in [`drift`], that running Pods are compared with what git says.

mod drift;
pub mod health;

use serde_json::json;

use crate::support::fleet::Fleet;
use crate::support::kube::Namespace;
use crate::support::real_registry::RealRegistry;

#[test]
fn a_push_under_the_same_tag_rolls_out_and_a_quiet_pass_does_not() {
    let namespace = Namespace::new();
    let registry = RealRegistry::start();
    let create = [
        "create",
        "deployment",
        "web",
        "--image=ghcr.io/acme/app:stable",
        "--dry-run=client",
        "-oyaml",
    ];
    let mut fleet = Fleet::new(&[("web.yaml", &namespace.kubectl(&create))]);
    fleet.settings["registries"] =
        json!([{"host": "*", "endpoint": format!("http://{}", registry.host)}]);
    // Gives the Deployment's generation, which rises with each rollout.
    let pass_and_apply = || {
        fleet.once().exits(0);
        namespace
            .submit(&["apply"], &fleet.remote.read("web.yaml"))
            .exits(0);
        namespace.get("deployment/web")["metadata"]["generation"]
            .as_u64()
            .unwrap()
    };
    registry.push("acme/app", "stable", "Monday");
    assert_eq!(pass_and_apply(), 1);
    assert_eq!(pass_and_apply(), 1);

    registry.push("acme/app", "stable", "Tuesday");
    assert_eq!(pass_and_apply(), 2);
    assert_eq!(pass_and_apply(), 2);
}
