//! The registry door, through `resolve` and `pin`.

mod faults;
mod helpers;
mod images;
mod listing;
mod logins;
mod real;
mod routes;
mod trust;

use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::fake_registry::{FakeRegistry, Reply};
use crate::support::world::{Ran, World, deployment};

const APP: &str = "registry.example/acme/app:stable";

/// A registry that holds `APP`, and its digest.
fn with_app() -> (FakeRegistry, String) {
    let registry = FakeRegistry::start();
    let digest = registry.push("acme/app", "stable", "");
    (registry, digest)
}

fn config(world: &World, entry: Value) -> String {
    world.config(json!({"registries": [entry]}))
}

fn resolve(world: &World, entry: Value, image: &str) -> Ran {
    world.tagpin(&["resolve", image, "--config", &config(world, entry)])
}

/// A folder whose report lists the images in this order.
fn manifests(world: &World, images: &[impl AsRef<str>]) -> PathBuf {
    let documents: Vec<_> = images
        .iter()
        .map(|image| deployment(image.as_ref()))
        .collect();
    world.folder(&[("web.yaml", &documents.join("---\n"))])
}

fn pin(world: &World, entry: Value, images: &[impl AsRef<str>]) -> Ran {
    world.pin(&manifests(world, images), &config(world, entry))
}

/// Pins one image under a policy with these keys.
fn pin_under(world: &World, entry: Value, mut policy: Value, image: &str) -> Ran {
    policy["name"] = json!("test");
    world.pin(
        &manifests(world, &[image]),
        &world.config(json!({"registries": [entry], "policies": [policy]})),
    )
}

/// `registry.example/acme/app-0:1` and so on.
fn many(count: usize) -> Vec<String> {
    (0..count)
        .map(|n| format!("registry.example/acme/app-{n}:1"))
        .collect()
}

/// Answers the next requests of this kind with these replies, and honestly after that.
fn fail_first(registry: &FakeRegistry, kind: &'static str, replies: Vec<Reply>) {
    let replies = Mutex::new(replies.into_iter());
    registry.meddle(move |request, honest| {
        if request.kind == kind {
            replies.lock().unwrap().next().unwrap_or(honest)
        } else {
            honest
        }
    });
}
