//! Finds what a site that is new to its file takes over from: a site that left another file in the
//! same commit, or the base that it overrides.
//!
//! Sites are compared, not lines, so a rename, a split and a merge of files are all the same case.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::commits::LoggedCommit;
use super::context::LogContext;
use super::file_history::FileName;
use crate::history::{Move, ObjectId, Step, StepKind};
use crate::image::Name;
use crate::outside::git::{Error, FileChange};
use crate::scan::Site;
use crate::survey::{follow_across_registries, is_mirror_of};

/// How many of a commit's other files are searched for the sites of one file.
const MAX_FILES_SEARCHED: usize = 50;
/// How many deleted files are scanned as if they had been renamed to the file.
const MAX_RENAMES_TRIED: usize = 3;
/// In a commit that changes more files than this, only the deleted ones are searched.
const MAX_FILES_CHANGED: usize = 500;
/// How many files are read for the base of one override.
const MAX_BASES: usize = 10;

/// Answers where new sites came from, and scans each of a commit's files only once for that.
pub(super) struct Origins<'a> {
    context: LogContext<'a>,
    /// The sites that left each file in each commit.
    departures: HashMap<(ObjectId, FileName), Arc<[Arc<Site>]>>,
    /// The sites of the present tree. This is filled when it is first needed.
    sites_by_image: HashMap<&'a Name, Vec<&'a Site>>,
}

/// A site that has come from another file.
pub(super) struct Arrival {
    /// Its position among the sites of its new file.
    pub position: usize,
    /// The file that it left, and what it was there.
    pub file: FileName,
    pub site: Arc<Site>,
}

impl<'a> Origins<'a> {
    pub fn new(context: LogContext<'a>) -> Self {
        Self {
            context,
            departures: HashMap::new(),
            sites_by_image: HashMap::new(),
        }
    }

    /// Where the `sites` of `file` came from, as far as `is_new` marks them and they were moved.
    pub fn find(
        &mut self,
        logged: &LoggedCommit,
        file: &FileName,
        sites: &[Arc<Site>],
        is_new: &[bool],
    ) -> Result<Vec<Arrival>, Error> {
        let mut departed = Vec::new();
        for (rank, change) in files_to_search(logged, &file.path).into_iter().enumerate() {
            let may_be_renamed = change.after.is_none() && rank < MAX_RENAMES_TRIED;
            let scanned_as = if may_be_renamed {
                &file.scanned_as
            } else {
                &change.path
            };
            let origin = FileName {
                path: Arc::clone(&change.path),
                scanned_as: Arc::clone(scanned_as),
            };
            for site in self.departures(logged, &origin, change)?.iter() {
                departed.push((origin.clone(), Arc::clone(site)));
            }
        }
        // Of the sites that fit equally well, the one from the file with the closest path is first.
        let mut arrivals = Vec::new();
        let mut is_open = is_new.to_vec();
        for fits in [is_same_object, has_same_tag] {
            for (position, site) in sites.iter().enumerate() {
                if is_open[position]
                    && let Some(found) = departed.iter().position(|(_, old)| fits(old, site))
                {
                    let (file, site) = departed.remove(found);
                    is_open[position] = false;
                    arrivals.push(Arrival {
                        position,
                        file,
                        site,
                    });
                }
            }
        }
        Ok(arrivals)
    }

    fn departures(
        &mut self,
        logged: &LoggedCommit,
        file: &FileName,
        change: &FileChange,
    ) -> Result<Arc<[Arc<Site>]>, Error> {
        let unknown = match self.departures.entry((logged.commit.id, file.clone())) {
            Entry::Occupied(known) => return Ok(Arc::clone(known.get())),
            Entry::Vacant(unknown) => unknown,
        };
        let scan = |blob| {
            self.context
                .contents_of_renamed(&file.scanned_as, &file.path, blob)
        };
        let before = scan(change.before)?;
        let mut after = scan(change.after)?;
        after.assume_hidden_sites_unchanged(&before);
        let successors = follow_across_registries(&before.sites, &after.sites);
        let pairs = before.sites.into_iter().zip(successors);
        let gone = pairs.filter(|(_, successor)| successor.is_none());
        Ok(Arc::clone(
            unknown.insert(gone.map(|(site, _)| site).collect()),
        ))
    }

    fn sites_of(&mut self, image: &Name) -> &[&'a Site] {
        if self.sites_by_image.is_empty() {
            for site in self.context.survey.all_sites() {
                if let Some(image) = site.subject.image() {
                    self.sites_by_image
                        .entry(image.name())
                        .or_default()
                        .push(site);
                }
            }
        }
        self.sites_by_image.get(image).map_or(&[], Vec::as_slice)
    }
}

/// If `site` is a new overlay or override, the steps from what its bases had before the commit.
pub(super) fn override_steps(
    origins: &mut Origins,
    logged: &LoggedCommit,
    site: &Site,
) -> Result<Vec<Step>, Error> {
    let context = origins.context;
    let mut steps = Vec::new();
    let Some(parent) = logged.parents.first() else {
        return Ok(steps);
    };
    let Some(image) = site.subject.image() else {
        return Ok(steps);
    };
    let bases = context
        .survey
        .bases_of(site, origins.sites_of(image.name()));
    for base in bases.into_iter().take(MAX_BASES) {
        let earlier = context.contents_in(*parent, &base.path)?;
        if let Some(old) = earlier.sites.iter().find(|old| is_same_object(old, base))
            && let Some(change) = Move::between(Some(old), Some(site), &logged.commit)
        {
            steps.push(Step {
                image: image.name().clone(),
                change,
                kind: StepKind::Override,
                landed_in: logged.commit.id,
            });
        }
    }
    Ok(steps)
}

/// The commit's other files that may have lost a site to `path`, those with the closest path first.
fn files_to_search<'a>(logged: &'a LoggedCommit, path: &str) -> Vec<&'a FileChange> {
    let Some(own) = logged.change_of(path) else {
        return Vec::new();
    };
    let changes = logged.changes.iter();
    let is_renamed_as_it_is =
        |other: &&FileChange| other.after.is_none() && other.before == own.after;
    let mut others: Vec<&FileChange> = changes.clone().filter(is_renamed_as_it_is).collect();
    if others.is_empty() {
        let is_small = logged.changes.len() <= MAX_FILES_CHANGED;
        let existing = changes.filter(|other| other.before.is_some() && *other.path != *path);
        others.extend(existing.filter(|other| is_small || other.after.is_none()));
    }
    others.sort_by_cached_key(|other| Reverse(shared_words(&other.path, path)));
    others.truncate(MAX_FILES_SEARCHED);
    others
}

fn is_same_object(old: &Site, new: &Site) -> bool {
    old.workload == new.workload && old.key_path == new.key_path && is_mirror_of(old, new)
}

fn has_same_tag(old: &Site, new: &Site) -> bool {
    let images = old.subject.image().zip(new.subject.image());
    images.is_some_and(|(old, new)| old.name() == new.name() && old.tag() == new.tag())
}

/// How many words of `path` are in `other` too. `prod/web.yaml` has three in `apps/web-prod.yaml`.
fn shared_words(path: &str, other: &str) -> usize {
    words(path)
        .filter(|word| words(other).any(|other_word| other_word == *word))
        .count()
}

fn words(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '-', '.', '_'])
}
