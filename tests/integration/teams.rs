//! Tests a repository that several teams share: `defaults`, and a `.tagpin.yaml` in each folder.

use serde_json::{Value, json};

use crate::checks::committed;
use crate::support::fleet::Fleet;
use crate::support::git_server::Person;
use crate::support::world::{World, deployment, write_files};

const IMAGE: &str = "ghcr.io/acme/app:1.0.0";
const TEAM_A: &str = "teams/a/.tagpin.yaml";
const PATHS: [&str; 3] = [
    "teams/a/dev/web.yaml",
    "teams/a/prod/web.yaml",
    "teams/ab/web.yaml",
];

/// The text of a `.tagpin.yaml` with one policy, named `ours`.
pub fn ours(keys: &str) -> String {
    format!("version: 1\npolicies:\n  - {{name: ours, {keys}}}\n")
}

/// A fleet with 1.0.0 at each of [`PATHS`], and these other files. The registry has newer tags.
fn fleet(policies: Value, more: &[(&str, &str)]) -> Fleet {
    let web = deployment(IMAGE);
    let sites = PATHS.map(|path| (path, web.as_str()));
    let mut fleet = Fleet::new(&[&sites[..], more].concat());
    for tag in ["1.0.0", "1.0.1", "1.1.0", "2.0.0"] {
        fleet.registry.push("acme/app", tag, tag);
    }
    fleet.settings["defaults"] = json!([{"name": "all", "tags": {"bump": "minor"}}]);
    fleet.settings["policies"] = policies;
    fleet
}

fn tags(fleet: &Fleet) -> [String; 3] {
    PATHS.map(|path| {
        let text = fleet.remote.read(path);
        let (_, rest) = text.split_once("acme/app:").unwrap();
        rest[.."1.0.0".len()].to_owned()
    })
}

#[test]
fn each_file_changes_what_is_above_it_for_its_own_folder() {
    let fleet = fleet(
        json!([]),
        &[
            (
                "teams/.tagpin.yml",
                &ours("paths: [a], tags: {bump: major}"),
            ),
            (TEAM_A, &ours("paths: [prod, gone], tags: {bump: patch}")),
        ],
    );
    fleet
        .run(&[])
        .exits(0)
        .says("teams/a/.tagpin.yaml: `teams/a/gone` in `paths` of policy ours matches no file");
    assert_eq!(tags(&fleet), ["2.0.0", "1.0.1", "1.1.0"]);
}

#[test]
fn an_overruled_key_is_one_warning_and_an_equal_one_is_none() {
    let operator = json!([{"name": "rules", "tags": {"bump": "patch"}, "pause": false}]);
    let team = ours("tags: {bump: major}, pause: false");
    let fleet = fleet(operator, &[(TEAM_A, &team)]);
    let warnings = fleet.once().exits(0).json()["warnings"].take();
    assert_eq!(tags(&fleet), ["1.0.1"; 3]);
    assert_eq!(warnings.as_array().unwrap().len(), 1, "{warnings}");
    assert_eq!(warnings[0]["path"], TEAM_A);
    let message = warnings[0]["message"].as_str().unwrap();
    assert!(message.starts_with("`tags` of policy ours is overruled"));
    assert!(message.contains("the operator's policy rules"), "{message}");
}

#[test]
fn a_mistake_a_second_file_or_a_link_stops_that_folder_alone() {
    let fleet = fleet(json!([]), &[(TEAM_A, &ours("puase: true"))]);
    let ran = fleet.once().exits(1);
    assert_eq!(ran.outcomes(), ["held", "held", "update"]);
    let reason = ran.json()["sites"][0]["reason"].to_string();
    assert!(reason.contains("teams/a/.tagpin.yaml:3: "), "{reason}");
    assert!(reason.contains("puase"), "{reason}");

    let valid = "version: 1\n";
    fleet
        .remote
        .commit(&[(TEAM_A, valid), ("teams/a/.tagpin.yml", valid)]);
    let ran = fleet.once().exits(1).says("merge the two files");
    assert_eq!(ran.outcomes(), ["held", "held", "current"]);

    let person: &Person = &fleet.remote;
    let blob = person.git(&["rev-parse", &format!("HEAD:{TEAM_A}")]);
    let link = format!("120000,{},teams/a/.tagpin.yml", blob.trim());
    person.git(&["update-index", "--cacheinfo", &link]);
    person.push_staged("main");
    let ran = fleet.once().exits(1).says("links are never followed");
    assert_eq!(ran.outcomes(), ["held", "held", "current"]);
}

#[test]
fn a_team_includes_nothing_that_the_operator_leaves_out() {
    let mut fleet = fleet(json!([]), &[(TEAM_A, "version: 1\ninclude: [prod]\n")]);
    fleet.repository()["exclude"] = json!(["**/prod"]);
    fleet.once().exits(0);
    assert_eq!(tags(&fleet), ["1.0.0", "1.0.0", "1.1.0"]);
}

#[test]
fn another_name_does_not_bring_a_site_under_a_laxer_policy() {
    let operator = json!([
        {"name": "frozen", "pause": true},
        {"name": "sandbox", "images": ["ghcr.io/sandbox/*"], "pause": false},
    ]);
    let fleet = fleet(operator, &[(TEAM_A, &ours("resolveAs: ghcr.io/sandbox/x"))]);
    assert_eq!(fleet.once().exits(0).outcomes(), ["held"; 3]);
}

#[test]
fn another_name_takes_no_digest_from_an_image_that_the_operator_ignores() {
    let operator = json!([
        {"name": "nothing", "ignore": true},
        {"name": "allowed", "images": ["ghcr.io/acme/*"], "ignore": false},
    ]);
    let fleet = fleet(operator, &[(TEAM_A, &ours("resolveAs: ghcr.io/other/x"))]);
    fleet.registry.push("other/x", "1.0.0", "other");
    let ran = fleet.once().exits(0);
    assert_eq!(ran.outcomes(), ["held", "held", "update"]);
    ran.says("`resolveAs` of policy ours is overruled by `ignore`");
}

#[test]
fn a_teams_promotion_stays_within_the_operators_tags() {
    let operator = json!([{"name": "rules", "paths": ["**/prod"], "tags": {"bump": "patch"}}]);
    let team = ours("paths: [prod], promote: {from: [dev]}");
    let mut fleet = fleet(operator, &[(TEAM_A, &team)]);
    fleet.once().exits(0);
    fleet.once().exits(0).says("rules rule out 1.1.0");
    assert_eq!(tags(&fleet), ["1.1.0", "1.0.0", "1.1.0"]);

    fleet.settings["policies"] = json!([]);
    fleet.once().exits(0);
    assert_eq!(tags(&fleet), ["1.1.0"; 3]);
}

#[test]
fn a_team_cannot_loosen_the_operators_wait() {
    let operator = json!([{"name": "rules", "minAge": "1d"}]);
    let fleet = fleet(operator, &[(TEAM_A, &ours("allowSuperseded: true"))]);
    fleet
        .run(&[])
        .says("`allowSuperseded` of policy ours is overruled by `minAge`");
}

#[test]
fn image_fields_and_marker_names_belong_to_their_folder() {
    let world = World::new();
    let object = "apiVersion: acme.example/v1\nkind: Robot\nspec: {brain: 'redis:7'}\n";
    let marked = "# tagpin: policy=ours\nFROM nginx:1\n";
    let settings = ours("markedOnly: true") + "imageFields: [{kind: Robot, paths: [spec.brain]}]\n";
    let folder = world.folder(&[
        ("a/.tagpin.yaml", &settings),
        ("a/Dockerfile", marked),
        ("a/x/robot.yaml", object),
        ("b/Dockerfile", marked),
        ("b/robot.yaml", object),
    ]);
    let scan = |path| world.tagpin_in(&folder, &["scan", path, "--format", "json"]);
    assert_eq!(scan("a").outcomes(), ["unpinned", "unpinned"]);
    let other_team = scan("b").says("there is no such policy");
    assert!(!other_team.outcomes().contains(&"unpinned".into()));
}

#[test]
fn commands_in_a_checkout_read_the_folders_file() {
    let fleet = fleet(json!([]), &[]);
    let config = fleet.config();
    let web = deployment(IMAGE);
    let team = ours("tags: {bump: patch}");
    let folder = committed(&fleet.world, &[(PATHS[0], &web), (TEAM_A, &team)]);
    let run = |args: &[&str]| {
        let args = [args, &["--config", &config]].concat();
        fleet.world.tagpin_in(&folder.join("teams/a/dev"), &args)
    };
    run(&["explain", "app"]).says("{bump: patch}  (set by ours in teams/a/.tagpin.yaml)");

    write_files(&folder, &[(TEAM_A, &ours("signdBy: []"))]);
    run(&["check"]).exits(1).says("signdBy");
    run(&["set", "app:1.1.0"]).exits(1).says("signdBy");
    run(&["pin"]).exits(1);
    assert_eq!(std::fs::read_to_string(folder.join(PATHS[0])).unwrap(), web);
}

#[test]
fn since_takes_a_folders_exemptions_from_the_revision() {
    let world = World::new();
    let since = ["check", "--offline", "--since", "HEAD"];
    let web = deployment("redis:7");
    for settings in [ours("ignore: true"), "version: 1\nexclude: [dev]\n".into()] {
        let folder = committed(&world, &[("README", "")]);
        write_files(&folder, &[(TEAM_A, &settings), (PATHS[0], &web)]);
        let ran = world.tagpin_in(&folder, &since);
        ran.exits(1).says("merge a new exemption first");

        let folder = committed(&world, &[(TEAM_A, &settings)]);
        let edited = format!("{settings}# A note.\n");
        write_files(&folder, &[(TEAM_A, &edited), (PATHS[0], &web)]);
        world.tagpin_in(&folder, &since).exits(0);
    }
}
