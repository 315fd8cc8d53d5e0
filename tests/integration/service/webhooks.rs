//! Tests what the daemon does on a webhook, with payloads that the tests write. Those of real
//! senders are tested in [`super::senders`].

use std::sync::{Arc, Mutex, mpsc};

use serde_json::json;

use super::{Daemon, SECRET, hmac_hex, raw_http};
use crate::support::fleet::{APP, Fleet};
use crate::support::git_server::{Ask, Fault, Remote};
use crate::support::process::until;
use crate::support::world::deployment;

/// A fleet with two images, so that a test can tell which one an event acted on.
fn fleet() -> Fleet {
    Fleet::new(&[
        ("web.yaml", &deployment(APP)),
        ("other.yaml", &deployment("ghcr.io/acme/other:1")),
    ])
}

#[test]
fn an_event_asks_once_about_its_own_image_for_all_repositories() {
    let mut fleet = fleet();
    let second = Remote::new(&fleet.world, &[("web.yaml", &deployment(APP))]);
    fleet.settings["repositories"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "second", "url": second.url}));
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    let digest = fleet.registry.push("acme/app", "stable", "new");
    fleet.registry.take_requests();

    assert_eq!(daemon.announce_push("ghcr.io/not/tracked:1").code, 200);
    let at_endpoint = format!("{}/acme/app", fleet.registry.host);
    assert_eq!(daemon.announce_push(&at_endpoint).code, 202);
    until("both are updated", || {
        fleet.remote.read("web.yaml").contains(&digest) && second.read("web.yaml").contains(&digest)
    });
    for request in fleet.registry.log() {
        assert_eq!(request.repository, "acme/app");
    }
    assert!(!daemon.log().contains(SECRET));
}

#[test]
fn an_event_after_a_failed_pass_is_not_ignored() {
    let fleet = fleet();
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    fleet.remote.fail(
        Ask::List,
        usize::MAX,
        Fault::Status(404, "gone for now".into()),
    );
    assert_eq!(daemon.announce_push(APP).code, 202);
    until("a pass has failed", || {
        daemon.log().contains("gone for now")
    });
    let digest = fleet.registry.push("acme/app", "stable", "new");
    assert_eq!(daemon.announce_push(APP).code, 202);
    fleet.remote.fail(Ask::List, 0, Fault::Hang);
    until("it is updated", || {
        fleet.remote.read("web.yaml").contains(&digest)
    });
}

#[test]
fn an_event_during_the_first_pass_is_not_lost() {
    let fleet = fleet();
    // The remote holds the first pass in its push until `resume` is dropped.
    let (tell_of_push, push_began) = mpsc::channel();
    let (resume, resumed) = mpsc::channel::<()>();
    fleet.remote.before_push(move |_| {
        tell_of_push.send(()).unwrap();
        resumed.recv().unwrap_err();
    });
    let daemon = Daemon::start(&fleet.world, &fleet.settings);
    push_began.recv().unwrap();
    let digest = fleet.registry.push("acme/app", "stable", "new");
    assert_eq!(daemon.announce_push(APP).code, 202);
    assert_eq!(daemon.get("/readyz").code, 503);
    drop(resume);
    until("the update lands", || {
        fleet.remote.read("web.yaml").contains(&digest)
    });
}

#[test]
fn a_burst_behind_a_pass_makes_one_more() {
    let fleet = fleet();
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    // The registry answers nothing until `blocking` is dropped.
    let lock = Arc::new(Mutex::new(()));
    let registrys_lock = Arc::clone(&lock);
    let blocking = lock.lock().unwrap();
    fleet.registry.meddle(move |_, reply| {
        let _unblocked = registrys_lock.lock().unwrap();
        reply
    });
    daemon.announce_push(APP);
    until("the first event has acted", || {
        daemon.status()["repositories"][0]["running"] == true
    });
    let digest = fleet.registry.push("acme/other", "1", "new");
    for _ in 0..200 {
        assert_eq!(daemon.announce_push(APP).code, 202);
    }
    daemon.announce_push("ghcr.io/acme/other:1");
    drop(blocking);
    until("the last event has acted", || {
        fleet.remote.read("other.yaml").contains(&digest) && daemon.passes("fleet") > 2
    });
    assert_eq!(daemon.passes("fleet"), 3);
    assert_eq!(fleet.remote.commits(), 3);
}

#[test]
fn a_persons_push_is_pinned_and_our_own_is_ignored() {
    let fleet = fleet();
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    // Sends GitHub's event for the tip of `main`, signed with `key`, and gives the status code.
    let announce = |key: &str| {
        let project = json!({"clone_url": fleet.remote.url});
        let body =
            json!({"ref": "refs/heads/main", "after": fleet.remote.tip(), "repository": project})
                .to_string();
        let headers = format!(
            "X-GitHub-Event: push\r\nX-Hub-Signature-256: sha256={}\r\n",
            hmac_hex(key, &body)
        );
        raw_http::request(
            &daemon.webhook_address,
            "POST /hooks/git",
            &headers,
            body.as_bytes(),
        )
        .code
    };
    fleet
        .remote
        .commit(&[("new.yaml", &deployment("ghcr.io/acme/new:1"))]);
    fleet.registry.take_requests();
    assert_eq!(announce("wrong"), 401);
    assert_eq!(announce(SECRET), 202);
    until("the second pass ends", || daemon.passes("fleet") == 2);
    assert!(fleet.remote.read("new.yaml").contains("@sha256:"));
    for request in fleet.registry.log() {
        assert_eq!(request.repository, "acme/new");
    }
    assert_eq!(announce(SECRET), 200);
}

#[test]
fn the_secret_is_judged_before_the_body_and_the_port_serves_nothing_else() {
    let fleet = fleet();
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    for hook in ["/hooks/registry", "/hooks/git"] {
        assert_eq!(daemon.post(&format!("{hook}?token=guessed"), "{").code, 401);
        assert_eq!(
            daemon.post(&format!("{hook}?token={SECRET}"), "{").code,
            400
        );
    }
    for path in ["/", "/metrics", "/healthz", "/api/v1/status"] {
        assert_eq!(
            raw_http::request(&daemon.webhook_address, &format!("GET {path}"), "", b"").code,
            404
        );
    }
    assert_eq!(
        daemon.metric(r#"webhooks_total{hook="git",result="unauthorized"}"#),
        1
    );
    assert!(!daemon.log().contains("guessed"));
    assert!(!daemon.log().contains(SECRET));
}

#[test]
fn a_secret_that_cannot_be_read_is_a_config_error() {
    let mut fleet = fleet();
    fleet.settings["webhooks"] = json!({"listen": "127.0.0.1:0", "secret": {"env": "HOOK"}});
    fleet
        .world
        .tagpin(&["run", "--config", &fleet.config()])
        .exits(2)
        .says("webhooks.secret")
        .says("HOOK");
    fleet.once().exits(0);
}
