//! What is asked, and which answers are believed.

use serde_json::json;

use super::{APP, config, manifests, pin, resolve, with_app};
use crate::support::fake_registry::{FakeRegistry, INDEX, Reply, digest_of};
use crate::support::world::{STALE, World};

#[test]
fn a_first_pin_costs_a_head_and_a_get_and_an_idle_tag_one_head() {
    let (world, (registry, _)) = (World::new(), with_app());
    let (folder, config) = (
        manifests(&world, &[APP, APP]),
        config(&world, registry.entry()),
    );
    world.pin(&folder, &config).exits(0);
    assert_eq!(
        registry.take_requests(),
        ["HEAD manifests", "GET manifests"]
    );
    world.pin(&folder, &config).exits(0);
    assert_eq!(registry.take_requests(), ["HEAD manifests"]);
}

#[test]
fn a_cached_manifest_is_not_downloaded_but_must_still_be_there() {
    let (world, (registry, digest)) = (World::new(), with_app());
    let config = config(&world, registry.entry());
    world.pin(&manifests(&world, &[APP]), &config).exits(0);
    registry.take_requests();
    world.pin(&manifests(&world, &[APP]), &config).exits(0);
    assert_eq!(registry.take_requests(), ["HEAD manifests"; 2]);

    registry.meddle(move |request, honest| {
        if request.reference == digest {
            Reply::new(404)
        } else {
            honest
        }
    });
    assert_eq!(
        world
            .pin(&manifests(&world, &[APP]), &config)
            .exits(1)
            .outcomes(),
        ["failed"]
    );
}

#[test]
fn a_registry_without_head_or_the_digest_header_still_gives_the_digest() {
    let (world, (registry, digest)) = (World::new(), with_app());
    for status in [400, 403, 404, 405, 500, 501] {
        registry.meddle(move |request, honest| {
            if request.method == "HEAD" {
                Reply::new(status)
            } else {
                honest
            }
        });
        pin(&world, registry.entry(), &[APP]).exits(0).says(&digest);
    }
    registry.meddle(|_, honest| honest.without("docker-content-digest"));
    pin(&world, registry.entry(), &[APP]).exits(0).says(&digest);
    registry.meddle(|_, honest| honest.header("content-type", "application/octet-stream"));
    pin(&world, registry.entry(), &[APP]).exits(0).says(&digest);
}

#[test]
fn a_lie_is_never_pinned() {
    type Lie = fn(Reply) -> Reply;
    let lies: [(Lie, &str); 7] = [
        (
            |honest| honest.header("docker-content-digest", "<none>"),
            "does not hash",
        ),
        (
            |honest| {
                Reply {
                    status: 200,
                    ..honest
                }
                .header("docker-content-digest", STALE)
            },
            "does not hash",
        ),
        (|honest| honest.body("{}"), "does not hash"),
        (
            |honest| {
                Reply {
                    status: 200,
                    ..honest
                }
                .body("{}")
                .header("docker-content-digest", &digest_of(b"{}"))
            },
            "not a manifest",
        ),
        (|honest| honest.body(vec![b' '; 5 << 20]), "limit of 4 MiB"),
        (|_| Reply::new(200).body("<html>Sign in"), "web page"),
        (|_| Reply::new(404).body("<html>No such site"), "web page"),
    ];
    let (world, (registry, _)) = (World::new(), with_app());
    for (lie, words) in lies {
        registry.meddle(move |_, honest| lie(honest));
        let ran = pin(&world, registry.entry(), &[APP])
            .exits(1)
            .says(words)
            .says(&registry.host);
        assert_eq!(ran.outcomes(), ["failed"]);
    }
}

#[test]
fn an_index_needs_every_child_at_any_depth_and_they_cost_no_pull() {
    let (world, registry) = (World::new(), FakeRegistry::start());
    let inner = registry.push_index("acme/app", "stable", "", &["linux/amd64", "linux/arm64"]);
    pin(&world, registry.entry(), &[APP]).exits(0).says(&inner);
    assert_eq!(
        registry.take_requests(),
        [
            "HEAD manifests",
            "GET manifests",
            "HEAD manifests",
            "HEAD manifests"
        ]
    );

    let tag_index_of = |children| {
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": children});
        registry.tag(
            "acme/app",
            "stable",
            registry.put_manifest("acme/app", &index)["digest"]
                .as_str()
                .unwrap(),
        );
    };
    tag_index_of(json!([
        registry.put_manifest("acme/app", &registry.document("acme/app", &inner))
    ]));
    pin(&world, registry.entry(), &[APP]).exits(0);
    registry.delete("acme/app", &registry.children("acme/app", &inner)[1]);
    pin(&world, registry.entry(), &[APP])
        .exits(1)
        .says("linux/arm64");
    tag_index_of(json!([]));
    pin(&world, registry.entry(), &[APP])
        .exits(1)
        .says("lists no image");
}

#[test]
fn a_servers_words_are_shown_short_and_harmless() {
    let (world, (registry, _)) = (World::new(), with_app());
    registry.meddle(|_, _| {
        Reply::error(
            412,
            "POLICY",
            &format!("scan \x1b[2Jfailed {}", "x".repeat(9000)),
        )
    });
    let said = resolve(&world, registry.entry(), APP)
        .exits(1)
        .says("POLICY: scan")
        .text();
    assert!(!said.contains('\x1b') && said.len() < 2000, "{said}");
}
