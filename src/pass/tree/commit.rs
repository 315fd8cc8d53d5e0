//! Scans the files of a commit for sites, reusing the scans of files that have not changed.

use std::collections::HashMap;
use std::sync::Arc;

use super::CommitTree;
use crate::config::Config;
use crate::config::repository::Repository;
use crate::history::ObjectId;
use crate::outside::git::{self, Store};
use crate::scan::{self, FileScan};
use crate::survey::{OwnFiles, Rules, Survey};

/// Scans one commit after another. The daemon keeps one for each repository, so that a pass reads
/// only the files that have changed since the last pass.
#[derive(Clone, Default)]
pub struct CommitScanner {
    /// The scans of the last commit, by path. Clones share them.
    cache: Arc<HashMap<Arc<str>, CachedScan>>,
}

struct CachedScan {
    /// The content that was scanned.
    blob: ObjectId,
    scan: Arc<FileScan>,
}

/// All that a survey needs from a commit.
pub struct ScannedCommit {
    commit: ObjectId,
    pub files: Vec<Arc<FileScan>>,
    pub own_files: OwnFiles,
}

impl ScannedCommit {
    /// The survey of every file of the commit.
    pub fn survey(&self, store: &Store, rules: Rules) -> Result<Survey, git::Error> {
        let own_config = match self.own_files.parse() {
            Ok(own_config) => own_config,
            Err(problems) => return Ok(Survey::of_problems(problems)),
        };
        let url = rules.repository.map(|entry| entry.url.to_string());
        let tree = CommitTree::new(store, self.commit, url);
        let files = self.files.iter().map(Arc::as_ref);
        let mut survey = Survey::new(files, &tree, Some(&own_config), rules, |_| true);
        survey.warn_of_unmatched_globs(&tree, rules);
        survey.warn_of_idle_pauses(rules);
        tree.finish()?;
        Ok(survey)
    }
}

impl CommitScanner {
    /// The survey of a commit of one of the config's repositories.
    pub fn survey(
        &mut self,
        store: &Store,
        commit: ObjectId,
        config: &Config,
        repository: &Repository,
    ) -> Result<Survey, git::Error> {
        let scanned = self.scan(store, commit)?;
        let rules = Rules {
            repository: Some(repository),
            policies: &config.policies,
            image_fields: &config.image_fields,
        };
        scanned.survey(store, rules)
    }

    /// The scan of this version of a file, if the last commit has that and it could be read.
    pub fn known_scan(&self, path: &str, blob: ObjectId) -> Option<&FileScan> {
        let cached = self.cache.get(path)?;
        let is_usable = cached.blob == blob && cached.scan.problems.is_empty();
        is_usable.then_some(&*cached.scan)
    }

    pub fn scan(&mut self, store: &Store, commit: ObjectId) -> Result<ScannedCommit, git::Error> {
        let mut wanted: Vec<(Box<str>, ObjectId)> = Vec::with_capacity(self.cache.len());
        let mut linked_settings = Vec::new();
        store.files_and_links(commit, |path, blob| match blob {
            Some(blob) if scan::wants(path) => wanted.push((path.into(), blob)),
            None if scan::is_folder_settings(path) => {
                linked_settings.push(Arc::new(scan::linked_settings(path)));
            }
            _ => {}
        })?;

        // A new map leaves out the files that this commit no longer has.
        let mut cache = HashMap::with_capacity(wanted.len());
        let mut files = Vec::with_capacity(wanted.len());
        for (path, blob) in wanted {
            let scan = match self.cache.get(&*path) {
                Some(cached) if cached.blob == blob => Arc::clone(&cached.scan),
                _ => Arc::new(scan_blob(store, &path, blob)?),
            };
            files.push(Arc::clone(&scan));
            // The sites have the path already, so a copy of it is seldom needed.
            let path = match scan.sites.first() {
                Some(site) => Arc::clone(&site.path),
                None => path.into(),
            };
            cache.insert(path, CachedScan { blob, scan });
        }
        self.cache = Arc::new(cache);
        files.extend(linked_settings);

        let own_files = OwnFiles::read(|path| store.read_path(commit, path))?;
        Ok(ScannedCommit {
            commit,
            files,
            own_files,
        })
    }
}

fn scan_blob(store: &Store, path: &str, blob: ObjectId) -> Result<FileScan, git::Error> {
    match store.read(blob, scan::MAX_FILE_BYTES)? {
        Some(bytes) => Ok(scan::scan(path, &bytes)),
        None => Ok(scan::oversized(path)),
    }
}
