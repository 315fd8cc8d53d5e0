//! How the images of one file changed, commit by commit.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::ObjectId;
use crate::image::{Digest, Name, Pin, Reference, Tag};
use crate::scan::Site;
use crate::survey::follow;

/// A commit on the branch's first-parent line, with what its message says about images.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub id: ObjectId,
    pub time: DateTime<Utc>,
    pub author: String,
    pub subject: String,
    /// The pins that its `Tagpin-Update` trailers name, and those of the commits that it merges.
    pub claims: Vec<Pin>,
    /// True if `git revert` wrote its message, or that of a commit that it merges.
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
    /// How many commits come after this one. The tip of the branch has age 0.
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

/// Every move in one file, through its renames. `pass::log` reads it from git.
#[derive(Debug, Clone, Default)]
pub struct FileHistory {
    /// For each image, oldest first.
    pub moves: HashMap<Name, Vec<Move>>,
    /// What the file was called before.
    pub former_paths: Vec<Arc<str>>,
    /// True if the history reaches back to the first commit of the branch.
    pub is_whole: bool,
    /// Set if a merged branch may contain a revert but has not been fetched. A fetch of this depth
    /// would bring that branch.
    pub wants_depth: Option<usize>,
}

impl Version {
    pub fn of(image: &Reference) -> Self {
        Self {
            tag: image.tag_or_latest(),
            digest: image.digest().cloned(),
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
    /// Whether a person kept the tag and deleted its digest.
    pub fn drops_digest(&self) -> bool {
        let (Some(from), Some(to)) = (&self.from, &self.to) else {
            return false;
        };
        self.by_person && from.tag == to.tag && to.digest.is_none()
    }

    /// Whether the move replaces `version` at a site, or removes the last site that had it.
    fn gives_up(&self, version: &Version) -> bool {
        self.from.as_ref() == Some(version) && (self.to.is_some() || !self.old_version_remains)
    }
}

impl FileHistory {
    /// The moves of one image, oldest first.
    pub fn of(&self, image: &Name) -> &[Move] {
        self.moves.get(image).map_or(&[], Vec::as_slice)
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

/// The moves that turn one version of a file into the next. Sites that make the same move count
/// once.
///
/// A move is tagpin's if the commit merges one of tagpin's pull requests, or if one of the commit's
/// trailers names the version that was written. For a site that is gone, as when tagpin removes
/// the pin of a default image, the trailer names the pin that it had.
pub fn moves_between(
    before: &Contents,
    after: &Contents,
    commit: &Arc<Commit>,
    age: usize,
    merges_own_pull_request: bool,
) -> Vec<(Name, Move)> {
    let references_after: HashMap<(&Name, Version), &Reference> = after
        .images()
        .map(|image| ((image.name(), Version::of(image)), image))
        .collect();
    let mut moves = Vec::new();
    for change in site_changes(before, after, commit.is_revert) {
        let find_after = |version: &Version| references_after.get(&(change.image, version.clone()));
        let old_reference = change.from.as_ref().and_then(find_after);
        let new_reference = change.to.as_ref().and_then(find_after);
        let is_in_trailer = |version: &Version| commit.claims.iter().any(|pin| version.is(pin));
        let is_claimed = match (&change.from, &change.to) {
            (_, Some(to)) => is_in_trailer(to),
            (Some(from), None) => from.digest.is_some() && !commit.is_revert && is_in_trailer(from),
            (None, None) => false,
        };
        let is_by_tagpin = merges_own_pull_request || is_claimed;
        let image_move = Move {
            commit: Arc::clone(commit),
            age,
            by_person: !is_by_tagpin,
            old_version_remains: old_reference.is_some(),
            is_tagless: new_reference.is_some_and(|image| is_digest_alone(image)),
            from: change.from,
            to: change.to,
        };
        moves.push((change.image.clone(), image_move));
    }
    moves
}

/// Whether the reference is written as `name@digest`, with no tag.
pub(super) fn is_digest_alone(image: &Reference) -> bool {
    image.tag().is_none() && image.digest().is_some()
}

/// What a commit did to one site. The order of the fields sorts an image's added sites after its
/// other changes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SiteChange<'a> {
    image: &'a Name,
    is_added: bool,
    from: Option<Version>,
    to: Option<Version>,
}

fn site_changes<'a>(
    before: &'a Contents,
    after: &'a Contents,
    is_revert: bool,
) -> BTreeSet<SiteChange<'a>> {
    let mut changes = BTreeSet::new();
    // Each site that turns out to have a predecessor is taken out, so the added ones are left.
    let mut added: Vec<Option<&Reference>> = after.images().map(Some).collect();
    let successors = follow(&before.sites, &after.sites);
    for (site, successor) in before.sites.iter().zip(successors) {
        let Some(old) = site.subject.image() else {
            continue;
        };
        let new = successor.and_then(|successor| added[successor.position].take());
        let from = Some(Version::of(old));
        let mut to = new.map(Version::of);
        // Reverting the first pin of a default image removes its site, but the chart still runs it.
        if to.is_none() && is_revert && site.default_pin().is_some() {
            to = Some(Version {
                tag: old.tag_or_latest(),
                digest: None,
            });
        }
        if from != to {
            changes.insert(SiteChange {
                image: old.name(),
                is_added: false,
                from,
                to,
            });
        }
    }
    for new in added.into_iter().flatten() {
        changes.insert(SiteChange {
            image: new.name(),
            is_added: true,
            from: None,
            to: Some(Version::of(new)),
        });
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::scan;

    /// A Pod whose containers are written `name=tag`.
    fn pod(containers: &str) -> Contents {
        let mut text = String::from("apiVersion: v1\nkind: Pod\nspec:\n  containers:\n");
        for container in containers.split(' ') {
            let (name, tag) = container.split_once('=').unwrap();
            text += &format!("  - {{name: {name}, image: 'app:{tag}'}}\n");
        }
        Contents {
            sites: scan("a.yaml", text.as_bytes()).sites,
            hidden: 0,
        }
    }

    fn tag_or_dash(version: Option<Version>) -> String {
        version.map_or("-".into(), |version| version.tag.to_string())
    }

    #[test]
    fn a_removal_is_tagpins_if_a_trailer_names_the_removed_pin() {
        let removed = format!("app:1@{}", crate::testing::digest("a"));
        let other = format!("app:1@{}", crate::testing::digest("b"));
        let before = pod(&format!("a={}", removed.trim_start_matches("app:")));
        for (claim, by_person) in [(&removed, false), (&other, true)] {
            let commit = Arc::new(Commit {
                id: "a".repeat(40).parse().unwrap(),
                time: DateTime::default(),
                author: "tagpin".into(),
                subject: "Remove the pin of app:1".into(),
                claims: Vec::from_iter(claim.parse::<Reference>().unwrap().pin()),
                is_revert: false,
            });
            let after = Contents {
                sites: Vec::new(),
                hidden: 0,
            };
            let moves = moves_between(&before, &after, &commit, 0, false);
            assert_eq!(moves[0].1.by_person, by_person, "{claim}");
        }
    }

    #[test]
    fn each_container_makes_its_own_move() {
        let before = pod("a=1 b=2");
        for (after, expected) in [
            ("b=2 a=1", ""),
            ("x=1 y=2", ""),
            ("a=2 b=3", "1>2 2>3"),
            ("a=4 b=3", "1>4 2>3"),
            ("a=1 b=1 c=2", "2>1 ->2"),
            ("b=2", "1>-"),
        ] {
            let after = pod(after);
            let changes = site_changes(&before, &after, false).into_iter();
            let described: Vec<_> = changes
                .map(|change| format!("{}>{}", tag_or_dash(change.from), tag_or_dash(change.to)))
                .collect();
            assert_eq!(described.join(" "), expected);
        }
    }
}
