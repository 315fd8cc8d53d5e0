//! Everything that happened to one site, wherever it stood at the time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Commit, Move, ObjectId};
use crate::image::Name;
use crate::scan::Site;

/// The changes of one site, through moves to other files and changes of its registry. `pass::log`
/// reads it from git, and `replay` finds in it what people have replaced.
#[derive(Debug, Clone)]
pub struct SiteTimeline {
    /// The site as it was last seen. Of a site that has left, only the id and the image may be known.
    pub site: Arc<Site>,
    /// False if the site has left its file.
    pub is_present: bool,
    /// Where the site has stood, the latest place last.
    pub places: Vec<Place>,
    /// Oldest first.
    pub steps: Vec<Step>,
    /// The latest commit that added, changed or removed the site's pause marker.
    pub paused_in: Option<Arc<Commit>>,
}

/// The part of a site's identity that can be stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub path: Arc<str>,
    pub object: Option<Arc<str>>,
    pub image: Name,
}

/// One move of a site, with the way in which it reached the branch.
#[derive(Debug, Clone)]
pub struct Step {
    /// The name that the image had then.
    pub image: Name,
    pub change: Move,
    pub kind: StepKind,
    /// The first-parent commit that made the move, or that merged it.
    pub landed_in: ObjectId,
}

/// How a step relates to what the file shows on the branch's first-parent line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepKind {
    /// The file shows the move, and the commit's author chose it.
    Direct,
    /// The file shows the move, but it only sums up other steps, as a clean merge does.
    Summary,
    /// The file does not show the move. It was made on a merged branch or across two registries,
    /// or it is one part of an amended commit.
    Indirect,
    /// The site is a new overlay or override, and the move is from what its base had.
    Override,
}

impl Place {
    /// The place of a site of the file at `path`. `None` if no reference can be read at the site.
    pub fn of(site: &Site, path: &Arc<str>) -> Option<Self> {
        Some(Self {
            path: Arc::clone(path),
            object: site.workload.clone(),
            image: site.subject.image()?.name().clone(),
        })
    }
}

impl SiteTimeline {
    /// The timeline of a site of the file at `path`, with no past.
    pub fn new(site: &Arc<Site>, path: &Arc<str>) -> Self {
        Self {
            site: Arc::clone(site),
            is_present: true,
            places: Vec::from_iter(Place::of(site, path)),
            steps: Vec::new(),
            paused_in: None,
        }
    }

    /// Records that the site has become `site`, in the file at `path`.
    pub fn continue_as(&mut self, site: &Arc<Site>, path: &Arc<str>) {
        self.site = Arc::clone(site);
        self.is_present = true;
        if let Some(place) = Place::of(site, path) {
            self.places.retain(|earlier| *earlier != place);
            self.places.push(place);
        }
    }

    /// The site's changes of version on the first-parent line, oldest first. A change of registry
    /// alone is none.
    pub fn moves(&self) -> Vec<Move> {
        let mut moves: Vec<Move> = Vec::new();
        for step in self.steps.iter().filter(|step| step.kind.shows_in_file()) {
            let mut change = step.change.clone();
            // In a change of registry, one commit removes an image and adds another.
            let is_removal = |last: &mut Move| last.to.is_none() && last.commit == change.commit;
            if change.from.is_none()
                && let Some(removal) = moves.pop_if(is_removal)
            {
                change.from = removal.from;
            }
            if change.from != change.to {
                moves.push(change);
            }
        }
        moves
    }

    /// Whether the site has this image, or had it before a change of registry.
    pub fn has_had(&self, image: &Name) -> bool {
        self.places.iter().any(|place| place.image == *image)
    }

    /// The image that the site last had.
    pub fn image(&self) -> Option<&Name> {
        self.places.last().map(|place| &place.image)
    }
}

impl StepKind {
    /// Whether the file's own versions show the move.
    pub fn shows_in_file(self) -> bool {
        matches!(self, Self::Direct | Self::Summary)
    }
}
