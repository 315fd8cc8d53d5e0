//! What a gate is given to check.

use chrono::{DateTime, Utc};

use crate::decide::{Facts, SiteContext};
use crate::history::{LoadedHistory, MissingHistory};
use crate::image::{Name, Pin, Reference};

/// A pin that might be written at one site, with all that is known about that site. The search
/// makes one for each pin that it tries, and passes it to each gate.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub context: SiteContext<'a>,
    pub facts: &'a Facts,
    /// What the site holds now.
    pub current: &'a Reference,
    /// What would be written in its place.
    pub pin: &'a Pin,
    pub origin: Origin,
}

/// Where a candidate comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Its tag points at it now.
    Tag,
    /// Its tag was first seen to point at it at this time, and has moved on since.
    Superseded(DateTime<Utc>),
    /// It is promoted, or was proposed in an earlier pass, so `minAge` has been served already.
    AlreadyWaited,
    /// Its tag points at it now, and a person typed that tag beside the digest of another.
    TypedTag,
}

impl<'a> Candidate<'a> {
    pub fn name(&self) -> &'a Name {
        self.current.name()
    }

    /// The history of the file that the site is in.
    pub fn file_history(&self) -> Result<&'a LoadedHistory, MissingHistory> {
        self.context.memory.history(&self.context.site.path)
    }

    /// Whether the candidate has the tag that the site already has.
    pub fn keeps_tag(&self) -> bool {
        self.pin.tag == self.current.tag_or_latest()
    }
}
