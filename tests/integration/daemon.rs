//! Tests the life of `tagpin run` as a daemon: how it starts, gets through failures and stops. Its
//! webhooks, notifications and status page are tested in [`crate::service`].

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::support::fake_registry::Reply;
use crate::support::fleet::{APP, Fleet};
use crate::support::git_server::{Ask, Fault, Remote};
use crate::support::process::{free_port, until};
use crate::support::world::deployment;

/// The HTTP status code of a GET, or `None` if no answer came.
fn status_code(address: &str, path: &str) -> Option<String> {
    let mut stream = TcpStream::connect(address).ok()?;
    let mut reply = String::new();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
    stream.read_to_string(&mut reply).ok()?;
    reply.split(' ').nth(1).map(String::from)
}

#[test]
fn it_follows_a_tag_through_an_outage_and_stops_on_either_signal() {
    for signal in ["TERM", "INT"] {
        let mut fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
        let address = format!("127.0.0.1:{}", free_port());
        fleet.settings["listen"] = json!(address);
        fleet.repository()["schedule"] = json!("1s");
        let mut daemon =
            fleet
                .world
                .start(&["run", "--config", &fleet.config(), "--log-format", "json"]);
        until("it is ready", || {
            status_code(&address, "/readyz").as_deref() == Some("200")
        });
        assert_eq!(fleet.remote.commits(), 2);

        fleet.registry.meddle(|_, _| Reply::new(503));
        let digest = fleet.registry.push("acme/app", "stable", "new");
        until("the failure is logged", || daemon.log().contains("503"));
        assert_eq!(fleet.remote.commits(), 2);
        assert_eq!(status_code(&address, "/healthz").as_deref(), Some("200"));
        fleet.registry.behave();
        until("the update lands", || {
            fleet.remote.read("web.yaml").contains(&digest)
        });

        daemon.signal(signal);
        assert_eq!(daemon.exit_code(), Some(0));
        let log = daemon.log();
        for line in log.lines() {
            assert!(serde_json::from_str::<Value>(line).is_ok(), "{log}");
        }
    }
}

#[test]
fn a_hanging_repository_delays_no_other_and_a_failure_is_retried_before_the_schedule() {
    let mut fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    let slow = Remote::new(&fleet.world, &[("web.yaml", &deployment(APP))]);
    slow.fail(Ask::List, usize::MAX, Fault::Hang);
    // The outage outlasts the three tries that one pass makes.
    fleet
        .remote
        .fail(Ask::List, 3, Fault::Status(503, "not now".into()));
    fleet.repository()["schedule"] = json!("12h");
    fleet.settings["repositories"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({"name": "slow", "url": slow.url}));
    let mut daemon = fleet.world.start(&["run", "--config", &fleet.config()]);
    until("the healthy repository is pinned", || {
        fleet.remote.commits() == 2
    });
    daemon.signal("TERM");
    assert_eq!(daemon.exit_code(), Some(0));
    assert_eq!(slow.commits(), 1);
}

#[test]
fn a_port_in_use_is_named() {
    let mut fleet = Fleet::new(&[("a", "")]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    fleet.settings["listen"] = json!(address);
    fleet
        .world
        .tagpin(&["run", "--config", &fleet.config()])
        .exits(1)
        .says(&address);
    fleet.once().exits(0);
}
