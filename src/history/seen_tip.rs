//! Finds what a forced push replaced, by comparing the new tip with the one that was last seen.
//!
//! The dropped commits may be gone from the remote and from the git cache, so the versions of the
//! last tip are kept in a file of their own.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{FileHistory, Hold, HoldCause, Memory, ObjectId, Place, Version};
use crate::image::order::compare_versions;
use crate::image::{Digest, Name, Pin, Tag};
use crate::scan::{Site, SiteId, Subject};
use crate::survey::Survey;

/// Stands for the author of a hold that a forced push caused.
const FORCED_PUSH: &str = "A forced push";

/// The tip of a branch as a pass left it, with the version at each site. The state directory keeps
/// it, so the keys are a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SeenTip {
    pub branch: String,
    pub commit: ObjectId,
    #[serde(rename = "seenAt")]
    pub seen_at: DateTime<Utc>,
    sites: Vec<SeenSite>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct SeenSite {
    path: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    object: Option<Arc<str>>,
    image: Name,
    version: Version,
}

/// A site that has another version now than at the tip that was last seen.
pub struct Difference<'a> {
    pub site: &'a Site,
    place: Place,
    was: &'a SeenSite,
    now: Version,
}

impl SeenSite {
    /// `None` if no reference can be read at the site.
    fn of(site: &Site) -> Option<Self> {
        let image = site.subject.image()?;
        Some(Self {
            path: Arc::clone(&site.path),
            object: site.workload.clone(),
            image: image.name().clone(),
            version: Version::of(image),
        })
    }

    fn has_place_of(&self, other: &Self) -> bool {
        self.path == other.path && self.object == other.object && self.image == other.image
    }
}

impl SeenTip {
    /// The tip `commit`, which is the surveyed one with the `pushed` pins written.
    pub fn new(
        branch: &str,
        commit: ObjectId,
        survey: &Survey,
        pushed: &HashMap<SiteId, &Pin>,
        now: DateTime<Utc>,
    ) -> Self {
        let mut sites = Vec::with_capacity(survey.sites.len());
        for (site, _) in &survey.sites {
            let Some(mut seen) = SeenSite::of(site) else {
                continue;
            };
            match pushed.get(&site.id()) {
                Some(pin) if site.holds_digest() => seen.version = Version::from(*pin),
                Some(pin) => seen.version = Version::from(*pin).without_digest(),
                None => {}
            }
            sites.push(seen);
        }
        Self {
            branch: branch.to_owned(),
            commit,
            seen_at: now,
            sites,
        }
    }

    /// Lets the sites that have not changed share their texts with those of `survey`. A tip that
    /// was read from its file has copies of them all.
    pub fn share_texts_with(&mut self, survey: &Survey) {
        let sites = survey.sites.iter().map(|(site, _)| site);
        let present_sites = sites.filter_map(|site| SeenSite::of(site));
        for (seen, present) in self.sites.iter_mut().zip(present_sites) {
            if seen.has_place_of(&present) && seen.version == present.version {
                *seen = present;
            }
        }
    }

    /// Keeps what the `earlier` tip had in the files in which a mistake now hides it.
    pub fn keep_hidden_sites(&mut self, earlier: &Self, survey: &Survey) {
        let unreadable = survey.problems.iter().map(|problem| &problem.path);
        let sites = survey.sites.iter().map(|(site, _)| site);
        let malformed = sites.filter(|site| matches!(site.subject, Subject::Malformed { .. }));
        let paths: HashSet<_> = unreadable.chain(malformed.map(|site| &site.path)).collect();
        let in_those_files = |site: &&SeenSite| paths.contains(&site.path);
        let shown: Vec<&SeenSite> = self.sites.iter().filter(in_those_files).collect();
        let mut hidden: Vec<_> = earlier
            .sites
            .iter()
            .filter(in_those_files)
            .cloned()
            .collect();
        hidden.retain(|site| !shown.iter().any(|other| other.has_place_of(site)));
        self.sites.extend(hidden);
    }

    /// The files in which a digest that was seen now stands beside a tag that it did not have.
    pub fn files_with_new_tags<'a>(&self, survey: &'a Survey) -> Vec<&'a Arc<str>> {
        let mut tags_by_digest: HashMap<&Digest, HashSet<&Tag>> = HashMap::new();
        for SeenSite { version, .. } in &self.sites {
            if let Some(digest) = &version.digest {
                let tags = tags_by_digest.entry(digest).or_default();
                tags.insert(&version.tag);
            }
        }
        let mut paths = Vec::new();
        for (site, _) in &survey.sites {
            if let Some(pin) = site.subject.image().and_then(|image| image.pin())
                && let Some(tags) = tags_by_digest.get(&pin.digest)
                && !tags.contains(&pin.tag)
            {
                paths.push(&site.path);
            }
        }
        paths
    }

    /// The sites of `survey` at which a version was replaced since. Adding or deleting a digest
    /// replaces nothing.
    pub fn differences<'a>(&'a self, survey: &'a Survey) -> Vec<Difference<'a>> {
        let mut unmatched: Vec<Option<&SeenSite>> = self.sites.iter().map(Some).collect();
        let mut sites: Vec<&Site> = survey.sites.iter().map(|(site, _)| &**site).collect();
        let mut differences = Vec::new();
        for matching in MATCHINGS {
            let mut positions: HashMap<Key, Vec<usize>> = HashMap::new();
            for (position, seen) in unmatched.iter().enumerate().rev() {
                if let Some(seen) = seen {
                    let key = matching.key(&seen.path, &seen.object, &seen.image, &seen.version);
                    positions.entry(key).or_default().push(position);
                }
            }
            sites.retain(|site| {
                let Some(image) = site.subject.image() else {
                    return false;
                };
                let now = Version::of(image);
                let key = matching.key(&site.path, &site.workload, image.name(), &now);
                let position = positions.get_mut(&key).and_then(Vec::pop);
                let Some(was) = position.and_then(|position| unmatched[position].take()) else {
                    return true;
                };
                if is_replaced(&was.version, &now)
                    && let Some(place) = Place::of(site, &site.path)
                {
                    differences.push(Difference {
                        site,
                        place,
                        was,
                        now,
                    });
                }
                false
            });
        }
        differences
    }

    /// Whether the site's present version is from before this tip was seen, so that the forced push
    /// went back to it. It is not if a person wrote it since, as with `git commit --amend`.
    fn went_back(&self, difference: &Difference, history: &FileHistory) -> bool {
        let Difference {
            place, was, now, ..
        } = difference;
        if compare_versions(&now.tag, &was.version.tag) == Some(Ordering::Greater) {
            return false;
        }
        let Some(arrival) = history.arrival(&place.image, now) else {
            return true;
        };
        let is_edit = arrival.by_person && arrival.from.is_some();
        !is_edit || arrival.commit.time.timestamp() < self.seen_at.timestamp()
    }
}

/// The ways to recognise a site that was seen, from the best evidence to the weakest. Each names
/// what must be the same, besides the last part of the image's name.
const MATCHINGS: [Matching; 6] = [
    Matching(&[Part::Path, Part::Object, Part::Name, Part::Version]),
    Matching(&[Part::Path, Part::Object]),
    Matching(&[Part::Version]),
    Matching(&[Part::Object]),
    Matching(&[Part::Path]),
    Matching(&[Part::Name]),
];

#[derive(Clone, Copy)]
struct Matching(&'static [Part]);

#[derive(PartialEq, Eq)]
enum Part {
    Path,
    Object,
    Name,
    Version,
}

#[derive(PartialEq, Eq, Hash)]
struct Key<'a> {
    path: Option<&'a str>,
    object: Option<Option<&'a str>>,
    name: Option<&'a Name>,
    end_of_name: &'a str,
    version: Option<Version>,
}

impl Matching {
    fn key<'a>(
        self,
        path: &'a str,
        object: &'a Option<Arc<str>>,
        image: &'a Name,
        version: &Version,
    ) -> Key<'a> {
        let compares = |part| self.0.contains(&part);
        Key {
            path: compares(Part::Path).then_some(path),
            object: compares(Part::Object).then_some(object.as_deref()),
            name: compares(Part::Name).then_some(image),
            end_of_name: image.last_part(),
            version: compares(Part::Version).then(|| version.clone()),
        }
    }
}

fn is_replaced(was: &Version, now: &Version) -> bool {
    let are_both_pinned = was.digest.is_some() && now.digest.is_some();
    was.tag != now.tag || (are_both_pinned && was.digest != now.digest)
}

impl Memory {
    /// Holds what a forced push from `seen` to `tip` replaced in one file, and ends the holds on
    /// what it put back. Call this before the file's `history` is added.
    pub fn note_forced_push(
        &mut self,
        seen: &SeenTip,
        tip: ObjectId,
        differences: &[&Difference],
        history: &FileHistory,
    ) {
        let mut added = HashSet::new();
        for difference in differences {
            let Difference {
                place, was, now, ..
            } = difference;
            let ended = self.holds.end_stored(&was.path, |hold| {
                let is_of_object = hold.object.is_none() || hold.object == was.object;
                is_of_object && hold.image == was.image && hold.is_ended_by(now)
            });
            let undoes_rollback = ended
                .iter()
                .any(|hold| hold.returned_to == was.version.digest);
            // The new line of commits may itself go on from the version that was seen.
            let arrival = history.arrival(&place.image, now);
            let is_explained = arrival.is_some_and(|arrival| {
                let is_recent = arrival.commit.time.timestamp() >= seen.seen_at.timestamp();
                is_recent && !arrival.by_person && arrival.from.as_ref() == Some(&was.version)
            });
            if undoes_rollback || is_explained {
                continue;
            }
            let mut hold = Hold::of_edit(place.clone(), was.version.clone(), tip, FORCED_PUSH);
            hold.forced = true;
            hold.set_replacement(now);
            if seen.went_back(difference, history) {
                hold.cause = HoldCause::Rollback;
            }
            if added.insert(hold.clone()) {
                self.holds.add_stored(hold);
            }
        }
    }
}
