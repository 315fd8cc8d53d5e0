//! A tag that is written apart from its name, and the fields beside it that hold a digest or could.

use std::sync::Arc;

use super::Subject;
use super::formats::helm::ImageMap;
use super::value::{self, TEMPLATED};
use crate::image::{Digest, Pin, Reference, Tag};
use crate::text::yaml::Node;
use crate::text::{Opening, Quoting, Slot, Splice};

pub const NAMELESS: &str =
    "only a tag is written here; name its image with `# tagpin: image=NAME` after the tag";
pub const NO_TAG: &str = "no tag is written here; write the tag that is to be followed";

#[derive(Debug, Clone)]
pub struct Split {
    /// As far as the file tells.
    pub name: Option<String>,
    tag: Tag,
    /// The digest that follows the tag in its own value.
    appended: Option<Digest>,
    /// `None` if the tag is implied, and takes a `newTag` key only when it changes.
    slot: Option<Slot>,
    pub fields: Vec<Field>,
    pub opening: Option<Opening>,
    /// Whether `tag@digest` may be written where no field is for the digest. A label could not hold it.
    pub can_append: bool,
    pub helm: Option<Arc<ImageMap>>,
}

/// A key beside the tag.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    pub key: Box<str>,
    pub content: Content,
    pub slot: Option<Slot>,
    /// It is known to be for this image's digest, so it is always written.
    pub is_bound: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Empty,
    Digest(Digest, Form),
    Other,
}

/// How a field spells a digest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Whole,
    Hex,
    /// `@sha256:…`, for a chart that joins it to the tag as it is.
    Suffix,
}

/// Where a first digest goes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Home {
    Tag,
    Key(Box<str>, Form),
}

impl Split {
    /// `text` is `tag[@digest]`. What cannot be written is returned as the subject that says why.
    pub fn new(name: Option<&str>, text: &str, slot: Option<Slot>) -> Result<Self, Subject> {
        let text = value::trimmed(text);
        let whole = name.map_or(text.into(), |name| format!("{name}:{text}"));
        let skipped = |text: &str, reason| Err(value::skipped(text, reason));
        if value::is_templated(&format!("{}:{text}", name.unwrap_or("name"))) {
            return skipped(&whole, TEMPLATED);
        }
        if text.is_empty() {
            let image = name.and_then(|name| name.parse().ok());
            return Err(Subject::Skipped {
                text: name.unwrap_or_default().into(),
                image,
                reason: NO_TAG.into(),
            });
        }
        if text.trim_start_matches('@').parse::<Digest>().is_ok()
            || name.is_some_and(|it| it.ends_with("@sha256"))
        {
            return skipped(&whole, value::TAGLESS_DIGEST);
        }
        let (tag, digest) = text
            .split_once('@')
            .map_or((text, None), |(tag, digest)| (tag, Some(digest)));
        let parse = || {
            name.map(|name| Reference::from_parts(name, None, None))
                .transpose()?;
            Ok((tag.parse()?, digest.map(str::parse).transpose()?))
        };
        let (tag, appended) =
            parse().map_err(|error: crate::image::ParseError| Subject::Malformed {
                text: whole,
                reason: error.to_string(),
            })?;
        let name = name.map(String::from);
        Ok(Self {
            name,
            tag,
            appended,
            slot,
            fields: Vec::new(),
            opening: None,
            can_append: true,
            helm: None,
        })
    }

    /// The tag that is the whole of a YAML value, which stands under `key`.
    pub fn of_scalar(name: Option<&str>, key: Option<Node>, tag: Node) -> Result<Self, Subject> {
        if tag.is_computed() {
            return Err(value::skipped(name.unwrap_or_default(), TEMPLATED));
        }
        let text = tag.text_at(&[]).unwrap_or_default();
        let split = Self::new(name, text, None)?;
        match tag.slot(key) {
            Some(slot) => Ok(Self {
                slot: Some(slot),
                ..split
            }),
            None => Err(split.subject(name, None).skipped(value::ESCAPED)),
        }
    }

    pub fn in_helm(self, map: Arc<ImageMap>) -> Self {
        Self {
            helm: Some(map),
            ..self
        }
    }

    pub fn with_opening(self, opening: Opening) -> Self {
        Self {
            opening: Some(opening),
            ..self
        }
    }

    /// For a tag that may be a label. If it is YAML that has no quotes, a new one may need them.
    pub fn standing_alone(mut self, may_need_quotes: bool) -> Self {
        if let Some(slot) = self.slot.as_mut().filter(|_| may_need_quotes) {
            slot.quoting = Quoting::IfNeeded("\"");
        }
        Self {
            can_append: false,
            ..self
        }
    }

    /// What stands here, if the image has this name and takes its digest at `home`.
    pub fn subject(&self, name: Option<&str>, home: Option<&Home>) -> Subject {
        let (tag, digest) = self.read(home);
        match name.map(|name| Reference::from_parts(name, Some(tag.clone()), digest.cloned())) {
            Some(Ok(image)) => Subject::Image(image),
            Some(Err(error)) => Subject::Malformed {
                text: format!("{}:{tag}", name.unwrap_or_default()),
                reason: error.to_string(),
            },
            None => value::skipped(tag.as_str(), NAMELESS),
        }
    }

    /// The tag and its digest. Fields that disagree about the digest pin nothing.
    pub fn read(&self, home: Option<&Home>) -> (&Tag, Option<&Digest>) {
        let mut digests = self
            .appended
            .iter()
            .chain(self.written_fields(home).filter_map(Field::digest));
        let first = digests.next();
        (
            &self.tag,
            first.filter(|first| digests.all(|other| other == *first)),
        )
    }

    pub fn holds_digest(&self, home: Option<&Home>) -> bool {
        home.is_some() || self.appended.is_some() || self.fields.iter().any(|field| field.is_bound)
    }

    pub fn field(&self, key: &str) -> Option<&Field> {
        self.fields.iter().find(|field| &*field.key == key)
    }

    /// Whether another use of the same tag, through an alias, is the same image with the same digest fields.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let key = |split: &Self| {
            split
                .helm
                .as_ref()
                .filter(|_| split.name.is_none())
                .map(|map| map.key)
        };
        self.name == other.name
            && key(self) == key(other)
            && self.digest_spans().eq(other.digest_spans())
    }

    /// Where the fields that are for a digest start.
    pub fn digest_spans(&self) -> impl Iterator<Item = Option<usize>> {
        let fields = self
            .fields
            .iter()
            .filter(|field| field.is_bound || matches!(&*field.key, "digest" | "sha"));
        fields.map(|field| field.slot.as_ref().map(|slot| slot.span.start))
    }

    pub fn splices(&self, home: Option<&Home>, pin: &Pin) -> Option<Vec<Splice>> {
        let mut splices = Vec::new();
        // Filling an empty field as well would give the reference two digests.
        let stays_appended =
            self.appended.is_some() && self.written_fields(home).all(|it| it.digest().is_some());
        match &self.slot {
            Some(slot) if stays_appended || home == Some(&Home::Tag) => {
                splices.push(slot.fill(&pin.to_string()))
            }
            _ if self.tag == pin.tag && self.appended.is_none() => {}
            Some(slot) => splices.push(slot.fill(pin.tag.as_str())),
            None => splices.push(self.opening.as_ref()?.fill("newTag", pin.tag.as_str())),
        }
        for field in self.written_fields(home) {
            let form = match (&field.content, home) {
                (Content::Digest(_, form), _) => *form,
                (_, Some(Home::Key(key, form))) if *key == field.key => *form,
                _ => Form::Whole,
            };
            splices.push(field.slot.as_ref()?.fill(&form.spell(&pin.digest)));
        }
        if let Some(Home::Key(key, form)) = home
            && self.field(key).is_none()
        {
            splices.push(self.opening.as_ref()?.fill(key, &form.spell(&pin.digest)));
        }
        Some(splices)
    }

    fn written_fields(&self, home: Option<&Home>) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(move |it| {
            it.is_bound || matches!(home, Some(Home::Key(key, _)) if *key == it.key)
        })
    }
}

impl Field {
    /// The field `name`, whose `value` stands under the node `key`.
    pub fn new(name: &str, key: Option<Node>, value: Node) -> Self {
        let content = match value.text().map(value::trimmed) {
            _ if value.is_computed() => Content::Other,
            Some(text) if text.is_empty() || value.is_null() => Content::Empty,
            Some(text) => Form::read(text).map_or(Content::Other, |(digest, form)| {
                Content::Digest(digest, form)
            }),
            None => Content::Other,
        };
        let is_writable = match content {
            Content::Empty => value.sharing().is_none(),
            Content::Digest(..) => true,
            Content::Other => false,
        };
        let slot = is_writable.then(|| value.slot(key)).flatten();
        Self {
            key: value::clipped(name).into(),
            content,
            slot,
            is_bound: false,
        }
    }

    /// The field as one that is for the image's digest, or the subject that says why it cannot be.
    pub fn bound(self, value: Node) -> Result<Self, Subject> {
        let text = value::shown(value.text().unwrap_or(value.source()));
        match self.content {
            Content::Other if value.is_computed() || value::is_templated(&text) => {
                Err(value::skipped(&text, TEMPLATED))
            }
            Content::Other => {
                let reason = format!(
                    "`{}` holds no valid digest; correct it, or leave it empty",
                    self.key
                );
                Err(Subject::Malformed { text, reason })
            }
            _ if self.slot.is_none() => Err(value::skipped(&text, value::ESCAPED)),
            _ => Ok(Self {
                is_bound: true,
                ..self
            }),
        }
    }

    pub fn digest(&self) -> Option<&Digest> {
        match &self.content {
            Content::Digest(digest, _) => Some(digest),
            Content::Empty | Content::Other => None,
        }
    }
}

impl Form {
    fn read(text: &str) -> Option<(Digest, Self)> {
        let (whole, form) = match (text.strip_prefix('@'), text.len()) {
            (Some(whole), _) => (whole.parse(), Self::Suffix),
            (None, 64) => (format!("sha256:{text}").parse(), Self::Hex),
            (None, 128) => (format!("sha512:{text}").parse(), Self::Hex),
            (None, _) => (text.parse(), Self::Whole),
        };
        Some((whole.ok()?, form))
    }

    fn spell(self, digest: &Digest) -> String {
        match self {
            Self::Whole => digest.to_string(),
            Self::Hex => digest.hex().into(),
            Self::Suffix => format!("@{digest}"),
        }
    }
}
