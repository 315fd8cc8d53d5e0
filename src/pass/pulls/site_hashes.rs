//! The hashes by which a pull request's marker names a site. They are a stored format: every later
//! release must make the same.
//!
//! A site's hash changes with its file, its object or its reference. When a recorded hash is no
//! longer found, `earlier_edits` asks `survey::follow` what has become of the site.
//!
//! A site with `review` has a second hash, for the pull request that waits for a person. That one
//! leaves out the tag and the digest, since smaller updates change those in the meantime.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use super::marker::{RecordedSite, fingerprint};
use crate::decide::PlanEntry;
use crate::image::{Name, Reference};
use crate::scan::{Site, SiteId};
use crate::survey::Settings;

const HASH_DIGITS: usize = 8;

/// The name under which a marker records a site that holds a certain reference. It displays as
/// `file-site`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct SiteHash {
    /// A hash of the file's path.
    pub file: String,
    /// A hash of the object, the reference, and how many earlier sites of the file have both.
    pub site: String,
}

/// Translates between the ids of a survey's sites and their hashes. Each listing of the pull
/// requests makes one.
#[derive(Default)]
pub struct SiteHashes {
    hashes: HashMap<SiteId, SiteHash>,
    /// The second hash of each site with `review`.
    review_hashes: HashMap<SiteId, SiteHash>,
    /// The ids by the hash of the file, and then by that of the site.
    ids: HashMap<String, HashMap<String, SiteId>>,
    /// The hashes of the files in which some site goes by pull request.
    proposing_files: HashSet<String>,
    /// The sites of each file, by the hash of the file.
    sites: HashMap<String, Vec<Arc<Site>>>,
}

pub fn image_hash(image: &Name) -> String {
    fingerprint(&image.as_str(), HASH_DIGITS)
}

pub fn file_hash(path: &str) -> String {
    fingerprint(&path, HASH_DIGITS)
}

/// The hash of each site. The sites of one file must be together, and in the file's order.
pub fn hash_each<'a>(sites: impl IntoIterator<Item = &'a Arc<Site>>) -> Vec<SiteHash> {
    let sites: Vec<&Arc<Site>> = sites.into_iter().collect();
    let mut hashes = Vec::with_capacity(sites.len());
    for in_file in sites.chunk_by(|a, b| a.path == b.path) {
        let file = file_hash(&in_file[0].path);
        let mut counts: HashMap<_, usize> = HashMap::new();
        for site in in_file {
            let image = site.subject.image();
            let reference = image.map(|image| (image.name(), image.tag(), image.digest()));
            let identity = (site.workload.as_deref(), reference);
            let earlier_alike = counts.entry(identity).or_default();
            hashes.push(SiteHash {
                file: file.clone(),
                site: fingerprint(&(identity, *earlier_alike), HASH_DIGITS),
            });
            *earlier_alike += 1;
        }
    }
    hashes
}

impl SiteHash {
    pub fn as_recorded(&self) -> RecordedSite<'_> {
        RecordedSite {
            file: &self.file,
            site: &self.site,
        }
    }
}

impl fmt::Display for SiteHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.file, self.site)
    }
}

impl SiteHashes {
    pub fn of(sites: &[(Arc<Site>, Arc<Settings>)]) -> Self {
        let mut all = Self::default();
        let hashes = hash_each(sites.iter().map(|(site, _)| site));
        for ((site, settings), hash) in sites.iter().zip(hashes) {
            if settings.may_propose() {
                all.proposing_files.insert(hash.file.clone());
            }
            let in_file = all.ids.entry(hash.file.clone()).or_default();
            in_file
                .entry(hash.site.clone())
                .or_insert_with(|| site.id());
            let sites_of_file = all.sites.entry(hash.file.clone()).or_default();
            sites_of_file.push(Arc::clone(site));
            all.hashes.insert(site.id(), hash);
        }
        all.add_review_hashes(sites);
        all
    }

    fn add_review_hashes(&mut self, sites: &[(Arc<Site>, Arc<Settings>)]) {
        let mut counts: HashMap<_, usize> = HashMap::new();
        for (site, settings) in sites {
            // A folder's `review` may be in the very file that has stopped it.
            let may_have_review = settings.review().is_some() || settings.stopped_by().is_some();
            if !may_have_review || site.default_pin().is_some() {
                continue;
            }
            let image = site.subject.image().map(Reference::name);
            let identity = ("review", site.workload.as_deref(), image);
            let earlier_alike = counts.entry((&site.path, identity)).or_default();
            let hash = SiteHash {
                file: file_hash(&site.path),
                site: fingerprint(&(identity, *earlier_alike), HASH_DIGITS),
            };
            *earlier_alike += 1;
            let in_file = self.ids.entry(hash.file.clone()).or_default();
            in_file.insert(hash.site.clone(), site.id());
            self.review_hashes.insert(site.id(), hash);
        }
    }

    /// The hash of one of the survey's sites. Any other has an empty one, which no marker records.
    pub fn of_entry(&self, entry: &PlanEntry) -> SiteHash {
        let hashes = if entry.settings.is_for_review() {
            &self.review_hashes
        } else {
            &self.hashes
        };
        hashes.get(&entry.site.id()).cloned().unwrap_or_default()
    }

    /// Whether `recorded` is the second hash of a site, and that site now has this tag.
    pub fn has_reviewed_tag(&self, recorded: RecordedSite, tag: &str) -> bool {
        for site in self.sites.get(recorded.file).into_iter().flatten() {
            if let Some(hash) = self.review_hashes.get(&site.id())
                && hash.as_recorded() == recorded
                && let Some(image) = site.subject.image()
            {
                return image.tag_or_latest().as_str() == tag;
            }
        }
        false
    }

    pub fn find(&self, recorded: RecordedSite) -> Option<&SiteId> {
        self.ids.get(recorded.file)?.get(recorded.site)
    }

    pub fn sites_in_file(&self, file_hash: &str) -> impl Iterator<Item = &SiteId> {
        self.ids
            .get(file_hash)
            .into_iter()
            .flat_map(HashMap::values)
    }

    pub fn has_image(&self, file_hash: &str, image: &Name) -> bool {
        self.references(file_hash)
            .any(|other| other.name() == image)
    }

    pub fn has_digest(&self, file_hash: &str, short_digest: &str) -> bool {
        let mut digests = self.references(file_hash).filter_map(Reference::digest);
        digests.any(|digest| digest.short() == short_digest)
    }

    fn references(&self, file_hash: &str) -> impl Iterator<Item = &Reference> {
        let sites = self.sites.get(file_hash).into_iter().flatten();
        sites.filter_map(|site| site.subject.image())
    }

    /// Whether any site of the file goes by pull request.
    pub fn proposes_in(&self, file_hash: &str) -> bool {
        self.proposing_files.contains(file_hash)
    }
}
