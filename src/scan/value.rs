//! Reads a value that stands where a whole reference belongs.

use super::findings::Finding;
use super::slot::Slot;
use super::yaml::Node;
use super::{Format, Subject};
use crate::image::Reference;

/// Longer than any reference, and a bound on what reports and cached scans hold.
const LONGEST: usize = 1024;

/// The start of `text`, for a report.
pub fn shown(text: &str) -> String {
    clipped(text).trim().to_owned()
}

/// No more of `text` than a name or a reference can fill.
pub fn clipped(text: &str) -> &str {
    text.get(..text.floor_char_boundary(LONGEST)).unwrap_or(text)
}

/// What `text` is, as a reference.
pub fn subject_of(text: &str) -> Subject {
    if text.len() > LONGEST && !is_templated(clipped(text)) {
        return Subject::Malformed { text: shown(text), reason: "this is far too long for an image reference".into() };
    }
    let text = clipped(text).trim();
    if text.is_empty() {
        return skipped(text, "no image is named here");
    }
    if is_templated(text) {
        return skipped(text, TEMPLATED);
    }
    match text.parse::<Reference>() {
        Ok(image) if image.tag().is_none() && image.digest().is_some() => {
            Subject::Image(image).skipped("it has a digest but no tag to follow; write name:tag@digest")
        }
        Ok(image) => Subject::Image(image),
        Err(error) => Subject::Malformed { text: text.into(), reason: error.to_string() },
    }
}

/// The finding for a YAML value that holds `name[:tag][@digest]`. A list or a map is none.
pub fn whole_reference(format: Format, node: Node) -> Option<Finding> {
    let subject = match node.text() {
        _ if node.is_computed() => skipped(clipped(node.source()).lines().next().unwrap_or_default(), TEMPLATED),
        Some(_) if node.is_null() => subject_of(""),
        Some(text) => subject_of(text),
        None => return None,
    };
    let mut finding = Finding::new(format, node.offset(), subject);
    if let Subject::Image(image) = &finding.subject {
        match slot_after_name(node, image) {
            Some(slot) => finding.write_to(node, slot),
            None => finding.skip("its tag or digest is escaped or split across lines; write it out on one line"),
        }
    }
    Some(finding)
}

fn slot_after_name(node: Node, image: &Reference) -> Option<Slot> {
    let text = node.text()?;
    let name_start = text.len() - text.trim_start().len();
    node.source_map()?.locate(name_start + image.typed_name().len()..text.trim_end().len()).map(Slot::after_name)
}

const TEMPLATED: &str = "it holds a template or variable; pin the value where it is set";

fn skipped(text: &str, reason: &str) -> Subject {
    Subject::Skipped { text: shown(text), image: None, reason: reason.into() }
}

fn is_templated(text: &str) -> bool {
    let encloses = |open, close| text.split_once(open).is_some_and(|(_, rest): (_, &str)| rest.contains(close));
    // Docker prints `<none>` for an image that has no name. That is a fault, not a placeholder.
    !text.contains("<none>")
        && (text.contains('$')
            || [("{", "}"), ("<", ">"), ("((", "))"), ("[[", "]]"), ("%", "%")]
                .into_iter()
                .any(|(a, b)| encloses(a, b))
            || text.contains("{{")
            || has_capital_placeholder(text))
}

/// `IMAGE_NAME`, `gcr.io/PROJECT_ID/app` or `app:__TAG__`, which a pipeline fills in with `sed` or `kustomize edit`.
fn has_capital_placeholder(text: &str) -> bool {
    let is_capitals = |word: &str| {
        word.bytes().filter(u8::is_ascii_uppercase).count() > 1
            && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || b"_-".contains(&byte))
    };
    let is_fenced = |word: &str| word.starts_with("__") && word.ends_with("__") && word.len() > 4;
    // A tag may be in capitals, so only the name's parts count.
    let mut name_parts = text.split('/').filter_map(|part| part.split([':', '@']).next());
    name_parts.any(is_capitals) || text.split(['/', ':']).any(is_fenced)
}
