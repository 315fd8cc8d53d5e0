//! A push that the remote refuses is tried again in parts.

use serde_json::json;

use super::with_updates;
use crate::support::fleet::Fleet;
use crate::support::world::{deployment, write_files};

/// Has the remote refuse a push to `main` if this shell command succeeds. It gets `$old` and `$new`.
fn refuse_if(fleet: &Fleet, condition: &str) {
    fleet.remote.refuse_pushes("");
    let script = format!(
        "#!/bin/sh\nread old new ref\n[ $ref = refs/heads/main ] || exit 0\n\
         if {condition}; then echo denied >&2; exit 1; fi\n"
    );
    write_files(&fleet.remote.bare, &[("hooks/pre-receive", &script)]);
}

fn with_a_locked_folder() -> Fleet {
    let fleet = with_updates(&[
        ("apps/db.yaml", "db"),
        ("locked/cache.yaml", "cache"),
        ("locked/db.yaml", "db"),
        ("web.yaml", "web"),
    ]);
    refuse_if(&fleet, "! git diff --quiet $old $new -- locked");
    fleet
}

#[test]
fn a_protected_file_holds_up_no_other_image_and_no_other_file() {
    let fleet = with_a_locked_folder();
    let ran = fleet.once().exits(1).says("refused: denied");
    assert_eq!(ran.outcomes(), ["update", "failed", "failed", "update"]);
    let ran = fleet.once().exits(1);
    assert_eq!(ran.outcomes(), ["current", "failed", "failed", "current"]);
}

#[test]
fn a_refused_image_gives_its_slot_to_the_next() {
    let mut fleet = with_a_locked_folder();
    fleet.repository()["maxChanges"] = json!(1);
    let ran = fleet.once().exits(1);
    assert_eq!(ran.outcomes(), ["update", "failed", "failed", "held"]);
    let ran = fleet.once().exits(1);
    assert_eq!(ran.outcomes(), ["current", "failed", "failed", "update"]);
}

#[test]
fn parts_of_one_file_land_on_top_of_each_other() {
    let manifests = ["a", "b", "c"].map(|name| {
        deployment(&format!("acme/{name}:1")).replace("name: web", &format!("name: {name}"))
    });
    let fleet = Fleet::new(&[("all.yaml", &manifests.join("---\n"))]);
    refuse_if(&fleet, "git show $new:all.yaml | grep -q acme/b:1@");
    let ran = fleet.once().exits(1);
    assert_eq!(ran.outcomes(), ["update", "failed", "update"]);

    let mut expected = manifests.join("---\n");
    for name in ["acme/a", "acme/c"] {
        let digest = fleet.registry.digest(name, "1");
        expected = expected.replace(&format!("{name}:1"), &format!("{name}:1@{digest}"));
    }
    assert_eq!(fleet.remote.read("all.yaml"), expected);
}

#[test]
fn a_branch_that_takes_nothing_costs_few_pushes() {
    for (words, pushes) in [("protected branch hook declined", 1), ("frozen", 10)] {
        let paths: Vec<_> = (0..30).map(|number| format!("{number}.yaml")).collect();
        let files: Vec<_> = paths.iter().map(|path| (path.as_str(), "app")).collect();
        let fleet = with_updates(&files);
        fleet.remote.refuse_pushes(words);
        let before = fleet.remote.pushes();
        assert_eq!(fleet.once().exits(1).says(words).outcomes(), ["failed"; 30]);
        assert_eq!(fleet.remote.pushes() - before, pushes, "{words}");
    }
}

#[test]
fn a_commit_that_a_person_pushes_between_two_parts_is_kept() {
    let fleet = with_a_locked_folder();
    // This hook makes the person's commit as soon as the first part has landed.
    let script = "#!/bin/sh\nrm hooks/post-receive\n\
        export GIT_AUTHOR_NAME=P GIT_AUTHOR_EMAIL=p@example.com\n\
        export GIT_COMMITTER_NAME=P GIT_COMMITTER_EMAIL=p@example.com\n\
        git update-ref refs/heads/main $(git commit-tree -p main -m Mine main^{tree})\n";
    let hook = fleet.remote.bare.join("hooks/post-receive");
    std::fs::copy(fleet.remote.bare.join("hooks/pre-receive"), &hook).unwrap();
    std::fs::write(hook, script).unwrap();

    let ran = fleet.once().exits(1);
    assert_eq!(ran.outcomes(), ["update", "failed", "failed", "update"]);
    let authors = fleet.remote.git(&["log", "-3", "--format=%an", "main"]);
    assert_eq!(authors.lines().nth(1), Some("P"), "{authors}");
}
