//! A key beside a split tag, and the ways in which it may spell a digest.

use super::DigestTarget;
use crate::image::Digest;
use crate::scan::placeholder::is_templated;
use crate::scan::{Subject, value};
use crate::text::Slot;
use crate::text::yaml::Node;

const SHA256_HEX_DIGITS: usize = 64;
const SHA512_HEX_DIGITS: usize = 128;

/// A key beside the tag, such as `digest` or `sha`. Any key is kept, because a policy's
/// `digestField` may choose it for the digest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    pub key: Box<str>,
    pub content: Content,
    /// Where a digest would be written. `None` if the value must not or cannot be replaced.
    pub slot: Option<Slot>,
    /// True if the field is known to be for this image's digest, so that every edit writes it.
    pub is_bound: bool,
}

/// What a field holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Empty,
    Digest(Digest, Form),
    Other,
}

/// How a field spells a digest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `sha256:…`
    Whole,
    /// The hexadecimal digits alone.
    Hex,
    /// `@sha256:…`, for a chart that joins it to the tag as it is.
    Suffix,
}

impl Field {
    /// The field `name`, whose `value` stands under the node `key`.
    pub fn new(name: &str, key: Option<Node>, value: Node) -> Self {
        let content = Content::of(value);
        let is_writable = match content {
            // The aliases of an empty value would get the digest too.
            Content::Empty => value.sharing().is_none(),
            Content::Digest(..) => true,
            Content::Other => false,
        };
        let slot = if is_writable { value.slot(key) } else { None };
        Self {
            key: value::clipped(name).into(),
            content,
            slot,
            is_bound: false,
        }
    }

    /// Makes this the field for the image's digest. If its `value` cannot take one, the error is
    /// the subject that says why.
    pub fn bind(mut self, value: Node) -> Result<Self, Subject> {
        let text = value::excerpt(value.text().unwrap_or(value.source()));
        if self.content == Content::Other {
            if value.is_computed() || is_templated(&text) {
                return Err(value::skipped(&text, value::TEMPLATED));
            }
            let reason = format!(
                "`{}` holds no valid digest; correct it, or leave it empty",
                self.key
            );
            return Err(Subject::Malformed { text, reason });
        }
        if self.slot.is_none() {
            return Err(value::skipped(&text, value::ESCAPED));
        }
        self.is_bound = true;
        Ok(self)
    }

    pub fn digest(&self) -> Option<&Digest> {
        match &self.content {
            Content::Digest(digest, _) => Some(digest),
            Content::Empty | Content::Other => None,
        }
    }

    /// Where the field's value starts in the file. `None` if it is not writable.
    pub fn offset(&self) -> Option<usize> {
        self.slot.as_ref().map(|slot| slot.span.start)
    }

    pub(super) fn is_digest_target(&self, digest_target: Option<&DigestTarget>) -> bool {
        matches!(digest_target, Some(DigestTarget::Key(key, _)) if *key == self.key)
    }

    /// The form for a new digest: the one that the field has, or else the one that `digest_target`
    /// asks for.
    pub(super) fn form(&self, digest_target: Option<&DigestTarget>) -> Form {
        match (&self.content, digest_target) {
            (Content::Digest(_, form), _) => *form,
            (_, Some(DigestTarget::Key(key, form))) if *key == self.key => *form,
            _ => Form::Whole,
        }
    }
}

impl Content {
    fn of(value: Node) -> Self {
        if value.is_computed() {
            return Self::Other;
        }
        let Some(text) = value.text().map(value::trimmed) else {
            return Self::Other;
        };
        if text.is_empty() || value.is_null() {
            return Self::Empty;
        }
        if let Some(digest) = text.strip_prefix('@') {
            return Self::parse(digest, Form::Suffix);
        }
        match text.len() {
            SHA256_HEX_DIGITS => Self::parse(&format!("sha256:{text}"), Form::Hex),
            SHA512_HEX_DIGITS => Self::parse(&format!("sha512:{text}"), Form::Hex),
            _ => Self::parse(text, Form::Whole),
        }
    }

    fn parse(digest: &str, form: Form) -> Self {
        match digest.parse() {
            Ok(digest) => Self::Digest(digest, form),
            Err(_) => Self::Other,
        }
    }
}

impl Form {
    pub fn spell(self, digest: &Digest) -> String {
        match self {
            Self::Whole => digest.to_string(),
            Self::Hex => digest.hex().into(),
            Self::Suffix => format!("@{digest}"),
        }
    }
}
