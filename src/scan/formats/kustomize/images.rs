//! Reads the items of Kustomize's `images`, each of which replaces an image in the manifests.
//!
//! An item gives a finding for its own tag. `deployers::kustomize` reads what it does to others.

use crate::config::Format;
use crate::scan::finding::Finding;
use crate::scan::findings::Findings;
use crate::scan::split::{Content, Field, Form, Split};
use crate::scan::{Subject, reference, value};
use crate::text::Slot;
use crate::text::yaml::Node;

const NO_TAG: &str =
    "this entry gives no tag, so the manifests' own tags stay; give it one to pin the image here";

/// An item in the form `{name, newName, newTag, digest}`. Only `name` is required, and both names
/// may carry a tag.
struct ImageEntry<'d> {
    map: Node<'d>,
    name: Setting<'d>,
    new_name: Option<Setting<'d>>,
    new_tag: Option<Setting<'d>>,
    digest: Option<Setting<'d>>,
}

/// A key of an entry that has a value.
struct Setting<'d> {
    key: Node<'d>,
    value: Node<'d>,
    text: &'d str,
}

/// Reads an item that is a map.
pub fn read_entry(map: Node, findings: &mut Findings) {
    let Some(entry) = ImageEntry::of(map) else {
        return;
    };
    let (tag_value, mut split) = entry.tag();
    // An empty `digest` counts here too, since the digest will be written there.
    let digest = map.entry("digest");
    if let Some((key, value)) = digest {
        split = split.and_then(|split| with_digest_field(split, key, value));
    }

    let mut finding = Finding::split(Format::Kustomize, tag_value.offset(), split);
    finding.accept_marker_at(tag_value);
    finding.accept_marker_at(entry.name.value);
    if let Some(new_name) = &entry.new_name {
        finding.accept_marker_at(new_name.value);
    }
    finding.note_write_to(tag_value);
    if let Some((key, value)) = digest {
        finding.accept_marker_at(key);
        finding.note_write_to(value);
    }
    findings.add(finding);
}

impl<'d> Setting<'d> {
    /// `None` if the key is missing or empty.
    fn of(map: Node<'d>, name: &str) -> Option<Self> {
        let (key, value) = map.entry(name)?;
        let has_text = value.text_at(&[]).is_some_and(|text| !text.is_empty());
        if !has_text && !value.is_computed() {
            return None;
        }
        let text = value::trimmed(value.text().unwrap_or(value.source()));
        Some(Self { key, value, text })
    }
}

impl<'d> ImageEntry<'d> {
    /// `None` if the map has no `name`.
    fn of(map: Node<'d>) -> Option<Self> {
        Some(Self {
            map,
            name: Setting::of(map, "name")?,
            new_name: Setting::of(map, "newName"),
            new_tag: Setting::of(map, "newTag"),
            digest: Setting::of(map, "digest"),
        })
    }

    /// The setting that names the image that will run.
    fn final_name(&self) -> &Setting<'d> {
        self.new_name.as_ref().unwrap_or(&self.name)
    }

    /// The `tag[@digest]` of a `newName` that has one.
    fn tag_in_new_name(&self) -> Option<&'d str> {
        tag_of(self.new_name.as_ref()?.text)
    }

    /// The value that holds the entry's tag, and that tag or why it cannot be written. With no tag,
    /// the value is the name.
    fn tag(&self) -> (Node<'d>, Result<Split, Subject>) {
        let final_name = self.final_name();
        if let Some(new_tag) = &self.new_tag {
            return (new_tag.value, self.split_of_new_tag(new_tag));
        }
        if let Some(tag) = self.tag_in_new_name() {
            return (final_name.value, split_within(final_name, tag));
        }
        if let Some(tag) = tag_of(self.name.text)
            && self.map.get("digest").is_some()
        {
            return (self.name.value, self.split_of_tag_in_name(tag));
        }
        (final_name.value, Err(self.subject_without_tag()))
    }

    fn split_of_new_tag(&self, new_tag: &Setting) -> Result<Split, Subject> {
        let final_name = self.final_name().text;
        // A tag in `newName` as well is a mistake. It stays in the name, so that it is reported.
        let name = if self.tag_in_new_name().is_some() {
            final_name
        } else {
            name_of(final_name)
        };
        Split::of_scalar(Some(name), Some(new_tag.key), new_tag.value)
    }

    /// `name` selects the images to change, so its tag must stay. Another tag goes in a `newTag`
    /// that is inserted after it.
    fn split_of_tag_in_name(&self, tag: &str) -> Result<Split, Subject> {
        const REASON: &str = "its tag is in `name`; give it a `newTag` too";
        let opening = self.map.opening_after(self.name.key, self.name.value);
        if opening.is_none() || self.map.get("newTag").is_some() {
            return Err(value::subject_of(self.name.text).skipped(REASON));
        }
        let name = name_of(self.final_name().text);
        let mut split = Split::new(Some(name), value::without_digest(tag), None)?;
        split.opening = opening;
        Ok(split)
    }

    fn subject_without_tag(&self) -> Subject {
        let text = self.final_name().text;
        match &self.digest {
            Some(digest) if digest.value.is_computed() => value::skipped(text, value::TEMPLATED),
            Some(digest) => value::subject_of_tagless_digest(name_of(text), digest.text),
            None => value::subject_of(text).skipped_unless_docker_none(NO_TAG),
        }
    }
}

/// The split for the `tag` that `newName` ends with.
fn split_within(new_name: &Setting, tag: &str) -> Result<Split, Subject> {
    let text = new_name.text;
    let is_untrimmed = new_name.value.text() == Some(text);
    match new_name.value.locate(text.len() - tag.len()..text.len()) {
        Some(span) if is_untrimmed => Split::new(Some(name_of(text)), tag, Some(Slot::bare(span))),
        _ => Err(value::subject_of(text).skipped(value::ESCAPED)),
    }
}

fn with_digest_field(mut split: Split, key: Node, value: Node) -> Result<Split, Subject> {
    let mut field = Field::new("digest", Some(key), value);
    // Kustomize takes a digest only in the form `sha256:…`.
    if matches!(field.content, Content::Digest(_, Form::Hex | Form::Suffix)) {
        field.content = Content::Other;
    }
    split.fields.push(field.bind(value)?);
    Ok(split)
}

/// Reads an item that is a string: Argo CD's `[old=]name[:tag][@digest]`, which it hands to
/// `kustomize edit set image`.
pub fn read_argument(argument: Node, findings: &mut Findings) {
    let text = value::clipped(argument.text().unwrap_or_default());
    let new = text.split_once('=').map_or(text, |(_, new)| new);
    let finding = if argument.is_computed() {
        Some(reference::computed(Format::Kustomize, argument))
    } else {
        reference::in_scalar_from(Format::Kustomize, argument, text.len() - new.len())
    };
    let Some(mut finding) = finding else {
        return;
    };

    let keeps_tag = matches!(tag_of(new.trim()), None | Some("*")) && !new.contains('@');
    if keeps_tag {
        finding.skip(NO_TAG);
    } else if new.contains('*') {
        finding.skip("`*` keeps a part that is set elsewhere; write the name and the tag out");
    }
    findings.add(finding);
}

/// The name in `name[:tag][@digest]`. Placeholders and patterns are names here too, so it is not
/// validated.
pub fn name_of(text: &str) -> &str {
    let name_and_tag = value::without_digest(text);
    match name_and_tag.rsplit_once(':') {
        // With a slash after it, the colon is that of a registry's port.
        Some((name, tag)) if !tag.contains('/') => name,
        _ => name_and_tag,
    }
}

/// The `tag[@digest]` after the name. `None` if there is no tag.
pub fn tag_of(text: &str) -> Option<&str> {
    text.strip_prefix(name_of(text))?.strip_prefix(':')
}
