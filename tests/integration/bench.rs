//! The benchmark, which `tests/bench` runs. Each scene checks that the work was done, and prints what it cost.

#![allow(clippy::print_stdout)]

use std::fmt::Write as _;
use std::io::Write as _;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::fake_forges::Kind;
use crate::support::fake_registry::FakeRegistry;
use crate::support::fleet::Fleet;
use crate::support::git_server::Remote;
use crate::support::process::{free_port, succeed, until};
use crate::support::world::{World, binary, deployment};

/// Runs one pass, and prints its wall time, CPU time, peak memory and registry requests.
fn measure(what: &str, world: &World, settings: &Value, registry: &FakeRegistry, total: &str) {
    registry.take_requests();
    let script = r#"TIMEFORMAT='%R %U %S'; time /usr/bin/time -f %M "$@""#;
    let config = world.config(settings.clone());
    let ran = world
        .command("bash")
        .args([
            "-c",
            script,
            "-",
            &binary(),
            "run",
            "--once",
            "--config",
            &config,
        ])
        .output()
        .unwrap();
    let (report, figures) = (
        String::from_utf8_lossy(&ran.stdout),
        String::from_utf8_lossy(&ran.stderr),
    );
    assert!(
        ran.status.success() && report.trim_end().ends_with(total),
        "{what}: {report}{figures}"
    );
    let figures: Vec<f64> = figures
        .split_whitespace()
        .map(|figure| figure.parse().unwrap())
        .collect();
    let [kib, wall, user, system] = figures[..] else {
        panic!("{figures:?}")
    };
    let requests = registry.take_requests().len();
    println!(
        "| {what} | {wall:.2} | {:.2} | {:.0} | {requests} |",
        user + system,
        kib / 1024.0
    );
}

impl Fleet {
    /// Deployments in folders of fifty, five to an image, with a cache that lasts.
    fn of_size(files: usize) -> Self {
        let file = |n| {
            (
                format!("team-{}/app-{n}.yaml", n / 50),
                deployment(&format!("ghcr.io/acme/app-{}:stable", n % (files / 5))),
            )
        };
        let files: Vec<_> = (0..files).map(file).collect();
        let mut fleet = Self::new(
            &files
                .iter()
                .map(|(path, text)| (&**path, &**text))
                .collect::<Vec<_>>(),
        );
        fleet.settings["registries"] =
            json!([fleet.registry.entry_with(json!({"concurrency": 16}))]);
        fleet.settings["stateDir"] = json!(fleet.world.folder(&[]));
        fleet
    }

    fn measure(&self, what: &str, total: &str) {
        measure(what, &self.world, &self.settings, &self.registry, total);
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
            &format!("5 updated, {} current", files - 5),
        );
        (0..files / 5).for_each(|n| {
            drop(
                fleet
                    .registry
                    .push(&format!("acme/app-{n}"), "stable", "newer"),
            )
        });
        fleet.measure(
            &format!("{size}: every tag moved"),
            &format!("{files} updated"),
        );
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
    (1..100_000).for_each(|n| {
        fleet
            .registry
            .tag("acme/app", &format!("1.{}.{}", n / 100, n % 100), &digest)
    });
    fleet.settings["policies"] = json!([{"name": "newest", "tags": {"bump": "minor"}}]);
    fleet.measure("One image with 100,000 tags: a bump", "1 updated");
    assert!(fleet.remote.read("web.yaml").contains(":1.999.99@"));
}

#[test]
#[ignore = "a benchmark"]
fn large_binaries() {
    let fleet = Fleet::of_size(1000);
    // The git program would otherwise spend minutes on each transfer, looking for deltas between random files.
    fleet.remote.git(&["config", "core.bigFileThreshold", "1m"]);
    fleet
        .remote
        .person
        .git(&["config", "core.bigFileThreshold", "1m"]);
    let mut script = String::new();
    for n in 0..20 {
        writeln!(
            script,
            "head -c 10M /dev/urandom > model-{n}.{}",
            ["bin", "weights"][n % 2]
        )
        .unwrap();
    }
    succeed(
        fleet
            .world
            .command("sh")
            .args(["-c", &script])
            .current_dir(&fleet.remote.work),
    );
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
    let (world, registry) = (World::new(), FakeRegistry::start().any_name());
    let pinned = |n| {
        let digest = registry.push(&format!("acme/app-{n}"), "stable", "old");
        registry.push(&format!("acme/app-{n}"), "stable", "new");
        (
            format!("{n}.yaml"),
            deployment(&format!("ghcr.io/acme/app-{n}:stable@{digest}")),
        )
    };
    let files: Vec<_> = (0..500).map(pinned).collect();
    let forge = Kind::GitHub.start(
        &world,
        &files
            .iter()
            .map(|(path, text)| (&**path, &**text))
            .collect::<Vec<_>>(),
    );
    let policy = json!({"name": "all", "publish": "pullRequest", "pullRequest": {"maxOpen": 500}});
    let settings = json!({"stateDir": world.folder(&[]), "repositories": [forge.entry()], "registries": [registry.entry()], "policies": [policy]});
    measure(
        "500 pull requests opened, on a fake of GitHub",
        &world,
        &settings,
        &registry,
        "500 proposed",
    );
    forge
        .pulls()
        .iter()
        .take(250)
        .for_each(|pull| forge.close(pull.number));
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
fn webhook_to_commit() {
    let (mut fleet, hooks) = (Fleet::of_size(10_000), format!("127.0.0.1:{}", free_port()));
    fleet.world.set("HOOK", "secret");
    fleet.settings["webhooks"] = json!({"listen": hooks, "secret": {"env": "HOOK"}});
    fleet.repository()["schedule"] = json!("12h");
    let daemon = fleet.world.start(&["run", "--config", &fleet.config()]);
    until("the first pass ends", || {
        daemon.log().contains("10000 updated")
    });
    let mut waits: Vec<Duration> = (0..9)
        .map(|n| one_webhook(&fleet.registry, &fleet.remote, &hooks, n))
        .collect();
    waits.sort();
    println!(
        "| From a webhook to its commit at 10,000 files, median of 9 | {:.2} | | | |",
        waits[4].as_secs_f64()
    );
}

fn one_webhook(registry: &FakeRegistry, remote: &Remote, hooks: &str, image: usize) -> Duration {
    std::thread::sleep(Duration::from_secs(1));
    registry.push(&format!("acme/app-{image}"), "stable", "new");
    let body = json!({"image": format!("ghcr.io/acme/app-{image}:stable")}).to_string();
    let tip = || std::fs::read(remote.bare.join("refs/heads/main")).ok();
    let (before, started, mut stream) = (tip(), Instant::now(), TcpStream::connect(hooks).unwrap());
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
