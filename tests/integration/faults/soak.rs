//! Drives one daemon through ten thousand passes, with changes and faults, and checks that its use
//! of resources stays flat.

#![allow(clippy::print_stdout)]

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;

use super::branch::Branch;
use super::daemon::Daemon;
use super::fixture::Fixture;
use super::relay::Fault;
use crate::support::fake_registry::Reply;
use crate::support::fleet::APP;
use crate::support::git_server::Remote;
use crate::support::kube::Namespace;
use crate::support::process::until;
use crate::support::world::deployment;

/// The image that the many local repositories follow.
const BUSY: &str = "ghcr.io/acme/busy:1";
/// A repository pauses after each webhook, so it takes many to make enough passes soon.
const REPOSITORIES: usize = 50;
/// How many of them have `health` and `keep`, as the repository on the forge has.
const WATCHED_REPOSITORIES: usize = 5;
const ROUNDS: usize = 200;
/// How long a round waits after its passes, so that each repository's pause is over.
const PAUSE: Duration = Duration::from_millis(260);

/// A resource that is sampled in every fifth round.
///
/// The samples are split into thirds of the run. The peak of the last third may exceed that of the
/// baseline third by a twentieth, plus the allowance.
struct Gauge {
    name: &'static str,
    read: fn(&Sample) -> u64,
    /// 0 for the first third, and 1 for the second.
    baseline_third: usize,
    allowance: u64,
}

const GAUGES: [Gauge; 4] = [
    Gauge {
        name: "memory, KiB",
        read: |sample| sample.memory_kib,
        baseline_third: 0,
        allowance: 1024,
    },
    Gauge {
        name: "descriptors",
        read: |sample| sample.descriptors,
        baseline_third: 0,
        allowance: 4,
    },
    Gauge {
        name: "threads",
        read: |sample| sample.threads,
        baseline_third: 0,
        allowance: 8,
    },
    // A cache fills and is emptied in turn, and the first third ends before it is full.
    Gauge {
        name: "git caches, KiB",
        read: |sample| sample.git_caches_kib,
        baseline_third: 1,
        allowance: 64,
    },
];

impl Gauge {
    fn peaks_by_third(&self, samples: &[Sample]) -> Vec<u64> {
        let thirds = samples.chunks(samples.len().div_ceil(3));
        thirds
            .map(|third| third.iter().map(self.read).max().unwrap())
            .collect()
    }

    fn assert_flat(&self, samples: &[Sample]) {
        let peaks = self.peaks_by_third(samples);
        let baseline = peaks[self.baseline_third];
        let limit = baseline + baseline / 20 + self.allowance;
        assert!(peaks[2] <= limit, "{} grew: {peaks:?}", self.name);
    }
}

/// What the daemon uses at one moment.
struct Sample {
    memory_kib: u64,
    descriptors: u64,
    threads: u64,
    git_caches_kib: u64,
}

impl Sample {
    fn take(daemon: &Daemon, state_dir: &Path) -> Self {
        let proc_folder = daemon.proc_folder();
        let status = std::fs::read_to_string(proc_folder.join("status")).unwrap();
        let descriptors = std::fs::read_dir(proc_folder.join("fd")).unwrap();
        Self {
            // The program's own pages are left out: the kernel maps and drops them as it pleases.
            memory_kib: number_in_status(&status, "RssAnon:"),
            descriptors: descriptors.count() as u64,
            threads: number_in_status(&status, "Threads:"),
            git_caches_kib: kib_in(&state_dir.join("git")),
        }
    }
}

/// The number on one line of `/proc/PID/status`.
fn number_in_status(status: &str, label: &str) -> u64 {
    let value = status.lines().find_map(|line| line.strip_prefix(label));
    let number = value.unwrap().trim().trim_end_matches(" kB");
    number.parse().unwrap()
}

/// The size of all the files below a folder.
fn kib_in(folder: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .build();
    let mut bytes = 0;
    for entry in entries.flatten() {
        if let Ok(metadata) = entry.metadata()
            && metadata.is_file()
        {
            bytes += metadata.len();
        }
    }
    bytes / 1024
}

/// Does the work for each item on a thread of its own, and gives the results in order.
fn in_parallel<T: Send, R: Send>(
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

/// Switches `health` and `keep` on for the first repositories. Nothing deploys their commits, so
/// the daemon goes on reading a rollout that never ends.
fn watch_and_keep(fixture: &mut Fixture, namespace: &Namespace) {
    namespace.kubectl(&["create", "deployment", "web", "--image", BUSY]);
    fixture.settings["clusters"] = json!([{"name": "lab", "kubeconfig": namespace.kubeconfig}]);
    let repositories = fixture.settings["repositories"].as_array().unwrap();
    let watched = &repositories[..=WATCHED_REPOSITORIES];
    let names = Vec::from_iter(watched.iter().map(|entry| entry["name"].clone()));
    let policy = json!({
        "name": "watched",
        "repositories": names,
        "paths": ["web.yaml"],
        "health": {"cluster": "lab", "namespace": namespace.name, "rollback": true},
        "keep": 2,
    });
    fixture.add_to_settings("policies", policy);
    // Like most registries, this one removes no tag. Each removal would search every repository,
    // and the caches of that search would not be full by the end of the run.
    let registry = &fixture.registry;
    registry.reply_when(|request| request.method == "DELETE", Reply::new(405));
}

/// The fixture's repository on the forge, and beside it the local repositories that follow
/// [`BUSY`].
struct Soak {
    remotes: Vec<Remote>,
    branches: Vec<Branch>,
    /// The digests that [`BUSY`] has pointed at, oldest first.
    released: Vec<String>,
    /// How many of the planned faults have struck.
    faults: usize,
    fixture: Fixture,
}

impl Soak {
    fn new() -> Self {
        let mut fixture = Fixture::new();
        fixture.add_chart();
        let first = fixture.registry.push("acme/busy", "1", "first");
        let manifest = deployment(&format!("{BUSY}@{first}"));
        let remotes = in_parallel(0..REPOSITORIES, |_| {
            Remote::new(&fixture.world, &[("web.yaml", &manifest)])
        });
        // A daemon indexes the last 1,000 commits. These fill that index from the start, and are as
        // large as the daemon's own.
        let message = format!("Update {BUSY} to 0123456789ab\n\nTagpin-Update: {BUSY}@{first}");
        in_parallel(remotes.iter(), |remote| remote.bury_saying(1000, &message));

        let mut branches = Vec::new();
        for (n, remote) in remotes.iter().enumerate() {
            let mut branch = Branch::new(&remote.bare, remote);
            branch.image = BUSY;
            branches.push(branch);
            let entry = json!({"name": format!("r{n}"), "url": remote.bare});
            fixture.add_to_settings("repositories", entry);
        }
        Self {
            remotes,
            branches,
            released: vec![first],
            faults: 0,
            fixture,
        }
    }

    /// Makes the changes, and plans the fault, that fall to this round.
    fn prepare_round(&mut self, round: usize, daemon: &Daemon) {
        // Three rounds in four bring a new image.
        if !round.is_multiple_of(4) {
            let registry = &self.fixture.registry;
            let digest = registry.push("acme/busy", "1", &round.to_string());
            self.released.push(digest);
        }
        // The repository on the forge costs far more to serve, so it changes once in a cycle of ten
        // rounds. From cycle to cycle, the fault and the request that meets it take turns.
        let cycle = round / 10;
        let fault = [Fault::Cut, Fault::Lose][cycle % 2];
        match round % 10 {
            0 => {
                self.count_fault();
                self.fixture.edit_and_release();
                let request = ["GET /acme", "POST /acme", "GET /api"][cycle % 3];
                let skip = cycle / 3 % 2;
                self.fixture.relays.spoil(request, skip, fault);
                daemon.send_webhook(APP);
            }
            3 => self.branches[cycle].edit(),
            8 => {
                self.fixture.wait_until_converged(&format!("round {round}"));
                self.count_fault();
                self.fixture.relays.spoil("HEAD /v2/acme/busy", 0, fault);
            }
            _ => {}
        }
    }

    /// Counts the fault that was planned last, if it has struck.
    fn count_fault(&mut self) {
        if self.fixture.relays.spoiled_request().is_some() {
            self.faults += 1;
        }
    }

    fn assert_last_image_is_written_everywhere(&self) {
        let last = self.released.last().unwrap();
        in_parallel(self.branches.iter(), |branch| {
            until("the last image is written", || branch.is_pinned_to(last));
            branch.assert_history_is_sound(&self.released, "the end");
        });
    }

    fn print_summary(&self, passes: u64, samples: &[Sample]) {
        let state_dir = &self.fixture.state_dir;
        let other_kib = kib_in(state_dir) - kib_in(&state_dir.join("git"));
        let images = self.released.len() + self.fixture.released.len();
        let faults = self.faults;
        println!(
            "{passes} passes, {images} images, {faults} faults, {other_kib} KiB of other cache"
        );
        for gauge in &GAUGES {
            let peaks = gauge.peaks_by_third(samples);
            println!("{}: peaks by third {peaks:?}", gauge.name);
        }
    }
}

/// Sends a webhook for [`BUSY`], and waits for the passes that it causes.
fn pass_every_repository(daemon: &Daemon) {
    let before = daemon.passes();
    daemon.send_webhook(BUSY);
    until("each repository has made a pass", || {
        let after = daemon.passes();
        let advanced = after.iter().zip(&before).filter(|(now, then)| now > then);
        advanced.count() >= REPOSITORIES
    });
}

#[test]
#[ignore = "long; run tests/soak"]
fn memory_descriptors_threads_and_caches_stay_flat() {
    let namespace = Namespace::new();
    let mut soak = Soak::new();
    watch_and_keep(&mut soak.fixture, &namespace);
    let daemon = soak.fixture.start_daemon();

    let mut samples = Vec::new();
    for round in 0..ROUNDS {
        soak.prepare_round(round, &daemon);
        pass_every_repository(&daemon);
        let pause_end = Instant::now() + PAUSE;
        // A push to a path adds a pack there, and runs no housekeeping. Replaced commits of the
        // state ref are kept, because git's commit graph may still list them.
        soak.remotes[round % REPOSITORIES].git(&["repack", "-adkq"]);
        if round % 5 == 4 {
            samples.push(Sample::take(&daemon, &soak.fixture.state_dir));
        }
        std::thread::sleep(pause_end.saturating_duration_since(Instant::now()));
    }

    soak.assert_last_image_is_written_everywhere();
    let passes: u64 = daemon.passes().iter().sum();
    soak.print_summary(passes, &samples);
    let status = daemon.get("/api/v1/status");
    daemon.stop();
    soak.fixture.assert_converged("the end");
    assert!(status.contains("\"health\""), "{status}");
    let kept = soak.fixture.registry.kept_digests("acme/busy");
    assert!(kept.contains(soak.released.last().unwrap()));
    assert!(passes >= 10_000);
    assert!(soak.faults >= 35);
    for gauge in &GAUGES {
        gauge.assert_flat(&samples);
    }
}
