//! Reads Kustomize's `replacements`, which hold no sites but record cross-file facts.
//!
//! A replacement with `delimiter: ":"` cuts an image in two, to copy or set its tag. A digest has a
//! colon too and would spoil that part, so the survey must know which images are cut.

use super::Reader;
use crate::scan::cross_file::CrossFileFact;
use crate::scan::findings::Findings;
use crate::scan::paths;
use crate::scan::source::Source;
use crate::scan::value::clipped;
use crate::text::yaml::Node;

pub const READER: Reader = Reader {
    wants: paths::is_yaml,
    read,
};

fn read(source: &Source, findings: &mut Findings) {
    let may_cut_image = source.mentions_key("delimiter")
        && source.mentions("fieldPath")
        && source.mentions(".image");
    if !may_cut_image {
        return;
    }
    // A kustomization lists its replacements, or names a file that holds a list or a single one.
    for root in source.roots() {
        let list = root.get("replacements").unwrap_or(root);
        for replacement in findings.unvisited_items(Some(list), "replacements") {
            read_replacement(replacement, findings);
        }
        read_replacement(root, findings);
    }
}

fn read_replacement(replacement: Node, findings: &mut Findings) {
    if let Some(source) = replacement.get("source")
        && cuts_at_colon(source)
        && source.get("fieldPath").is_some_and(is_path_of_image)
    {
        findings.facts.push(fact_for(source));
    }
    for target in findings.unvisited_items(replacement.get("targets"), "targets") {
        if !cuts_at_colon(target) {
            continue;
        }
        let field_paths = findings.unvisited_items(target.get("fieldPaths"), "field paths");
        if field_paths.into_iter().any(is_path_of_image)
            && let Some(selector) = target.get("select")
        {
            findings.facts.push(fact_for(selector));
        }
    }
}

fn cuts_at_colon(source_or_target: Node) -> bool {
    source_or_target.text_at(&["options", "delimiter"]) == Some(":")
}

fn is_path_of_image(field_path: Node) -> bool {
    let text = field_path.text();
    text.is_some_and(|path| path.ends_with(".image"))
}

/// The fact that the images of the objects that `selector` selects are cut.
fn fact_for(selector: Node) -> CrossFileFact {
    CrossFileFact::Cuts {
        kind: literal_or_empty(selector, "kind").into(),
        name: literal_or_empty(selector, "name").into(),
    }
}

/// A pattern may select anything, so it counts as if the key were not set.
fn literal_or_empty<'d>(selector: Node<'d>, key: &str) -> &'d str {
    let text = selector.text_at(&[key]).map_or("", clipped);
    let is_pattern = text.contains(['*', '+', '|', '[', '^', '$']);
    if is_pattern { "" } else { text }
}
