//! Tests `deploy/admission-policy.yaml`, with which a cluster warns of, or denies, images that have
//! no digest.

use serde_json::json;

use super::{objects, read};
use crate::support::kube::Namespace;
use crate::support::process::until;
use crate::support::world::STALE;

#[test]
fn the_policy_warns_or_denies_only_images_that_are_new_to_their_object() {
    let namespace = Namespace::new();
    // Runs a command line, in which `DIGEST` stands for a well-formed digest.
    let kubectl = |line: &str| {
        let line = line.replace("DIGEST", STALE);
        let args: Vec<_> = line.split(' ').collect();
        namespace.try_kubectl(&args)
    };
    // These objects have no digest, and are older than the policy.
    for line in [
        &format!(
            "label namespace {} pod-security.kubernetes.io/enforce-",
            namespace.name
        ),
        "create deployment old --image=app:1",
        "create cronjob old --image=app:1 --schedule=@daily",
        "run old --image=app:1",
    ] {
        kubectl(line).exits(0);
    }

    // Other tests share the cluster, so the binding is narrowed to this namespace.
    let mut policy = objects(&read("admission-policy.yaml"));
    let selector = &mut policy[1]["spec"]["matchResources"]["namespaceSelector"];
    selector["matchLabels"] = json!({"kubernetes.io/metadata.name": namespace.name});
    namespace.create(&policy);
    let unpinned = || kubectl("run new --image=app:1 --dry-run=server");
    until("the policy warns", || {
        unpinned().exits(0).err.contains("no digest on app:1")
    });
    let deny = r#"{"spec":{"validationActions":["Deny"]}}"#;
    kubectl(&format!(
        "patch validatingadmissionpolicybinding tagpin-require-digests --type=merge -p {deny}"
    ))
    .exits(0);
    until("the policy denies", || unpinned().code == Some(1));

    let controller =
        |name: &str| format!("--as=system:serviceaccount:kube-system:{name}-controller");
    let patch = |spec: &str| {
        format!(r#"patch deployment old -p {{"spec":{{"template":{{"spec":{spec}}}}}}}"#)
    };
    // Each of these gives an object an unpinned image that it did not have.
    for line in [
        "create deployment new --image=app:1",
        "create cronjob new --image=app:1 --schedule=@daily",
        "create job new --from=cronjob/old",
        "set image deployment/old app=app:2",
        "set image deployment/old app=app:2@sha256:short",
        "debug old --image=shell:1 --profile=general",
        &patch(r#"{"initContainers":[{"name":"init","image":"init:1"}]}"#),
    ] {
        kubectl(line).exits(1).says("no digest on");
    }
    // These bring no new image, come from a controller, or are pinned.
    for line in [
        "label deployment/old cronjob/old pod/old team=shop",
        "scale deployment old --replicas=3",
        "rollout restart deployment old",
        &format!("run replacement --image=app:1 {}", controller("replicaset")),
        &format!(
            "create job scheduled --image=app:1 {}",
            controller("cronjob")
        ),
        "create deployment new --image=app:1@DIGEST",
        "set image deployment/old app=app:1@DIGEST",
    ] {
        kubectl(line).exits(0);
    }
    kubectl("set image deployment/old app=app:1")
        .exits(1)
        .says("no digest on app:1");
}
