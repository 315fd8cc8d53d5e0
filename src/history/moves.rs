//! How the images of one file changed, commit by commit.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::ObjectId;
use crate::image::{Digest, Name, Pin, Reference, Tag};

/// Names one image that a commit wrote, as `name:tag@digest`.
pub const TRAILER: &str = "Tagpin-Update";

/// A commit on the first-parent line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub id: ObjectId,
    pub time: DateTime<Utc>,
    pub author: String,
    pub subject: String,
    /// What its trailers say it wrote, or those of the commits that it merges.
    pub claims: Vec<Pin>,
    /// Whether its message is that of `git revert`.
    pub is_revert: bool,
}

/// What a site held, pinned or not.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version {
    pub tag: Tag,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

/// One change of one image in one file. A site that was added has no `from`, and one that was removed no `to`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub commit: Arc<Commit>,
    /// How many commits lie between it and the tip.
    pub age: usize,
    pub by_person: bool,
    pub from: Option<Version>,
    pub to: Option<Version>,
    /// Whether another site of the file still has `from`.
    pub remains: bool,
    /// Whether `to` is a digest alone, so that its tag means nothing.
    pub is_tagless: bool,
}

/// The images in one version of a file.
#[derive(Debug, Default)]
pub struct Contents {
    pub images: Vec<Reference>,
    /// How many more a mistake in it may hide.
    pub hidden: usize,
}

#[derive(Debug, Clone, Default)]
pub struct History {
    /// For each image, oldest first.
    pub moves: HashMap<Name, Vec<Move>>,
    /// What the file was called before.
    pub former_paths: Vec<Arc<str>>,
    /// Whether it reaches back to the first commit.
    pub is_whole: bool,
    /// How deep a fetch would bring a merged branch that it could not read, and that may hold a revert.
    pub wants_depth: Option<usize>,
}

impl Version {
    pub fn of(image: &Reference) -> Self {
        Self {
            tag: image.tag_or_latest(),
            digest: image.digest().cloned(),
        }
    }

    /// Whether it is that image. A version without a digest has only its tag to go by.
    pub fn is(&self, pin: &Pin) -> bool {
        self.digest
            .as_ref()
            .map_or(self.tag == pin.tag, |digest| *digest == pin.digest)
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
    /// Takes what a mistake hides to be as it was `before`, so that the commit that corrects it is compared with that.
    pub fn fill_in(&mut self, before: &[Reference]) {
        if self.hidden == 0 {
            return;
        }
        let mut lost: HashMap<&Name, Vec<&Reference>> = HashMap::new();
        before
            .iter()
            .for_each(|image| lost.entry(image.name()).or_default().push(image));
        for image in &self.images {
            if let Some(lost) = lost.get_mut(image.name()).filter(|lost| !lost.is_empty()) {
                let same_tag = || lost.iter().position(|old| old.tag() == image.tag());
                lost.remove(
                    lost.iter()
                        .position(|old| *old == image)
                        .or_else(same_tag)
                        .unwrap_or(0),
                );
            }
        }
        let in_order = before
            .iter()
            .filter_map(|image| lost.get_mut(image.name())?.pop());
        self.images.extend(in_order.take(self.hidden).cloned());
    }
}

impl Move {
    /// Whether a person left the tag and removed its digest.
    pub fn drops_digest(&self) -> bool {
        let drops = |(from, to): (&Version, &Version)| from.tag == to.tag && to.digest.is_none();
        self.by_person && self.from.as_ref().zip(self.to.as_ref()).is_some_and(drops)
    }
}

impl History {
    pub fn of(&self, image: &Name) -> &[Move] {
        self.moves.get(image).map_or(&[], Vec::as_slice)
    }

    /// The move that made the image what it is now.
    pub fn arrival(&self, image: &Name, version: &Version) -> Option<&Move> {
        self.of(image)
            .iter()
            .rfind(|step| step.to.as_ref() == Some(version))
    }

    /// When the file last got this version again, if it ever gave it up.
    pub fn comeback(&self, image: &Name, version: &Version) -> Option<DateTime<Utc>> {
        let arrival = self.arrival(image, version)?;
        let is_break = |step: &Move| {
            step.from.as_ref() == Some(version) && (step.to.is_some() || !step.remains)
        };
        self.of(image)
            .iter()
            .any(|step| step.age > arrival.age && is_break(step))
            .then_some(arrival.commit.time)
    }
}

/// The moves that turn one state of a file into the next. A commit is ours if it merges our pull request, or if a
/// trailer names what it wrote.
pub fn moves_between(
    before: &[Reference],
    after: &[Reference],
    commit: &Arc<Commit>,
    age: usize,
    merges_ours: bool,
) -> Vec<(Name, Move)> {
    // For each version: how many sites it gained, and how it is written now.
    let mut gains: BTreeMap<&Name, BTreeMap<Version, (isize, Option<&Reference>)>> =
        BTreeMap::new();
    for (images, gain) in [(before, -1), (after, 1)] {
        for image in images {
            let (sum, written) = gains
                .entry(image.name())
                .or_default()
                .entry(Version::of(image))
                .or_default();
            (*sum, *written) = (*sum + gain, (gain > 0).then_some(image));
        }
    }
    let mut moves = Vec::new();
    for (name, versions) in gains {
        let written = |version: &Option<Version>| versions.get(version.as_ref()?)?.1;
        let with = |sign| {
            versions
                .iter()
                .filter(move |(_, (gain, _))| gain.signum() == sign)
                .map(|(version, _)| version.clone())
        };
        for (from, to) in pair(with(-1).collect(), with(1).collect()) {
            let is_claimed = to
                .as_ref()
                .is_some_and(|to| commit.claims.iter().any(|pin| to.is(pin)));
            let by_person = !merges_ours && !is_claimed;
            let remains = written(&from).is_some();
            let is_tagless =
                written(&to).is_some_and(|image| image.tag().is_none() && image.digest().is_some());
            let step = Move {
                commit: Arc::clone(commit),
                age,
                by_person,
                from,
                to,
                remains,
                is_tagless,
            };
            moves.push((name.clone(), step));
        }
    }
    moves
}

/// Pairs what went with what came: by tag where that stayed, and else in order.
fn pair(went: Vec<Version>, mut came: Vec<Version>) -> Vec<(Option<Version>, Option<Version>)> {
    let mut pairs: Vec<_> = went.into_iter().map(|from| (Some(from), None)).collect();
    for (from, to) in &mut pairs {
        let same_tag = came
            .iter()
            .position(|to| from.as_ref().is_some_and(|from| from.tag == to.tag));
        *to = same_tag.map(|index| came.remove(index));
    }
    let mut came = came.into_iter();
    for (_, to) in pairs.iter_mut().filter(|(_, to)| to.is_none()) {
        *to = came.next();
    }
    pairs.extend(came.map(|to| (None, Some(to))));
    pairs
}
