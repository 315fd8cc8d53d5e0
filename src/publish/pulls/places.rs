//! Names for sites that outlast edits to their files, and are short enough to record.

use std::collections::HashMap;

use super::marker::fingerprint;
use crate::plan::Plan;

const DIGITS: usize = 8;

/// A site, for as long as it holds the same reference.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub site: String,
}

/// The place of each of a plan's entries.
pub struct Places {
    places: Vec<Place>,
    by_file: HashMap<String, Vec<usize>>,
}

pub fn file(path: &str) -> String {
    fingerprint(&path, DIGITS)
}

impl Places {
    pub fn of(plan: &Plan) -> Self {
        let (mut places, mut by_file) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for in_file in plan.entries.chunk_by(|a, b| a.site.path == b.site.path) {
            let file = in_file.first().map(|entry| file(&entry.site.path)).unwrap_or_default();
            by_file.entry(file.clone()).or_default().extend(places.len()..places.len() + in_file.len());
            let mut seen = HashMap::new();
            for entry in in_file {
                let reference = entry.image().map(|image| (image.name(), image.tag(), image.digest()));
                let identity = (entry.site.workload.as_deref(), reference);
                let earlier: &mut usize = seen.entry(identity).or_default();
                places.push(Place { file: file.clone(), site: fingerprint(&(identity, *earlier), DIGITS) });
                *earlier += 1;
            }
        }
        Self { places, by_file }
    }

    pub fn get(&self, entry: usize) -> &Place {
        &self.places[entry]
    }

    /// The entries of the file with this fingerprint.
    pub fn in_file(&self, file: &str) -> &[usize] {
        self.by_file.get(file).map_or(&[], Vec::as_slice)
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}", self.file, self.site)
    }
}
