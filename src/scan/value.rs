//! Judges the text of a value: whether it is a reference, is to be skipped, or is malformed.
//!
//! The reasons that several formats give for a skip are here too, and so is the bound on how much
//! of a value is looked at.

use super::placeholder::is_templated;
use super::{Subject, paths};
use crate::image::{Digest, Reference};
use crate::text::yaml::Node;

pub const ESCAPED: &str =
    "its tag or digest is escaped or split across lines; write it out on one line";
pub const NEVER_PULLED: &str =
    "`imagePullPolicy: Never` runs an image on the node, not one from a registry";
pub const TAGLESS_DIGEST: &str = "it has a digest but no tag to follow; write name:tag@digest";
pub const TEMPLATED: &str = "it holds a template or variable; pin the value where it is set";

/// The keys beside an image that say when it is pulled.
pub const PULL_POLICY_KEYS: [&str; 2] = ["imagePullPolicy", "pullPolicy"];

/// No reference is longer. This also bounds the text that reports and cached scans hold.
const MAX_VALUE_BYTES: usize = 1024;
/// Enough for the longest tag and the longest digest.
const ROOM_FOR_PIN: usize = 300;
/// A longer name could pass [`MAX_VALUE_BYTES`] once it is pinned.
const MAX_NAME_BYTES: usize = MAX_VALUE_BYTES - ROOM_FOR_PIN;

/// The start of `text`: no more of it than a reference can fill.
pub fn clipped(text: &str) -> &str {
    let end = text.floor_char_boundary(MAX_VALUE_BYTES);
    text.get(..end).unwrap_or(text)
}

/// The start of `text`, without the white space that YAML knows at its ends. Any other, such as a
/// no-break space, is a part of the value.
pub fn trimmed(text: &str) -> &str {
    clipped(text).trim_matches([' ', '\t', '\r', '\n'])
}

/// A copy of the [`trimmed`] start of `text`, for a scan to keep or a report to show.
pub fn excerpt(text: &str) -> String {
    trimmed(text).to_owned()
}

/// The part of a value that a report quotes. Its later lines may hold other sites, and an edit to
/// those must not change this site's text.
pub fn first_line(node: Node<'_>) -> &str {
    let mut lines = clipped(node.source()).split(['\n', '\r']);
    lines.next().unwrap_or_default()
}

/// All of `text` up to its first `@`.
pub fn without_digest(text: &str) -> &str {
    text.split_once('@').map_or(text, |(before, _)| before)
}

/// Judges `text`, which stands where `name[:tag][@digest]` belongs.
pub fn subject_of(text: &str) -> Subject {
    if text.len() > MAX_VALUE_BYTES && !is_templated(clipped(text)) {
        return too_long(text);
    }
    let value = trimmed(text);
    if value.is_empty() {
        return no_image();
    }
    if is_templated(value) {
        return skipped(value, TEMPLATED);
    }
    if value.starts_with("ko://") {
        return skipped(value, "ko builds this image, and writes its digest");
    }
    match value.parse::<Reference>() {
        Ok(image) if image.typed_name().len() > MAX_NAME_BYTES => too_long(text),
        Ok(image) if image.tag().is_none() && image.digest().is_some() => {
            Subject::Image(image).skipped(TAGLESS_DIGEST)
        }
        Ok(image) => Subject::Image(image),
        Err(error) => Subject::Malformed {
            text: value.into(),
            reason: error.to_string(),
        },
    }
}

/// Judges a name that has no tag, and whose digest stands in a field of its own. The name may be a
/// pattern, or empty.
pub fn subject_of_tagless_digest(name: &str, digest: &str) -> Subject {
    let text = format!("{name}@{digest}");
    match digest.parse::<Digest>() {
        Ok(_) => subject_of(&text).skipped_unless_docker_none(TAGLESS_DIGEST),
        Err(_) if is_templated(digest) || is_templated(name) => skipped(&text, TEMPLATED),
        Err(error) => Subject::Malformed {
            text: excerpt(&text),
            reason: error.to_string(),
        },
    }
}

/// The subject for text that is skipped without being read as a reference.
pub fn skipped(text: &str, reason: &str) -> Subject {
    Subject::Skipped {
        text: excerpt(text),
        image: None,
        reason: reason.into(),
    }
}

/// The subject of an empty value.
pub fn no_image() -> Subject {
    skipped("", "no image is named here")
}

fn too_long(text: &str) -> Subject {
    Subject::Malformed {
        text: excerpt(text),
        reason: "this is far too long for an image reference".into(),
    }
}

/// Whether this is the name of a picture file, which is the other thing that people call an image.
pub fn is_picture(text: &str) -> bool {
    paths::has_any_extension(text, "gif ico jpeg jpg png svg webp")
}

/// Whether the image that this map names must be on the node already.
pub fn is_never_pulled(map: Node) -> bool {
    PULL_POLICY_KEYS
        .iter()
        .any(|key| map.text_at(&[key]) == Some("Never"))
}
