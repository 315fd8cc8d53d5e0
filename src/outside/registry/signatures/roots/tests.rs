//! Tests the refresh of a published root, against a TUF repository on loopback.
//!
//! The repository publishes GitHub's root, and the public one is built in. Only the second demands
//! a log, which tells the two apart.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};
use sigstore_verify::trust_root::SigstoreInstance;
use tokio::net::TcpListener;

use super::Freshness;
use super::published::{ATTEMPT_FILE, PublishedRoot, Source};
use crate::image::Digest;

const TARGET: &str = "/targets/trusted_root.json";

#[derive(Default)]
struct Served {
    files: HashMap<String, String>,
    requests: usize,
}

struct TufRepository {
    url: String,
    tuf_root: String,
    served: Arc<Mutex<Served>>,
}

/// One role's metadata, signed by the key that has every role.
fn metadata(key: &Ed25519KeyPair, role: &str, mut signed: Value) -> String {
    signed["_type"] = json!(role);
    signed["spec_version"] = json!("1.0.0");
    signed["version"] = json!(1);
    signed["expires"] = json!("2999-01-01T00:00:00Z");
    // TUF signs the JSON with sorted keys and no spaces.
    signed.sort_all_objects();
    let signature = hex::encode(key.sign(signed.to_string().as_bytes()));
    json!({"signed": signed, "signatures": [{"keyid": "only", "sig": signature}]}).to_string()
}

impl TufRepository {
    async fn start() -> Self {
        let key = Ed25519KeyPair::generate().unwrap();
        let public = hex::encode(key.public_key());
        let role = json!({"keyids": ["only"], "threshold": 1});
        let root = json!({
            "consistent_snapshot": false,
            "keys": {"only": {"keytype": "ed25519", "scheme": "ed25519", "keyval": {"public": public}}},
            "roles": {"root": role, "snapshot": role, "targets": role, "timestamp": role},
        });
        let target = SigstoreInstance::GitHub.embedded_trusted_root_json();
        let hash = Digest::of(target.as_bytes());
        let described = json!({"length": target.len(), "hashes": {"sha256": hash.hex()}});

        let mut served = Served::default();
        served.files.insert(TARGET.into(), target.into());
        for (role, content) in [
            (
                "timestamp",
                json!({"meta": {"snapshot.json": {"version": 1}}}),
            ),
            (
                "snapshot",
                json!({"meta": {"targets.json": {"version": 1}}}),
            ),
            (
                "targets",
                json!({"targets": {"trusted_root.json": described}}),
            ),
        ] {
            served
                .files
                .insert(format!("/{role}.json"), metadata(&key, role, content));
        }
        let served = Arc::new(Mutex::new(served));

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::clone(&served);
        let router = axum::Router::new().fallback(move |uri: Uri| async move {
            let mut served = state.lock().unwrap();
            served.requests += 1;
            served
                .files
                .get(uri.path())
                .cloned()
                .ok_or(StatusCode::NOT_FOUND)
        });
        tokio::spawn(async move { axum::serve(listener, router).await });
        Self {
            url,
            tuf_root: metadata(&key, "root", root),
            served,
        }
    }

    fn source(&self) -> Source {
        Source {
            url: self.url.clone().into(),
            tuf_root: self.tuf_root.clone().into_bytes().into(),
            deadline: Duration::from_secs(600),
            ..Source::of(SigstoreInstance::PublicGood)
        }
    }

    /// The root as a process that has just started has it.
    fn root(&self, cache_dir: &Path) -> PublishedRoot {
        PublishedRoot::new(self.source(), None, Some(cache_dir))
    }

    fn take_requests(&self) -> usize {
        std::mem::take(&mut self.served.lock().unwrap().requests)
    }
}

async fn is_built_in(root: &PublishedRoot, freshness: Freshness) -> bool {
    root.authority(freshness).await.unwrap().demands_log()
}

fn let_a_day_pass(root: &PublishedRoot) {
    let attempt = File::open(root.folder().unwrap().join(ATTEMPT_FILE)).unwrap();
    let yesterday = SystemTime::now() - Duration::from_secs(25 * 60 * 60);
    attempt.set_modified(yesterday).unwrap();
}

#[tokio::test]
async fn the_root_is_refreshed_once_a_day_and_only_for_a_policy() {
    let repository = TufRepository::start().await;
    let cache = tempfile::tempdir().unwrap();
    let root = repository.root(cache.path());
    assert!(is_built_in(&root, Freshness::AsCached).await);
    assert_eq!(repository.take_requests(), 0);

    assert!(!is_built_in(&root, Freshness::Refreshed).await);
    assert_ne!(repository.take_requests(), 0);

    assert!(!is_built_in(&root, Freshness::Refreshed).await);
    assert!(!is_built_in(&repository.root(cache.path()), Freshness::Refreshed).await);
    assert_eq!(repository.take_requests(), 0);
}

#[tokio::test]
async fn a_failed_refresh_keeps_the_last_good_root_and_is_not_repeated() {
    let repository = TufRepository::start().await;
    let cache = tempfile::tempdir().unwrap();
    let root = repository.root(cache.path());
    assert!(!is_built_in(&root, Freshness::Refreshed).await);

    let_a_day_pass(&root);
    repository.served.lock().unwrap().files.clear();
    repository.take_requests();
    assert!(!is_built_in(&repository.root(cache.path()), Freshness::Refreshed).await);
    assert_ne!(repository.take_requests(), 0);

    assert!(!is_built_in(&repository.root(cache.path()), Freshness::Refreshed).await);
    assert_eq!(repository.take_requests(), 0);
}

#[tokio::test]
async fn a_root_that_tuf_does_not_vouch_for_is_not_taken() {
    let repository = TufRepository::start().await;
    let changed = SigstoreInstance::GitHub.embedded_trusted_root_json();
    let changed = changed.replace("GitHub", "GitHab");
    repository
        .served
        .lock()
        .unwrap()
        .files
        .insert(TARGET.into(), changed);

    let root = PublishedRoot::new(repository.source(), None, None);

    assert!(is_built_in(&root, Freshness::Refreshed).await);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_never_answers_ends_the_refresh() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let source = Source {
        url: format!("http://{}", silent.local_addr().unwrap()).into(),
        ..Source::of(SigstoreInstance::PublicGood)
    };

    let root = PublishedRoot::new(source, None, None);

    assert!(is_built_in(&root, Freshness::Refreshed).await);
}
