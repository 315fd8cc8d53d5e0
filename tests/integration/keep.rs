//! Tests `keep` against a fake registry that takes writes. [`real`] has the real registries, and
//! [`vanished`] what tagpin says once a pinned digest is gone.

mod real;
mod release;
mod vanished;

use serde_json::{Value, json};

use crate::support::fake_forges::{Fake, Forge, Kind};
use crate::support::fake_registry::{Auth, FakeRegistry, Reply};
use crate::support::fleet::{APP, Fleet};
use crate::support::world::{Ran, deployment};

const REPOSITORY: &str = "acme/app";

fn pinned(digest: &str) -> String {
    deployment(&format!("{APP}@{digest}"))
}

/// A fleet with this `keep`, and the digest that its `web.yaml` pins.
fn fleet_keeping(keep: u16) -> (Fleet, String) {
    let mut fleet = Fleet::new(&[("README.md", "")]);
    fleet.settings["policies"] = json!([{"name": "all", "keep": keep}]);
    let first = release(&fleet, "first");
    fleet.remote.commit(&[("web.yaml", &pinned(&first))]);
    (fleet, first)
}

/// Moves `stable` to a new image, and gives its digest.
fn release(fleet: &Fleet, content: &str) -> String {
    fleet.registry.push(REPOSITORY, "stable", content)
}

/// Has the fleet propose its updates on a new fake forge, where `web.yaml` pins `digest`.
fn propose_on_forge(fleet: &mut Fleet, digest: &str) -> Fake {
    let forge = Fake::start(Kind::GitHub, &fleet.world, &[("web.yaml", &pinned(digest))]);
    fleet.settings["repositories"] = json!([forge.entry()]);
    fleet.settings["policies"][0]["publish"] = json!("pullRequest");
    forge
}

/// Asserts that exactly these digests have a keep-tag.
#[track_caller]
fn assert_kept(registry: &FakeRegistry, digests: &[&String]) {
    let mut expected: Vec<String> = digests.iter().copied().cloned().collect();
    expected.sort();
    assert_eq!(registry.kept_digests(REPOSITORY), expected);
}

fn writes(registry: &FakeRegistry) -> usize {
    let log = registry.log();
    let is_write = |method: &str| method == "PUT" || method == "DELETE";
    log.iter().filter(|sent| is_write(&sent.method)).count()
}

fn reason(ran: &Ran) -> String {
    ran.json()["sites"][0]["reason"].as_str().unwrap().into()
}

#[test]
fn switching_keep_on_tags_the_last_pins_and_an_idle_pass_asks_nothing_more() {
    let (fleet, _first) = fleet_keeping(2);
    let [second, third] = ["second", "third"].map(|content| release(&fleet, content));
    for digest in [&second, &third] {
        fleet.remote.commit(&[("web.yaml", &pinned(digest))]);
    }
    fleet.once().exits(0);
    assert_kept(&fleet.registry, &[&second, &third]);

    // Each run has an empty state directory, so only git can tell it that the tags are made.
    let pushes = fleet.remote.pushes();
    fleet.registry.take_requests();
    fleet.once().exits(0);
    assert_eq!(fleet.registry.take_requests(), ["HEAD manifests"]);
    assert_eq!(fleet.remote.pushes(), pushes);
}

#[test]
fn the_tag_is_made_before_the_commit_is_pushed() {
    let (fleet, first) = fleet_keeping(2);
    let second = release(&fleet, "second");
    fleet.remote.refuse_pushes("the branch is frozen");
    fleet.once().exits(1);
    assert_eq!(fleet.remote.read("web.yaml"), pinned(&first));
    assert_kept(&fleet.registry, &[&first, &second]);
}

#[test]
fn an_update_whose_tag_cannot_be_made_fails_and_holds_up_no_other() {
    let (fleet, first) = fleet_keeping(2);
    let other = deployment("ghcr.io/acme/other:stable");
    fleet.remote.commit(&[("zoo.yaml", &other)]);
    let second = release(&fleet, "second");
    for (status, advice) in [
        (403, "docker login"),
        (405, "takes pushes"),
        (503, "health"),
    ] {
        let refusal = Reply::error(status, "DENIED", "no pushes");
        fleet.registry.refuse_writes(REPOSITORY, refusal);
        let ran = fleet.once().exits(1);
        let reason = reason(&ran);
        assert!(reason.contains("`keep` cannot tag"), "{reason}");
        assert!(reason.contains(advice), "{reason}");
        assert_eq!(fleet.remote.read("web.yaml"), pinned(&first));
        assert_ne!(fleet.remote.read("zoo.yaml"), other);
    }
    fleet.registry.behave();
    fleet.once().exits(0);
    assert_eq!(fleet.remote.read("web.yaml"), pinned(&second));
}

#[test]
fn a_pin_that_cannot_be_tagged_fails_each_pass_until_it_can() {
    let (fleet, first) = fleet_keeping(1);
    let denial = Reply::error(403, "DENIED", "read only");
    let registry = &fleet.registry;
    registry.refuse_writes(REPOSITORY, denial);
    for _ in 0..2 {
        let ran = fleet.once().exits(1).says("cannot tag the pinned digests");
        assert_eq!(ran.outcomes(), ["current"]);
    }
    registry.behave();
    fleet.once().exits(0);
    assert_kept(registry, &[&first]);
}

#[test]
fn only_a_write_asks_for_a_token_that_may_push() {
    let (mut fleet, first) = fleet_keeping(1);
    fleet.registry = fleet.registry.with_auth(Auth::Bearer, None);
    fleet.once().exits(0);
    assert_kept(&fleet.registry, &[&first]);
    let mut log = fleet.registry.log();
    log.retain(|request| request.kind == "token");
    let scopes: Vec<&str> = log.iter().map(|sent| sent.parameter("scope")).collect();
    let expected = ["repository:acme/app:pull", "repository:acme/app:pull,push"];
    assert_eq!(scopes, expected);
}

#[test]
fn a_dry_run_and_the_commands_write_nothing_to_the_registry() {
    let (fleet, _first) = fleet_keeping(2);
    release(&fleet, "second");
    fleet.run(&["--dry-run"]).exits(0);
    let config = fleet.config();
    for command in [&["check"][..], &["explain", "app"], &["pin"]] {
        let args = [command, &["--config", &config]].concat();
        fleet.world.tagpin_in(&fleet.remote.work, &args).exits(0);
    }
    assert_eq!(writes(&fleet.registry), 0);
}

#[test]
fn a_mirror_gets_no_write_and_the_origin_does_not_get_its_login() {
    let (mut fleet, digest) = fleet_keeping(1);
    let origin = FakeRegistry::start();
    assert_eq!(origin.push(REPOSITORY, "stable", "first"), digest);
    let image = format!("{}/{REPOSITORY}:stable", origin.host);
    fleet.remote.commit(&[("web.yaml", &deployment(&image))]);
    fleet.world.set("MIRROR", "password");
    let login = json!({"host": origin.host, "username": "robot", "password": {"env": "MIRROR"}});
    fleet.settings["registries"] = json!([fleet.registry.entry_with(login)]);

    let origin = origin.with_auth(Auth::Basic, Some("robot:password"));
    fleet.once().exits(1).says("there is no login");
    let origin = origin.with_auth(Auth::None, None);
    fleet.once().exits(0);
    assert_kept(&origin, &[&digest]);
    assert_eq!(writes(&fleet.registry), 0);
}

#[test]
fn a_repositorys_own_file_may_not_ask_for_it() {
    let (mut fleet, _first) = fleet_keeping(1);
    fleet.settings["policies"] = json!([{"name": "all"}]);
    let own = "version: 1\npolicies: [{name: mine, keep: 3}]\n";
    fleet.remote.commit(&[(".tagpin.yaml", own)]);
    fleet.once().exits(1).says("only the operator's config");
    assert_eq!(writes(&fleet.registry), 0);
}

#[test]
fn a_keep_tag_is_no_candidate_in_any_order() {
    let rules: [Value; 3] = [
        json!({"alphabetical": "asc", "pattern": "^(stable|sha.*)$"}),
        json!({"alphabetical": "desc"}),
        json!({"newest": "created", "pattern": "^s"}),
    ];
    for rule in rules {
        let (mut fleet, first) = fleet_keeping(1);
        fleet.settings["policies"][0]["tags"] = rule;
        for _ in 0..2 {
            assert_eq!(fleet.once().exits(0).outcomes(), ["current"]);
        }
        assert_kept(&fleet.registry, &[&first]);
    }
}

#[test]
fn a_proposed_digest_is_kept_until_its_pull_request_moves_on() {
    let (mut fleet, first) = fleet_keeping(1);
    let forge = propose_on_forge(&mut fleet, &first);
    let second = release(&fleet, "second");
    fleet.once().exits(0);
    assert_kept(&fleet.registry, &[&first, &second]);

    let third = release(&fleet, "third");
    fleet.once().exits(0);
    assert_kept(&fleet.registry, &[&first, &third]);

    // An approved pull request keeps its digest, although the plan has a newer one.
    forge.approve(forge.open_pulls()[0].number);
    let fourth = release(&fleet, "fourth");
    fleet.once().exits(0);
    assert_kept(&fleet.registry, &[&first, &third, &fourth]);

    fleet.registry.take_requests();
    fleet.once().exits(0);
    assert_eq!(writes(&fleet.registry), 0);
}

#[test]
fn an_update_that_waits_for_a_review_is_kept_beside_the_one_that_is_pushed() {
    let mut fleet = Fleet::new(&[("README.md", "")]);
    let [first, patch, major] =
        ["1.0.0", "1.0.1", "2.0.0"].map(|tag| fleet.registry.push(REPOSITORY, tag, ""));
    let manifest = deployment(&format!("ghcr.io/acme/app:1.0.0@{first}"));
    let forge = Fake::start(Kind::GitHub, &fleet.world, &[("web.yaml", &manifest)]);
    fleet.settings["repositories"] = json!([forge.entry()]);
    fleet.settings["policies"] =
        json!([{"name": "all", "keep": 1, "tags": {"bump": "major"}, "review": "major"}]);
    fleet.once().exits(0);
    assert_eq!(forge.open_pulls().len(), 1);
    assert_kept(&fleet.registry, &[&patch, &major]);

    fleet.registry.take_requests();
    fleet.once().exits(0);
    let log = fleet.registry.log();
    assert!(log.iter().all(|sent| !sent.reference.contains(".keep-")));
}
