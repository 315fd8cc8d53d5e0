//! Tests the manifests in `deploy/`: the real tools render them, and the real apiserver and the
//! binary must accept the result.
//!
//! This file has the shared helpers and tests the Kustomize base and the examples. [`chart`] tests
//! the Helm chart, and [`admission`] the admission policy.

mod admission;
mod chart;

use std::fs;
use std::path::Path;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::kube::Namespace;
use crate::support::process::succeed;
use crate::support::world::World;

/// The absolute path of a file in `deploy/`.
fn path(name: &str) -> String {
    format!("{}/deploy/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

/// The documents of a YAML stream, without the empty ones.
fn objects(yaml: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(yaml)
        .map(|document| Value::deserialize(document).unwrap());
    documents.filter(Value::is_object).collect()
}

/// The first object of this Kubernetes kind.
#[track_caller]
fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects
        .iter()
        .find(|object| object["kind"] == kind)
        .unwrap()
}

/// The first of the container's volume mounts that holds `path`.
#[track_caller]
fn mount_of<'a>(container: &'a Value, path: &str) -> &'a Value {
    for mount in container["volumeMounts"].as_array().unwrap() {
        if Path::new(path).starts_with(mount["mountPath"].as_str().unwrap()) {
            return mount;
        }
    }
    panic!("{path} is not mounted")
}

/// Asserts that the binary accepts the config among `objects` and the Pod's arguments, and that the
/// Pod mounts every path that the config names.
#[track_caller]
fn assert_runnable(objects: &[Value], pod: &Value) {
    let world = World::new();
    let config_map = of_kind(objects, "ConfigMap");
    let config = config_map["data"]["tagpin.yaml"].as_str().unwrap();
    let file = world.folder(&[("tagpin.yaml", config)]).join("tagpin.yaml");
    world
        .pin(&world.folder(&[]), file.to_str().unwrap())
        .exits(0);

    // A secret's file must be read-only, and the state directory must be writable.
    let container = &pod["spec"]["containers"][0];
    let path_setting = Regex::new(r"(file|stateDir): (/[\w/.-]+)").unwrap();
    for found in path_setting.captures_iter(config) {
        let (setting, [key, path]) = found.extract();
        let is_read_only = mount_of(container, path)["readOnly"] == true;
        assert_eq!(is_read_only, key == "file", "{setting}");
    }
    assert_ne!(mount_of(container, "/tmp")["readOnly"], true);
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);

    let args = container["args"].as_array().unwrap();
    let mut args: Vec<_> = args.iter().map(|arg| arg.as_str().unwrap()).collect();
    args.push("--help");
    world.tagpin(&args).exits(0);
}

/// Asserts that restricted Pod Security admits a Pod template.
///
/// Pod Security only warns of a template, so this submits the Pod that a controller would make from
/// it.
#[track_caller]
fn assert_restricted(namespace: &Namespace, template: &Value) {
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "tagpin"},
        "spec": template["spec"],
    });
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
    for (manifests, kind, template_pointer) in [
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
        let template = of_kind(&objects, kind).pointer(template_pointer).unwrap();
        assert_restricted(&namespace, template);
        assert_runnable(&objects, template);
    }
}

#[test]
fn everything_names_this_version() {
    let version = env!("CARGO_PKG_VERSION");
    let chart = &objects(&read("chart/Chart.yaml"))[0];
    assert_eq!(chart["version"], json!(version));
    assert_eq!(chart["appVersion"], json!(version));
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
