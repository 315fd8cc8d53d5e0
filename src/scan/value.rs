//! Reads a value that stands where a whole reference belongs.

use super::Subject;
use super::findings::Finding;
use super::site::Place;
use super::source::has_any_extension;
use crate::config::Format;
use crate::image::{Digest, Reference};
use crate::text::Slot;
use crate::text::yaml::Node;

/// Longer than any reference, and a bound on what reports and cached scans hold.
const LONGEST: usize = 1024;
/// This leaves room for the longest tag and digest.
const LONGEST_NAME: usize = LONGEST - 300;

/// The start of `text`, for a report.
pub fn shown(text: &str) -> String {
    trimmed(text).to_owned()
}

/// The start of `text`, without the blanks that YAML knows. Any other, such as a no-break space, is a part of the value.
pub fn trimmed(text: &str) -> &str {
    clipped(text).trim_matches([' ', '\t', '\r', '\n'])
}

/// No more of `text` than a name or a reference can fill.
pub fn clipped(text: &str) -> &str {
    text.get(..text.floor_char_boundary(LONGEST))
        .unwrap_or(text)
}

/// What `text` is, as a reference.
pub fn subject_of(text: &str) -> Subject {
    let too_long = || Subject::Malformed {
        text: shown(text),
        reason: "this is far too long for an image reference".into(),
    };
    if text.len() > LONGEST && !is_templated(clipped(text)) {
        return too_long();
    }
    let text = trimmed(text);
    if text.is_empty() {
        return skipped(text, "no image is named here");
    }
    if is_templated(text) {
        return skipped(text, TEMPLATED);
    }
    if text.starts_with("ko://") {
        return skipped(text, "ko builds this image, and writes its digest");
    }
    match text.parse::<Reference>() {
        Ok(image) if image.typed_name().len() > LONGEST_NAME => too_long(),
        Ok(image) if image.tag().is_none() && image.digest().is_some() => {
            Subject::Image(image).skipped(TAGLESS_DIGEST)
        }
        Ok(image) => Subject::Image(image),
        Err(error) => Subject::Malformed {
            text: text.into(),
            reason: error.to_string(),
        },
    }
}

/// What a name with no tag is, whose digest stands in a field of its own. The name may be a pattern, or missing.
pub fn digest_alone(name: &str, digest: &str) -> Subject {
    let text = format!("{name}@{digest}");
    match digest.parse::<Digest>() {
        Ok(_) => subject_of(&text).skipped_unless_none(TAGLESS_DIGEST),
        Err(_) if is_templated(digest) || is_templated(name) => skipped(&text, TEMPLATED),
        Err(error) => Subject::Malformed {
            text: shown(&text),
            reason: error.to_string(),
        },
    }
}

/// The finding for a YAML value that holds `name[:tag][@digest]`. A list or a map is none.
pub fn whole_reference(format: Format, node: Node) -> Option<Finding> {
    match node.text() {
        _ if node.is_computed() => Some(computed(format, node)),
        Some(_) if node.is_null() => Some(Finding::new(format, node.offset(), subject_of(""))),
        Some(_) => reference_from(format, node, 0),
        None => None,
    }
}

/// The same, for the value of `key`, so that a marker may follow the key too.
pub fn reference_under(format: Format, map: Node, key: &str) -> Option<Finding> {
    let (key, value) = map.entry(key)?;
    whole_reference(format, value).map(|finding| finding.also_at(key))
}

/// The finding for a reference that fills a scalar from `start` on.
pub fn reference_from(format: Format, node: Node, start: usize) -> Option<Finding> {
    let text = node.text()?.get(start..)?;
    let mut finding = Finding::new(format, node.offset(), subject_of(text)).also_at(node);
    if let Subject::Image(image) = &finding.subject {
        let name_end = start + text.len() - text.trim_start().len() + image.typed_name().len();
        match node.locate(name_end..start + text.trim_end().len()) {
            Some(span) => finding.place = Place::Whole(Slot::after_name(span)),
            None => finding.skip(ESCAPED),
        }
        finding.writes(node);
    }
    Some(finding)
}

/// The finding for a reference that is written, with no escapes, at `offset` in the file.
pub fn reference_in_text(format: Format, offset: usize, text: &str) -> Finding {
    let mut finding = Finding::new(format, offset, subject_of(text));
    if let Subject::Image(image) = &finding.subject {
        finding.place = Place::Whole(Slot::after_name(
            offset + image.typed_name().len()..offset + text.len(),
        ));
    }
    finding
}

/// The finding for a value whose key only suggests an image, so that it counts only with a tag or digest.
pub fn tagged_reference(format: Format, node: Node) -> Option<Finding> {
    let text = trimmed(node.text().unwrap_or_default());
    if text.contains("://") || text.starts_with("data:") || is_picture(text) || node.is_null() {
        return None;
    }
    let finding = whole_reference(format, node)?;
    let counts = match &finding.subject {
        Subject::Image(image) => image.tag().is_some(),
        Subject::Skipped { .. } => node.is_computed() || !text.is_empty(),
        Subject::Malformed { .. } => {
            // With more, it names a machine image, as in `Canonical:UbuntuServer:18.04-LTS:latest`.
            let colons = text.split('@').next().unwrap_or(text).matches(':').count();
            text.contains("<none>")
                || (text.contains(':') && colons < 3 && !text.contains([' ', '\n', '*', '\\', '|']))
        }
    };
    counts.then_some(finding)
}

/// The finding for a value that another program supplies.
pub fn computed(format: Format, node: Node) -> Finding {
    Finding::new(format, node.offset(), skipped(first_line(node), TEMPLATED))
}

/// What a report quotes of a value. Its later lines may hold other sites, whose edits must not change this one.
pub fn first_line(node: Node<'_>) -> &str {
    clipped(node.source())
        .split(['\n', '\r'])
        .next()
        .unwrap_or_default()
}

/// Whether this is the name of a picture file, which is the other thing that people call an image.
pub fn is_picture(text: &str) -> bool {
    has_any_extension(text, "gif ico jpeg jpg png svg webp")
}

pub const PULL_POLICIES: [&str; 2] = ["imagePullPolicy", "pullPolicy"];

/// Whether the image that this map names must be on the node already.
pub fn is_never_pulled(map: Node) -> bool {
    PULL_POLICIES
        .iter()
        .any(|key| map.text_at(&[key]) == Some("Never"))
}

pub const ESCAPED: &str =
    "its tag or digest is escaped or split across lines; write it out on one line";
pub const NEVER_PULLED: &str =
    "`imagePullPolicy: Never` runs an image on the node, not one from a registry";
pub const TAGLESS_DIGEST: &str = "it has a digest but no tag to follow; write name:tag@digest";
pub const TEMPLATED: &str = "it holds a template or variable; pin the value where it is set";

pub fn skipped(text: &str, reason: &str) -> Subject {
    Subject::Skipped {
        text: shown(text),
        image: None,
        reason: reason.into(),
    }
}

pub fn is_templated(text: &str) -> bool {
    let encloses = |open, close| {
        text.split_once(open)
            .is_some_and(|(_, rest): (_, &str)| rest.contains(close))
    };
    // Docker prints `<none>` for an image that has no name. That is a fault, not a placeholder.
    !text.contains("<none>")
        && (text.contains('$')
            || [
                ("{", "}"),
                ("<", ">"),
                ("((", "))"),
                ("[[", "]]"),
                ("%", "%"),
            ]
            .into_iter()
            .any(|(a, b)| encloses(a, b))
            || text.contains("{{")
            || has_capital_placeholder(text))
}

/// `IMAGE_NAME`, `gcr.io/PROJECT_ID/app` or `app:__TAG__`, which a pipeline fills in with `sed` or `kustomize edit`.
fn has_capital_placeholder(text: &str) -> bool {
    let is_capitals = |word: &str| {
        word.bytes().filter(u8::is_ascii_uppercase).count() > 1
            && word.bytes().all(|byte| {
                byte.is_ascii_uppercase() || byte.is_ascii_digit() || b"_-".contains(&byte)
            })
    };
    let is_fenced = |word: &str| word.starts_with("__") && word.ends_with("__") && word.len() > 4;
    // A tag may be in capitals, so only the name's parts count.
    let mut name_parts = text
        .split('/')
        .filter_map(|part| part.split([':', '@']).next());
    // `ghcr.io/ACME/app` is a mistake, not a placeholder.
    let stands_for = [
        "IMAGE",
        "NAMESPACE",
        "PLACEHOLDER",
        "PROJECT",
        "REGISTRY",
        "REPLACE",
        "REPO",
        "USER",
        "YOUR",
    ];
    let is_vague = |word: &str| {
        word == text || word.contains('_') || stands_for.iter().any(|what| word.contains(what))
    };
    name_parts.any(|word| is_capitals(word) && is_vague(word))
        || text.split(['/', ':']).any(is_fenced)
}
