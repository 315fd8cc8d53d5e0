//! Ten thousand passes in one daemon, with changes and faults.

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;

use super::branch::Branch;
use super::daemon::Daemon;
use super::relay::Fault;
use super::scene::Scene;
use crate::support::fleet::APP;
use crate::support::git_server::Remote;
use crate::support::process::until;
use crate::support::world::deployment;

const BUSY: &str = "ghcr.io/acme/busy:1";
/// A repository rests after each webhook, so it takes many to make this many passes soon.
const REPOSITORIES: usize = 50;
const ROUNDS: usize = 200;
const REST: Duration = Duration::from_millis(260);

/// What is measured in every fifth round, and the third whose peak the last may pass by a twentieth and this much. A
/// cache fills and is emptied in turn, and the first third ends before it is full.
const GAUGES: [(&str, usize, u64); 4] = [
    ("memory, KiB", 0, 1024),
    ("descriptors", 0, 4),
    ("threads", 0, 8),
    ("git caches, KiB", 1, 64),
];

fn measure(daemon: &Daemon, state_dir: &Path) -> [u64; 4] {
    let status = std::fs::read_to_string(daemon.proc().join("status")).unwrap();
    let field = |name: &str| {
        let value = status
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap();
        value.trim().trim_end_matches(" kB").parse().unwrap()
    };
    let descriptors = std::fs::read_dir(daemon.proc().join("fd")).unwrap().count() as u64;
    // The program's own pages are left out: the kernel maps and drops them as it pleases.
    [
        field("RssAnon:"),
        descriptors,
        field("Threads:"),
        kib_in(&state_dir.join("git")),
    ]
}

fn kib_in(folder: &Path) -> u64 {
    let found = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .build()
        .flatten();
    found
        .filter_map(|entry| entry.metadata().ok())
        .filter(|file| file.is_file())
        .map(|file| file.len())
        .sum::<u64>()
        >> 10
}

fn at_once<T: Send, R: Send>(
    items: impl Iterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let work = &work;
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.map(|item| scope.spawn(move || work(item))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

#[test]
#[ignore = "long; run tests/soak"]
#[allow(clippy::print_stdout)]
fn memory_descriptors_threads_and_caches_stay_flat() {
    let mut scene = Scene::new();
    let mut released = vec![scene.registry.push("acme/busy", "1", "first")];
    let manifest = deployment(&format!("{BUSY}@{}", released[0]));
    let remotes = at_once(0..REPOSITORIES, |_| {
        Remote::new(&scene.world, &[("web.yaml", &manifest)])
    });
    // A daemon indexes the last 1,000 commits. That index is full from the start, and of commits as large as its own.
    let message = format!(
        "Update {BUSY} to 0123456789ab\n\nTagpin-Update: {BUSY}@{}",
        released[0]
    );
    at_once(remotes.iter(), |remote| remote.bury_saying(1000, &message));
    let mut branches: Vec<_> = remotes
        .iter()
        .map(|remote| Branch::new(&remote.bare, remote))
        .collect();
    branches.iter_mut().for_each(|branch| branch.image = BUSY);
    let entries = remotes
        .iter()
        .enumerate()
        .map(|(n, remote)| json!({"name": format!("r{n}"), "url": remote.bare}));
    scene.settings["repositories"]
        .as_array_mut()
        .unwrap()
        .extend(entries);
    let (daemon, mut samples, mut faults) = (scene.daemon(), Vec::new(), 0);

    for round in 0..ROUNDS {
        let (turn, fault) = (
            round % REPOSITORIES,
            if round / 10 % 2 == 0 {
                Fault::Cut
            } else {
                Fault::Lose
            },
        );
        if round % 4 != 0 {
            released.push(scene.registry.push("acme/busy", "1", &round.to_string()));
        }
        // The repository on the forge costs far more to serve, so it changes once in ten rounds.
        match round % 10 {
            0 => {
                faults += usize::from(scene.relays.struck().is_some());
                scene.change();
                scene.relays.spoil(
                    ["GET /acme", "POST /acme", "GET /api"][round / 10 % 3],
                    round / 30 % 2,
                    fault,
                );
                daemon.hint(APP);
            }
            3 => branches[round / 10].edit(),
            8 => {
                scene.settles(&format!("round {round}"));
                faults += usize::from(scene.relays.struck().is_some());
                scene.relays.spoil("HEAD /v2/acme/busy", 0, fault);
            }
            _ => {}
        }
        let before = daemon.passes();
        daemon.hint(BUSY);
        until("each repository has made a pass", || {
            daemon
                .passes()
                .iter()
                .zip(&before)
                .filter(|(now, then)| now > then)
                .count()
                >= REPOSITORIES
        });
        let rested = Instant::now() + REST;
        // A push to a path adds a pack there, and runs no housekeeping.
        remotes[turn].git(&["repack", "-adq"]);
        if round % 5 == 4 {
            samples.push(measure(&daemon, &scene.state_dir));
        }
        std::thread::sleep(rested.saturating_duration_since(Instant::now()));
    }
    at_once(branches.iter(), |branch| {
        until("the last image is written", || {
            branch.holds(released.last().unwrap())
        });
        branch.audit(&released, "the end");
    });

    let passes: u64 = daemon.passes().iter().sum();
    let content = kib_in(&scene.state_dir) - kib_in(&scene.state_dir.join("git"));
    let images = released.len() + scene.released.len();
    println!("{passes} passes, {images} images, {faults} faults, {content} KiB of other cache");
    let peaks: [Vec<u64>; 4] = std::array::from_fn(|gauge| {
        let thirds = samples.chunks(samples.len().div_ceil(3));
        thirds
            .map(|third| third.iter().map(|sample| sample[gauge]).max().unwrap())
            .collect()
    });
    GAUGES
        .iter()
        .zip(&peaks)
        .for_each(|((name, ..), peaks)| println!("{name}: peaks by third {peaks:?}"));
    daemon.stop();
    scene.is_settled("the end");
    assert!(passes >= 10_000 && faults >= 35);
    for ((name, third, slack), peaks) in GAUGES.iter().zip(&peaks) {
        assert!(
            peaks[2] <= peaks[*third] + peaks[*third] / 20 + slack,
            "{name} grew: {peaks:?}"
        );
    }
}
