//! A real Gitea's SSH, with an answer spoilt on the way.

use std::time::Duration;

use serde_json::json;

use super::branch::{Branch, pinned};
use super::daemon::Daemon;
use super::relay::{Fault, Relays};
use super::secrets::{assert_hidden, lines_of_key};
use crate::support::fake_registry::FakeRegistry;
use crate::support::fleet::APP;
use crate::support::gitea::{Project, USER};
use crate::support::process::until;
use crate::support::world::World;

/// Spoils each of these answers in a pass of its own, until a pass has no such answer. Gives how many it spoilt.
fn spoil_answers(answers: impl Iterator<Item = usize>, fault: Fault) -> usize {
    let (mut world, registry, mut relays) =
        (World::new(), FakeRegistry::start(), Relays::default());
    world.set("RUST_LOG", "trace");
    let mut released = vec![registry.push("acme/app", "stable", "first")];
    let project = Project::new(&world, &[("web.yaml", &pinned(&released[0]))]);
    let (url, key) = (relays.before(&project.ssh_url), &project.gitea.ssh_key);
    let known = project.gitea.known_host("ed25519");
    let port = url::Url::parse(&url).unwrap().port().unwrap();
    let known = world.folder(&[(
        "hosts",
        &format!("[127.0.0.1]:{port} {}", known.split_once(' ').unwrap().1),
    )]);
    let auth = json!({"sshKey": {"file": key}, "knownHosts": known.join("hosts")});
    let repository = json!({"name": "fleet", "url": url, "auth": auth});
    let daemon = Daemon::start(
        &world,
        &json!({"registries": [registry.entry()], "repositories": [repository]}),
        "",
    );
    let bare = key.with_file_name(format!(
        "data/gitea-repositories/{USER}/{}.git",
        project.name
    ));
    let mut branch = Branch::new(&bare, &project);
    branch.edit();

    let mut spoilt = 0;
    for answer in answers {
        let (case, passes) = (format!("{fault:?} at answer {answer}"), daemon.passes());
        released.push(registry.push("acme/app", "stable", &case));
        relays.spoil("", answer, fault);
        daemon.hint(APP);
        until(&case, || {
            std::thread::sleep(Duration::from_millis(150));
            daemon.passes() != passes && branch.holds(released.last().unwrap())
        });
        branch.audit(&released, &case);
        if relays.struck().is_none() {
            break;
        }
        spoilt += 1;
    }
    assert_hidden(&lines_of_key(key), "the log", &daemon.stop());
    spoilt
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
        // From the greeting, through the login and the listing, into the push's connection.
        for answer in [0, 4, 8, 16] {
            for fault in [Fault::Hang, Fault::Drip] {
                scope.spawn(move || assert_eq!(spoil_answers(std::iter::once(answer), fault), 1));
            }
        }
    });
}
