//! Tests what only Bitbucket or Azure DevOps does: their logins, their bodies and their limits.

use serde_json::json;

use super::{PullSetup, pinned};
use crate::support::fake_forges::{Fake, Forge, Kind, Outsider};
use crate::support::world::deployment;

/// A setup whose forge is a fake, and that fake, for what the trait [`Forge`] cannot do.
fn with_fake(kind: Kind) -> (PullSetup, Fake) {
    let mut setup = PullSetup::new(kind, json!({}));
    let manifest = pinned(&setup.first_digest);
    let fake = Fake::start(kind, &setup.world, &[("web.yaml", &manifest)]);
    setup.settings["repositories"][0] = fake.entry();
    setup.push_image("b");
    (setup, fake)
}

#[test]
fn an_access_token_which_is_not_told_who_it_is_finds_its_own_pull_requests() {
    let (mut setup, cloud) = with_fake(Kind::BitbucketCloud);
    let auth = setup.settings["repositories"][0]["auth"].as_object_mut();
    auth.unwrap().remove("username");
    cloud.remote.set_user("x-token-auth");
    setup.once().exits(0);
    cloud.close(1);
    assert_eq!(setup.once().exits(0).outcomes(), ["held"]);
    assert_eq!(cloud.remote.rejected_logins(), 0);
}

#[test]
fn a_repositorys_token_is_never_tried_as_a_password() {
    let (setup, data_center) = with_fake(Kind::BitbucketDataCenter);
    setup.once().exits(0);
    assert_eq!(data_center.remote.rejected_logins(), 0);
}

#[test]
fn in_a_public_repository_a_strangers_comment_undoes_no_refusal() {
    let (setup, cloud) = with_fake(Kind::BitbucketCloud);
    setup.once().exits(0);
    cloud.make_public();
    cloud.close_as_another(1);
    cloud.reopen(1);
    assert_eq!(setup.once().exits(0).outcomes(), ["held"]);
}

#[test]
fn bitbucket_cloud_is_not_asked_to_open_what_would_edit_a_strangers_pull_request() {
    let setup = PullSetup::new(Kind::BitbucketCloud, json!({}));
    setup.push_image("b");
    let ours = setup.run_expecting_one_pull();
    setup.forge.close(ours.number);
    setup
        .forge
        .open_as(Outsider::Stranger, &ours.branch, "Mine.");
    setup.push_image("c");
    setup.once().exits(1).says("#2 is open from that branch");
    assert_eq!(setup.forge.open_pulls()[0].body, "Mine.");
}

#[test]
fn a_body_on_bitbucket_has_no_html() {
    for kind in [Kind::BitbucketCloud, Kind::BitbucketDataCenter] {
        let setup = PullSetup::new(kind, json!({"group": "policy"}));
        setup.registry.push("acme/other", "1", "other");
        setup.commit("a.yaml", &deployment("ghcr.io/acme/other:1"));
        setup.commit("b.yaml", &deployment("ghcr.io/acme/app:stable"));
        let body = setup.run_expecting_one_pull().body;
        assert!(body.contains("#### Details"), "{body}");
        assert!(!body.contains('<'), "{body}");
        assert!(body.contains("\n\n[//]: # (tagpin:1 {"), "{body}");
    }
}

#[test]
fn on_azure_what_one_body_cannot_record_gets_the_next_pull_request() {
    let setup = PullSetup::new(Kind::Azure, json!({}));
    let paths: Vec<String> = (0..120).map(|number| format!("{number}.yaml")).collect();
    let manifest = pinned(&setup.first_digest);
    let files: Vec<_> = paths.iter().map(|path| (&**path, &*manifest)).collect();
    setup.forge.person().commit(&files);
    setup.push_image("b");
    let first = setup.run_expecting_one_pull();
    setup
        .run_expecting_no_write()
        .exits(0)
        .says("no room for more");

    // This marker is far longer than a listing shows.
    setup.forge.close(first.number);
    let ran = setup.run_expecting_no_write().exits(0);
    assert_eq!(ran.outcomes(), ["held"; 121]);
    setup.forge.reopen(first.number);
    setup.forge.merge(first.number);
    let second = setup.run_expecting_one_pull();
    setup.forge.merge(second.number);
    assert_eq!(setup.once().exits(0).outcomes(), ["current"; 121]);
}

#[test]
fn a_squash_merge_is_known_by_its_whole_hash() {
    for kind in [Kind::BitbucketCloud, Kind::BitbucketDataCenter, Kind::Azure] {
        let setup = PullSetup::new(kind, json!({}));
        setup.push_image("b");
        let pull = setup.run_expecting_one_pull();
        setup.forge.merge(pull.number);
        // If the merge were a person's edit, the image that it replaced could not come back.
        setup.push_image("a");
        let next = setup.run_expecting_one_pull();
        assert_eq!(setup.manifest_in(&next), pinned(&setup.first_digest));
    }
}

#[test]
fn a_key_that_the_forge_cannot_honour_is_a_mistake_in_the_config() {
    let setup = PullSetup::new(Kind::BitbucketCloud, json!({"labels": ["images"]}));
    setup.once().exits(2).says("Bitbucket Cloud has no labels");
    assert_eq!(setup.forge.front().count(" "), 0);
}

#[test]
fn such_a_key_in_a_teams_file_is_a_mistake_with_its_line() {
    let setup = PullSetup::new(Kind::BitbucketCloud, json!({}));
    let file = "version: 1\npolicies:\n  - name: team\n    pullRequest: {autoMerge: true}\n";
    for path in ["team/.tagpin.yaml", ".tagpin.yaml"] {
        setup.commit(path, file);
        let ran = setup.run_expecting_no_write().says("has no auto-merge");
        assert_eq!(ran.json()["problems"][0]["path"], path);
        assert_eq!(ran.json()["problems"][0]["line"], 4);
    }
}
