//! Every style of paging, seen through a policy that takes the highest tag.

use std::sync::OnceLock;

use serde_json::{Value, json};

use super::pin_under;
use crate::support::fake_registry::{Auth, FakeRegistry, Reply, Request};
use crate::support::world::{Ran, World};

/// Holds `1.0.0` up to the `count`th version. In the registry's order the highest comes last.
fn stocked(count: usize, page_size: usize) -> FakeRegistry {
    let registry = FakeRegistry::start().with_page_size(page_size);
    let digest = registry.push("acme/app", "1.0.0", "");
    (1..count - 1).for_each(|n| registry.tag("acme/app", &format!("1.1.{n}"), &digest));
    registry.tag("acme/app", "1.9.0", &digest);
    registry
}

fn choose(registry: &FakeRegistry) -> Ran {
    pin_under(
        &World::new(),
        registry.entry(),
        json!({"tags": {"bump": "minor"}}),
        "registry.example/acme/app:1.0.0",
    )
}

/// Sees the highest tag chosen, and gives the number of pages that it took.
#[track_caller]
fn pages_read(registry: &FakeRegistry) -> usize {
    registry.take_requests();
    assert_eq!(
        choose(registry).exits(0).json()["sites"][0]["to"]["tag"],
        "1.9.0"
    );
    registry.count("tags")
}

fn meddle_with_pages(
    registry: &FakeRegistry,
    meddler: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static,
) {
    registry.meddle(move |request, honest| {
        if request.kind == "tags" {
            meddler(request, honest)
        } else {
            honest
        }
    });
}

fn relink(reply: Reply, from: &str, to: &str) -> Reply {
    match reply.headers.get("link").map(|link| link.replace(from, to)) {
        Some(link) => reply.header("link", &link),
        None => reply,
    }
}

#[test]
fn an_opaque_cursor_is_followed_with_one_token() {
    let registry = stocked(30, 7).with_auth(Auth::Bearer, None);
    assert_eq!(pages_read(&registry), 1 + 5, "the challenge, and each page");
    assert_eq!(registry.count("token"), 1);
}

#[test]
fn a_listing_gets_the_scope_that_its_own_challenge_names() {
    const SCOPE: &str = "repository:acme/app:pull,metadata_read";
    let registry = stocked(30, 7).with_auth(Auth::Bearer, None);
    let challenge = format!(
        r#"Bearer realm="http://{}/token",scope="{SCOPE}""#,
        registry.host
    );
    let granted = OnceLock::new();
    registry.meddle(move |request, honest| {
        if request.parameter("scope") == SCOPE {
            let reply: Value = serde_json::from_slice(&honest.body).unwrap();
            granted
                .set(format!("Bearer {}", reply["token"].as_str().unwrap()))
                .unwrap();
        }
        let may_list = granted
            .get()
            .is_some_and(|token| token == request.header("authorization"));
        if request.kind == "tags" && !may_list {
            Reply::new(401).header("www-authenticate", &challenge)
        } else {
            honest
        }
    });
    assert_eq!(pages_read(&registry), 1 + 5, "the challenge, and each page");
}

#[test]
fn a_link_that_loses_the_prefix_or_names_another_host_gives_only_its_cursor() {
    let (registry, upstream) = (stocked(30, 7), FakeRegistry::start());
    for start in [
        "</v2/app".to_owned(),
        format!("<http://{}/v2/acme/app", upstream.host),
    ] {
        meddle_with_pages(&registry, move |_, honest| {
            relink(honest, "</v2/acme/app", &start)
        });
        assert_eq!(pages_read(&registry), 5);
    }
    assert!(upstream.log().is_empty());
}

#[test]
fn full_pages_without_a_link_go_on_by_last() {
    for (count, page_size, pages) in [(2500, 1000, 3), (200, 100, 3), (30, 1000, 1)] {
        let registry = stocked(count, page_size);
        meddle_with_pages(&registry, |_, honest| honest.without("link"));
        assert_eq!(pages_read(&registry), pages, "{count} tags by {page_size}");
    }
}

#[test]
fn a_registry_that_ignores_paging_has_sent_everything() {
    let registry = stocked(2, 1000);
    let mut names: Vec<_> = (0..100_000).map(|n| format!("1.1.{n}")).collect();
    names.splice(
        500..500,
        ["1.9.0", "1.0.0", "", "no tag", "1.99.0@x"].map(Into::into),
    );
    meddle_with_pages(&registry, move |_, _| {
        Reply::json(200, &json!({"name": "acme/app", "tags": names}))
    });
    assert_eq!(pages_read(&registry), 2);
}

#[test]
fn a_refused_page_size_is_left_out() {
    let registry = stocked(30, 1000);
    meddle_with_pages(&registry, |request, honest| match request.parameter("n") {
        "" => honest,
        _ => Reply::error(
            400,
            "PAGINATION_NUMBER_INVALID",
            "invalid number of results requested",
        ),
    });
    assert_eq!(pages_read(&registry), 3);
}

#[test]
fn a_list_that_breaks_off_or_goes_round_changes_no_tag() {
    type Break = fn(Reply) -> Reply;
    let breaks: [(Break, &str); 6] = [
        (|_| Reply::new(500), "500"),
        (|_| Reply::error(404, "NAME_UNKNOWN", "gone"), "404"),
        (|_| Reply::new(200).body("<html>Sign in"), "web page"),
        (|_| Reply::json(200, &json!({})), "not a list of tags"),
        (
            |honest| honest.body(r#"{"tags": ["1.1.1", "1."#),
            "not a list of tags",
        ),
        (
            |honest| honest.header("link", "</v2/acme/app/tags/list?n=7>; rel=next"),
            "circle",
        ),
    ];
    let registry = stocked(30, 7);
    for (broken, words) in breaks {
        meddle_with_pages(&registry, move |request, honest| {
            match request.parameter("cursor") {
                "" => honest,
                _ => broken(honest),
            }
        });
        assert_eq!(
            choose(&registry).exits(1).says(words).outcomes(),
            ["failed"]
        );
    }
}
