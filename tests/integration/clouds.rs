//! Tests a registry's `cloud` login against mocks of each cloud's identity services.
//!
//! This file holds the fixture, which overrides every endpoint to loopback. Each other file tests
//! one cloud.

mod aws;
mod azure;
mod google;

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::fake_registry::{Auth, FakeRegistry, Reply, Request};
use crate::support::world::{Ran, World, deployment};

/// A fake registry that stands in for a cloud's host, and one mock for all of that cloud's identity
/// services. A test sets the cloud's environment variables, scripts the mock, and pins images.
struct CloudFixture {
    world: World,
    cloud: &'static str,
    registry: FakeRegistry,
    identity: FakeRegistry,
}

impl CloudFixture {
    /// The registry accepts `login`, as `user:password`. Every secret in these tests must contain
    /// `s3cret`, which [`Self::pin`] looks for in the output.
    fn new(cloud: &'static str, auth: Auth, login: &str) -> Self {
        let mut world = World::new();
        let identity = FakeRegistry::start();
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

    /// Scripts the identity mock. `answer` gets each request, and the number of requests before it.
    /// If it gives `None`, the mock refuses the request and repeats the secrets in it.
    fn serve_identity(
        &self,
        answer: impl Fn(&Request, usize) -> Option<Reply> + Send + Sync + 'static,
    ) {
        let count = AtomicUsize::new(0);
        self.identity.meddle(move |request, _| {
            let earlier_requests = count.fetch_add(1, Ordering::Relaxed);
            answer(request, earlier_requests).unwrap_or_else(|| refuse_and_echo(request))
        });
    }

    /// Writes a file, and sets an environment variable to its path.
    fn set_file(&mut self, variable: &str, content: &str) {
        let path = self.world.file("file", content);
        self.world.set(variable, path.display());
    }

    /// Pins five images at this host, one request at a time, and checks that no secret is shown.
    #[track_caller]
    fn pin(&self, host: &str) -> Ran {
        let documents: Vec<_> = (0..5)
            .map(|n| deployment(&format!("{host}/acme/app-{n}:1")))
            .collect();
        let folder = self.world.folder(&[("web.yaml", &documents.join("---\n"))]);
        let entry = self
            .registry
            .entry_with(json!({"cloud": self.cloud, "concurrency": 1}));
        let config = self.world.config(json!({"registries": [entry]}));
        let ran = self.world.pin(&folder, &config);
        assert!(!ran.text().contains("s3cret"), "{}", ran.text());
        ran
    }

    /// The path of each request to the identity mock so far.
    fn identity_paths(&self) -> Vec<String> {
        self.identity
            .log()
            .into_iter()
            .map(|request| request.path)
            .collect()
    }
}

fn refuse_and_echo(request: &Request) -> Reply {
    let login = request.header("authorization");
    let session = request.header("x-amz-security-token");
    let message = format!("{login} {session} {}", request.body);
    Reply::json(403, &json!({"error": "not_allowed", "message": message}))
}

#[test]
fn a_host_that_is_not_the_clouds_gets_no_login() {
    for cloud in ["aws", "gcp", "azure"] {
        let fixture = CloudFixture::new(cloud, Auth::Basic, "user:s3cret");
        fixture
            .pin("registry.example")
            .exits(1)
            .says("no login for it in");
        assert!(fixture.identity_paths().is_empty());
        for request in fixture.registry.log() {
            assert_eq!(request.header("authorization"), "");
        }
    }
}
