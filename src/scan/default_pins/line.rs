//! Reads one marked line by itself, and tells whether it still is what its marker says.

use std::ops::Range;
use std::sync::Arc;

use super::comment::MarkedLine;
use super::pin::Spans;
use super::spelling;
use crate::image::{Digest, Name, Pin, Reference};
use crate::scan::split::Form;
use crate::text::yaml::{self, Node};

/// What a marked line is.
pub enum Meaning {
    /// `key:`, or `- key:` if it starts an item.
    Holder {
        starts_item: bool,
    },
    Pin(Box<PinLine>),
    /// A person has edited the line, so it is theirs now.
    Edited,
}

/// A pin that agrees with its marker.
pub struct PinLine {
    /// The marker's image, with the line's digest.
    pub image: Reference,
    pub kind: Kind,
    pub chart_version: Option<Arc<str>>,
    pub spans: Spans,
}

/// The three ways in which a pin is written.
#[derive(PartialEq, Eq)]
pub enum Kind {
    /// `key: VALUE`
    Value,
    /// `- {name: NAME, value: VALUE}`, with that name.
    Parameter(String),
    /// `- {name: IMAGE, newTag: TAG, digest: DIGEST}`
    Selector,
}

/// The digest that a value ends with.
struct WrittenDigest<'a> {
    digest: Digest,
    form: Form,
    /// What stands before the digest and its `@`.
    before: &'a str,
    /// Where the digest stands in its line.
    span: Range<usize>,
}

/// Reads a marked line of `text`.
pub fn read(line: &MarkedLine, text: &str) -> Meaning {
    let documents = yaml::parse(line.code).unwrap_or_default();
    let [document] = documents.as_slice() else {
        return Meaning::Edited;
    };
    let root = document.root();
    let meaning = match line.image {
        Some(image) => read_pin(root, image, line, text).map(|pin| Meaning::Pin(Box::new(pin))),
        None => read_holder(root),
    };
    meaning.unwrap_or(Meaning::Edited)
}

fn read_holder(root: Node) -> Option<Meaning> {
    let item = root.item(0);
    let value = sole_value(item.unwrap_or(root))?;
    let starts_item = item.is_some();
    value
        .is_unwritten()
        .then_some(Meaning::Holder { starts_item })
}

fn read_pin(root: Node, image: &str, line: &MarkedLine, text: &str) -> Option<PinLine> {
    let image: Reference = image.parse().ok()?;
    if image.digest().is_some() || !root.is_block_collection() {
        return None;
    }
    let (kind, value) = match root.item(0) {
        Some(item) => read_item(item, &image)?,
        None => (Kind::Value, sole_value(root)?),
    };
    let written = final_digest(value)?;
    let chart_span = if kind == Kind::Selector {
        if value.text() != Some(written.digest.as_str()) {
            return None;
        }
        None
    } else {
        if !names_image(written.before, &image) {
            return None;
        }
        let span = line.chart_version.clone()?;
        spelling::check_version(&text[span.clone()]).ok()?;
        Some(span)
    };
    let pin = Pin {
        tag: image.tag_or_latest(),
        digest: written.digest,
    };
    Some(PinLine {
        image: image.pinned(&pin),
        kind,
        chart_version: chart_span.clone().map(|span| text[span].into()),
        spans: Spans {
            digest: line.span.start + written.span.start..line.span.start + written.span.end,
            form: written.form,
            chart_version: chart_span,
        },
    })
}

/// The value of a map of one entry, unless the entry has an anchor or a tag.
fn sole_value(map: Node<'_>) -> Option<Node<'_>> {
    let (_, value) = map.pairs().next()?;
    (map.is_block_collection() && has_no_anchor_or_tag(map)).then_some(value)
}

fn has_no_anchor_or_tag(map: Node) -> bool {
    let is_bare = |node: Node| !node.is_anchored() && !node.is_computed();
    is_bare(map)
        && map
            .pairs()
            .all(|(key, value)| is_bare(key) && is_bare(value))
}

/// The kind of a pin that is an item of a list, and the value that holds its digest.
fn read_item<'d>(item: Node<'d>, image: &Reference) -> Option<(Kind, Node<'d>)> {
    if !item.is_flow() || !has_no_anchor_or_tag(item) {
        return None;
    }
    let name = item.text_at(&["name"])?;
    let key_count = item.pairs().count();
    if let Some(value) = item.get("value") {
        return (key_count == 2).then(|| (Kind::Parameter(name.into()), value));
    }
    let selected: Reference = name.trim_end_matches('$').parse().ok()?;
    let tag = image.tag_or_latest();
    let agrees = key_count == 3
        && selected.typed_name() == image.typed_name()
        && selected.tag_or_latest() == tag
        && selected.digest().is_none()
        && item.text_at(&["newTag"]) == Some(tag.as_str());
    agrees.then_some((Kind::Selector, item.get("digest")?))
}

fn final_digest(value: Node<'_>) -> Option<WrittenDigest<'_>> {
    let text = value.text()?;
    let (before, spelt) = text.rsplit_once('@').unwrap_or(("", text));
    let span = value.locate(text.len() - spelt.len()..text.len())?;
    let (digest, form) = match spelt.parse() {
        Ok(digest) => (digest, Form::Whole),
        Err(_) if spelt == text => (digest_of_hex(spelt)?, Form::Hex),
        Err(_) => return None,
    };
    Some(WrittenDigest {
        digest,
        form,
        before,
        span,
    })
}

fn digest_of_hex(hex: &str) -> Option<Digest> {
    let with_algorithm = |algorithm| format!("{algorithm}:{hex}").parse().ok();
    ["sha256", "sha512"].into_iter().find_map(with_algorithm)
}

/// Whether the text before a digest is nothing, or the tag of `image`, its name, or both.
pub fn names_image(written: &str, image: &Reference) -> bool {
    let tag = image.tag_or_latest();
    match written.rsplit_once(':') {
        Some((name, written_tag)) if !written_tag.contains('/') => {
            is_end_of_name(name, image) && is_end_of_tag(written_tag, tag.as_str())
        }
        _ => {
            written.is_empty()
                || is_end_of_tag(written, tag.as_str())
                || is_end_of_name(written, image)
        }
    }
}

/// A chart may put a prefix such as `v` before the tag, but `1.4` is no part of `11.4` or `2.1.4`.
fn is_end_of_tag(written: &str, tag: &str) -> bool {
    let Some(prefix) = tag.strip_suffix(written) else {
        return false;
    };
    let cuts_number = prefix
        .trim_end_matches('.')
        .ends_with(|last: char| last.is_ascii_digit());
    !written.is_empty() && !cuts_number
}

/// A chart may put a registry before the name.
fn is_end_of_name(written: &str, image: &Reference) -> bool {
    match image.typed_name().strip_suffix(written) {
        Some(prefix) => prefix.is_empty() || prefix.ends_with('/'),
        None => written
            .parse::<Name>()
            .is_ok_and(|name| name == *image.name()),
    }
}
