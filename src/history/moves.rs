//! How the images of one file changed, commit by commit.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::trailers::Claims;
use super::{ObjectId, SiteTimeline, StepKind};
use crate::image::{Digest, Name, Pin, Reference, Tag};
use crate::scan::{Site, SiteId};
use crate::survey::follow;

/// A commit, with what its message says about images.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub id: ObjectId,
    pub time: DateTime<Utc>,
    pub author: String,
    pub committer: String,
    pub subject: String,
    /// The pins that its `Tagpin-Update` trailers name, apart from automatic rollbacks.
    pub claims: Claims,
    /// The pins that its `Tagpin-Failed` trailers name.
    pub failed: Vec<Pin>,
    /// True if `git revert` wrote its message.
    pub is_revert: bool,
}

/// The tag that a site held, and its digest if it was pinned.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version {
    pub tag: Tag,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

/// One commit's change of one image in one file, from one version to another. Rollbacks, timelines
/// and promotions are all worked out from lists of moves.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub commit: Arc<Commit>,
    /// How many first-parent commits come after this one, or after the one that merged it. The tip
    /// of the branch has age 0.
    pub age: usize,
    /// True unless tagpin made the change.
    pub by_person: bool,
    /// `None` if the commit added the site.
    pub from: Option<Version>,
    /// `None` if the commit removed the site.
    pub to: Option<Version>,
    /// True if another site of the file still has `from`.
    pub old_version_remains: bool,
    /// True if the commit wrote a digest alone, so that the tag of `to` means nothing.
    pub is_tagless: bool,
}

/// The images in one version of a file.
#[derive(Debug, Default)]
pub struct Contents {
    /// The sites at which a reference can be read.
    pub sites: Vec<Arc<Site>>,
    /// How many more sites a mistake in the file may hide.
    pub hidden: usize,
}

/// The past of one file's sites. `pass::log` reads it from git.
#[derive(Debug, Clone, Default)]
pub struct FileHistory {
    /// One for each site that the file has or had. There are none if no commit changed the file.
    pub timelines: Vec<SiteTimeline>,
    /// The moves of all those sites on the first-parent line, for each image and oldest first.
    /// Sites that make the same move count once.
    moves: HashMap<Name, Vec<Move>>,
    /// The age of every commit that was read.
    pub commit_ages: Arc<HashMap<ObjectId, usize>>,
    /// For every file that one of those commits changed, the age of the last that did.
    pub last_changes: Arc<HashMap<Arc<str>, usize>>,
    /// True if the history reaches back to the first commit of the branch.
    pub is_whole: bool,
}

impl Version {
    pub fn of(image: &Reference) -> Self {
        Self {
            tag: image.tag_or_latest(),
            digest: image.digest().cloned(),
        }
    }

    /// The tag alone.
    pub fn without_digest(&self) -> Self {
        Self {
            tag: self.tag.clone(),
            digest: None,
        }
    }

    /// Whether this is the same image as `pin`. A version with no digest is compared by its tag.
    pub fn is(&self, pin: &Pin) -> bool {
        match &self.digest {
            Some(digest) => *digest == pin.digest,
            None => self.tag == pin.tag,
        }
    }
}

impl From<&Pin> for Version {
    fn from(pin: &Pin) -> Self {
        Self {
            tag: pin.tag.clone(),
            digest: Some(pin.digest.clone()),
        }
    }
}

impl Contents {
    pub fn images(&self) -> impl Iterator<Item = &Reference> {
        self.sites.iter().filter_map(|site| site.subject.image())
    }

    /// Assumes that the sites which a mistake hides are as they were `before`. The commit that
    /// corrects the mistake is then compared with the last version that could be read.
    pub fn assume_hidden_sites_unchanged(&mut self, before: &Self) {
        if self.hidden == 0 {
            return;
        }
        let successors = follow(&before.sites, &self.sites);
        let pairs = before.sites.iter().zip(successors);
        let vanished = pairs.filter(|(_, successor)| successor.is_none());
        for (site, _) in vanished.take(self.hidden) {
            self.sites.push(Arc::clone(site));
        }
    }
}

impl Move {
    /// The move by which `commit` turned one site into the other. `None` if the version is the
    /// same. Its `age` and `old_version_remains` are left for the caller to set.
    ///
    /// A move is tagpin's if one of the commit's trailers names the version that was written. For a
    /// site that is gone, as when tagpin removes the pin of a default image, the trailer names the
    /// pin that it had.
    pub fn between(old: Option<&Site>, new: Option<&Site>, commit: &Arc<Commit>) -> Option<Self> {
        let old_image = old.and_then(|site| site.subject.image());
        let new_image = new.and_then(|site| site.subject.image());
        let from = old_image.map(Version::of);
        let mut to = new_image.map(Version::of);
        // Reverting the first pin of a default image removes its site, but the chart still runs it.
        let was_default_pin = old.is_some_and(|site| site.default_pin().is_some());
        if to.is_none() && commit.is_revert && was_default_pin {
            to = from.as_ref().map(Version::without_digest);
        }
        if from == to {
            return None;
        }
        let is_in_trailer = |version: &Version| match &version.digest {
            Some(digest) => !commit.claims.with_digest(digest).is_empty(),
            None => commit.claims.all().iter().any(|pin| version.is(pin)),
        };
        let is_claimed = match (&from, &to) {
            (_, Some(to)) => is_in_trailer(to),
            (Some(from), None) => from.digest.is_some() && !commit.is_revert && is_in_trailer(from),
            (None, None) => false,
        };
        Some(Self {
            commit: Arc::clone(commit),
            age: 0,
            by_person: !is_claimed,
            from,
            to,
            old_version_remains: false,
            is_tagless: new_image.is_some_and(is_digest_alone),
        })
    }

    /// Whether a person kept the tag and deleted its digest.
    pub fn drops_digest(&self) -> bool {
        let (Some(from), Some(to)) = (&self.from, &self.to) else {
            return false;
        };
        self.by_person && from.tag == to.tag && to.digest.is_none()
    }

    /// Sorts moves oldest first, and a commit's added sites after its other changes.
    fn order(&self) -> impl Ord {
        (Reverse(self.age), self.from.is_none(), &self.from, &self.to)
    }

    /// Whether the move replaces `version` at a site, or removes the last site that had it.
    fn gives_up(&self, version: &Version) -> bool {
        self.from.as_ref() == Some(version) && (self.to.is_some() || !self.old_version_remains)
    }
}

impl FileHistory {
    pub fn new(
        timelines: Vec<SiteTimeline>,
        commit_ages: Arc<HashMap<ObjectId, usize>>,
        is_whole: bool,
    ) -> Self {
        let mut moves: HashMap<Name, Vec<Move>> = HashMap::new();
        for step in timelines.iter().flat_map(|timeline| &timeline.steps) {
            if step.kind.shows_in_file() {
                let of_image = moves.entry(step.image.clone()).or_default();
                of_image.push(step.change.clone());
            }
        }
        for of_image in moves.values_mut() {
            of_image.sort_by(|a, b| a.order().cmp(&b.order()));
            of_image.dedup();
            of_image.shrink_to_fit();
        }
        Self {
            timelines,
            moves,
            commit_ages,
            last_changes: Arc::default(),
            is_whole,
        }
    }

    /// Every file in which one of the sites has stood.
    pub fn paths(&self) -> impl Iterator<Item = &Arc<str>> {
        let places = self.timelines.iter().flat_map(|timeline| &timeline.places);
        places.map(|place| &place.path)
    }

    /// The moves of one image, oldest first.
    pub fn of(&self, image: &Name) -> &[Move] {
        self.moves.get(image).map_or(&[], Vec::as_slice)
    }

    /// The timeline of one of the file's present sites.
    pub fn timeline_of(&self, site: &SiteId) -> Option<&SiteTimeline> {
        let mut timelines = self.timelines.iter();
        timelines.find(|timeline| timeline.is_present && timeline.site.id() == *site)
    }

    /// Every name that the image of one of the file's present sites has had.
    pub fn names_at(&self, site: &SiteId) -> Vec<&Name> {
        let timeline = self.timeline_of(site);
        let places = timeline.into_iter().flat_map(|timeline| &timeline.places);
        places.map(|place| &place.image).collect()
    }

    /// The moves of one site, oldest first. If it has no timeline, they are those of its image.
    pub fn moves_at(&self, site: &SiteId, image: &Name) -> Vec<Move> {
        match self.timeline_of(site) {
            Some(timeline) => timeline.moves(),
            None => self.of(image).to_vec(),
        }
    }

    /// What people and tagpin did at the sites that have had this image, oldest first. Unlike
    /// [`Self::of`], it has the moves that the file does not show, and none that only sums up.
    pub(super) fn steps_of(&self, image: &Name) -> Vec<&Move> {
        let timelines = self.timelines.iter().filter(|one| one.has_had(image));
        let steps = timelines.flat_map(|timeline| &timeline.steps);
        let own_steps = steps.filter(|step| step.kind != StepKind::Summary);
        let mut moves: Vec<&Move> = own_steps.map(|step| &step.change).collect();
        moves.sort_by_key(|one| Reverse(one.age));
        moves
    }

    /// The latest move that wrote this version of the image.
    pub fn arrival(&self, image: &Name, version: &Version) -> Option<&Move> {
        let mut moves = self.of(image).iter();
        moves.rfind(|image_move| image_move.to.as_ref() == Some(version))
    }

    /// When the file last got this version again. `None` if it had not given the version up before.
    pub fn returned_at(&self, image: &Name, version: &Version) -> Option<DateTime<Utc>> {
        let arrival = self.arrival(image, version)?;
        let mut moves = self.of(image).iter();
        let was_given_up = moves.any(|other| other.age > arrival.age && other.gives_up(version));
        was_given_up.then_some(arrival.commit.time)
    }
}

/// Whether the reference is written as `name@digest`, with no tag.
pub(super) fn is_digest_alone(image: &Reference) -> bool {
    image.tag().is_none() && image.digest().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::scan;

    #[test]
    fn a_removal_is_tagpins_if_a_trailer_names_the_removed_pin() {
        let removed = format!("app:1@{}", crate::testing::digest("a"));
        let other = format!("app:1@{}", crate::testing::digest("b"));
        let before = scan("Dockerfile", format!("FROM {removed}\n").as_bytes());
        for (claim, by_person) in [(&removed, false), (&other, true)] {
            let commit = Arc::new(Commit {
                id: "a".repeat(40).parse().unwrap(),
                time: DateTime::default(),
                author: "tagpin".into(),
                committer: "tagpin".into(),
                subject: "Remove the pin of app:1".into(),
                claims: Claims::new(Vec::from_iter(claim.parse::<Reference>().unwrap().pin())),
                failed: Vec::new(),
                is_revert: false,
            });
            let removal = Move::between(Some(&before.sites[0]), None, &commit).unwrap();
            assert_eq!(removal.by_person, by_person, "{claim}");
        }
    }
}
