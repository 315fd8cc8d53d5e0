//! Tests that a pass goes no faster than it should, and that one thing holds up no other.

mod logins;
mod platforms;
mod refusals;
mod returns;

use serde_json::json;

use crate::support::fleet::Fleet;
use crate::support::world::deployment;

/// A fleet with a pinned `acme/NAME:1` in each file, and a new digest for every image.
fn with_updates(names_by_path: &[(&str, &str)]) -> Fleet {
    let manifest = |name| deployment(&format!("acme/{name}:1"));
    let texts: Vec<_> = names_by_path
        .iter()
        .map(|(_, name)| manifest(name))
        .collect();
    let paths = names_by_path.iter().map(|(path, _)| *path);
    let files: Vec<_> = paths.zip(texts.iter().map(String::as_str)).collect();
    let fleet = Fleet::new(&files);
    fleet.once().exits(0);
    for (_, name) in names_by_path {
        fleet.registry.push(&format!("acme/{name}"), "1", "new");
    }
    fleet
}

#[test]
fn max_changes_serves_the_image_that_was_served_longest_ago() {
    let mut fleet = with_updates(&[("a.yaml", "a"), ("b.yaml", "b"), ("c.yaml", "c")]);
    fleet.repository()["maxChanges"] = json!(1);
    for pass in 0..5 {
        for name in ["acme/a", "acme/b", "acme/c"] {
            fleet.registry.push(name, "1", &pass.to_string());
        }
        let mut expected = ["held"; 3];
        expected[pass % 3] = "update";
        assert_eq!(fleet.once().exits(0).outcomes(), expected, "pass {pass}");
    }
}
