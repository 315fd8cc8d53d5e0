//! Names for sites that outlast edits to their files, and are short enough to record.

use std::collections::HashMap;
use std::sync::Arc;

use super::marker::fingerprint;
use crate::image::Reference;
use crate::scan::Site;
use crate::survey::Settings;

const DIGITS: usize = 8;

/// A site, for as long as it holds the same reference.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub site: String,
}

/// The place of each of a survey's sites, and so of each of its plan's entries.
pub struct Places {
    places: Vec<Place>,
    files: HashMap<String, File>,
}

#[derive(Default)]
struct File {
    entries: HashMap<String, usize>,
    proposes: bool,
}

pub fn file(path: &str) -> String {
    fingerprint(&path, DIGITS)
}

pub fn reference(image: &Reference) -> String {
    fingerprint(&(image.name(), image.tag(), image.digest()), DIGITS)
}

impl Places {
    pub fn of(sites: &[(Arc<Site>, Arc<Settings>)]) -> Self {
        let (mut places, mut files) = (Vec::new(), HashMap::<_, File>::new());
        for in_file in sites.chunk_by(|(a, _), (b, _)| a.path == b.path) {
            let name = in_file
                .first()
                .map(|(site, _)| file(&site.path))
                .unwrap_or_default();
            let (file, mut seen) = (files.entry(name.clone()).or_default(), HashMap::new());
            for (site, settings) in in_file {
                let reference = site
                    .subject
                    .image()
                    .map(|image| (image.name(), image.tag(), image.digest()));
                let identity = (site.workload.as_deref(), reference);
                let earlier: &mut usize = seen.entry(identity).or_default();
                let site = fingerprint(&(identity, *earlier), DIGITS);
                *earlier += 1;
                file.entries.entry(site.clone()).or_insert(places.len());
                file.proposes |= settings.proposes();
                places.push(Place {
                    file: name.clone(),
                    site,
                });
            }
        }
        Self { places, files }
    }

    pub fn get(&self, entry: usize) -> &Place {
        &self.places[entry]
    }

    /// The entry with these fingerprints.
    pub fn find(&self, file: &str, site: &str) -> Option<usize> {
        self.files.get(file)?.entries.get(site).copied()
    }

    pub fn in_file(&self, file: &str) -> impl Iterator<Item = usize> {
        self.files
            .get(file)
            .into_iter()
            .flat_map(|file| file.entries.values().copied())
    }

    /// Whether any site of the file goes by pull request.
    pub fn proposes_in(&self, file: &str) -> bool {
        self.files.get(file).is_some_and(|file| file.proposes)
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}", self.file, self.site)
    }
}
