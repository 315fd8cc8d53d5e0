//! The benchmarks, which `tests/bench` runs.
//!
//! Each checks that the work was done, and prints what it cost as rows of the table in
//! `docs/performance.md`.

#![allow(clippy::print_stdout)]

mod memory;

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::rendering::manifests::{own_tag, release_with_tag};
use crate::storms::manifest_of;
use crate::support::charts::{Chart, ChartServer};
use crate::support::fake_forges::Kind;
use crate::support::fake_registry::FakeRegistry;
use crate::support::fleet::Fleet;
use crate::support::git_server::Remote;
use crate::support::process::{free_port, succeed, until};
use crate::support::world::{Ran, World, binary, deployment};

const FILES_PER_FOLDER: usize = 50;
const FILES_PER_IMAGE: usize = 5;
const RELEASES: usize = 200;

/// Runs one pass, and prints its wall time, CPU time, peak memory and registry requests. The pass's
/// report must end with `summary`.
fn measure(label: &str, world: &World, settings: &Value, registry: &FakeRegistry, summary: &str) {
    registry.take_requests();
    let config = world.config(settings.clone());
    let mut command = timed(world, &[&binary(), "run", "--once", "--config", &config]);
    let ran = Ran::from(command.output().unwrap());
    assert_eq!(ran.code, Some(0), "{label}: {}", ran.text());
    assert!(
        ran.out.trim_end().ends_with(summary),
        "{label}: {}",
        ran.text()
    );
    let requests = registry.take_requests().len();
    println!("| {label} | {} | {requests} |", costs(&ran));
}

/// A command that runs this program with its arguments, and then prints what [`costs`] reads.
fn timed(world: &World, program: &[&str]) -> Command {
    // `/usr/bin/time` prints the peak memory in KiB, and then bash prints the three times.
    let script = r#"TIMEFORMAT='%R %U %S'; time /usr/bin/time -f %M "$@""#;
    let mut bash = world.command("bash");
    bash.args(["-c", script, "-"]).args(program);
    bash
}

/// The wall time, CPU time and peak memory of a [`timed`] command, as cells of the table.
fn costs(ran: &Ran) -> String {
    let figures: Vec<f64> = ran
        .err
        .split_whitespace()
        .map(|figure| figure.parse().unwrap())
        .collect();
    let [kib, wall, user, system] = figures[..] else {
        panic!("{figures:?}")
    };
    let cpu = user + system;
    let mib = kib / 1024.0;
    format!("{wall:.2} | {cpu:.2} | {mib:.0}")
}

/// Each `(path, text)` in the borrowed form that a new repository takes.
fn borrow_files(files: &[(String, String)]) -> Vec<(&str, &str)> {
    files
        .iter()
        .map(|(path, text)| (path.as_str(), text.as_str()))
        .collect()
}

impl Fleet {
    /// A fleet of this many Deployments, with a cache that lasts from pass to pass.
    fn of_size(file_count: usize) -> Self {
        let image_count = file_count / FILES_PER_IMAGE;
        let mut files = Vec::new();
        for n in 0..file_count {
            let path = format!("team-{}/app-{n}.yaml", n / FILES_PER_FOLDER);
            let image = format!("ghcr.io/acme/app-{}:stable", n % image_count);
            files.push((path, deployment(&image)));
        }
        let mut fleet = Self::new(&borrow_files(&files));
        let entry = fleet.registry.entry_with(json!({"concurrency": 16}));
        fleet.settings["registries"] = json!([entry]);
        fleet.settings["stateDir"] = json!(fleet.world.folder(&[]));
        fleet
    }

    fn measure(&self, label: &str, summary: &str) {
        measure(label, &self.world, &self.settings, &self.registry, summary);
    }

    fn move_one_tag(&self) {
        self.registry.push("acme/app-0", "stable", "new");
    }
}

#[test]
#[ignore = "a benchmark"]
fn files_and_images() {
    for (files, size) in [
        (1000, "1,000 files, 200 images"),
        (10_000, "10,000 files, 2,000 images"),
    ] {
        let fleet = Fleet::of_size(files);
        fleet.measure(&format!("{size}: first pin"), &format!("{files} updated"));
        fleet.measure(&format!("{size}: nothing new"), &format!("{files} current"));
        fleet.move_one_tag();
        fleet.measure(
            &format!("{size}: one tag moved"),
            &format!(
                "{FILES_PER_IMAGE} updated, {} current",
                files - FILES_PER_IMAGE
            ),
        );
        for n in 0..files / FILES_PER_IMAGE {
            let repository = format!("acme/app-{n}");
            fleet.registry.push(&repository, "stable", "newer");
        }
        fleet.measure(
            &format!("{size}: every tag moved"),
            &format!("{files} updated"),
        );
    }
}

#[test]
#[ignore = "a benchmark"]
fn one_large_file() {
    let mut fleet = Fleet::new(&[("all.yaml", &manifest_of(500))]);
    let entry = fleet.registry.entry_with(json!({"concurrency": 16}));
    fleet.settings["registries"] = json!([entry]);
    fleet.settings["stateDir"] = json!(fleet.world.folder(&[]));
    fleet.once().exits(0);
    for n in 0..500 {
        let repository = format!("acme/app-{n}");
        fleet.registry.push(&repository, "stable", "newer");
    }
    fleet.measure("500 images in one file: every tag moved", "500 updated");

    for (build, label) in [
        ("third", "one tag moved, after those 500 edits"),
        ("fourth", "one more tag moved, with that history read"),
    ] {
        fleet.registry.push("acme/app-0", "stable", build);
        let label = format!("500 images in one file: {label}");
        fleet.measure(&label, "1 updated, 499 current");
    }
}

#[test]
#[ignore = "a benchmark"]
fn many_policies() {
    let mut fleet = Fleet::of_size(10_000);
    fleet.once().exits(0);
    let by_image = (0..500)
        .map(|n| json!({"name": format!("image-{n}"), "images": [format!("ghcr.io/*/app-{n}*")]}));
    let by_path =
        (0..500).map(|n| json!({"name": format!("path-{n}"), "paths": [format!("team-{n}/**")]}));
    fleet.settings["policies"] = by_image.chain(by_path).collect();
    fleet.measure(
        "10,000 files under 1,000 policies: nothing new",
        "10000 current",
    );
}

#[test]
#[ignore = "a benchmark"]
fn many_repositories() {
    let mut fleet = Fleet::of_size(250);
    fleet.once().exits(0);
    let entry = |n| json!({"name": format!("fleet-{n}"), "url": fleet.remote.url});
    fleet.settings["repositories"] = (0..100).map(entry).collect();
    fleet.once().exits(0);
    fleet.measure(
        "100 repositories of 250 files, sharing 50 images: nothing new",
        "25000 current",
    );
}

#[test]
#[ignore = "a benchmark"]
fn long_history() {
    let fleet = Fleet::of_size(1000);
    fleet.once().exits(0);
    fleet.remote.bury(50_000);
    fleet.move_one_tag();
    fleet.measure(
        "1,000 files and 50,000 commits: one tag moved, no history cached",
        "5 updated, 995 current",
    );
}

#[test]
#[ignore = "a benchmark"]
fn many_tags() {
    let mut fleet = Fleet::new(&[("web.yaml", &deployment("ghcr.io/acme/app:1.0.0"))]);
    let digest = fleet.registry.push("acme/app", "1.0.0", "");
    for n in 1..100_000 {
        let tag = format!("1.{}.{}", n / 100, n % 100);
        fleet.registry.tag("acme/app", &tag, &digest);
    }
    fleet.settings["policies"] = json!([{"name": "newest", "tags": {"bump": "minor"}}]);
    fleet.measure("One image with 100,000 tags: a bump", "1 updated");
    assert!(fleet.remote.read("web.yaml").contains(":1.999.99@"));
}

#[test]
#[ignore = "a benchmark"]
fn large_binaries() {
    let fleet = Fleet::of_size(1000);
    // Without this, git would spend minutes on each transfer, seeking deltas between random files.
    let no_deltas = ["config", "core.bigFileThreshold", "1m"];
    fleet.remote.git(&no_deltas);
    fleet.remote.person.git(&no_deltas);
    let mut script = String::new();
    for n in 0..20 {
        let extension = ["bin", "weights"][n % 2];
        script += &format!("head -c 10M /dev/urandom > model-{n}.{extension}\n");
    }
    let mut shell = fleet.world.command("sh");
    succeed(shell.args(["-c", &script]).current_dir(&fleet.remote.work));
    fleet.remote.person.git(&["add", "-A"]);
    fleet.remote.push_staged("main");
    fleet.measure(
        "1,000 files and 200 MiB of binaries: first pin",
        "1000 updated",
    );
    fleet.measure(
        "1,000 files and 200 MiB of binaries: nothing new",
        "1000 current",
    );
}

#[test]
#[ignore = "a benchmark"]
fn many_pull_requests() {
    let world = World::new();
    let registry = FakeRegistry::start().any_name();
    let mut files = Vec::new();
    for n in 0..500 {
        let repository = format!("acme/app-{n}");
        let old = registry.push(&repository, "stable", "old");
        registry.push(&repository, "stable", "new");
        let manifest = deployment(&format!("ghcr.io/{repository}:stable@{old}"));
        files.push((format!("{n}.yaml"), manifest));
    }
    // GitHub is sent at most 80 writes a minute, so its fake would measure only that wait.
    let forge = Kind::GitLab.start(&world, &borrow_files(&files));
    let policy = json!({"name": "all", "publish": "pullRequest", "pullRequest": {"maxOpen": 500}});
    let settings = json!({
        "stateDir": world.folder(&[]),
        "repositories": [forge.entry()],
        "registries": [registry.entry()],
        "policies": [policy],
    });
    measure(
        "500 pull requests opened, on a fake of GitLab",
        &world,
        &settings,
        &registry,
        "500 proposed",
    );

    for pull in forge.pulls().iter().take(250) {
        forge.close(pull.number);
    }
    world.once(&world.config(settings.clone())).exits(0);
    measure(
        "250 of them open and 250 closed: nothing new",
        &world,
        &settings,
        &registry,
        "250 proposed, 250 held",
    );
}

#[test]
#[ignore = "a benchmark"]
fn helm_releases() {
    let server = ChartServer::start();
    let mut files = Vec::new();
    let mut charts = Vec::new();
    for n in 0..RELEASES {
        let name = format!("app-{n}");
        // Every other chart refuses a digest in its tag, so that its key has to be found.
        let chart = match n % 2 {
            0 => Chart::new(&name),
            _ => Chart::with_digest_key(&name),
        };
        server.publish(&chart);
        files.push((format!("{name}.yaml"), release_with_tag(&name)));
        charts.push(chart);
    }
    let mut fleet = Fleet::new(&borrow_files(&files));
    let images = fleet.registry.entry_with(json!({"concurrency": 16}));
    fleet.settings["registries"] = json!([server.entry(), images]);
    fleet.settings["stateDir"] = json!(fleet.world.folder(&[]));

    let size = format!("{RELEASES} Helm releases");
    measure_helm_alone(
        &format!("{size}: `helm template` alone"),
        &fleet.world,
        &charts,
    );
    let all_current = format!("{RELEASES} skipped, {RELEASES} current");
    fleet.measure(
        &format!("{size}: first pin"),
        &format!("{RELEASES} updated, {RELEASES} skipped"),
    );
    fleet.measure(&format!("{size}: the pass after that"), &all_current);
    fleet.measure(&format!("{size}: nothing new"), &all_current);
    fleet.registry.push("acme/app-0", "4.2.0", "new");
    fleet.measure(
        &format!("{size}: one tag moved"),
        &format!("1 updated, {RELEASES} skipped, {} current", RELEASES - 1),
    );
}

/// Renders each chart once from a file, one after another, and prints what that costs.
fn measure_helm_alone(label: &str, world: &World, charts: &[Chart]) {
    let folder = world.folder(&[]);
    let mut script = String::from("set -e\n");
    for chart in charts {
        let name = &chart.name;
        std::fs::write(folder.join(format!("{name}.tgz")), chart.archive()).unwrap();
        std::fs::write(folder.join(format!("{name}.yaml")), own_tag(name)).unwrap();
        script += &format!("helm template {name} ./{name}.tgz --values {name}.yaml\n");
    }
    let mut command = timed(world, &["sh", "-c", &script]);
    let ran = Ran::from(command.current_dir(folder).output().unwrap()).exits(0);
    assert_eq!(ran.out.matches(":4.2.0").count(), charts.len());
    println!("| {label} | {} | |", costs(&ran));
}

#[test]
#[ignore = "a benchmark"]
fn webhook_to_commit() {
    let mut fleet = Fleet::of_size(10_000);
    let address = format!("127.0.0.1:{}", free_port());
    fleet.world.set("HOOK", "secret");
    fleet.settings["webhooks"] = json!({"listen": address, "secret": {"env": "HOOK"}});
    fleet.repository()["schedule"] = json!("12h");
    let daemon = fleet.world.start(&["run", "--config", &fleet.config()]);
    until("the first pass ends", || {
        daemon.log().contains("10000 updated")
    });
    let mut waits: Vec<Duration> = (0..9)
        .map(|n| time_webhook(&fleet.registry, &fleet.remote, &address, n))
        .collect();
    waits.sort();
    let median = waits[waits.len() / 2].as_secs_f64();
    println!("| From a webhook to its commit at 10,000 files, median of 9 | {median:.2} | | | |");
}

/// Moves the tag of the image with this number, sends its webhook, and gives the time until the
/// commit arrives.
fn time_webhook(registry: &FakeRegistry, remote: &Remote, address: &str, image: usize) -> Duration {
    // A repository pauses after each webhook, and that pause is not what is measured.
    std::thread::sleep(Duration::from_secs(1));
    registry.push(&format!("acme/app-{image}"), "stable", "new");
    let body = json!({"image": format!("ghcr.io/acme/app-{image}:stable")}).to_string();
    // Reading the ref is far quicker than running git.
    let tip = || std::fs::read(remote.bare.join("refs/heads/main")).ok();
    let before = tip();
    let started = Instant::now();
    let mut stream = TcpStream::connect(address).unwrap();
    write!(
        stream,
        "POST /hooks/registry?token=secret HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    while tip() == before {
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "no commit came"
        );
        std::thread::sleep(Duration::from_millis(1));
    }
    started.elapsed()
}
