//! How the images of one file changed, commit by commit.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::git::Id;
use crate::image::{Digest, Name, Pin, Reference, Tag};

/// Names one image that a commit wrote, as `name:tag@digest`.
pub const TRAILER: &str = "Tagpin-Update";

/// A commit on the first-parent line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub id: Id,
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
}

#[derive(Debug, Clone, Default)]
pub struct History {
    /// For each image, oldest first.
    pub moves: HashMap<Name, Vec<Move>>,
    /// What the file was called before.
    pub former_paths: Vec<Arc<str>>,
    /// Whether it reaches back to the first commit.
    pub is_whole: bool,
}

impl Version {
    pub fn of(image: &Reference) -> Self {
        Self { tag: image.tag_or_latest(), digest: image.digest().cloned() }
    }

    /// Whether it is that image. A version without a digest has only its tag to go by.
    pub fn is(&self, pin: &Pin) -> bool {
        self.digest.as_ref().map_or(self.tag == pin.tag, |digest| *digest == pin.digest)
    }
}

impl From<&Pin> for Version {
    fn from(pin: &Pin) -> Self {
        Self { tag: pin.tag.clone(), digest: Some(pin.digest.clone()) }
    }
}

impl History {
    pub fn of(&self, image: &Name) -> &[Move] {
        self.moves.get(image).map_or(&[], Vec::as_slice)
    }

    /// The move that made the image what it is now.
    pub fn arrival(&self, image: &Name, version: &Version) -> Option<&Move> {
        self.of(image).iter().rfind(|step| step.to.as_ref() == Some(version))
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
    let mut gains: BTreeMap<&Name, BTreeMap<Version, isize>> = BTreeMap::new();
    for (images, gain) in [(before, -1), (after, 1)] {
        for image in images {
            *gains.entry(image.name()).or_default().entry(Version::of(image)).or_default() += gain;
        }
    }
    let mut moves = Vec::new();
    for (name, versions) in gains {
        let with =
            |sign| versions.iter().filter(move |(_, gain)| gain.signum() == sign).map(|(version, _)| version.clone());
        for (from, to) in pair(with(-1).collect(), with(1).collect()) {
            let is_claimed = to.as_ref().is_some_and(|to| commit.claims.iter().any(|pin| to.is(pin)));
            let by_person = !merges_ours && !is_claimed;
            moves.push((name.clone(), Move { commit: Arc::clone(commit), age, by_person, from, to }));
        }
    }
    moves
}

/// Pairs what went with what came: by tag where that stayed, and else in order.
fn pair(went: Vec<Version>, mut came: Vec<Version>) -> Vec<(Option<Version>, Option<Version>)> {
    let mut pairs: Vec<_> = went.into_iter().map(|from| (Some(from), None)).collect();
    for (from, to) in &mut pairs {
        let same_tag = came.iter().position(|to| from.as_ref().is_some_and(|from| from.tag == to.tag));
        *to = same_tag.map(|index| came.remove(index));
    }
    let mut came = came.into_iter();
    for (_, to) in pairs.iter_mut().filter(|(_, to)| to.is_none()) {
        *to = came.next();
    }
    pairs.extend(came.map(|to| (None, Some(to))));
    pairs
}
