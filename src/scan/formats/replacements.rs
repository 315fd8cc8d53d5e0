//! Kustomize's `replacements`. They hold no site, but may cut an image in two where a digest would spoil a part.

use super::Reader;
use crate::scan::clue::Clue;
use crate::scan::findings::Findings;
use crate::scan::source::{self, Source};
use crate::scan::value::clipped;
use crate::text::yaml::Node;

pub const READER: Reader = Reader {
    wants: source::is_yaml,
    read,
};

fn read(source: &Source, findings: &mut Findings) {
    if !(source.mentions_key("delimiter")
        && source.mentions("fieldPath")
        && source.mentions(".image"))
    {
        return;
    }
    // A kustomization lists them, or names a file that holds one or a list.
    for root in source.roots() {
        let listed = findings.new_items(root.get("replacements").or(Some(root)), "replacements");
        listed
            .into_iter()
            .chain([root])
            .for_each(|replacement| read_one(replacement, findings));
    }
}

fn read_one(replacement: Node, findings: &mut Findings) {
    let is_image = |path: Node| path.text().is_some_and(|path| path.ends_with(".image"));
    let is_cut = |part: &Node| part.text_at(&["options", "delimiter"]) == Some(":");
    let source = replacement
        .get("source")
        .filter(is_cut)
        .filter(|it| it.get("fieldPath").is_some_and(is_image));
    findings.clues.extend(source.map(cut));
    for target in findings
        .new_items(replacement.get("targets"), "targets")
        .into_iter()
        .filter(is_cut)
    {
        if findings
            .new_items(target.get("fieldPaths"), "field paths")
            .into_iter()
            .any(is_image)
        {
            findings.clues.extend(target.get("select").map(cut));
        }
    }
}

fn cut(selector: Node) -> Clue {
    // A pattern may select anything.
    let literal = |key| {
        selector
            .text_at(&[key])
            .map(clipped)
            .filter(|it| !it.contains(['*', '+', '|', '[', '^', '$']))
    };
    Clue::Cuts {
        kind: literal("kind").unwrap_or_default().into(),
        name: literal("name").unwrap_or_default().into(),
    }
}
