//! A registry, git server or forge that spoils an answer, and a daemon that gets no second hint.

use serde_json::json;

use super::relay::Fault;
use super::scene::Scene;
use crate::support::fleet::APP;
use crate::support::git_server::Remote;
use crate::support::process::until;
use crate::support::world::deployment;

fn spoil_each_answer(fault: Fault) {
    let (mut scene, mut requests) = (Scene::new(), Vec::new());
    scene.change();
    let daemon = scene.daemon();
    loop {
        scene.change();
        scene.relays.spoil("", requests.len(), fault);
        daemon.hint(APP);
        scene.settles(&format!("{fault:?} after {requests:#?}"));
        let Some(request) = scene.relays.struck() else {
            break;
        };
        requests.push(request);
    }
    for server in [" /v2/", " /acme/fleet.git/git-receive-pack", " /api/"] {
        assert!(
            requests.iter().any(|request| request.contains(server)),
            "{server} is not in {requests:#?}"
        );
    }
    daemon.stop();
}

#[test]
fn the_daemon_recovers_from_any_answer_that_breaks_off() {
    spoil_each_answer(Fault::Cut);
}

#[test]
#[ignore = "long; run tests/soak"]
fn the_daemon_recovers_from_any_answer_that_is_lost() {
    spoil_each_answer(Fault::Lose);
}

fn stall(request: &'static str, fault: Fault) {
    const OTHER: &str = "quay.io/acme/other:1";
    let (mut scene, case) = (Scene::new(), format!("{fault:?} at {request}"));
    let bystander = Remote::new(&scene.world, &[("web.yaml", &deployment(OTHER))]);
    scene.settings["repositories"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "bystander", "url": bystander.url}));
    scene.registry.push("acme/other", "1", "first");
    scene.change();
    let daemon = scene.daemon();

    scene.change();
    scene.relays.spoil(request, 0, fault);
    daemon.hint(APP);
    until(&case, || scene.relays.struck().is_some());
    let (before, digest) = (
        daemon.passes(),
        scene.registry.push("acme/other", "1", "second"),
    );
    daemon.hint(OTHER);
    until("the other repository goes on", || daemon.passes() != before);
    assert!(
        bystander.read("web.yaml").contains(&digest),
        "{case}: the stalled pass ended first"
    );
    assert!(daemon.get("/healthz").starts_with("HTTP/1.0 200"), "{case}");

    let passes = daemon.passes();
    until(&format!("the pass gives up: {case}"), || {
        daemon.passes() != passes
    });
    scene.settles(&case);
    daemon.stop();
}

#[test]
#[ignore = "waits out deadlines; run tests/soak"]
fn the_daemon_recovers_from_a_server_that_hangs_or_drips_and_other_repositories_go_on() {
    let requests = [
        "HEAD /v2/acme/app",
        "GET /v2/acme/app",
        "GET /acme/fleet.git/info/refs",
        "POST /acme/fleet.git/git-upload-pack",
        "POST /acme/fleet.git/git-receive-pack",
        "GET /api",
        "PATCH /api",
    ];
    std::thread::scope(|scope| {
        for request in requests {
            for fault in [Fault::Hang, Fault::Drip] {
                scope.spawn(move || stall(request, fault));
            }
        }
    });
}
