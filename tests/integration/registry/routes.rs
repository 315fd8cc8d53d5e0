//! Proxies, plain HTTP, mirrors and local addresses. Every server here is the test's own.

use serde_json::{Value, json};

use super::{APP, manifests, resolve, with_app};
use crate::support::fake_registry::{Auth, FakeRegistry, Reply};
use crate::support::process::succeed;
use crate::support::world::{Ran, World};

/// Sends all but loopback traffic to a proxy that answers plain HTTP itself, and opens no tunnel.
fn use_as_proxy(world: &mut World, proxy: &FakeRegistry) {
    proxy.meddle(|request, honest| {
        if request.method == "CONNECT" {
            Reply::new(502)
        } else {
            honest
        }
    });
    world.set("HTTPS_PROXY", format!("http://{}", proxy.host));
    world.set("http_proxy", format!("http://{}", proxy.host));
}

/// A dry pass of the daemon over a repository that holds `image`.
fn run(world: &World, entries: Value, image: &str) -> Ran {
    let repository = manifests(world, &[image]);
    for arguments in [
        "init -q",
        "add .",
        "-c user.name=t -c user.email=t@example.invalid commit -qm Start",
    ] {
        succeed(
            world
                .command("git")
                .args(arguments.split(' '))
                .current_dir(&repository),
        );
    }
    let config = world
        .config(json!({"registries": entries, "repositories": [{"name": "r", "url": repository}]}));
    world.tagpin(&["run", "--once", "--dry-run", "--config", &config])
}

#[test]
fn plain_http_beyond_loopback_needs_insecure() {
    let (mut world, (proxy, digest)) = (World::new(), with_app());
    use_as_proxy(&mut world, &proxy);
    world.tagpin(&["resolve", APP]).exits(1).says("insecure");
    assert_eq!(proxy.take_requests(), ["CONNECT ping"; 3]);
    resolve(
        &world,
        json!({"host": "registry.example", "insecure": true}),
        APP,
    )
    .exits(0)
    .says(&digest);
    assert_eq!(
        proxy.log().last().unwrap().header("host"),
        "registry.example"
    );
}

#[test]
fn loopback_is_never_sent_to_a_proxy() {
    let (mut world, (registry, digest), proxy) = (World::new(), with_app(), FakeRegistry::start());
    use_as_proxy(&mut world, &proxy);
    resolve(&world, registry.entry(), APP)
        .exits(0)
        .says(&digest);
    assert!(proxy.log().is_empty());
}

#[test]
fn a_token_service_on_plain_http_is_refused() {
    let (mut world, proxy) = (World::new(), FakeRegistry::start());
    use_as_proxy(&mut world, &proxy);
    let registry = FakeRegistry::start()
        .any_name()
        .with_auth(Auth::Bearer, None);
    registry.set_realm("http://auth.example/token");
    resolve(&world, registry.entry(), APP)
        .exits(1)
        .says("http://auth.example/token is refused");
    assert!(proxy.log().is_empty());
}

#[test]
fn an_endpoint_may_name_a_project_of_the_mirror() {
    let (world, mirror) = (World::new(), FakeRegistry::start());
    let digest = mirror.push("hub/library/nginx", "1", "");
    let entry = json!({"host": "docker.io", "endpoint": format!("http://{}/v2/hub", mirror.host)});
    assert_eq!(
        resolve(&world, entry, "nginx:1").exits(0).out,
        format!("nginx:1@{digest}\n")
    );
}

#[test]
fn endless_redirects_end() {
    let (world, (registry, _)) = (World::new(), with_app());
    registry.meddle(|_, _| Reply::new(302).header("location", "again"));
    resolve(&world, registry.entry(), APP)
        .exits(1)
        .says("redirects without end");
}

#[test]
fn the_daemon_reaches_only_the_local_addresses_that_the_config_names() {
    let (world, (target, digest)) = (World::new(), with_app());
    let direct = format!("{}/acme/app:stable", target.host);
    run(&world, json!([{"host": "*"}]), &direct)
        .exits(1)
        .says("loopback or link-local");
    run(&world, json!([]), &direct.replace("127.0.0.1", "localhost"))
        .exits(1)
        .says("loopback or link-local");

    let front = FakeRegistry::start()
        .any_name()
        .with_auth(Auth::Bearer, None);
    front.set_realm(&format!("http://{}/token", target.host));
    run(&world, json!([front.entry()]), APP)
        .exits(1)
        .says("loopback or link-local");
    let base = format!("http://{}/v2/acme/app/manifests", target.host);
    front.meddle(move |request, _| {
        Reply::new(307).header("location", &format!("{base}/{}", request.reference))
    });
    run(&world, json!([front.entry()]), APP)
        .exits(1)
        .says("loopback or link-local");
    assert!(target.log().is_empty());

    for image in [APP, &direct] {
        run(&world, json!([{"host": target.host}, front.entry()]), image)
            .exits(0)
            .says(&digest);
    }
}
