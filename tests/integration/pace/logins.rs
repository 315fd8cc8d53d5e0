//! A wrong password is not tried again and again, since that locks accounts.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::with_updates;
use crate::support::fake_registry::{Auth, FakeRegistry, Reply};
use crate::support::fleet::Fleet;
use crate::support::git_server::{Ask, Fault};
use crate::support::process::{free_port, until};
use crate::support::world::deployment;

/// Twenty images in a registry that wants `bot:right`, and a config with this password.
fn logging_in(auth: Auth, password: &str) -> Fleet {
    let manifest = |number| deployment(&format!("acme/app-{number}:1"));
    let manifests: Vec<_> = (0..20).map(manifest).collect();
    let mut fleet = Fleet::new(&[("all.yaml", &manifests.join("---\n"))]);
    fleet.registry = FakeRegistry::start()
        .any_name()
        .with_auth(auth, Some("bot:right"));
    fleet.world.set("PASSWORD", password);
    let login = json!({"username": "bot", "password": {"env": "PASSWORD"}});
    fleet.settings["registries"] = json!([fleet.registry.entry_with(login)]);
    fleet
}

#[test]
fn a_wrong_registry_password_is_sent_twice_in_a_pass() {
    for auth in [Auth::Basic, Auth::Bearer] {
        let fleet = logging_in(auth, "wrong");
        let ran = fleet.once().exits(1).says("401 Unauthorized");
        assert_eq!(ran.outcomes(), ["failed"; 20]);
        let mut requests = fleet.registry.log();
        requests.retain(|request| request.header("authorization").starts_with("Basic"));
        assert_eq!(requests.len(), 2);
    }
}

#[test]
fn a_401_for_one_repository_holds_up_no_other() {
    let fleet = logging_in(Auth::Basic, "right");
    let refusal = Reply::error(401, "UNAUTHORIZED", "no").header("www-authenticate", "Basic");
    fleet
        .registry
        .reply_when(|request| request.repository == "acme/app-0", refusal);
    assert_eq!(fleet.once().exits(1).outcomes()[1..], ["update"; 19]);
}

#[test]
fn the_outage_of_a_registry_does_not_have_a_wrong_git_token_tried_again() {
    let mut fleet = with_updates(&[("a.yaml", "a"), ("b.yaml", "b")]);
    fleet.world.set("TOKEN", "wrong");
    fleet.repository()["auth"] = json!({"token": {"env": "TOKEN"}});
    fleet.repository()["schedule"] = json!("24h");
    fleet.settings["listen"] = json!(format!("127.0.0.1:{}", free_port()));
    fleet
        .remote
        .fail(Ask::Push, 100, Fault::Status(401, "no".into()));
    let outage = Reply::error(503, "UNAVAILABLE", "down");
    fleet
        .registry
        .reply_when(|request| request.repository == "acme/b", outage);
    let before = fleet.remote.count(Ask::Push);

    let daemon = fleet.world.start(&["run", "--config", &fleet.config()]);
    until("the first pass", || daemon.log().contains("denied access"));
    sleep(Duration::from_secs(5));

    assert_eq!(fleet.remote.count(Ask::Push) - before, 1);
}
