//! `tagpin drift`. No kubelet runs, so the tests set each Pod's status.

use serde_json::{Value, json};

use crate::support::fake_registry::{FakeRegistry, Reply};
use crate::support::fleet::APP;
use crate::support::kube::Namespace;
use crate::support::process::free_port;
use crate::support::real_registry::{Kind, RealRegistry};
use crate::support::world::{Ran, STALE, World, deployment};

fn pod(name: &str, image: &str) -> Value {
    let workload = name.split('-').next().unwrap();
    let owner = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{workload}-h4"), "uid": "1", "controller": true,
    });
    let security = json!({
        "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "labels": {"pod-template-hash": "h4"}, "ownerReferences": [owner]},
        "spec": {"containers": [{"name": "web", "image": image, "securityContext": security}]},
    })
}

/// Each Pod is a name, whose part before the dash names its Deployment, an image and an `imageID`.
fn run_pods(namespace: &Namespace, pods: &[(&str, &str, &str)]) {
    namespace.create(
        &pods
            .iter()
            .map(|(name, image, _)| pod(name, image))
            .collect::<Vec<_>>(),
    );
    let statuses = pods.iter().map(|(name, image, id)| {
        let state =
            json!({"name": "web", "image": image, "imageID": id, "ready": true, "restartCount": 0});
        let status = json!({"phase": "Running", "containerStatuses": [state]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "status": status})
            .to_string()
    });
    let apply = [
        "apply",
        "--server-side",
        "--subresource=status",
        "--force-conflicts",
        "--validate=false",
    ];
    namespace
        .submit(&apply, &statuses.collect::<String>())
        .exits(0);
}

fn id(digest: &str) -> String {
    format!("ghcr.io/acme/app@{digest}")
}

fn found(ran: &Ran) -> Vec<String> {
    let text =
        |finding: &Value| format!("{} {}", finding["kind"], finding["workload"]).replace('"', "");
    ran.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(text)
        .collect()
}

#[test]
fn it_finds_each_kind_of_drift_with_only_the_right_to_list_pods() {
    let (namespace, registry, mut world) = (Namespace::new(), RealRegistry::start(), World::new());
    let [old, new] =
        ["old", "new"].map(|build| registry.push_kind("acme/app", "stable", build, Kind::OciIndex));
    let child = |index: usize| {
        id(
            registry.document("acme/app", &new)["manifests"][index]["digest"]
                .as_str()
                .unwrap(),
        )
    };
    let [was, is] = [&old, &new].map(|digest| format!("{APP}@{digest}"));
    world.set("KUBECONFIG", namespace.account("reader", "list", "pods"));
    let config = world.config(
        json!({"registries": [{"host": "*", "endpoint": format!("http://{}", registry.host)}]}),
    );
    let unpinned = deployment(APP).replace("name: web\nspec", "name: loose\nspec");
    let tree = world.folder(&[("web.yaml", &deployment(&is)), ("loose.yaml", &unpinned)]);
    let drift =
        |more: &[&str]| world.tagpin_in(&tree, &[&["drift", "--config", &config], more].concat());

    run_pods(
        &namespace,
        &[
            ("web-1", &is, &child(0)),
            ("web-2", &is, &child(1)),
            ("local-1", &is, STALE),
        ],
    );
    drift(&["-n", &namespace.name])
        .exits(0)
        .says("3 Pods: no drift, 1 unknown");

    run_pods(
        &namespace,
        &[("web-3", &was, &id(&old)), ("loose-1", APP, &id(&old))],
    );
    drift(&["-n", &namespace.name])
        .exits(1)
        .says("at web.yaml:10")
        .says("5 Pods: 1 differs, 1 split, 1 moved");
    let ran = drift(&["-n", &namespace.name, "--format", "json"]).exits(1);
    let expected = [
        "differs Deployment/web",
        "split Deployment/web",
        "moved Deployment/loose",
        "unknown Deployment/local",
    ];
    assert_eq!(found(&ran), expected);
    let differs = &ran.json()["findings"][0];
    assert_eq!(
        (&differs["pods"], &differs["expected"]),
        (&json!({"web-3": old}), &json!(new))
    );

    drift(&[])
        .exits(1)
        .says("verb `list` on `pods` in a ClusterRole, or pass --namespace");
    drift(&["-n", "default"])
        .exits(1)
        .says("namespace default")
        .says("verb `list` on `pods` in a Role");
}

#[test]
fn a_registry_that_refuses_is_a_failure_until_its_images_are_ignored() {
    let (namespace, registry, mut world) = (Namespace::new(), FakeRegistry::start(), World::new());
    registry.meddle(|_, _| Reply::new(403));
    run_pods(&namespace, &[("web-1", APP, &id(STALE))]);
    world.set("KUBECONFIG", &namespace.kubeconfig);
    let drift = |policies: Value| {
        let config = world.config(json!({"registries": [registry.entry()], "policies": policies}));
        world.tagpin(&[
            "drift",
            "-n",
            &namespace.name,
            "--config",
            &config,
            "--format",
            "json",
        ])
    };
    assert_eq!(found(&drift(json!([])).exits(1)), ["failed Deployment/web"]);
    assert!(
        found(
            &drift(json!([{"name": "theirs", "images": ["ghcr.io/**"], "ignore": true}])).exits(0)
        )
        .is_empty()
    );
}

#[test]
fn it_reads_past_the_first_page() {
    let (namespace, mut world) = (Namespace::new(), World::new());
    namespace.create(
        &(0..500)
            .map(|index| pod(&format!("idle-{index}"), APP))
            .collect::<Vec<_>>(),
    );
    run_pods(&namespace, &[("last-1", APP, STALE)]);
    world.set("KUBECONFIG", &namespace.kubeconfig);
    let ran = world
        .tagpin(&["drift", "-n", &namespace.name, "--format", "json"])
        .exits(0);
    assert_eq!(
        (&ran.json()["pods"], found(&ran)),
        (&json!(501), vec!["unknown Deployment/last".into()])
    );
}

#[test]
fn a_cluster_that_cannot_be_used_is_explained_and_no_token_is_shown() {
    let mut world = World::new();
    world
        .tagpin(&["drift"])
        .exits(2)
        .says("no cluster is configured");
    world
        .tagpin(&["drift", "-n", "a/b"])
        .exits(2)
        .says("lower-case");
    let server = format!("http://127.0.0.1:{}", free_port());
    let kubeconfig = |user: &str| {
        format!(
            "current-context: c\ncontexts: [{{name: c, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{server: '{server}'}}}}]\nusers: [{{name: u, user: {user}}}]\n"
        )
    };
    let plugin = "{exec: {apiVersion: client.authentication.k8s.io/v1, command: sh, args: [-c, 'echo hunter2; false']}}";
    for (user, args, code, words) in [
        (
            "{token: hunter2}",
            &["drift"][..],
            1,
            "cannot list pods in all namespaces",
        ),
        (
            "{token: hunter2}",
            &["drift", "--context", "other"],
            2,
            "other",
        ),
        (
            "{token: hunter2]",
            &["drift"],
            2,
            "the kubeconfig is not valid",
        ),
        (plugin, &["drift"], 2, "credential plugin failed"),
    ] {
        world.set(
            "KUBECONFIG",
            world
                .folder(&[("config", &kubeconfig(user))])
                .join("config")
                .display(),
        );
        assert!(
            !world
                .tagpin(args)
                .exits(code)
                .says(words)
                .text()
                .contains("hunter2")
        );
    }
}
