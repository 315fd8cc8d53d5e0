//! What a scan reports: the sites of a file, what stands at each, and the file's problems.

use std::sync::Arc;

use super::chart_lock::LockedVersion;
use super::chart_version::ChartVersion;
use super::default_pins::DefaultPin;
use super::split::{DigestTarget, Split};
use super::stated_version::StatedVersion;
use super::{Marker, Pause, Role, placeholder};
use crate::config::Format;
use crate::failure::Failure;
use crate::image::{Kind, Pin, Reference};
use crate::text::yaml::KeyPath;
use crate::text::{Slot, Splice};

/// One place where a file names an image. It is the unit that tagpin decides on, edits and reports.
///
/// A scan makes it from one file alone. The survey then *settles* it: it completes the subject
/// with what other files and the policies say, and fills in `rival`, `digest_target` and `scanned`.
#[derive(Debug, Clone)]
pub struct Site {
    pub path: Arc<str>,
    /// The line of the value that holds the tag, counted from 1.
    pub line: u32,
    pub format: Format,
    /// The object that runs the image, such as `Deployment shop/web`.
    pub workload: Option<Arc<str>>,
    /// True if the cluster refuses changes to the workload, and no tool recreates it.
    pub immutable: bool,
    /// Another automation that writes to this site too, such as Flux's ImageUpdateAutomation.
    pub rival: Option<Arc<str>>,
    /// A kustomization that selects the image by its tag, so that the tag must stay.
    pub selected_by: Option<Arc<str>>,
    /// True if the text only looks like an image, so that it is reported and never written.
    pub is_mention: bool,
    /// The version that an operator's resource states beside the image, and that must stay true.
    pub stated_version: Option<Arc<StatedVersion>>,
    pub subject: Subject,
    /// What may be written here. `None` if the place does not tell, as with a marked line or an
    /// image volume: the site then stays with the kind of thing that it names now.
    pub needs: Option<Kind>,
    pub marker: Option<Arc<Marker>>,
    /// The keys that lead to the site. See [`super::SiteId`], of which this is a part.
    pub key_path: KeyPath,
    /// How many earlier sites of the file have the same workload and key path.
    pub occurrence: u32,
    pub place: WriteTarget,
    /// Where a split site takes its first digest. `None` if it already has a place for a digest,
    /// can take none, or is not split.
    pub digest_target: Option<DigestTarget>,
    /// What keeps a Helm site from being written, although it may name an image.
    pub obstacle: Option<Arc<Obstacle>>,
    /// True for the new pin of a default image whose earlier pin is outdated.
    pub replaces_default_pin: bool,
    /// How the site's file was scanned. `None` if its name and contents told that.
    pub role: Option<Arc<Role>>,
    /// The site as its file alone has it. `None` if settling has changed nothing.
    pub scanned: Option<Arc<Site>>,
}

/// Where in its file a site's pin is written.
#[derive(Debug, Clone)]
pub enum WriteTarget {
    /// The site is never written, whatever other files and policies say.
    ReadOnly,
    /// The site is a whole reference, `name:tag@digest`. The slot is all that follows the name.
    WholeReference(Slot),
    /// The tag stands apart from its name. The subject is provisional until the site is settled.
    Split(Arc<Split>),
    /// The site is a line that tagpin adds, to pin an image that a chart deploys by default.
    Default(Arc<DefaultPin>),
    /// The site is a chart's version. The subject is provisional until the site is settled.
    Chart(Arc<ChartVersion>),
    /// The site is the copy of a chart's version in a `Chart.lock`.
    Lock(Arc<LockedVersion>),
}

/// Why an edit of Helm values is not known to be right.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Obstacle {
    /// The site's chart is known, but has not been rendered.
    NotRendered,
    /// There is no chart to ask, or the chart shows that the edit would do harm. Holds the reason.
    Refused(String),
    /// The chart cannot be fetched or rendered.
    Failed(Failure),
    /// The site is pinned, but its chart cannot be had, and may put a registry before its name. It is
    /// followed only if the registry has its present digest under the name as it is written.
    NameUnconfirmed(Failure),
    /// The site has no digest, but the selector at this `path:line` pins its image.
    PinnedAt(String),
    /// The site pins a default image of another version of its chart. Holds the reason.
    Outdated(String),
}

/// What stands at a site: an image that can be pinned, or some text and the reason why it cannot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    /// A reference that can be pinned.
    Image(Reference),
    /// Something that tagpin leaves alone, such as a template. It is reported, but is no error.
    Skipped {
        text: String,
        /// The text as a reference, if it is one.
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
    /// `None` if the problem is with the file as a whole.
    pub line: Option<u32>,
    pub message: String,
}

/// Prints as `path:line: message`.
impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path, self.message),
            None => write!(f, "{}: {}", self.path, self.message),
        }
    }
}

impl Site {
    /// Whether a pin here includes the digest. False for a field that takes a tag alone.
    pub fn holds_digest(&self) -> bool {
        match (&self.subject, &self.place) {
            (_, WriteTarget::Chart(version)) => version.holds_digest(),
            (_, WriteTarget::Lock(_)) => false,
            (Subject::Image(_), WriteTarget::Split(split)) => {
                // A site with an obstacle needs a digest, although no place for it is known.
                self.obstacle.is_some() || split.holds_digest(self.digest_target.as_ref())
            }
            _ => true,
        }
    }

    /// Whether a marker tells tagpin to look after the site.
    pub fn is_marked(&self) -> bool {
        self.marker.as_deref().is_some_and(Marker::claims_the_site)
    }

    /// What the site's pause marker says, even if its time has passed.
    pub fn pause(&self) -> Option<&Pause> {
        self.marker.as_ref()?.pause.as_ref()
    }

    /// Why a marker of the site is not understood. `None` if it has no such marker.
    pub fn marker_mistake(&self) -> Option<&str> {
        self.marker.as_ref()?.mistake.as_deref()
    }

    /// Whether a digest is written here, even if the image's name is not known.
    pub fn has_digest(&self) -> bool {
        match &self.place {
            WriteTarget::Split(split) => split.digest(self.digest_target.as_ref()).is_some(),
            _ => self
                .subject
                .image()
                .is_some_and(|image| image.digest().is_some()),
        }
    }

    /// Whether `present`, which is this site in a later scan of the file, still holds the text that
    /// this site was settled from.
    pub fn is_unchanged_in(&self, present: &Self) -> bool {
        let scanned = self.scanned.as_deref().unwrap_or(self);
        let digest_target = self.digest_target.as_ref();
        let fields_agree = match (&self.place, &present.place) {
            (WriteTarget::Split(earlier), WriteTarget::Split(later)) => {
                earlier.tag() == later.tag()
                    && earlier.digest(digest_target) == later.digest(digest_target)
            }
            (WriteTarget::Chart(earlier), WriteTarget::Chart(later)) => {
                earlier.tag == later.tag && earlier.digest == later.digest
            }
            (WriteTarget::Default(earlier), WriteTarget::Default(later)) => {
                earlier.is_unchanged_in(later)
            }
            (WriteTarget::Default(_), _) | (_, WriteTarget::Default(_)) => false,
            _ => true,
        };
        present.path == self.path && present.subject == scanned.subject && fields_agree
    }

    /// The changes that put `pin` at this site, in the text that `present` was scanned from. `None`
    /// if that text has no place for the pin, or if the edit adds or removes whole lines.
    pub fn splices(&self, present: &Self, pin: &Pin) -> Option<Vec<Splice>> {
        match &present.place {
            WriteTarget::ReadOnly | WriteTarget::Lock(_) => None,
            WriteTarget::Chart(version) => Some(version.splices(pin)),
            WriteTarget::Default(_) => {
                let upkeep = &self.written_pin()?.upkeep;
                present.written_pin()?.splices(upkeep, &pin.digest)
            }
            WriteTarget::WholeReference(slot) => Some(vec![slot.fill(&pin.to_string())]),
            WriteTarget::Split(split) => split.splices(self.digest_target.as_ref(), pin),
        }
    }

    /// Whether an edit of this site has worked: the scans from `before` and `after` the edit show
    /// the same name, and the later one shows `pin`.
    pub fn shows_pin_after_edit(&self, pin: &Pin, before: &Self, after: &Self) -> bool {
        let keeps_kind = match (self.default_pin(), after.written_pin()) {
            (Some(edited), Some(written)) => edited.leaves_chart_version_of(written),
            (None, None) => true,
            (Some(_), None) | (None, Some(_)) => false,
        };
        if !keeps_kind {
            return false;
        }
        if let Some(version) = after.chart_version() {
            return version.shows(pin);
        }
        if let WriteTarget::Split(split) = &after.place {
            let old_name = before.subject.image().map(Reference::typed_name);
            let new_name = after.subject.image().map(Reference::typed_name);
            let wanted_digest = self.holds_digest().then_some(&pin.digest);
            return old_name == new_name
                && *split.tag() == pin.tag
                && split.digest(self.digest_target.as_ref()) == wanted_digest;
        }
        match &before.subject {
            Subject::Image(image) => after.subject == Subject::Image(image.pinned(pin)),
            Subject::Skipped { .. } | Subject::Malformed { .. } => false,
        }
    }

    /// This site, skipped for `reason`. A site that is never written keeps its file's own reason.
    pub fn skipped(&self, reason: &str) -> Self {
        let mut site = self.clone();
        if !self.place.is_closed() {
            site.subject = site.subject.skipped_instead(reason);
        }
        site
    }
}

impl WriteTarget {
    pub(super) fn is_closed(&self) -> bool {
        matches!(self, Self::ReadOnly)
    }

    pub(super) fn is_whole(&self) -> bool {
        matches!(self, Self::WholeReference(_))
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

    /// The text of a skipped or malformed subject. `None` for a reference that can be pinned.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Image(_) => None,
            Self::Skipped { text, .. } | Self::Malformed { text, .. } => Some(text),
        }
    }

    /// The same text, skipped for `reason`. A subject that is already skipped keeps its own reason.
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

    /// Like [`Self::skipped`], but `reason` replaces any earlier reason.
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

    /// Like [`Self::skipped`], but text that holds Docker's `<none>` stays malformed.
    pub(super) fn skipped_unless_docker_none(self, reason: &str) -> Self {
        if self.text().is_some_and(placeholder::has_docker_none) {
            self
        } else {
            self.skipped(reason)
        }
    }
}
