//! Registries that fail, stall or limit us.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use super::{APP, fail_first, many, pin, resolve, with_app};
use crate::support::fake_registry::{Auth, FakeRegistry, Reply};
use crate::support::process::free_port;
use crate::support::world::World;

fn limited(seconds: &str) -> Reply {
    Reply::error(429, "TOOMANYREQUESTS", "slow down").header("retry-after", seconds)
}

#[test]
fn two_passing_faults_of_the_registry_or_its_token_service_are_ridden_out() {
    for kind in ["manifests", "token"] {
        let (world, registry) = (
            World::new(),
            FakeRegistry::start()
                .any_name()
                .with_auth(Auth::Bearer, None),
        );
        fail_first(&registry, kind, vec![Reply::new(502), Reply::new(429)]);
        resolve(&world, registry.entry(), APP)
            .exits(0)
            .says(&registry.digest("acme/app", "stable"));
    }
}

#[test]
fn a_lasting_outage_is_reported_in_the_servers_words() {
    let (world, (registry, _)) = (World::new(), with_app());
    registry.meddle(|_, _| Reply::error(503, "UNAVAILABLE", "storage is down"));
    resolve(&world, registry.entry(), APP)
        .exits(1)
        .says("storage is down");
    assert_eq!(registry.count("manifests"), 3);
    let nobody = format!("127.0.0.1:{}", free_port());
    world
        .tagpin(&["resolve", &format!("{nobody}/app")])
        .exits(1)
        .says(&format!("{nobody}: the connection failed"));
}

#[test]
fn no_request_comes_before_retry_after() {
    let (world, (registry, _)) = (World::new(), with_app());
    fail_first(&registry, "manifests", vec![limited("2")]);
    resolve(&world, registry.entry(), APP).exits(0);
    let log = registry.log();
    assert!(log[1].at - log[0].at >= Duration::from_secs(2));
}

#[test]
fn a_long_rate_limit_fails_the_hosts_other_images_unasked() {
    for kind in ["manifests", "token"] {
        let (world, registry) = (
            World::new(),
            FakeRegistry::start()
                .any_name()
                .with_auth(Auth::Bearer, None),
        );
        fail_first(&registry, kind, vec![limited("21600")]);
        let report = pin(
            &world,
            registry.entry_with(json!({"concurrency": 1})),
            &many(20),
        )
        .exits(1)
        .json();
        for site in report["sites"].as_array().unwrap() {
            assert!(
                site["reason"].as_str().unwrap().contains("rate limit"),
                "{site}"
            );
        }
        assert_eq!(registry.count(kind), 1);
    }
}

#[test]
fn a_silent_host_is_given_up_after_a_few_images() {
    let (world, registry) = (World::new(), FakeRegistry::start().any_name());
    let gate = Arc::new(Mutex::new(()));
    let _closed = gate.lock().unwrap();
    let waiting = Arc::clone(&gate);
    registry.meddle(move |_, honest| waiting.lock().map_or(Reply::new(500), |_| honest));
    let entry = registry.entry_with(json!({"timeout": "100ms", "concurrency": 2}));
    let ran = pin(&world, entry, &many(200))
        .exits(1)
        .says("timed out after 100ms")
        .says("not asked again");
    assert_eq!(ran.outcomes(), ["failed"; 200]);
    assert!(
        registry.count("manifests") < 100,
        "{} requests",
        registry.count("manifests")
    );
}

#[test]
fn a_broken_image_with_many_tags_does_not_condemn_its_host() {
    let (world, registry) = (World::new(), FakeRegistry::start().any_name());
    registry.meddle(|request, honest| {
        if request.repository == "acme/a" {
            Reply::new(500)
        } else {
            honest
        }
    });
    let images: Vec<_> = (0..40)
        .map(|n| format!("registry.example/acme/a:{n}"))
        .chain(many(10))
        .collect();
    let outcomes = pin(
        &world,
        registry.entry_with(json!({"concurrency": 4})),
        &images,
    )
    .exits(1)
    .outcomes();
    assert_eq!(outcomes, [vec!["failed"; 40], vec!["update"; 10]].concat());
}

#[test]
fn no_more_requests_are_under_way_than_concurrency_allows() {
    let (world, registry) = (World::new(), FakeRegistry::start().any_name());
    let (under_way, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = Arc::clone(&most);
    registry.meddle(move |_, honest| {
        seen.fetch_max(
            under_way.fetch_add(1, Ordering::SeqCst) + 1,
            Ordering::SeqCst,
        );
        std::thread::sleep(Duration::from_millis(20));
        under_way.fetch_sub(1, Ordering::SeqCst);
        honest
    });
    pin(
        &world,
        registry.entry_with(json!({"concurrency": 3})),
        &many(20),
    )
    .exits(0);
    assert!((2..=3).contains(&most.load(Ordering::SeqCst)), "{most:?}");
}
