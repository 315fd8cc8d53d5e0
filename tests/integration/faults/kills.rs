//! A pass is ended with SIGKILL, and the next one must finish its work.

use std::time::Instant;

use serde_json::json;

use super::fixture::Fixture;
use super::relay::{ANY_REQUEST, Fault, Relays};
use crate::cluster::health::Stages;
use crate::support::fake_forges::Forge;
use crate::support::kube::Namespace;
use crate::support::process::until;
use crate::support::world::World;

/// Over how many moments of a pass the kills that go by time are spread.
const MOMENTS: u32 = 60;

/// Kills one pass as it waits for its first answer, another at its second, and so on, until a pass
/// gets to its end. `prepare` runs before each. Gives the requests at which they were killed.
fn kill_at_each_answer(prepare: impl Fn(&Fixture)) -> Vec<String> {
    let mut fixture = Fixture::new();
    fixture.edit_and_release();
    fixture.assert_next_pass_converges("the start");
    let mut requests = Vec::new();
    loop {
        prepare(&fixture);
        fixture.edit_and_release();
        fixture
            .relays
            .spoil(ANY_REQUEST, requests.len(), Fault::Hang);
        kill_at_spoiled_answer(&fixture.world, &fixture.config(), &fixture.relays);
        let Some(request) = fixture.relays.spoiled_request() else {
            return requests;
        };
        let case = format!("killed at answer {}, to {request}", requests.len());
        fixture.assert_next_pass_converges(&case);
        requests.push(request);
    }
}

/// Starts a pass, and kills it once it waits for the spoiled answer or has reported.
fn kill_at_spoiled_answer(world: &World, config: &str, relays: &Relays) {
    let pass = world.start(&["run", "--once", "--format", "json", "--config", config]);
    until("the pass waits or reports", || {
        relays.spoiled_request().is_some() || pass.log().contains("\"sites\"")
    });
    // Dropping the process kills it.
    drop(pass);
}

/// Checks that the kills met all three pushes (of `main`, the branch of the pull request and the
/// state ref), and the write to the forge.
#[track_caller]
fn assert_every_write_is_among(requests: &[String], forge_write: &str) {
    let count = |start: &str| {
        requests
            .iter()
            .filter(|request| request.starts_with(start))
            .count()
    };
    let pushes = count("POST /acme/fleet.git/git-receive-pack");
    assert!(pushes >= 3, "{requests:#?}");
    assert!(count(forge_write) >= 1, "{requests:#?}");
}

fn close_pull_request(fixture: &Fixture) {
    let number = fixture.forge.open_pulls()[0].number;
    fixture.forge.close(number);
}

#[test]
fn a_pass_that_opens_a_pull_request_can_be_killed_at_any_request() {
    let requests = kill_at_each_answer(close_pull_request);
    assert_every_write_is_among(&requests, "POST /api");
}

#[test]
#[ignore = "long; run tests/soak"]
fn a_pass_that_updates_a_pull_request_can_be_killed_at_any_request() {
    let requests = kill_at_each_answer(|_| ());
    assert_every_write_is_among(&requests, "PATCH /api");
}

/// Each pass tags a new digest, tries out the removal of a tag, and removes an old one.
#[test]
#[ignore = "long; run tests/soak"]
fn a_pass_that_keeps_digests_can_be_killed_at_each_write_to_the_registry() {
    let mut fixture = Fixture::new();
    fixture.settings["policies"][0]["keep"] = 1.into();
    fixture.edit_and_release();
    fixture.assert_next_pass_converges("the start");

    for (write, expected_kills) in [("PUT /v2/", 2), ("DELETE /v2/", 3)] {
        let mut kills = 0;
        loop {
            fixture.edit_and_release();
            fixture.relays.spoil(write, kills, Fault::Hang);
            kill_at_spoiled_answer(&fixture.world, &fixture.config(), &fixture.relays);
            let Some(request) = fixture.relays.spoiled_request() else {
                break;
            };
            let case = format!("killed at {request}");
            let newest = fixture.released.last().unwrap();
            let is_kept = fixture.registry.kept_digests("acme/app").contains(newest);
            assert!(is_kept || !fixture.branch.is_pinned_to(newest), "{case}");

            fixture.assert_next_pass_converges(&case);
            // Two of the files still pin the first digest.
            let mut in_use = [fixture.released[0].clone(), newest.clone()];
            in_use.sort();
            assert_eq!(fixture.registry.kept_digests("acme/app"), in_use, "{case}");
            kills += 1;
        }
        assert_eq!(kills, expected_kills, "{write}");
    }
}

#[test]
#[ignore = "long; run tests/soak"]
fn an_automatic_rollback_can_be_killed_at_any_request_to_git() {
    // This keeps the cluster running from one kill to the next.
    let _cluster = Namespace::with_controllers();
    let mut requests = Vec::new();
    loop {
        let mut stages = Stages::new();
        let mut relays = Relays::default();
        let fleet = &mut stages.fleet;
        let url = relays.relay_to(&fleet.remote.url);
        fleet.repository()["url"] = json!(url);
        fleet.settings["stateDir"] = json!(fleet.world.folder(&[]));
        stages.release("bad");
        stages.deploy("CrashLoopBackOff");

        let fleet = &stages.fleet;
        let commits = fleet.remote.commits();
        relays.spoil(ANY_REQUEST, requests.len(), Fault::Hang);
        kill_at_spoiled_answer(&fleet.world, &fleet.config(), &relays);
        let Some(request) = relays.spoiled_request() else {
            break;
        };
        let case = format!("killed at answer {}, to {request}", requests.len());

        // One pass finishes the rollback, and the next holds the failed image back.
        stages.expect(&stages.first, &stages.first);
        let site = stages.expect(&stages.first, &stages.first);
        assert_eq!(site["hold"]["kind"], "rollback", "{case}");
        assert_eq!(fleet.remote.commits(), commits + 1, "{case}");
        fleet.remote.git(&["fsck", "--strict"]);
        requests.push(request);
    }
    let is_push = |request: &String| request.contains("/git-receive-pack");
    assert!(requests.iter().any(is_push), "{requests:#?}");
}

#[test]
#[ignore = "long; run tests/soak"]
fn a_pass_can_be_killed_at_any_moment() {
    kill_at_each_moment(&mut Fixture::new());
}

#[test]
#[ignore = "long; run tests/soak"]
fn a_pass_that_renders_a_chart_can_be_killed_at_any_moment() {
    let mut fixture = Fixture::new();
    fixture.add_chart();
    kill_at_each_moment(&mut fixture);
    // The chart was fetched again each time that the cache was removed.
    let downloads = fixture.charts.as_ref().unwrap().downloads();
    assert!(downloads > MOMENTS as usize / 2, "{downloads}");
}

/// These kills also come between requests, while the caches are being written.
fn kill_at_each_moment(fixture: &mut Fixture) {
    fixture.edit_and_release();
    let start = Instant::now();
    fixture.once().exits(0);
    let pass_duration = start.elapsed();
    for moment in 0..MOMENTS {
        fixture.edit_and_release();
        // Every other pass starts with no cache.
        if moment % 2 == 0 {
            std::fs::remove_dir_all(&fixture.state_dir).unwrap();
        }
        let config = fixture.config();
        let pass = fixture.world.start(&["run", "--once", "--config", &config]);
        std::thread::sleep(pass_duration * moment / MOMENTS);
        drop(pass);
        fixture.assert_next_pass_converges(&format!("killed at {moment}/{MOMENTS} of a pass"));
    }
}
