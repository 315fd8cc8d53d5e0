//! Input past each limit, given to a process with little memory and time.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::daemon::{Daemon, HOOK_SECRET};
use super::relay::Fault;
use super::scene::Scene;
use crate::support::fake_registry::Reply;
use crate::support::fleet::APP;
use crate::support::world::{Ran, World, binary, deployment};

/// 192 MiB of heap and stacks, and 30 seconds of CPU.
const CAPS: &str = "ulimit -d 196608; ulimit -t 30";

fn capped_pass(scene: &Scene) -> Ran {
    scene.once_in(scene.world.command("sh"), &format!("{CAPS}; exec \"$@\""))
}

#[test]
fn files_past_the_limits_are_named_and_hold_up_no_other() {
    let mut scene = Scene::new();
    let large = deployment(APP) + &"# padding\n".repeat((16 << 20) / 10);
    let deep = format!("image: {}", "[".repeat(1_000_000));
    // Expanded, the last alias would be 9^30 containers.
    let aliases = (1..=30).map(|level| {
        format!(
            "a{level}: &a{level} [{}]\n",
            format!("*a{},", level - 1).repeat(9)
        )
    });
    let bomb = format!(
        "a0: &a0 {{containers: [{{name: a, image: $IMAGE}}]}}\n{}",
        aliases.collect::<String>()
    );
    scene.forge.remote.commit(&[
        ("large.yaml", &large),
        ("deep.yaml", &deep),
        ("bomb.yaml", &bomb),
    ]);
    scene.release();
    let report = capped_pass(&scene).exits(1).json();
    for (path, limit) in [("large.yaml", "16 MiB"), ("deep.yaml", "256")] {
        let problem = report["problems"]
            .as_array()
            .unwrap()
            .iter()
            .find(|problem| problem["path"] == path);
        assert!(
            problem.is_some_and(|problem| problem["message"].as_str().unwrap().contains(limit)),
            "{report:#}"
        );
    }
    scene.is_settled("beside those files");
}

#[test]
fn a_file_on_disk_that_is_larger_than_memory_is_not_read() {
    let world = World::new();
    let folder = world.folder(&[(
        "large.yaml",
        &(deployment(APP) + &"# padding\n".repeat(1000)),
    )]);
    std::fs::File::options()
        .write(true)
        .open(folder.join("large.yaml"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    let mut shell = world.command("sh");
    shell
        .args(["-c", &format!("{CAPS}; exec \"$0\" scan 2>&1"), &binary()])
        .current_dir(folder);
    let output = shell.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.code() == Some(1) && text.contains("large.yaml") && text.contains("16 MiB"),
        "{output:?}"
    );
}

#[test]
fn a_manifest_with_no_end_is_refused_at_its_limit() {
    let mut scene = Scene::new();
    scene.release();
    scene
        .relays
        .spoil("GET /v2/acme/app/manifests", 0, Fault::Flood);
    capped_pass(&scene).exits(1).says("4 MiB");
    assert_eq!(scene.forge.remote.commits(), 1);
    scene.converges("an honest answer");
}

#[test]
#[ignore = "long; run tests/soak"]
fn a_tag_list_with_no_end_is_refused_at_its_limit() {
    for page_size in [10_000, 1_000_001] {
        let mut scene = Scene::new();
        scene
            .forge
            .remote
            .commit(&[("versioned.yaml", &deployment("ghcr.io/acme/many:1.0.0"))]);
        let policy =
            json!({"name": "bump", "paths": ["versioned.yaml"], "tags": {"bump": "major"}});
        scene.settings["policies"]
            .as_array_mut()
            .unwrap()
            .push(policy);
        scene.registry.push("acme/many", "1.0.0", "first");
        scene.registry.meddle(move |request, honest| {
            if request.kind != "tags" {
                return honest;
            }
            let page: usize = request.parameter("page").parse().unwrap_or(0);
            let tags: Vec<_> = (0..page_size)
                .map(|patch| format!("\"2.{page}.{patch}\""))
                .collect();
            let link = format!("</v2/acme/many/tags/list?page={}>; rel=\"next\"", page + 1);
            Reply::json(200, &json!({}))
                .body(format!("{{\"tags\": [{}]}}", tags.join(",")))
                .header("link", &link)
        });
        scene.release();
        capped_pass(&scene).exits(1).says("1,000,000");
        assert_eq!(
            scene.branch.show("main:versioned.yaml"),
            deployment("ghcr.io/acme/many:1.0.0")
        );
        scene.is_settled("beside that image");
    }
}

#[test]
fn a_webhook_body_that_is_larger_than_memory_is_refused_at_its_limit() {
    let mut scene = Scene::new();
    let daemon = Daemon::start(&scene.world, &scene.settings, CAPS);
    let mut stream = TcpStream::connect(&daemon.hooks).unwrap();
    let head = format!(
        "POST /hooks/registry?token={HOOK_SECRET} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    );
    write!(stream, "{head}{:x}\r\n", 256 << 20).unwrap();
    let (mut reader, mut answer, spaces) =
        (stream.try_clone().unwrap(), Vec::new(), vec![b' '; 1 << 20]);
    // Either side may find the connection closed.
    std::thread::scope(|scope| {
        scope.spawn(|| (0..256).try_for_each(|_| stream.write_all(&spaces)));
        let _ = reader.read_to_end(&mut answer);
    });
    let answer = String::from_utf8_lossy(&answer);
    assert!(
        answer.starts_with("HTTP/1.1 413") && answer.contains("25 MiB"),
        "{answer}"
    );
    scene.release();
    daemon.hint(APP);
    scene.settles("an honest event");
}
