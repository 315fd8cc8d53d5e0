//! One use of an image, as a format or a marker reports it before it becomes a site.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::site::WriteTarget;
use super::split::Split;
use super::stated_version::StatedVersion;
use super::{Marker, Subject, value};
use crate::config::Format;
use crate::image::Kind;
use crate::text::yaml::{KeyPath, Node, Sharing};

pub const SHARED_ANCHOR: &str = "its YAML anchor is also used for something that is not this \
     image; give the image a value of its own";

/// One use of an image in the file that is being scanned.
///
/// Through YAML aliases, or through two formats, several findings can have the same offset.
/// `Findings` merges those into one site.
pub struct Finding {
    pub format: Format,
    /// The offset in the text of the value that holds the tag.
    pub offset: usize,
    /// Other offsets on whose lines a marker means this finding: its key, its name, its aliases.
    pub marker_offsets: Vec<usize>,
    pub workload: Option<Arc<str>>,
    pub immutable: bool,
    pub is_mention: bool,
    pub stated_version: Option<Arc<StatedVersion>>,
    pub subject: Subject,
    /// See [`super::Site::needs`].
    pub needs: Option<Kind>,
    pub place: WriteTarget,
    pub marker: Option<Marker>,
    /// What tells the site from the others of its workload. `None` if the keys above it do.
    pub key_path: Option<KeyPath>,
    /// True if the finding only reports what could not be understood. It then gives way to a format
    /// or a marker that does understand the place.
    pub is_guess: bool,
    /// The YAML anchors through which an edit would show elsewhere in the file.
    sharings: Vec<Sharing>,
}

impl Finding {
    /// A finding that cannot be written until its `place` is set.
    pub fn new(format: Format, offset: usize, subject: Subject) -> Self {
        Self {
            format,
            offset,
            marker_offsets: Vec::new(),
            workload: None,
            immutable: false,
            is_mention: false,
            stated_version: None,
            subject,
            needs: (format != Format::Marker).then_some(Kind::Image),
            place: WriteTarget::ReadOnly,
            marker: None,
            key_path: None,
            is_guess: false,
            sharings: Vec::new(),
        }
    }

    /// A finding that gives way to any other at the same offset.
    pub fn guess(format: Format, offset: usize, subject: Subject) -> Self {
        Self {
            is_guess: true,
            ..Self::new(format, offset, subject)
        }
    }

    /// The finding for a tag that stands apart from its name, or for why it cannot be written.
    pub fn split(format: Format, offset: usize, split: Result<Split, Subject>) -> Self {
        let mut finding = Self::new(format, offset, value::no_image());
        finding.set_split(split);
        finding
    }

    pub fn set_split(&mut self, split: Result<Split, Subject>) {
        match split {
            Ok(split) => {
                self.subject = split.subject_as_written();
                self.place = WriteTarget::Split(Arc::new(split));
            }
            Err(subject) => {
                self.subject = subject;
                self.place = WriteTarget::ReadOnly;
            }
        }
    }

    /// Lets a marker on the line of `node` mean this finding.
    pub fn accept_marker_at(&mut self, node: Node) {
        if node.own_offset() != self.offset {
            self.marker_offsets.push(node.own_offset());
        }
    }

    /// Notes that an edit changes this scalar. The finding will be skipped unless every alias of
    /// the scalar turns out to be this finding too.
    pub fn note_write_to(&mut self, scalar: Node) {
        self.sharings.extend(scalar.sharings());
    }

    /// Counts the anchor's own place as a use of this image, because a marker there says so.
    pub fn count_anchor_as_use(&mut self) {
        let is_own = |sharing: &&Sharing| sharing.anchor == self.offset && sharing.anchor_is_use;
        if let Some(&sharing) = self.sharings.iter().find(is_own) {
            self.sharings.push(Sharing {
                this_use: Some(sharing.anchor),
                ..sharing
            });
        }
    }

    /// Whether an edit would, through an anchor, also change something that is not this image. The
    /// answer holds only once all the uses of this place have been merged.
    pub fn feeds_other_values(&self) -> bool {
        let mut own_uses_by_anchor: HashMap<usize, HashSet<usize>> = HashMap::new();
        for sharing in &self.sharings {
            let own_uses = own_uses_by_anchor.entry(sharing.anchor).or_default();
            own_uses.extend(sharing.this_use);
        }
        let own_uses = |anchor| own_uses_by_anchor.get(&anchor).map_or(0, HashSet::len);
        self.sharings
            .iter()
            .any(|sharing| own_uses(sharing.anchor) < sharing.uses)
    }

    /// Keeps the finding from being written. One that was already kept from it keeps its reason.
    pub fn skip(&mut self, reason: &str) {
        let subject = self.subject.clone();
        self.subject = if self.place.is_closed() {
            subject.skipped(reason)
        } else {
            subject.skipped_instead(reason)
        };
        self.place = WriteTarget::ReadOnly;
    }

    /// Takes in another use of the same place. Whatever keeps one from being written keeps both.
    pub fn absorb(&mut self, other: &mut Self) {
        if other.is_guess {
            return;
        }
        if self.workload.is_none() {
            self.workload = other.workload.take();
        }
        self.immutable |= other.immutable;
        if self.stated_version.is_none() {
            self.stated_version = other.stated_version.take();
        }
        self.sharings.append(&mut other.sharings);
        self.marker_offsets.append(&mut other.marker_offsets);

        if self.place.is_closed() {
            return;
        }
        if other.place.is_closed()
            && let Subject::Skipped { reason, .. } = &other.subject
        {
            self.skip(reason);
        } else if !self.is_written_like(other) {
            self.skip(SHARED_ANCHOR);
        }
    }

    /// Whether one edit would be right for both findings.
    fn is_written_like(&self, other: &Self) -> bool {
        match (&self.place, &other.place) {
            (WriteTarget::WholeReference(ours), WriteTarget::WholeReference(theirs)) => {
                ours == theirs && self.subject == other.subject
            }
            (WriteTarget::Split(ours), WriteTarget::Split(theirs)) => ours.is_same_as(theirs),
            _ => false,
        }
    }
}
