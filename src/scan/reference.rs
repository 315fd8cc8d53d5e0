//! Makes the finding for a whole reference: one value that holds `name[:tag][@digest]`.
//!
//! A format calls one of these functions once it knows where an image stands. For a tag that is
//! written apart from its name, see `split`.

use super::finding::Finding;
use super::site::WriteTarget;
use super::{Subject, placeholder, value};
use crate::config::Format;
use crate::text::Slot;
use crate::text::yaml::Node;

/// A reference has a colon after its host and one before its tag. A value with more names a machine
/// image, as `Canonical:UbuntuServer:18.04-LTS:latest` does.
const MAX_COLONS: usize = 2;

/// The finding for the value of `key` in `map`. A marker may follow the key or the value. `None` if
/// the key is missing, or holds a list or a map.
pub fn under_key(format: Format, map: Node, key: &str) -> Option<Finding> {
    let (key, value) = map.entry(key)?;
    let mut finding = in_node(format, value)?;
    finding.accept_marker_at(key);
    Some(finding)
}

/// The finding for a YAML value. `None` for a list or a map.
pub fn in_node(format: Format, node: Node) -> Option<Finding> {
    if node.is_computed() {
        return Some(computed(format, node));
    }
    if node.text().is_some() && node.is_null() {
        return Some(Finding::new(format, node.offset(), value::no_image()));
    }
    in_scalar_from(format, node, 0)
}

/// The finding for a reference that fills a scalar from the byte `start` of its value on.
pub fn in_scalar_from(format: Format, scalar: Node, start: usize) -> Option<Finding> {
    let text = scalar.text()?.get(start..)?;
    let mut finding = Finding::new(format, scalar.offset(), value::subject_of(text));
    finding.accept_marker_at(scalar);
    if let Subject::Image(image) = &finding.subject {
        let name_start = start + text.len() - text.trim_start().len();
        let name_end = name_start + image.typed_name().len();
        let end = start + text.trim_end().len();
        match scalar.locate(name_end..end) {
            Some(span) => finding.place = WriteTarget::WholeReference(Slot::after_name(span)),
            None => finding.skip(value::ESCAPED),
        }
        finding.note_write_to(scalar);
    }
    Some(finding)
}

/// The finding for a reference that is written, with no escapes, at `offset` in the file.
pub fn in_text(format: Format, offset: usize, text: &str) -> Finding {
    let mut finding = Finding::new(format, offset, value::subject_of(text));
    if let Subject::Image(image) = &finding.subject {
        let name_end = offset + image.typed_name().len();
        finding.place =
            WriteTarget::WholeReference(Slot::after_name(name_end..offset + text.len()));
    }
    finding
}

/// The finding for a value whose key only suggests an image, as `logoImage` does. `None` unless the
/// value has a tag or a digest, or is a template.
pub fn if_tagged(format: Format, node: Node) -> Option<Finding> {
    let text = value::trimmed(node.text().unwrap_or_default());
    let is_url = text.contains("://") || text.starts_with("data:");
    if is_url || value::is_picture(text) || node.is_null() {
        return None;
    }
    let finding = in_node(format, node)?;
    let is_meant_as_image = match &finding.subject {
        Subject::Image(image) => image.tag().is_some(),
        Subject::Skipped { .. } => node.is_computed() || !text.is_empty(),
        Subject::Malformed { .. } => resembles_tagged_reference(text),
    };
    is_meant_as_image.then_some(finding)
}

/// The finding for a value that another program supplies, such as `!Ref Image`.
pub fn computed(format: Format, node: Node) -> Finding {
    let subject = value::skipped(value::first_line(node), value::TEMPLATED);
    Finding::new(format, node.offset(), subject)
}

fn resembles_tagged_reference(text: &str) -> bool {
    if placeholder::has_docker_none(text) {
        return true;
    }
    let colons = value::without_digest(text).matches(':').count();
    let is_prose_or_pattern = text.contains([' ', '\n', '*', '\\', '|']);
    text.contains(':') && colons <= MAX_COLONS && !is_prose_or_pattern
}
