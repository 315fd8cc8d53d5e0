//! Skaffold's config holds no sites, but it replaces the names of the images that it builds.

use super::Reader;
use crate::scan::clue::Clue;
use crate::scan::findings::Findings;
use crate::scan::source::{self, Source};
use crate::scan::value;
use crate::text::yaml::Node;

pub const READER: Reader = Reader {
    wants: source::is_yaml,
    read,
};

pub fn is_skaffold_file(path: &str) -> bool {
    source::yaml_stem(path).is_some_and(|stem| stem.starts_with("skaffold"))
}

fn read(source: &Source, findings: &mut Findings) {
    let by_name = is_skaffold_file(source.path);
    if !by_name && !source.mentions("skaffold/v") {
        return;
    }
    if by_name && !source.parses() {
        findings.clues.push(Clue::Unreadable);
    }
    for root in source
        .roots()
        .filter(|root| by_name || super::objects::group(*root) == "skaffold")
    {
        for profile in [root]
            .into_iter()
            .chain(findings.new_items(root.get("profiles"), "profiles"))
        {
            let artifacts = findings.new_items(profile.at(&["build", "artifacts"]), "artifacts");
            let patches = findings.new_items(profile.get("patches"), "profile patches");
            let images = artifacts
                .into_iter()
                .filter_map(|artifact| artifact.text_at(&["image"]));
            let images = images.chain(patches.into_iter().filter_map(patched_image));
            findings.clues.extend(images.map(|name| Clue::Replaces {
                name: value::shown(name),
                keeps_tag: false,
            }));
        }
    }
}

fn patched_image(patch: Node<'_>) -> Option<&str> {
    let path = patch
        .text_at(&["path"])
        .filter(|path| path.starts_with("/build/artifacts"))?;
    patch.text_at(if path.ends_with("/image") {
        &["value"]
    } else {
        &["value", "image"]
    })
}
