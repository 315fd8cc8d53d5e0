//! A relay spoils the answers of a real Gitea's SSH server, and the daemon must recover.

use std::time::Duration;

use serde_json::{Value, json};

use super::branch::{Branch, pinned};
use super::daemon::Daemon;
use super::leaks::{assert_hidden, lines_of_key};
use super::relay::{ANY_REQUEST, Fault, Relays};
use crate::support::fake_registry::FakeRegistry;
use crate::support::fleet::APP;
use crate::support::gitea::{Project, USER};
use crate::support::process::until;
use crate::support::world::World;

/// The project's entry in the config, with an SSH URL that leads through a new relay.
fn entry_through_relay(world: &World, project: &Project, relays: &mut Relays) -> Value {
    let url = relays.relay_to(&project.ssh_url);
    let port = url::Url::parse(&url).unwrap().port().unwrap();
    let known_host = project.gitea.known_host("ed25519");
    let (_, host_key) = known_host.split_once(' ').unwrap();
    let known_hosts = world.file("hosts", &format!("[127.0.0.1]:{port} {host_key}"));
    let auth = json!({"sshKey": {"file": project.gitea.ssh_key}, "knownHosts": known_hosts});
    json!({"name": "fleet", "url": url, "auth": auth})
}

/// Spoils the answer with each of these numbers in a pass of its own, until a pass has no such
/// answer. Gives how many it spoiled.
fn spoil_answers(answers: impl IntoIterator<Item = usize>, fault: Fault) -> usize {
    let mut world = World::new();
    world.set("RUST_LOG", "trace");
    let registry = FakeRegistry::start();
    let mut relays = Relays::default();
    let mut released = vec![registry.push("acme/app", "stable", "first")];
    let project = Project::new(&world, &[("web.yaml", &pinned(&released[0]))]);
    let repository = entry_through_relay(&world, &project, &mut relays);
    let settings = json!({"registries": [registry.entry()], "repositories": [repository]});
    let daemon = Daemon::start(&world, &settings);
    // The key lies in Gitea's own folder, beside its data.
    let key = &project.gitea.ssh_key;
    let repositories = key.with_file_name("data/gitea-repositories");
    let bare = repositories.join(format!("{USER}/{}.git", project.name));
    let mut branch = Branch::new(&bare, &project);
    branch.edit();

    let mut spoiled = 0;
    for answer in answers {
        let case = format!("{fault:?} at answer {answer}");
        let passes = daemon.passes();
        released.push(registry.push("acme/app", "stable", &case));
        relays.spoil(ANY_REQUEST, answer, fault);
        daemon.send_webhook(APP);
        until(&case, || {
            std::thread::sleep(Duration::from_millis(150));
            daemon.passes() != passes && branch.is_pinned_to(released.last().unwrap())
        });
        branch.assert_history_is_sound(&released, &case);
        if relays.spoiled_request().is_none() {
            break;
        }
        spoiled += 1;
    }
    assert_hidden(&lines_of_key(key), "the log", &daemon.stop());
    spoiled
}

#[test]
#[ignore = "long; run tests/soak"]
fn the_daemon_recovers_from_any_ssh_answer_that_breaks_off_or_is_lost() {
    for fault in [Fault::Cut, Fault::Lose] {
        assert!(spoil_answers(0.., fault) > 10);
    }
}

#[test]
#[ignore = "waits out deadlines; run tests/soak"]
fn the_daemon_recovers_from_an_ssh_server_that_hangs_or_drips() {
    std::thread::scope(|scope| {
        // These answers run from the greeting, through the login and the listing, into the
        // connection of the push.
        for answer in [0, 4, 8, 16] {
            for fault in [Fault::Hang, Fault::Drip] {
                scope.spawn(move || assert_eq!(spoil_answers([answer], fault), 1));
            }
        }
    });
}
