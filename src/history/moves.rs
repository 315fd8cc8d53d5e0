//! How the images of one file changed, commit by commit.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::ObjectId;
use crate::image::{Digest, Name, Pin, Reference, Tag};
use crate::scan::Site;
use crate::survey::follow;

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
    /// Those at which a reference can be read.
    pub sites: Vec<Arc<Site>>,
    /// How many more a mistake in it may hide.
    pub hidden: usize,
}

#[derive(Debug, Clone, Default)]
pub struct FileHistory {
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
    pub fn images(&self) -> impl Iterator<Item = &Reference> {
        self.sites.iter().filter_map(|site| site.subject.image())
    }

    /// Assumes that the sites which a mistake hides are as they were `before`. The commit that corrects the mistake
    /// is then compared with the last version that could be read.
    pub fn fill_in(&mut self, before: &Self) {
        if self.hidden == 0 {
            return;
        }
        let successors = follow(&before.sites, &self.sites);
        let pairs = before.sites.iter().zip(successors);
        let lost = pairs.filter(|(_, successor)| successor.is_none());
        self.sites
            .extend(lost.take(self.hidden).map(|(site, _)| Arc::clone(site)));
    }
}

impl Move {
    /// Whether a person left the tag and removed its digest.
    pub fn drops_digest(&self) -> bool {
        let drops = |(from, to): (&Version, &Version)| from.tag == to.tag && to.digest.is_none();
        self.by_person && self.from.as_ref().zip(self.to.as_ref()).is_some_and(drops)
    }
}

impl FileHistory {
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

/// The moves that turn one version of a file into the next. Sites that make the same move count once.
///
/// A move is tagpin's if the commit merges our pull request, or if one of its trailers names what it wrote.
pub fn moves_between(
    before: &Contents,
    after: &Contents,
    commit: &Arc<Commit>,
    age: usize,
    merges_ours: bool,
) -> Vec<(Name, Move)> {
    let present: HashMap<(&Name, Version), &Reference> = after
        .images()
        .map(|image| ((image.name(), Version::of(image)), image))
        .collect();
    let written =
        |image, version: &Option<Version>| present.get(&(image, version.clone()?)).copied();
    let mut moves = Vec::new();
    for SiteChange {
        image, from, to, ..
    } in site_changes(before, after)
    {
        let is_claimed = to
            .as_ref()
            .is_some_and(|to| commit.claims.iter().any(|pin| to.is(pin)));
        let is_digest_alone =
            |written: &Reference| written.tag().is_none() && written.digest().is_some();
        let step = Move {
            commit: Arc::clone(commit),
            age,
            by_person: !merges_ours && !is_claimed,
            remains: written(image, &from).is_some(),
            is_tagless: written(image, &to).is_some_and(is_digest_alone),
            from,
            to,
        };
        moves.push((image.clone(), step));
    }
    moves
}

/// What a commit did to one site. The order of the fields puts an image's added sites after its other changes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SiteChange<'a> {
    image: &'a Name,
    is_added: bool,
    from: Option<Version>,
    to: Option<Version>,
}

fn site_changes<'a>(before: &'a Contents, after: &'a Contents) -> BTreeSet<SiteChange<'a>> {
    let mut changes = BTreeSet::new();
    // Each site that turns out to have a predecessor is taken out.
    let mut added: Vec<Option<&Reference>> = after.images().map(Some).collect();
    for (old, successor) in before.images().zip(follow(&before.sites, &after.sites)) {
        let new = successor.and_then(|successor| added[successor.position].take());
        let from = Some(Version::of(old));
        let to = new.map(Version::of);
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

    #[test]
    fn each_container_makes_its_own_move() {
        let tag = |version: Option<Version>| {
            version.map_or("-".into(), |version| version.tag.to_string())
        };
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
            let changes = site_changes(&before, &after).into_iter();
            let described: Vec<_> = changes
                .map(|change| format!("{}>{}", tag(change.from), tag(change.to)))
                .collect();
            assert_eq!(described.join(" "), expected);
        }
    }
}
