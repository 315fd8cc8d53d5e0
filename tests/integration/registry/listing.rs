//! How tagpin reads a list of tags in every style of paging, seen through a policy that takes the
//! highest tag.

use std::sync::OnceLock;

use serde_json::{Value, json};

use super::pin_under;
use crate::support::fake_registry::{Auth, FakeRegistry, Reply};
use crate::support::fleet::Fleet;
use crate::support::world::{Ran, World, deployment};

/// A registry with `count` tags, from `1.0.0` to `1.9.0`. In the registry's order the highest comes
/// last, so tagpin finds it only if it reads every page.
fn registry_with_tags(count: usize, page_size: usize) -> FakeRegistry {
    let registry = FakeRegistry::start().with_page_size(page_size);
    let digest = registry.push("acme/app", "1.0.0", "");
    for n in 1..count - 1 {
        registry.tag("acme/app", &format!("1.1.{n}"), &digest);
    }
    registry.tag("acme/app", "1.9.0", &digest);
    registry
}

fn pin_highest_tag(registry: &FakeRegistry) -> Ran {
    let policy = json!({"tags": {"bump": "minor"}});
    let image = "registry.example/acme/app:1.0.0";
    pin_under(&World::new(), registry.entry(), policy, image)
}

/// Checks that the highest tag is chosen, and gives how many requests for tags that took.
#[track_caller]
fn requests_to_find_highest(registry: &FakeRegistry) -> usize {
    registry.take_requests();
    let report = pin_highest_tag(registry).exits(0).json();
    assert_eq!(report["sites"][0]["to"]["tag"], "1.9.0");
    registry.count("tags")
}

fn replace_in_link(reply: Reply, from: &str, to: &str) -> Reply {
    let Some(link) = reply.headers.get("link") else {
        return reply;
    };
    let link = link.replace(from, to);
    reply.header("link", &link)
}

#[test]
fn an_opaque_cursor_is_followed_with_one_token() {
    let registry = registry_with_tags(30, 7).with_auth(Auth::Bearer, None);
    assert_eq!(
        requests_to_find_highest(&registry),
        1 + 5,
        "the challenge, and each page"
    );
    assert_eq!(registry.count("token"), 1);
}

#[test]
fn a_listing_gets_the_scope_that_its_own_challenge_names() {
    const SCOPE: &str = "repository:acme/app:pull,metadata_read";
    let registry = registry_with_tags(30, 7).with_auth(Auth::Bearer, None);
    let challenge = format!(
        r#"Bearer realm="http://{}/token",scope="{SCOPE}""#,
        registry.host
    );
    // Only the token that is issued for that scope may list tags.
    let granted = OnceLock::new();
    registry.meddle(move |request, honest| {
        if request.parameter("scope") == SCOPE {
            let reply: Value = serde_json::from_slice(&honest.body).unwrap();
            let token = reply["token"].as_str().unwrap();
            granted.set(format!("Bearer {token}")).unwrap();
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
    assert_eq!(
        requests_to_find_highest(&registry),
        1 + 5,
        "the challenge, and each page"
    );
}

#[test]
fn a_link_that_loses_the_prefix_or_names_another_host_gives_only_its_cursor() {
    let registry = registry_with_tags(30, 7);
    let upstream = FakeRegistry::start();
    for start in [
        "</v2/app".to_owned(),
        format!("<http://{}/v2/acme/app", upstream.host),
    ] {
        registry.meddle_with("tags", move |_, honest| {
            replace_in_link(honest, "</v2/acme/app", &start)
        });
        assert_eq!(requests_to_find_highest(&registry), 5);
    }
    assert!(upstream.log().is_empty());
}

#[test]
fn full_pages_without_a_link_go_on_by_last() {
    for (count, page_size, pages) in [(2500, 1000, 3), (200, 100, 3), (30, 1000, 1)] {
        let registry = registry_with_tags(count, page_size);
        registry.meddle_with("tags", |_, honest| honest.without("link"));
        assert_eq!(
            requests_to_find_highest(&registry),
            pages,
            "{count} tags by {page_size}"
        );
    }
}

#[test]
fn a_registry_that_ignores_paging_has_sent_everything() {
    let registry = registry_with_tags(2, 1000);
    let mut names: Vec<_> = (0..100_000).map(|n| format!("1.1.{n}")).collect();
    // The two tags that matter hide in the middle, beside three names that are not tags.
    let inserted = ["1.9.0", "1.0.0", "", "no tag", "1.99.0@x"];
    names.splice(500..500, inserted.map(Into::into));
    registry.meddle_with("tags", move |_, _| {
        Reply::json(200, &json!({"name": "acme/app", "tags": names}))
    });
    assert_eq!(requests_to_find_highest(&registry), 2);
}

#[test]
fn a_refused_page_size_is_left_out() {
    let registry = registry_with_tags(30, 1000);
    registry.meddle_with("tags", |request, honest| match request.parameter("n") {
        "" => honest,
        _ => Reply::error(
            400,
            "PAGINATION_NUMBER_INVALID",
            "invalid number of results requested",
        ),
    });
    assert_eq!(requests_to_find_highest(&registry), 3);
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
    let registry = registry_with_tags(30, 7);
    for (broken, words) in breaks {
        // The first page is honest, and the later ones are broken.
        registry.meddle_with("tags", move |request, honest| {
            match request.parameter("cursor") {
                "" => honest,
                _ => broken(honest),
            }
        });
        let ran = pin_highest_tag(&registry).exits(1).says(words);
        assert_eq!(ran.outcomes(), ["failed"]);
    }
}

#[test]
fn a_round_number_of_tags_is_the_whole_list_where_a_tag_is_refused_as_last() {
    for count in [50, 100, 1000, 2000] {
        let registry = registry_with_tags(count, 1000);
        registry.refuse_a_tag_as_last();
        requests_to_find_highest(&registry);
    }
}

#[test]
fn a_registry_that_has_taken_a_tag_as_last_may_not_refuse_a_later_one() {
    let registry = registry_with_tags(300, 100);
    let first_last = OnceLock::new();
    registry.meddle_with("tags", move |request, honest| {
        let last = request.parameter("last");
        if last.is_empty() || first_last.get_or_init(|| last.to_owned()) == last {
            honest.without("link")
        } else {
            Reply::error(400, "UNSUPPORTED", "not this one")
        }
    });
    pin_highest_tag(&registry).exits(1).says("not this one");
}

#[test]
fn no_more_lists_are_under_way_than_requests_may_be() {
    let registry = FakeRegistry::start().with_page_size(2);
    let mut manifests = Vec::new();
    for image in 0..4 {
        for minor in 0..5 {
            registry.push(&format!("acme/app-{image}"), &format!("1.{minor}.0"), "");
        }
        manifests.push(deployment(&format!("ghcr.io/acme/app-{image}:1.0.0")));
    }
    let mut fleet = Fleet::new(&[("all.yaml", &manifests.join("---\n"))]);
    fleet.settings["registries"] = json!([registry.entry_with(json!({"concurrency": 1}))]);
    fleet.settings["policies"] = json!([{"name": "all", "tags": {"bump": "minor"}}]);

    fleet.once().exits(0);

    let requests = registry.log().into_iter();
    let listings = requests.filter(|request| request.kind == "tags");
    let mut paths: Vec<String> = listings.map(|request| request.path).collect();
    assert_eq!(paths.len(), 4 * 3, "each page is asked for once");
    paths.dedup();
    assert_eq!(paths.len(), 4, "each list ends before the next begins");
}
