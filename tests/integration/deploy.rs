//! What is in `deploy/`, rendered by the real tools and given to the real apiserver and the binary.

mod admission;
mod chart;

use std::fs;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::kube::Namespace;
use crate::support::process::succeed;
use crate::support::world::World;

fn path(name: &str) -> String {
    format!("{}/deploy/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

fn objects(yaml: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(yaml)
        .map(|document| Value::deserialize(document).unwrap());
    documents.filter(Value::is_object).collect()
}

#[track_caller]
fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects
        .iter()
        .find(|object| object["kind"] == kind)
        .unwrap()
}

/// The binary accepts the config among `objects`, and the Pod mounts every path that it names.
#[track_caller]
fn assert_runnable(objects: &[Value], pod: &Value) {
    let (world, config) = (
        World::new(),
        of_kind(objects, "ConfigMap")["data"]["tagpin.yaml"]
            .as_str()
            .unwrap(),
    );
    let file = world.folder(&[("tagpin.yaml", config)]).join("tagpin.yaml");
    world
        .pin(&world.folder(&[]), file.to_str().unwrap())
        .exits(0);

    let container = &pod["spec"]["containers"][0];
    let mounts = container["volumeMounts"].as_array().unwrap();
    let mount = |path: &str| {
        let holds = |mount: &&Value| {
            std::path::Path::new(path).starts_with(mount["mountPath"].as_str().unwrap())
        };
        mounts
            .iter()
            .find(holds)
            .unwrap_or_else(|| panic!("{path} is not mounted"))
    };
    for named in regex::Regex::new(r"(file|stateDir): (/[\w/.-]+)")
        .unwrap()
        .captures_iter(config)
    {
        assert_eq!(
            mount(&named[2])["readOnly"] == true,
            &named[1] == "file",
            "{}",
            &named[0]
        );
    }
    assert_ne!(mount("/tmp")["readOnly"], true);
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
    let args = container["args"]
        .as_array()
        .unwrap()
        .iter()
        .map(|arg| arg.as_str().unwrap());
    world
        .tagpin(&args.chain(["--help"]).collect::<Vec<_>>())
        .exits(0);
}

/// Pod Security only warns of a template, so this submits the Pod that a controller would make from it.
#[track_caller]
fn assert_restricted(namespace: &Namespace, template: &Value) {
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tagpin"}, "spec": template["spec"]});
    namespace
        .submit(&["create", "--dry-run=server"], &pod.to_string())
        .exits(0);
}

#[test]
fn the_kustomize_base_and_the_cronjob_run_under_restricted_pod_security() {
    let namespace = Namespace::new();
    let base = succeed(
        namespace
            .command("kustomize")
            .args(["build", &path("kustomize")]),
    );
    for (manifests, kind, template) in [
        (base, "Deployment", "/spec/template"),
        (
            read("examples/cronjob.yaml"),
            "CronJob",
            "/spec/jobTemplate/spec/template",
        ),
    ] {
        namespace
            .submit(&["apply", "--warnings-as-errors"], &manifests)
            .exits(0);
        let objects = objects(&manifests);
        let template = of_kind(&objects, kind).pointer(template).unwrap();
        assert_restricted(&namespace, template);
        assert_runnable(&objects, template);
    }
}

#[test]
fn everything_names_this_version() {
    let version = env!("CARGO_PKG_VERSION");
    let chart = &objects(&read("chart/Chart.yaml"))[0];
    assert_eq!(
        (&chart["version"], &chart["appVersion"]),
        (&json!(version), &json!(version))
    );
    for file in [
        "kustomize/deployment.yaml",
        "examples/argocd.yaml",
        "examples/cronjob.yaml",
        "examples/flux.yaml",
    ] {
        assert!(read(file).contains(version), "{file}");
    }
    assert!(read("Containerfile").contains(concat!("/rust:", env!("CARGO_PKG_RUST_VERSION"))));
}
