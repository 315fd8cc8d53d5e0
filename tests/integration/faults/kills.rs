//! SIGKILL in the middle of a pass.

use std::time::Instant;

use super::relay::Fault;
use super::scene::Scene;
use crate::support::fake_forges::Forge;
use crate::support::process::until;

/// Kills a pass as it waits for its first answer, another at its second, and so on. Gives those requests.
fn kill_at_each_answer(prepare: impl Fn(&Scene)) -> Vec<String> {
    let (mut scene, mut requests) = (Scene::new(), Vec::new());
    scene.change();
    scene.converges("the start");
    loop {
        prepare(&scene);
        scene.change();
        scene.relays.spoil("", requests.len(), Fault::Hang);
        let pass = scene.world.start(&[
            "run",
            "--once",
            "--format",
            "json",
            "--config",
            &scene.config(),
        ]);
        until("it waits or reports", || {
            scene.relays.struck().is_some() || pass.log().contains("\"sites\"")
        });
        drop(pass);
        let Some(request) = scene.relays.struck() else {
            return requests;
        };
        scene.converges(&format!(
            "killed at answer {}, to {request}",
            requests.len()
        ));
        requests.push(request);
    }
}

#[track_caller]
fn assert_every_write_is_among(requests: &[String], forge_write: &str) {
    let count = |start: &str| {
        requests
            .iter()
            .filter(|request| request.starts_with(start))
            .count()
    };
    assert!(
        count("POST /acme/fleet.git/git-receive-pack") >= 3 && count(forge_write) >= 1,
        "{requests:#?}"
    );
}

#[test]
fn a_pass_that_opens_a_pull_request_can_be_killed_at_any_request() {
    let requests =
        kill_at_each_answer(|scene| scene.forge.close(scene.forge.open_pulls()[0].number));
    assert_every_write_is_among(&requests, "POST /api");
}

#[test]
#[ignore = "long; run tests/soak"]
fn a_pass_that_updates_a_pull_request_can_be_killed_at_any_request() {
    assert_every_write_is_among(&kill_at_each_answer(|_| ()), "PATCH /api");
}

/// This also strikes between requests, while the cache is being written.
#[test]
#[ignore = "long; run tests/soak"]
fn a_pass_can_be_killed_at_any_moment() {
    const MOMENTS: u32 = 60;
    let mut scene = Scene::new();
    scene.change();
    let start = Instant::now();
    scene.world.once(&scene.config()).exits(0);
    let length = start.elapsed();
    for moment in 0..MOMENTS {
        scene.change();
        if moment % 2 == 0 {
            std::fs::remove_dir_all(&scene.state_dir).unwrap();
        }
        let pass = scene
            .world
            .start(&["run", "--once", "--config", &scene.config()]);
        std::thread::sleep(length * moment / MOMENTS);
        drop(pass);
        scene.converges(&format!("killed at {moment}/{MOMENTS} of a pass"));
    }
}
