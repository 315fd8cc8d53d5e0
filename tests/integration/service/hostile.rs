//! Tests that the webhook port survives requests that are too large, too slow or too many.

use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use super::{Daemon, SECRET, raw_http};
use crate::support::fleet::{APP, Fleet};
use crate::support::process::until;
use crate::support::world::deployment;

/// The largest webhook body that the daemon accepts, 25 MiB.
const BODY_LIMIT: usize = 25 << 20;

fn started() -> (Fleet, Daemon) {
    let fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    (fleet, daemon)
}

/// Opens a connection to the webhook port and sends `text`, which need not be a whole request.
fn begin_request(daemon: &Daemon, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&daemon.webhook_address).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

/// Asserts that the probes answer, and an honest event is acted on.
fn assert_still_works(fleet: &Fleet, daemon: &Daemon) {
    assert_eq!(daemon.get("/healthz").code, 200);
    assert_eq!(daemon.get("/readyz").code, 200);
    let digest = fleet.registry.push("acme/app", "stable", "new");
    assert_eq!(daemon.announce_push(APP).code, 202);
    until("the update lands", || {
        fleet.remote.read("web.yaml").contains(&digest)
    });
}

#[test]
fn a_body_past_the_limit_is_refused_with_the_limit() {
    let (fleet, daemon) = started();
    let start = format!("POST /hooks/registry?token={SECRET} HTTP/1.1\r\n");
    let too_large = BODY_LIMIT + 1;
    let head = format!("{start}Content-Length: {too_large}\r\n\r\n");
    let announced = raw_http::read_response(begin_request(&daemon, &head));
    let head = format!("{start}Transfer-Encoding: chunked\r\n\r\n{too_large:x}\r\n");
    let mut chunked = begin_request(&daemon, &head);
    chunked.write_all(&vec![b' '; too_large]).unwrap();
    for answer in [announced, raw_http::read_response(chunked)] {
        assert_eq!(answer.code, 413, "{answer:?}");
        assert!(answer.body.contains("25 MiB"), "{answer:?}");
    }
    assert_still_works(&fleet, &daemon);
}

#[test]
fn slow_senders_are_cut_off_and_hold_up_nobody() {
    let (fleet, daemon) = started();
    let idlers: Vec<_> = (0..300)
        .map(|_| begin_request(&daemon, "POST /hooks/registry HTTP/1.1\r\nX-Slow: "))
        .collect();
    let trickle = begin_request(
        &daemon,
        "POST /hooks/git HTTP/1.1\r\nX-Gitea-Signature: 00\r\nContent-Length: 99\r\n\r\n{",
    );
    assert_still_works(&fleet, &daemon);
    assert_eq!(raw_http::read_response(trickle).code, 408);
    for idler in idlers {
        assert_eq!(raw_http::read_response(idler).code, 0);
    }
}

#[test]
fn a_flood_causes_no_request_and_few_warnings() {
    let (fleet, daemon) = started();
    fleet.registry.take_requests();
    let event = json!({"image": APP}).to_string();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for n in 0..200 {
                let untracked = format!("ghcr.io/flood/app-{n}");
                assert_eq!(daemon.announce_push(&untracked).code, 200);
            }
        });
        scope.spawn(|| {
            for _ in 0..200 {
                assert_eq!(daemon.post("/hooks/registry", &event).code, 401);
            }
        });
        for _ in 0..20 {
            assert_eq!(daemon.get("/healthz").code, 200);
        }
    });
    assert_eq!(fleet.registry.log().len(), 0);
    assert_eq!(daemon.passes("fleet"), 1);
    assert!(daemon.log().matches("refused a webhook").count() < 50);
    assert_still_works(&fleet, &daemon);
}
