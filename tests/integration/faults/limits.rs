//! tagpin gets input past each of its limits, while it has little memory and time.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::daemon::{Daemon, HOOK_SECRET};
use super::fixture::Fixture;
use super::relay::Fault;
use crate::support::dense_yaml::{self, MAX_FILE_BYTES};
use crate::support::fake_registry::{FakeRegistry, Reply, Request};
use crate::support::fleet::APP;
use crate::support::world::{Ran, World, binary, deployment};

const MIB: usize = 1024 * 1024;
const PADDING: &str = "# padding\n";

/// Shell code that allows 192 MiB of heap and stacks, and 30 seconds of CPU.
const ULIMITS: &str = "ulimit -d 196608; ulimit -t 30";

fn once_with_ulimits(fixture: &Fixture) -> Ran {
    let script = format!("{ULIMITS}; exec \"$@\"");
    fixture.once_in_shell(fixture.world.command("sh"), &script)
}

/// A small YAML file whose last alias would expand to 9^30 containers.
fn nested_aliases() -> String {
    let mut yaml = "a0: &a0 {containers: [{name: a, image: $IMAGE}]}\n".to_owned();
    for level in 1..=30 {
        let aliases = format!("*a{},", level - 1).repeat(9);
        yaml += &format!("a{level}: &a{level} [{aliases}]\n");
    }
    yaml
}

/// A page of tags that always links to another.
fn endless_tag_page(request: &Request, page_size: usize) -> Reply {
    let page: usize = request.parameter("page").parse().unwrap_or(0);
    let tags: Vec<_> = (0..page_size)
        .map(|patch| format!("\"2.{page}.{patch}\""))
        .collect();
    let link = format!("</v2/acme/many/tags/list?page={}>; rel=\"next\"", page + 1);
    Reply::json(200, &json!({}))
        .body(format!("{{\"tags\": [{}]}}", tags.join(",")))
        .header("link", &link)
}

/// Sends a webhook whose body is this many MiB of spaces, and gives the answer.
fn send_large_webhook(daemon: &Daemon, mib: usize) -> String {
    let mut writer = TcpStream::connect(&daemon.webhook_address).unwrap();
    let mut reader = writer.try_clone().unwrap();
    let head = format!(
        "POST /hooks/registry?token={HOOK_SECRET} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    );
    write!(writer, "{head}{:x}\r\n", mib * MIB).unwrap();
    let spaces = vec![b' '; MIB];
    let mut answer = Vec::new();
    // Either side may find the connection closed.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..mib {
                if writer.write_all(&spaces).is_err() {
                    break;
                }
            }
        });
        let _ = reader.read_to_end(&mut answer);
    });
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn files_past_the_limits_are_named_and_hold_up_no_other() {
    let mut fixture = Fixture::new();
    let large = deployment(APP) + &PADDING.repeat(16 * MIB / PADDING.len());
    let deep = format!("image: {}", "[".repeat(1_000_000));
    fixture.forge.remote.commit(&[
        ("large.yaml", &large),
        ("deep.yaml", &deep),
        ("bomb.yaml", &nested_aliases()),
    ]);
    fixture.release();

    let report = once_with_ulimits(&fixture).exits(1).json();

    let problems = report["problems"].as_array().unwrap();
    for (path, limit) in [("large.yaml", "16 MiB"), ("deep.yaml", "256")] {
        let problem = problems.iter().find(|problem| problem["path"] == path);
        let message = problem.map_or("", |problem| problem["message"].as_str().unwrap());
        assert!(message.contains(limit), "{report:#}");
    }
    fixture.assert_converged("beside those files");
}

#[test]
#[ignore = "long; run tests/soak"]
fn a_dense_file_just_under_the_limit_is_pinned() {
    for (shape, text) in dense_yaml::every_shape(MAX_FILE_BYTES - 1024) {
        let world = World::new();
        let registry = FakeRegistry::start().any_name();
        let config = world.config(json!({"registries": [registry.entry()]}));
        let folder = world.folder(&[("dense.yaml", &text)]);

        // A list that grows reserves twice what it uses, and this limit counts that too.
        let script = "ulimit -d 327680; exec \"$0\" pin --config \"$1\"";
        let mut shell = world.command("sh");
        shell.args(["-c", script, &binary(), &config]);
        let ran = Ran::from(shell.current_dir(folder).output().unwrap());

        assert!(ran.out.contains("1 updated"), "{shape}: {ran:?}");
    }
}

#[test]
fn a_file_on_disk_that_is_larger_than_memory_is_not_read() {
    let world = World::new();
    let manifest = deployment(APP) + &PADDING.repeat(1000);
    let folder = world.folder(&[("large.yaml", &manifest)]);
    let file = File::options().write(true).open(folder.join("large.yaml"));
    file.unwrap().set_len(1024 * MIB as u64).unwrap();

    let script = format!("{ULIMITS}; exec \"$0\" scan 2>&1");
    let mut shell = world.command("sh");
    shell.args(["-c", &script, &binary()]).current_dir(folder);
    let ran = Ran::from(shell.output().unwrap());

    assert_eq!(ran.code, Some(1), "{ran:?}");
    assert!(ran.out.contains("large.yaml"), "{ran:?}");
    assert!(ran.out.contains("16 MiB"), "{ran:?}");
}

#[test]
fn a_manifest_with_no_end_is_refused_at_its_limit() {
    let mut fixture = Fixture::new();
    fixture.release();
    fixture
        .relays
        .spoil("GET /v2/acme/app/manifests", 0, Fault::Flood);
    once_with_ulimits(&fixture).exits(1).says("4 MiB");
    assert_eq!(fixture.forge.remote.commits(), 1);
    fixture.assert_next_pass_converges("an honest answer");
}

#[test]
#[ignore = "long; run tests/soak"]
fn a_tag_list_with_no_end_is_refused_at_its_limit() {
    for page_size in [10_000, 1_000_001] {
        let mut fixture = Fixture::new();
        let versioned = deployment("ghcr.io/acme/many:1.0.0");
        fixture
            .forge
            .remote
            .commit(&[("versioned.yaml", &versioned)]);
        let policy =
            json!({"name": "bump", "paths": ["versioned.yaml"], "tags": {"bump": "major"}});
        fixture.add_to_settings("policies", policy);
        let registry = &fixture.registry;
        registry.push("acme/many", "1.0.0", "first");
        registry.meddle_with("tags", move |request, _| {
            endless_tag_page(request, page_size)
        });
        fixture.release();
        once_with_ulimits(&fixture).exits(1).says("1,000,000");
        assert_eq!(fixture.branch.show("main:versioned.yaml"), versioned);
        fixture.assert_converged("beside that image");
    }
}

#[test]
fn a_webhook_body_that_is_larger_than_memory_is_refused_at_its_limit() {
    let mut fixture = Fixture::new();
    let daemon = Daemon::start_with_limits(&fixture.world, &fixture.settings, ULIMITS);

    let answer = send_large_webhook(&daemon, 256);

    assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
    assert!(answer.contains("25 MiB"), "{answer}");
    fixture.release();
    daemon.send_webhook(APP);
    fixture.wait_until_converged("an honest event");
}
