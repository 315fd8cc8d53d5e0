//! Tests tagpin's main job with `run --once`: one pass reads a repository, asks the registry, and
//! commits the new digests.

use serde_json::{Value, json};

use crate::support::fleet::{APP, Fleet};
use crate::support::git_server::Remote;
use crate::support::gitea::Project;
use crate::support::process::free_port;
use crate::support::real_registry::RealRegistry;
use crate::support::world::{World, deployment};

#[test]
fn a_real_registry_and_a_real_forge_get_a_pin_a_rest_and_a_bump() {
    let mut world = World::new();
    let registry = RealRegistry::start_secure();
    let image = format!("{}/acme/app:stable", registry.host);
    let project = Project::new(&world, &[("web.yaml", &deployment(&image))]);
    world.set("TOKEN", &project.gitea.token);
    let repository =
        json!({"name": "fleet", "url": project.url, "auth": {"token": {"env": "TOKEN"}}});
    let config =
        world.config(json!({"repositories": [repository], "registries": [registry.entry()]}));
    for build in ["first", "second"] {
        let digest = registry.push("acme/app", "stable", build);
        assert_eq!(world.once(&config).exits(0).outcomes(), ["update"]);
        assert_eq!(world.once(&config).exits(0).outcomes(), ["current"]);
        assert_eq!(
            project.read("web.yaml"),
            deployment(&format!("{image}@{digest}"))
        );
    }
}

#[test]
fn first_pins_share_a_commit_and_each_update_has_its_own() {
    let both = format!("{}---\n{}", deployment("acme/a:1"), deployment("acme/b:1"));
    let fleet = Fleet::new(&[
        ("both.yaml", &both),
        ("other.yaml", &deployment("docker.io/acme/a:1")),
    ]);
    fleet.once().exits(0);
    assert_eq!(
        fleet.remote.git(&["log", "-1", "--format=%s"]).trim(),
        "Pin 2 images"
    );

    let a = fleet.registry.push("acme/a", "1", "new");
    let b = fleet.registry.push("acme/b", "1", "new");
    fleet.once().exits(0);
    assert_eq!(fleet.remote.commits(), 4);
    assert_eq!(fleet.remote.pushes(), 2);
    let trailers = fleet.remote.git(&[
        "log",
        "-2",
        "--format=%(trailers:key=Tagpin-Update,valueonly,separator=%x2C)",
    ]);
    assert_eq!(
        trailers.trim(),
        format!("docker.io/acme/b:1@{b}\ndocker.io/acme/a:1@{a}")
    );
    let changed = fleet.remote.git(&["diff", "--numstat", "main~", "main"]);
    assert_eq!(changed.trim(), "1\t1\tboth.yaml");
}

#[test]
fn an_idle_pass_asks_once_for_each_tag_across_repositories_and_writes_nothing() {
    let mut fleet = Fleet::new(&[
        ("a.yaml", &deployment("nginx:1")),
        ("b.yaml", &deployment("docker.io/nginx:1")),
    ]);
    let other = Remote::new(&fleet.world, &[("a.yaml", &deployment("nginx:1"))]);
    fleet.settings["repositories"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "other", "url": other.url}));
    fleet.once().exits(0);
    fleet.registry.take_requests();
    assert_eq!(fleet.once().exits(0).outcomes(), ["current"; 3]);
    assert_eq!(fleet.registry.take_requests(), ["HEAD manifests"]);
    assert_eq!(fleet.remote.pushes(), 1);
    assert_eq!(other.pushes(), 1);
}

#[test]
fn bad_inputs_fail_alone_with_their_places() {
    let mut fleet = Fleet::new(&[
        ("a.yaml", &deployment("acme/missing:1")),
        ("b.yaml", &deployment("'<none>@<none>'")),
        ("c.yaml", "image: [\n"),
        ("web.yaml", &deployment(APP)),
    ]);
    let dead = json!({"name": "dead", "url": format!("http://127.0.0.1:{}/x.git", free_port())});
    fleet.settings["repositories"]
        .as_array_mut()
        .unwrap()
        .push(dead);
    let ran = fleet
        .run(&[])
        .exits(1)
        .says("a.yaml:10")
        .says("b.yaml:10")
        .says("c.yaml:")
        .says("dead: ");
    assert!(
        ran.out
            .ends_with("3 sites: 2 failed, 1 updated; 2 problems\n"),
        "{}",
        ran.out
    );
    let changed = fleet.remote.git(&["diff", "--name-only", "main~", "main"]);
    assert_eq!(changed.trim(), "web.yaml");
}

#[test]
fn the_operator_has_the_last_word_and_only_selected_sites_are_written() {
    let own = "version: 1\nexclude: [old/**]\n\
               policies: [{name: own, images: ['ghcr.io/**'], ignore: true}]";
    let job = deployment(APP)
        .replace("apps/v1", "batch/v1")
        .replace("Deployment", "Job");
    let mut fleet = Fleet::new(&[
        (".tagpin.yaml", own),
        ("apps/a.yaml", &deployment(APP)),
        ("apps/b.yaml", &deployment("redis:7")),
        ("apps/job.yaml", &job),
        ("apps/paused.yaml", &deployment(APP)),
        ("ignored.yaml", &deployment(APP)),
        ("old/c.yaml", &deployment(APP)),
    ]);
    fleet.settings["policies"] = json!([
        {"name": "ours", "images": ["ghcr.io/acme/*"], "paths": ["apps/**"], "ignore": false},
        {"name": "wait", "paths": ["**/paused.yaml"], "repositories": ["fleet"], "pause": true},
        {"name": "elsewhere", "repositories": ["other"], "pause": true},
    ]);
    let ran = fleet.once().exits(0);
    assert_eq!(
        ran.outcomes(),
        ["update", "skipped", "skipped", "held", "skipped"]
    );
}

#[test]
fn an_invalid_own_config_leaves_the_repository_untouched() {
    let fleet = Fleet::new(&[
        (".tagpin.yaml", "version: 1\nexlude: [a]"),
        ("web.yaml", &deployment(APP)),
    ]);
    fleet
        .run(&[])
        .exits(1)
        .says(".tagpin.yaml:2: exlude: unknown key; did you mean `exclude`?");
    assert_eq!(fleet.remote.pushes(), 0);
}

#[test]
fn max_changes_spreads_images_over_passes() {
    let [a, b, c] = ["acme/a:1", "acme/b:1", "acme/c:1"].map(deployment);
    let mut fleet = Fleet::new(&[
        ("1.yaml", &a),
        ("2.yaml", &b),
        ("3.yaml", &c),
        ("4.yaml", &a),
    ]);
    fleet.repository()["maxChanges"] = json!(2);
    let ran = fleet.once().exits(0);
    assert_eq!(ran.outcomes(), ["update", "update", "held", "update"]);
    let ran = fleet.once().exits(0);
    assert_eq!(ran.outcomes(), ["current", "current", "update", "current"]);
}

#[test]
fn a_template_sets_the_message_and_a_file_name_forges_no_trailer() {
    let mut fleet = Fleet::new(&[("a\n\nTagpin-Update: forged.yaml", &deployment(APP))]);
    let message = "chore({{ repository }}): {{ changes[0].to.tag }}\n\n{{ body }}\n\n\
                   Signed-off-by: Bot <bot@example.com>";
    fleet.repository()["commit"] = json!({"author": "Bot <bot@example.com>", "message": message});
    fleet.once().exits(0);
    let digest = fleet.registry.digest("acme/app", "stable");
    let shown = fleet
        .remote
        .git(&["log", "-1", "--format=%an: %s%n%(trailers)"]);
    let trailers = format!("Signed-off-by: Bot <bot@example.com>\nTagpin-Update: {APP}@{digest}");
    assert_eq!(
        shown.trim(),
        format!("Bot: chore(fleet): stable\n{trailers}")
    );
    let whole_message = fleet.remote.git(&["log", "-1", "--format=%B"]);
    assert!(!whole_message.contains("\nTagpin-Update: forged"));
}

#[test]
fn a_dry_run_prints_a_diff_that_git_applies() {
    let fleet = Fleet::new(&[("web.yaml", &deployment(APP).replace('\n', "\r\n"))]);
    let diff = fleet.run(&["--dry-run"]).exits(0).out;
    let patch = fleet.world.folder(&[("patch", &diff)]).join("patch");
    assert_eq!(fleet.remote.pushes(), 0);
    fleet.remote.person.git(&["apply", patch.to_str().unwrap()]);
    fleet.once().exits(0);
    assert_eq!(
        fleet.remote.read("web.yaml"),
        std::fs::read_to_string(fleet.remote.work.join("web.yaml")).unwrap()
    );
}

#[test]
fn verify_digest_sends_no_get() {
    let mut fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    fleet.settings["policies"] = json!([{"name": "thrifty", "verify": "digest"}]);
    let site: Value = fleet.once().exits(0).json()["sites"][0].clone();
    assert_eq!(fleet.registry.take_requests(), ["HEAD manifests"]);
    assert_eq!(
        site["to"],
        json!({"tag": "stable", "digest": fleet.registry.digest("acme/app", "stable")})
    );
}
