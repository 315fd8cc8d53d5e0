//! What a scan reports.

use std::sync::Arc;

use super::slot::Slot;
use super::{Format, Splice};
use crate::image::{Pin, Reference};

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
    pub(super) index: usize,
    pub(super) slots: Box<[Slot]>,
}

/// What stands at a site.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    /// A reference that can be pinned.
    Image(Reference),
    /// Something that is not ours to pin.
    Skipped { text: String, image: Option<Reference>, reason: String },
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
        true
    }

    /// Its position among the sites of its file. Unlike a line or an offset, edits to other sites leave it as it is.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The changes that put `pin` here, in the very text that this site was scanned from.
    pub fn splices(&self, pin: &Pin) -> impl Iterator<Item = Splice> {
        self.slots.iter().map(move |slot| slot.fill(pin))
    }
}

impl Subject {
    /// The same text, left alone for `reason`. What is already skipped keeps its own reason.
    pub(super) fn skipped(self, reason: &str) -> Self {
        match self {
            Self::Image(image) => Self::Skipped { text: image.to_string(), image: Some(image), reason: reason.into() },
            Self::Malformed { text, .. } => Self::Skipped { text, image: None, reason: reason.into() },
            Self::Skipped { .. } => self,
        }
    }
}
