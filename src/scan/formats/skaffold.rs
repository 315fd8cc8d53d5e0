//! Reads Skaffold's config, which holds no sites but records cross-file facts.
//!
//! Skaffold replaces the name of each image that it builds wherever a manifest has it, so such a
//! name is not what runs.

use super::{Reader, objects};
use crate::scan::cross_file::CrossFileFact;
use crate::scan::findings::Findings;
use crate::scan::source::Source;
use crate::scan::{paths, value};
use crate::text::yaml::Node;

pub const READER: Reader = Reader {
    wants: paths::is_yaml,
    read,
};

pub fn is_skaffold_file(path: &str) -> bool {
    paths::yaml_stem(path).is_some_and(|stem| stem.starts_with("skaffold"))
}

fn read(source: &Source, findings: &mut Findings) {
    let has_skaffold_name = is_skaffold_file(source.path);
    if !has_skaffold_name && !source.mentions("skaffold/v") {
        return;
    }
    if has_skaffold_name && !source.parses() {
        findings.facts.push(CrossFileFact::Unreadable);
    }
    for root in source.roots() {
        if !has_skaffold_name && objects::group(root) != "skaffold" {
            continue;
        }
        let profiles = findings.unvisited_items(root.get("profiles"), "profiles");
        read_built_images(root, findings);
        for profile in profiles {
            read_built_images(profile, findings);
        }
    }
}

/// Leaves a fact for each image that a config, or one of its profiles, builds.
fn read_built_images(config: Node, findings: &mut Findings) {
    for artifact in findings.unvisited_items(config.at(&["build", "artifacts"]), "artifacts") {
        if let Some(name) = artifact.text_at(&["image"]) {
            findings.facts.push(fact_for(name));
        }
    }
    for patch in findings.unvisited_items(config.get("patches"), "profile patches") {
        if let Some(name) = patched_image(patch) {
            findings.facts.push(fact_for(name));
        }
    }
}

/// The image name that a profile's JSON patch gives to an artifact.
fn patched_image(patch: Node<'_>) -> Option<&str> {
    let path = patch.text_at(&["path"])?;
    if !path.starts_with("/build/artifacts") {
        return None;
    }
    if path.ends_with("/image") {
        patch.text_at(&["value"])
    } else {
        patch.text_at(&["value", "image"])
    }
}

fn fact_for(name: &str) -> CrossFileFact {
    CrossFileFact::Replaces {
        name: value::excerpt(name),
    }
}
