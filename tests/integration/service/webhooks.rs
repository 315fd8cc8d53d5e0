//! What events do, with payloads of our own writing.

use std::sync::{Arc, Mutex, mpsc};

use serde_json::json;

use super::{Daemon, SECRET, hmac_hex, wire};
use crate::support::fleet::{APP, Fleet};
use crate::support::git_server::{Ask, Fault, Remote};
use crate::support::process::until;
use crate::support::world::deployment;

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

    assert_eq!(daemon.hint("ghcr.io/not/tracked:1").code, 200);
    assert_eq!(
        daemon
            .hint(&format!("{}/acme/app", fleet.registry.host))
            .code,
        202
    );
    until("both are updated", || {
        [&fleet.remote, &second]
            .iter()
            .all(|each| each.read("web.yaml").contains(&digest))
    });
    assert!(
        fleet
            .registry
            .log()
            .iter()
            .all(|request| request.repository == "acme/app")
    );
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
    assert_eq!(daemon.hint(APP).code, 202);
    until("a pass has failed", || {
        daemon.log().contains("gone for now")
    });
    let digest = fleet.registry.push("acme/app", "stable", "new");
    assert_eq!(daemon.hint(APP).code, 202);
    fleet.remote.fail(Ask::List, 0, Fault::Hang);
    until("it is updated", || {
        fleet.remote.read("web.yaml").contains(&digest)
    });
}

#[test]
fn an_event_during_the_first_pass_is_not_lost() {
    let fleet = fleet();
    let ((asked, is_asked), (go, may_go)) = (mpsc::channel(), mpsc::channel::<()>());
    fleet.remote.before_push(move |_| {
        asked.send(()).unwrap();
        may_go.recv().unwrap_err();
    });
    let daemon = Daemon::start(&fleet.world, &fleet.settings);
    is_asked.recv().unwrap();
    let digest = fleet.registry.push("acme/app", "stable", "new");
    assert_eq!(
        (daemon.hint(APP).code, daemon.get("/readyz").code),
        (202, 503)
    );
    drop(go);
    until("the update lands", || {
        fleet.remote.read("web.yaml").contains(&digest)
    });
}

#[test]
fn a_burst_behind_a_pass_makes_one_more() {
    let fleet = fleet();
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    let gate = Arc::new(Mutex::new(()));
    let (closed, gate) = (gate.lock().unwrap(), Arc::clone(&gate));
    fleet
        .registry
        .meddle(move |_, reply| gate.lock().map(|_| reply).unwrap());
    daemon.hint(APP);
    until("the first event has acted", || {
        daemon.status()["repositories"][0]["running"] == true
    });
    let digest = fleet.registry.push("acme/other", "1", "new");
    (0..200).for_each(|_| assert_eq!(daemon.hint(APP).code, 202));
    daemon.hint("ghcr.io/acme/other:1");
    drop(closed);
    until("the last event has acted", || {
        fleet.remote.read("other.yaml").contains(&digest) && daemon.passes("fleet") > 2
    });
    assert_eq!((daemon.passes("fleet"), fleet.remote.commits()), (3, 3));
}

#[test]
fn a_persons_push_is_pinned_and_our_own_is_ignored() {
    let fleet = fleet();
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    let announce = |key: &str| {
        let project = json!({"clone_url": fleet.remote.url});
        let body =
            json!({"ref": "refs/heads/main", "after": fleet.remote.tip(), "repository": project})
                .to_string();
        let headers = format!(
            "X-GitHub-Event: push\r\nX-Hub-Signature-256: sha256={}\r\n",
            hmac_hex(key, &body)
        );
        wire::ask(&daemon.hooks, "POST /hooks/git", &headers, body.as_bytes()).code
    };
    fleet
        .remote
        .commit(&[("new.yaml", &deployment("ghcr.io/acme/new:1"))]);
    fleet.registry.take_requests();
    assert_eq!((announce("wrong"), announce(SECRET)), (401, 202));
    until("the second pass ends", || daemon.passes("fleet") == 2);
    assert!(fleet.remote.read("new.yaml").contains("@sha256:"));
    assert!(
        fleet
            .registry
            .log()
            .iter()
            .all(|request| request.repository == "acme/new")
    );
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
            wire::ask(&daemon.hooks, &format!("GET {path}"), "", b"").code,
            404
        );
    }
    assert_eq!(
        daemon.metric(r#"webhooks_total{hook="git",result="unauthorized"}"#),
        1
    );
    assert!(!daemon.log().contains("guessed") && !daemon.log().contains(SECRET));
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
