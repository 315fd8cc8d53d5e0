//! Where tagpin sends its requests: proxies, plain HTTP, mirrors and local addresses. Every server
//! here is the test's own.

use serde_json::{Value, json};

use super::{APP, manifests, public_registry_with_tokens, registry_with_app, resolve};
use crate::support::fake_registry::{FakeRegistry, Reply};
use crate::support::process::succeed;
use crate::support::world::{Ran, World};

/// Sends all but loopback traffic to a proxy that answers plain HTTP itself, and opens no tunnel.
fn use_as_proxy(world: &mut World, proxy: &FakeRegistry) {
    proxy.reply_when(|request| request.method == "CONNECT", Reply::new(502));
    world.set("HTTPS_PROXY", format!("http://{}", proxy.host));
    world.set("http_proxy", format!("http://{}", proxy.host));
}

/// A dry pass of the daemon over a repository that holds `image`.
fn dry_run(world: &World, entries: Value, image: &str) -> Ran {
    let repository = manifests(world, &[image]);
    for arguments in [
        "init -q",
        "add .",
        "-c user.name=t -c user.email=t@example.invalid commit -qm Start",
    ] {
        let mut git = world.command("git");
        succeed(git.args(arguments.split(' ')).current_dir(&repository));
    }
    let settings =
        json!({"registries": entries, "repositories": [{"name": "r", "url": repository}]});
    let config = world.config(settings);
    world.tagpin(&["run", "--once", "--dry-run", "--config", &config])
}

#[test]
fn plain_http_beyond_loopback_needs_insecure() {
    let mut world = World::new();
    let (proxy, digest) = registry_with_app();
    use_as_proxy(&mut world, &proxy);
    world.tagpin(&["resolve", APP]).exits(1).says("insecure");
    assert_eq!(proxy.take_requests(), ["CONNECT ping"; 3]);

    let insecure = json!({"host": "registry.example", "insecure": true});
    resolve(&world, insecure, APP).exits(0).says(&digest);
    let last_request = proxy.log().pop().unwrap();
    assert_eq!(last_request.header("host"), "registry.example");
}

#[test]
fn loopback_is_never_sent_to_a_proxy() {
    let mut world = World::new();
    let (registry, digest) = registry_with_app();
    let proxy = FakeRegistry::start();
    use_as_proxy(&mut world, &proxy);
    resolve(&world, registry.entry(), APP)
        .exits(0)
        .says(&digest);
    assert!(proxy.log().is_empty());
}

#[test]
fn a_token_service_on_plain_http_is_refused() {
    let mut world = World::new();
    let proxy = FakeRegistry::start();
    use_as_proxy(&mut world, &proxy);
    let registry = public_registry_with_tokens();
    registry.set_realm("http://auth.example/token");
    resolve(&world, registry.entry(), APP)
        .exits(1)
        .says("http://auth.example/token is refused");
    assert!(proxy.log().is_empty());
}

#[test]
fn an_endpoint_may_name_a_project_of_the_mirror() {
    let world = World::new();
    let mirror = FakeRegistry::start();
    let digest = mirror.push("hub/library/nginx", "1", "");
    let entry = json!({"host": "docker.io", "endpoint": format!("http://{}/v2/hub", mirror.host)});
    let ran = resolve(&world, entry, "nginx:1").exits(0);
    assert_eq!(ran.out, format!("nginx:1@{digest}\n"));
}

#[test]
fn endless_redirects_end() {
    let world = World::new();
    let (registry, _) = registry_with_app();
    registry.meddle(|_, _| Reply::new(302).header("location", "again"));
    resolve(&world, registry.entry(), APP)
        .exits(1)
        .says("redirects without end");
}

#[test]
fn the_daemon_reaches_only_the_local_addresses_that_the_config_names() {
    let world = World::new();
    let (target, digest) = registry_with_app();
    let direct = format!("{}/acme/app:stable", target.host);

    // A manifest names the local address, by number or by name.
    dry_run(&world, json!([{"host": "*"}]), &direct)
        .exits(1)
        .says("loopback or link-local");
    dry_run(&world, json!([]), &direct.replace("127.0.0.1", "localhost"))
        .exits(1)
        .says("loopback or link-local");

    // A registry names it as its token service.
    let front = public_registry_with_tokens();
    front.set_realm(&format!("http://{}/token", target.host));
    dry_run(&world, json!([front.entry()]), APP)
        .exits(1)
        .says("loopback or link-local");

    // A registry redirects to it.
    let base = format!("http://{}/v2/acme/app/manifests", target.host);
    front.meddle(move |request, _| {
        Reply::new(307).header("location", &format!("{base}/{}", request.reference))
    });
    dry_run(&world, json!([front.entry()]), APP)
        .exits(1)
        .says("loopback or link-local");
    assert!(target.log().is_empty());

    // Once the config names it, both a redirect and a manifest may lead there.
    for image in [APP, &direct] {
        dry_run(&world, json!([{"host": target.host}, front.entry()]), image)
            .exits(0)
            .says(&digest);
    }
}
