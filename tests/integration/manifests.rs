//! Tests the ways to pin without pushing to git: `tagpin pin` on a folder or on standard input,
//! `tagpin resolve`, and the library's `Resolver`.

use std::error::Error;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;
use tagpin::ErrorKind;

use crate::support::fake_registry::Reply;
use crate::support::fleet::{APP, Fleet};
use crate::support::world::{STALE, deployment, write_files};

#[test]
fn pin_edits_only_the_named_files_that_git_would_see_and_keeps_their_mode() {
    let fleet = Fleet::new(&[(".gitignore", "generated/\n")]);
    let plain = deployment(APP);
    let work = &fleet.remote.work;
    let untouched = [
        "apps/generated/a.yaml",
        "apps/vendored/a.yaml",
        "other.yaml",
    ];
    write_files(work, &untouched.map(|path| (path, plain.as_str())));
    write_files(
        work,
        &[
            ("apps/web.yaml", &plain),
            ("apps/vendored/.git", "gitdir: elsewhere"),
        ],
    );
    fs::set_permissions(work.join("apps/web.yaml"), Permissions::from_mode(0o750)).unwrap();
    symlink("../other.yaml", work.join("apps/link.yaml")).unwrap();
    let read = |path: &str| fs::read_to_string(work.join(path)).unwrap();

    let pin = |args: &[&str]| {
        fleet.world.tagpin_in(
            &work.join("apps"),
            &[&["pin", "--config", &fleet.config()], args].concat(),
        )
    };
    pin(&["--dry-run"]).exits(0).says("+++ b/apps/web.yaml");
    assert_eq!(read("apps/web.yaml"), plain);
    pin(&[]).exits(0).says("1 site: 1 updated");
    let digest = fleet.registry.digest("acme/app", "stable");
    assert_eq!(
        read("apps/web.yaml"),
        deployment(&format!("{APP}@{digest}"))
    );
    let metadata = fs::metadata(work.join("apps/web.yaml")).unwrap();
    assert_eq!(metadata.permissions().mode() & 0o777, 0o750);
    for path in untouched {
        assert_eq!(read(path), plain, "{path}");
    }
    pin(&["nowhere"]).exits(2).says("nowhere");
}

#[test]
fn a_checkout_is_the_repository_that_its_origin_names() {
    let mut fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    fleet.settings["policies"] =
        json!([{"name": "frozen", "repositories": ["fleet"], "pause": true}]);
    let pin = || {
        fleet
            .world
            .pin(&fleet.remote.work, &fleet.config())
            .exits(0)
    };
    fleet
        .remote
        .person
        .git(&["remote", "set-url", "origin", &fleet.remote.url]);
    assert_eq!(pin().outcomes(), ["held"]);
    fleet.remote.person.git(&["remote", "remove", "origin"]);
    assert_eq!(pin().says("do not apply: frozen").outcomes(), ["update"]);
}

#[test]
fn the_filter_gives_all_or_nothing() {
    let mut fleet = Fleet::new(&[("a", "")]);
    fleet.settings["policies"] = json!([{"name": "wait", "images": ["redis"], "pause": true}]);
    let filter = |input: &str| {
        fleet.world.tagpin_with_input(
            &fleet.remote.work,
            &["pin", "-", "--config", &fleet.config()],
            input.as_bytes(),
        )
    };
    let digest = fleet.registry.digest("acme/app", "stable");
    let pinned = deployment(&format!("{APP}@{digest}"));
    assert_eq!(filter(&deployment(APP)).exits(0).out, pinned);
    let old_redis = fleet.registry.digest("library/redis", "old");
    let held_pinned = deployment(&format!("redis:7@{old_redis}"));
    assert_eq!(filter(&held_pinned).exits(0).out, held_pinned);
    for bad in [
        deployment("acme/missing:1"),
        deployment("redis:7"),
        "image: [".into(),
    ] {
        let input = format!("{}---\n{bad}", deployment(APP));
        let ran = filter(&input).exits(1);
        assert_eq!(ran.out, "");
    }
}

#[test]
fn resolve_prints_the_name_as_typed_and_checks_an_expected_digest() {
    let mut fleet = Fleet::new(&[("a", "")]);
    fleet.world.set("TAGPIN_CONFIG", fleet.config());
    let digest = fleet.registry.digest("library/nginx", "latest");
    let ran = fleet.world.tagpin(&[
        "resolve",
        "nginx",
        "acme/missing",
        &format!("docker.io/nginx:latest@{STALE}"),
    ]);
    assert_eq!(
        ran.exits(1).says("acme/missing").out,
        format!("nginx:latest@{digest}\ndocker.io/nginx:latest@{digest}\n")
    );
    fleet
        .world
        .tagpin(&["resolve", "nginx", "--expect", &digest])
        .exits(0);
    let mismatch = fleet.world.tagpin(&["resolve", "nginx", "--expect", STALE]);
    assert_eq!(mismatch.exits(1).says(&digest).out, "");
    fleet.world.tagpin(&["resolve", "<none>@<none>"]).exits(2);
}

#[tokio::test]
async fn the_library_resolves_and_pins() {
    let fleet = tokio::task::spawn_blocking(|| Fleet::new(&[("a", "")]))
        .await
        .unwrap();
    let resolver = tagpin::Resolver::from_config(fleet.config()).unwrap();
    for build in ["first", "second"] {
        let digest = fleet.registry.push("acme/app", "stable", build);
        let pinned = format!("{APP}@{digest}");
        let resolved = resolver.resolve(&APP.parse().unwrap()).await.unwrap();
        assert_eq!(resolved.to_string(), pinned);
        let manifest = resolver.pin(deployment(APP).as_bytes()).await.unwrap();
        assert_eq!(manifest, deployment(&pinned).as_bytes());
    }
    let error = resolver
        .pin(deployment("acme/missing").as_bytes())
        .await
        .unwrap_err()
        .to_string();
    assert!(error.starts_with("-:10: acme/missing"), "{error}");
    tokio::task::spawn_blocking(|| drop(fleet)).await.unwrap();
}

#[test]
fn the_library_tells_an_absent_image_from_an_outage_and_a_denial() {
    let fleet = Fleet::new(&[("a", "")]);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for (status, expected) in [
        (404, ErrorKind::Absent),
        (503, ErrorKind::Passing),
        (403, ErrorKind::Lasting),
    ] {
        fleet
            .registry
            .reply_when(|request| request.kind == "manifests", Reply::new(status));
        let resolver = tagpin::Resolver::from_config(fleet.config()).unwrap();
        let image = APP.parse().unwrap();
        let of_resolve = runtime.block_on(resolver.resolve(&image)).unwrap_err();
        let of_pin = runtime
            .block_on(resolver.pin(deployment(APP).as_bytes()))
            .unwrap_err();
        for error in [of_resolve, of_pin] {
            assert_eq!(error.kind(), expected, "{error}");
            assert!(error.source().is_some(), "{error}");
        }
    }
}

#[test]
fn a_tracked_file_is_seen_although_it_is_ignored_and_a_named_link_is_not_followed() {
    let fleet = Fleet::new(&[("charts/web.yaml", &deployment(APP))]);
    fleet.remote.commit(&[(".gitignore", "charts/\n")]);
    symlink("charts/web.yaml", fleet.remote.work.join("link.yaml")).unwrap();
    let check = |path| {
        fleet
            .world
            .tagpin_in(&fleet.remote.work, &["check", "--offline", path])
    };
    check(".").exits(1).says("charts/web.yaml:10");
    check("link.yaml").exits(0).says("never followed");
}
