//! Senders that are too large, too slow or too many.

use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use super::{Daemon, SECRET, wire};
use crate::support::fleet::{APP, Fleet};
use crate::support::process::until;
use crate::support::world::deployment;

const LIMIT: usize = 25 << 20;

fn started() -> (Fleet, Daemon) {
    let fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    (fleet, daemon)
}

fn begin(daemon: &Daemon, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&daemon.hooks).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

/// The probes answer, and an honest event is acted on.
fn still_works(fleet: &Fleet, daemon: &Daemon) {
    assert_eq!(
        (daemon.get("/healthz").code, daemon.get("/readyz").code),
        (200, 200)
    );
    let digest = fleet.registry.push("acme/app", "stable", "new");
    assert_eq!(daemon.hint(APP).code, 202);
    until("the update lands", || {
        fleet.remote.read("web.yaml").contains(&digest)
    });
}

#[test]
fn a_body_past_the_limit_is_refused_with_the_limit() {
    let (fleet, daemon) = started();
    let start = format!("POST /hooks/registry?token={SECRET} HTTP/1.1\r\n");
    let announced = wire::answer(begin(
        &daemon,
        &format!("{start}Content-Length: {}\r\n\r\n", LIMIT + 1),
    ));
    let mut chunked = begin(
        &daemon,
        &format!(
            "{start}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n",
            LIMIT + 1
        ),
    );
    chunked.write_all(&vec![b' '; LIMIT + 1]).unwrap();
    for answer in [announced, wire::answer(chunked)] {
        assert!(
            answer.code == 413 && answer.body.contains("25 MiB"),
            "{answer:?}"
        );
    }
    still_works(&fleet, &daemon);
}

#[test]
fn slow_senders_are_cut_off_and_hold_up_nobody() {
    let (fleet, daemon) = started();
    let idlers: Vec<_> = (0..300)
        .map(|_| begin(&daemon, "POST /hooks/registry HTTP/1.1\r\nX-Slow: "))
        .collect();
    let trickle = begin(
        &daemon,
        "POST /hooks/git HTTP/1.1\r\nX-Gitea-Signature: 00\r\nContent-Length: 99\r\n\r\n{",
    );
    still_works(&fleet, &daemon);
    assert_eq!(wire::answer(trickle).code, 408);
    idlers
        .into_iter()
        .for_each(|idler| assert_eq!(wire::answer(idler).code, 0));
}

#[test]
fn a_flood_causes_no_request_and_few_warnings() {
    let (fleet, daemon) = started();
    fleet.registry.take_requests();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..200)
                .for_each(|n| assert_eq!(daemon.hint(&format!("ghcr.io/flood/app-{n}")).code, 200))
        });
        let event = json!({"image": APP}).to_string();
        let unsigned = || assert_eq!(daemon.post("/hooks/registry", &event).code, 401);
        std::thread::scope(|scope| {
            scope.spawn(|| (0..200).for_each(|_| unsigned()));
            (0..20).for_each(|_| assert_eq!(daemon.get("/healthz").code, 200));
        });
    });
    assert_eq!((fleet.registry.log().len(), daemon.passes("fleet")), (0, 1));
    assert!(daemon.log().matches("refused a webhook").count() < 50);
    still_works(&fleet, &daemon);
}
