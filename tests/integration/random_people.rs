//! Seeded random histories of what people do to a real git repository, with a pass after each step.
//!
//! The simulation in `src/pass/simulation` has far more histories, but its git is a list in memory.
//! Merges, forced pushes, moves and overlays need the real thing.

use std::collections::HashSet;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;

use crate::support::fleet::{APP, Fleet};
use crate::support::git_server::Person;
use crate::support::world::{deployment, write_files};

const OVERLAY: &str = "prod/kustomization.yaml";
const API: &str = "api.yaml";
const STEPS: usize = 8;

/// The ways in which a person takes out the update that tagpin has just pushed.
#[derive(Debug, Clone, Copy)]
enum Rollback {
    Revert,
    ByHand,
    /// A colleague's `git pull` then moves the update and its revert off the first-parent line.
    BehindMerge,
    ForcedPush,
    InOverlay,
}

const ROLLBACKS: [Rollback; 5] = [
    Rollback::Revert,
    Rollback::ByHand,
    Rollback::BehindMerge,
    Rollback::ForcedPush,
    Rollback::InOverlay,
];

/// One history, with an account of the truth that owes nothing to tagpin.
struct History {
    fleet: Fleet,
    dice: TestRng,
    /// Every digest that `stable` has had, oldest first.
    builds: Vec<String>,
    rolled_back: HashSet<String>,
    /// The manifest in the base.
    manifest: String,
    /// The file whose digest production runs: that manifest, or the overlay.
    running_file: String,
    /// What has happened so far, for the message of a failure.
    story: Vec<String>,
}

impl History {
    fn new(seed: u8) -> Self {
        let mut fleet = Fleet::new(&[]);
        fleet.settings["stateDir"] = json!(fleet.world.folder(&[]));
        // A tag that a person types must not wait for this.
        fleet.settings["policies"] =
            json!([{"name": "all"}, {"name": "slow", "paths": [API], "minAge": "3d"}]);
        let first = fleet.registry.push("acme/app", "stable", "build 0");
        let api = fleet.registry.push("acme/api", "1.0", "1.0");
        fleet.remote.person.commit(&[
            ("base/kustomization.yaml", "resources: [web.yaml]\n"),
            ("base/web.yaml", &deployment(&format!("{APP}@{first}"))),
            (OVERLAY, "resources: [../base]\n"),
            (API, &deployment(&format!("ghcr.io/acme/api:1.0@{api}"))),
        ]);
        Self {
            fleet,
            dice: TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]),
            builds: vec![first],
            rolled_back: HashSet::new(),
            manifest: "base/web.yaml".into(),
            running_file: "base/web.yaml".into(),
            story: vec![format!("seed {seed}")],
        }
    }

    fn roll(&mut self, sides: usize) -> usize {
        self.dice.next_u32() as usize % sides
    }

    fn person(&self) -> &Person {
        &self.fleet.remote.person
    }

    fn digest_in(&self, path: &str) -> String {
        let text = self.fleet.remote.read(path);
        let start = text.find("sha256:").unwrap();
        text[start..start + "sha256:".len() + 64].into()
    }

    /// Makes a pass, which must not bring back what a person has rolled back.
    fn pass(&mut self) {
        let ran = self.fleet.once();
        let running = self.digest_in(&self.running_file);
        let is_back = self.rolled_back.contains(&running);
        assert!(
            !is_back,
            "a rollback was undone: {:?}\n{}",
            self.story,
            ran.text()
        );
    }

    /// Pushes a new image, which must reach production in one pass.
    fn build(&mut self) {
        self.story.push("build".into());
        let content = format!("build {}", self.builds.len());
        let digest = self.fleet.registry.push("acme/app", "stable", &content);
        self.builds.push(digest.clone());
        self.pass();
        let running = self.digest_in(&self.running_file);
        assert_eq!(running, digest, "a new image was held: {:?}", self.story);
    }

    fn build_and_roll_back(&mut self, way: Rollback) {
        let good = self.digest_in(&self.running_file);
        self.build();
        let bad = self.digest_in(&self.running_file);
        self.story.push(format!("{way:?}"));
        self.person().checkout("main");
        match way {
            Rollback::Revert => self.person().revert_tip(),
            Rollback::BehindMerge => self.revert_behind_merge(),
            Rollback::ForcedPush => {
                drop(self.person().git(&["push", "-qf", "origin", "HEAD~:main"]))
            }
            Rollback::InOverlay if self.running_file != OVERLAY => {
                let entry = format!("{{name: ghcr.io/acme/app, newTag: stable, digest: '{good}'}}");
                let text = format!("resources: [../base]\nimages: [{entry}]\n");
                self.person().commit(&[(OVERLAY, &text)]);
                self.running_file = OVERLAY.into();
            }
            Rollback::ByHand | Rollback::InOverlay => {
                let text = self.fleet.remote.read(&self.running_file);
                self.person()
                    .commit(&[(&self.running_file, &text.replace(&bad, &good))]);
            }
        }
        self.rolled_back.insert(bad);
    }

    fn revert_behind_merge(&self) {
        let colleague = Person::new(&self.fleet.world, &self.fleet.remote.url);
        colleague.checkout("main");
        colleague.git(&["reset", "-q", "--hard", "HEAD~"]);
        write_files(&colleague.work, &[("notes.txt", &self.story.join("\n"))]);
        colleague.git(&["add", "-A"]);
        colleague.git(&["commit", "-q", "-m", "Add notes"]);
        self.person().revert_tip();
        colleague.git(&["pull", "-q", "--no-rebase", "--no-edit", "origin", "main"]);
        colleague.git(&["push", "-q", "origin", "HEAD:main"]);
    }

    /// Moves the base's manifest into another file, which is there already.
    fn move_manifest(&mut self) {
        self.story.push("move".into());
        let name = format!("all-{}.yaml", self.story.len());
        let path = format!("base/{name}");
        let service = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n";
        let joined = format!("{service}---\n{}", self.fleet.remote.read(&self.manifest));
        self.person().commit(&[(&path, service)]);
        self.person().git(&["rm", "-q", &self.manifest]);
        let listing = format!("resources: [{name}]\n");
        write_files(
            &self.person().work,
            &[(&path, &joined), ("base/kustomization.yaml", &listing)],
        );
        self.person().git(&["add", "-A"]);
        self.person().push_staged("main");
        if self.running_file == self.manifest {
            self.running_file.clone_from(&path);
        }
        self.manifest = path;
    }

    /// A stale mirror answers with an earlier build.
    fn answer_stale(&mut self) {
        let position = self.roll(self.builds.len());
        self.story.push(format!("stale answer {position}"));
        self.fleet
            .registry
            .tag("acme/app", "stable", &self.builds[position]);
    }

    /// A person types another tag beside the old digest, and must get that tag's image at once.
    fn edit_tag_alone(&mut self) {
        self.story.push("tag edit".into());
        let tag = format!("1.{}", self.story.len());
        let wanted = self.fleet.registry.push("acme/api", &tag, &tag);
        let typed = format!("ghcr.io/acme/api:{tag}@{}", self.digest_in(API));
        self.person().commit(&[(API, &deployment(&typed))]);
        self.pass();
        assert_eq!(
            self.digest_in(API),
            wanted,
            "an edited tag deployed nothing: {:?}",
            self.story
        );
    }

    fn take_random_step(&mut self) {
        match self.roll(7) {
            0..=2 => {
                let way = ROLLBACKS[self.roll(ROLLBACKS.len())];
                self.build_and_roll_back(way);
            }
            3 => self.move_manifest(),
            4 | 5 => self.answer_stale(),
            _ => self.edit_tag_alone(),
        }
    }
}

/// Each way of rolling back opens one history, so that none is left to chance.
fn live(seed: u8, opening: Rollback) {
    let mut history = History::new(seed);
    history.build_and_roll_back(opening);
    history.pass();
    for _ in 0..STEPS {
        history.take_random_step();
        history.pass();
    }
    history.build();
}

#[test]
fn people_win_after_a_revert() {
    live(1, Rollback::Revert);
}

#[test]
fn people_win_after_an_edit_by_hand() {
    live(2, Rollback::ByHand);
}

#[test]
fn people_win_after_a_merge() {
    live(3, Rollback::BehindMerge);
}

#[test]
fn people_win_after_a_forced_push() {
    live(4, Rollback::ForcedPush);
}

#[test]
fn people_win_after_an_overlay() {
    live(5, Rollback::InOverlay);
}
