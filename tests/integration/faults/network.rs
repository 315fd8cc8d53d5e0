//! The registry, the git server or the forge spoils an answer. The daemon gets no second webhook,
//! so it must recover by itself.

use serde_json::json;

use super::fixture::Fixture;
use super::relay::{ANY_REQUEST, Fault};
use crate::support::fleet::APP;
use crate::support::git_server::Remote;
use crate::support::process::until;
use crate::support::world::deployment;

/// Spoils the first answer of one pass, the second of the next, and so on, until a pass has no
/// answer left to spoil. The daemon must converge each time.
fn spoil_each_answer(fault: Fault) {
    let mut fixture = Fixture::new();
    fixture.edit_and_release();
    let daemon = fixture.start_daemon();
    let mut requests = Vec::new();
    loop {
        fixture.edit_and_release();
        fixture.relays.spoil(ANY_REQUEST, requests.len(), fault);
        daemon.send_webhook(APP);
        fixture.wait_until_converged(&format!("{fault:?} after {requests:#?}"));
        let Some(request) = fixture.relays.spoiled_request() else {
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

/// Stalls the answer to a request. A second repository must be updated meanwhile, and the stalled
/// pass must give up and then converge.
fn stall(request: &'static str, fault: Fault) {
    const OTHER: &str = "quay.io/acme/other:1";
    let case = format!("{fault:?} at {request}");
    let mut fixture = Fixture::new();
    let bystander = Remote::new(&fixture.world, &[("web.yaml", &deployment(OTHER))]);
    let entry = json!({"name": "bystander", "url": bystander.url});
    fixture.add_to_settings("repositories", entry);
    fixture.registry.push("acme/other", "1", "first");
    fixture.edit_and_release();
    let daemon = fixture.start_daemon();

    fixture.edit_and_release();
    fixture.relays.spoil(request, 0, fault);
    daemon.send_webhook(APP);
    until(&case, || fixture.relays.spoiled_request().is_some());

    let before = daemon.passes();
    let digest = fixture.registry.push("acme/other", "1", "second");
    daemon.send_webhook(OTHER);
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
    fixture.wait_until_converged(&case);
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
