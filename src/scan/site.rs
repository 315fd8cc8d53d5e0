//! What a scan reports.

use std::sync::Arc;

use super::Marker;
use super::split::{Home, Split};
use crate::config::Format;
use crate::image::{Pin, Reference};
use crate::text::yaml::KeyPath;
use crate::text::{Slot, Splice};

/// One place where a file names an image.
#[derive(Debug, Clone)]
pub struct Site {
    pub path: Arc<str>,
    /// Of the scalar that holds the tag, counted from 1.
    pub line: u32,
    pub format: Format,
    /// The object that runs the image, such as `Deployment shop/web`.
    pub workload: Option<Arc<str>>,
    /// The cluster refuses changes to this object, and nothing has it recreated.
    pub immutable: bool,
    /// The other automation that writes here too.
    pub rival: Option<Arc<str>>,
    pub subject: Subject,
    pub marker: Option<Arc<Marker>>,
    /// With `path` and `workload`, these two make up the [`super::SiteId`].
    pub key_path: KeyPath,
    pub occurrence: u32,
    pub place: Place,
    /// Where a split site takes a digest, besides the fields that already are for one.
    pub home: Option<Home>,
    /// What the file alone said, if linking or a policy has changed the subject.
    pub scanned: Option<Arc<Site>>,
}

/// How a site is written back.
#[derive(Debug, Clone)]
pub enum Place {
    /// It is never written, whatever other files and policies say.
    Closed,
    /// What follows the name in a whole reference.
    Whole(Slot),
    /// A tag that stands apart from its name. The subject is provisional until the site is settled.
    Split(Arc<Split>),
}

/// What stands at a site.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    /// A reference that can be pinned.
    Image(Reference),
    /// Something that is not ours to pin.
    Skipped {
        text: String,
        image: Option<Reference>,
        reason: String,
    },
    /// Something that should be a reference and is not.
    Malformed { text: String, reason: String },
}

/// A file that could not be scanned.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub path: Arc<str>,
    pub line: Option<u32>,
    pub message: String,
}

impl Site {
    /// False for a field that takes a tag alone.
    pub fn holds_digest(&self) -> bool {
        match (&self.subject, &self.place) {
            (Subject::Image(_), Place::Split(split)) => split.holds_digest(self.home.as_ref()),
            _ => true,
        }
    }

    /// Whether `present`, from a later scan of the file, still says what this site was settled from.
    pub fn is_still(&self, present: &Self) -> bool {
        let scanned = self.scanned.as_deref().unwrap_or(self);
        let fields_agree = match (&self.place, &present.place) {
            (Place::Split(then), Place::Split(now)) => {
                then.read(self.home.as_ref()) == now.read(self.home.as_ref())
            }
            _ => true,
        };
        present.path == self.path && present.subject == scanned.subject && fields_agree
    }

    /// The changes that put `pin` at this site, in the very text that `present` was scanned from.
    pub fn splices(&self, present: &Self, pin: &Pin) -> Option<Vec<Splice>> {
        match &present.place {
            Place::Closed => None,
            Place::Whole(slot) => Some(vec![slot.fill(&pin.to_string())]),
            Place::Split(split) => split.splices(self.home.as_ref(), pin),
        }
    }

    /// Whether the scans `before` and `after` an edit of this site show the same name, now at `pin`.
    pub fn took(&self, pin: &Pin, before: &Self, after: &Self) -> bool {
        match (&before.subject, &after.place) {
            (_, Place::Split(split)) => {
                before.subject.image().map(Reference::typed_name)
                    == after.subject.image().map(Reference::typed_name)
                    && split.read(self.home.as_ref())
                        == (&pin.tag, self.holds_digest().then_some(&pin.digest))
            }
            (Subject::Image(image), _) => after.subject == Subject::Image(image.pinned(pin)),
            _ => false,
        }
    }

    /// This site, left alone for `reason`, unless the file itself gives a reason.
    pub fn skipped(&self, reason: &str) -> Self {
        let mut site = self.clone();
        if !matches!(self.place, Place::Closed) {
            site.subject = site.subject.skipped_instead(reason);
        }
        site
    }
}

impl Subject {
    /// The reference, if one can be read.
    pub fn image(&self) -> Option<&Reference> {
        match self {
            Self::Image(image) => Some(image),
            Self::Skipped { image, .. } => image.as_ref(),
            Self::Malformed { .. } => None,
        }
    }

    /// What is written, unless it is a reference that can be pinned.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Image(_) => None,
            Self::Skipped { text, .. } | Self::Malformed { text, .. } => Some(text),
        }
    }

    /// The same text, left alone for `reason` and no other.
    pub fn skipped_instead(self, reason: &str) -> Self {
        match self {
            Self::Skipped { text, image, .. } => Self::Skipped {
                text,
                image,
                reason: reason.into(),
            },
            subject => subject.skipped(reason),
        }
    }

    /// As [`Self::skipped`], but Docker's `<none>` stays a fault.
    pub fn skipped_unless_none(self, reason: &str) -> Self {
        if self.text().is_some_and(|text| text.contains("<none>")) {
            self
        } else {
            self.skipped(reason)
        }
    }

    /// The same text, left alone for `reason`. What is already skipped keeps its own reason.
    pub fn skipped(self, reason: &str) -> Self {
        match self {
            Self::Image(image) => Self::Skipped {
                text: image.to_string(),
                image: Some(image),
                reason: reason.into(),
            },
            Self::Malformed { text, .. } => Self::Skipped {
                text,
                image: None,
                reason: reason.into(),
            },
            Self::Skipped { .. } => self,
        }
    }
}
