//! The scenes that are about memory more than about time.

use serde_json::json;

use super::borrow_files;
use crate::support::dense_yaml::{self, MAX_FILE_BYTES};
use crate::support::fake_registry::Reply;
use crate::support::fleet::Fleet;
use crate::support::world::deployment;

#[test]
#[ignore = "a benchmark"]
fn very_many_files() {
    let fleet = Fleet::of_size(100_000);
    let size = "100,000 files, 20,000 images";
    fleet.measure(&format!("{size}: first pin"), "100000 updated");
    fleet.measure(&format!("{size}: nothing new"), "100000 current");
}

#[test]
#[ignore = "a benchmark"]
fn many_long_tag_lists() {
    let mut tags = vec!["1.0.0".to_owned(), "1.1.0".to_owned()];
    for number in 0..20_000_u32 {
        let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &number.to_le_bytes());
        tags.push(format!("sha-{}", &hex::encode(hash)[..40]));
    }
    let listing = json!({"tags": tags});
    for image_count in [20, 200] {
        let mut files = Vec::new();
        for n in 0..image_count {
            let manifest = deployment(&format!("ghcr.io/acme/app-{n}:1.0.0"));
            files.push((format!("{n}.yaml"), manifest));
        }
        let mut fleet = Fleet::new(&borrow_files(&files));
        let listing = listing.clone();
        fleet
            .registry
            .meddle_with("tags", move |_, _| Reply::json(200, &listing));
        fleet.settings["policies"] = json!([{"name": "newest", "tags": {"bump": "minor"}}]);
        fleet.measure(
            &format!("{image_count} images with 20,000 commit tags each: a bump"),
            &format!("{image_count} updated"),
        );
    }
}

#[test]
#[ignore = "a benchmark"]
fn dense_files() {
    for (shape, text) in dense_yaml::every_shape(MAX_FILE_BYTES - 1024) {
        let fleet = Fleet::new(&[("dense.yaml", &text)]);
        let label = format!("One file of 16 MiB, with {shape}: first pin");
        fleet.measure(&label, "1 updated");
    }
}
