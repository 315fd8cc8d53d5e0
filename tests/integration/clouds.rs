//! `cloud`, against mocks of each cloud's identity services. Every endpoint is overridden to loopback.

mod aws;
mod azure;
mod google;

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::fake_registry::{Auth, FakeRegistry, Reply, Request};
use crate::support::world::{Ran, World, deployment};

/// A registry behind a tunnel, and one server for all of a cloud's identity services.
struct Scene {
    world: World,
    cloud: &'static str,
    registry: FakeRegistry,
    identity: FakeRegistry,
}

impl Scene {
    /// Every secret in these tests holds `s3cret`.
    fn new(cloud: &'static str, auth: Auth, login: &str) -> Self {
        let (mut world, identity) = (World::new(), FakeRegistry::start());
        for name in [
            "AWS_ENDPOINT_URL",
            "AWS_EC2_METADATA_SERVICE_ENDPOINT",
            "AZURE_AUTHORITY_HOST",
        ] {
            world.set(name, format!("http://{}", identity.host));
        }
        world.set("GCE_METADATA_HOST", &identity.host);
        world.set("RUST_LOG", "trace");
        Self {
            world,
            cloud,
            registry: FakeRegistry::start()
                .any_name()
                .with_auth(auth, Some(login)),
            identity,
        }
    }

    /// `answer` also gets the number of requests before this one. What it does not answer is refused, and echoed.
    fn serve(&self, answer: impl Fn(&Request, usize) -> Option<Reply> + Send + Sync + 'static) {
        let count = AtomicUsize::new(0);
        self.identity.meddle(move |request, _| {
            let echo = ["authorization", "x-amz-security-token"]
                .map(|name| request.header(name))
                .join(" ");
            let refusal =
                json!({"error": "not_allowed", "message": format!("{echo} {}", request.body)});
            answer(request, count.fetch_add(1, Ordering::Relaxed))
                .unwrap_or(Reply::json(403, &refusal))
        });
    }

    fn file(&self, content: &str) -> String {
        self.world
            .folder(&[("file", content)])
            .join("file")
            .display()
            .to_string()
    }

    /// Pins five images at this host, one request at a time.
    #[track_caller]
    fn pin(&self, host: &str) -> Ran {
        let documents: Vec<_> = (0..5)
            .map(|n| deployment(&format!("{host}/acme/app-{n}:1")))
            .collect();
        let entry = self
            .registry
            .entry_with(json!({"cloud": self.cloud, "concurrency": 1}));
        let folder = self.world.folder(&[("web.yaml", &documents.join("---\n"))]);
        let ran = self
            .world
            .pin(&folder, &self.world.config(json!({"registries": [entry]})));
        assert!(!ran.text().contains("s3cret"), "{}", ran.text());
        ran
    }

    fn paths_asked(&self) -> Vec<String> {
        self.identity
            .log()
            .into_iter()
            .map(|request| request.path)
            .collect()
    }
}

#[test]
fn a_host_that_is_not_the_clouds_gets_no_login() {
    for cloud in ["aws", "gcp", "azure"] {
        let scene = Scene::new(cloud, Auth::Basic, "user:s3cret");
        scene
            .pin("registry.example")
            .exits(1)
            .says("no login for it in");
        assert!(scene.paths_asked().is_empty());
        assert!(
            scene
                .registry
                .log()
                .iter()
                .all(|request| request.header("authorization").is_empty())
        );
    }
}
