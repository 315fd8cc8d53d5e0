//! Reads the tree at the revision that `check --since` names, so that only new images are judged.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crate::config::{Config, OwnConfig};
use crate::decide::check::Baseline;
use crate::history::ObjectId;
use crate::outside::git::{self, Store, checkout};
use crate::pass::tree::{Checkout, CommitScanner, CommitTree, Exemptions, ScannedCommit};
use crate::scan::{self, MAX_FILE_BYTES, Problem};
use crate::survey::{EarlierMarkers, OwnFiles, Rules, Survey};
use crate::text::{decode_text, one_line};

/// What `check` knows of the tree at the older revision.
pub struct OldTree<'a> {
    /// The images that the tree had.
    pub baseline: Baseline,
    pub commit: ObjectId,
    pub survey: Survey,
    own_files: OwnFiles,
    revision: &'a str,
    /// The files that could not be scanned at that revision.
    problem_paths: BTreeSet<String>,
}

impl<'a> OldTree<'a> {
    /// `current_problems` are those of the checkout as it is on disk.
    pub fn read(
        checkout: &Checkout,
        revision: &'a str,
        rules: Rules,
        current_problems: &[Problem],
    ) -> Result<Self, git::Error> {
        let commit = checkout::resolve(&checkout.root, revision)?;
        checkout::with_store(&checkout.root, |store| {
            let scanned = CommitScanner::default().scan(store, commit)?;
            let survey = survey_commit(checkout, store, commit, &scanned, rules)?;
            let mut old_tree = Self::of_survey(revision, commit, survey, scanned.own_files);
            old_tree.add_text_of_problem_files(store, commit, current_problems)?;
            Ok(old_tree)
        })
    }

    fn of_survey(revision: &'a str, commit: ObjectId, survey: Survey, own_files: OwnFiles) -> Self {
        let included_sites = survey.sites.iter().map(|(site, _)| site);
        let sites = included_sites.chain(&survey.outside).map(Arc::as_ref);
        let problem_paths = survey
            .problems
            .iter()
            .map(|problem| problem.path.to_string());
        Self {
            baseline: Baseline::new(revision, sites),
            revision,
            problem_paths: problem_paths.collect(),
            commit,
            survey,
            own_files,
        }
    }

    /// The exemptions that this tree had, or `None` if the checkout has the same ones. `present` is
    /// the survey of the checkout.
    pub fn other_exemptions(&self, checkout: &Checkout, present: &Survey) -> Option<Exemptions> {
        let markers = EarlierMarkers::new(&self.survey, present);
        let has_same_settings = checkout.own_files().as_ref() == Ok(&self.own_files)
            && present.folders().has_same_files(self.survey.folders());
        if has_same_settings && markers.is_empty() {
            return None;
        }
        Some(Exemptions {
            own_config: self.own_files.parse().unwrap_or_default(),
            folders: self.survey.folders().clone(),
            markers,
        })
    }

    /// A file that cannot be scanned, in either tree, has no sites to compare. So the baseline
    /// gets the old text of each such file.
    fn add_text_of_problem_files(
        &mut self,
        store: &Store,
        commit: ObjectId,
        current_problems: &[Problem],
    ) -> Result<(), git::Error> {
        let current_problem_paths: BTreeSet<&str> = current_problems
            .iter()
            .map(|problem| &*problem.path)
            .collect();
        let mut blobs = Vec::new();
        store.files(commit, |path, blob| {
            if current_problem_paths.contains(path) || self.problem_paths.contains(path) {
                blobs.push(blob);
            }
        })?;
        for blob in blobs {
            let bytes = store.read(blob, MAX_FILE_BYTES)?.unwrap_or_default();
            self.baseline.add_text(&decode_text(&bytes));
        }
        Ok(())
    }

    /// Turns each problem that cannot hide a new image into a warning, so that it fails no check.
    pub fn remove_harmless_problems(&self, checkout: &Checkout, problems: &mut Vec<Problem>) {
        for problem in std::mem::take(problems) {
            if self.may_hide_new_image(checkout, &problem.path) {
                problems.push(problem);
                continue;
            }
            tracing::warn!(
                "{} cannot be scanned, but shows no image that is new since {}: {}",
                one_line(&problem.path),
                self.revision,
                one_line(&problem.message)
            );
        }
    }

    /// Whether the file at `path`, which cannot be scanned, may hold an image that is new.
    fn may_hide_new_image(&self, checkout: &Checkout, path: &str) -> bool {
        // While `.tagpin.yaml` is invalid, no site is seen at all. That of a folder may hide some.
        if OwnConfig::is_at(path) || scan::is_folder_settings(path) {
            return true;
        }
        let Ok(bytes) = checkout.read(path) else {
            return true;
        };
        // The baseline has no text of a file that was too large, so there is nothing to compare.
        let is_oversized = bytes.len() as u64 > MAX_FILE_BYTES;
        if is_oversized && self.problem_paths.contains(path) {
            return false;
        }
        self.baseline.may_lack_an_image_in(&decode_text(&bytes))
    }
}

/// The config at `path` as it was at `revision`. `None` unless the checkout tracks that file and it
/// has changed. One that was missing or invalid exempted nothing.
pub fn earlier_config(
    checkout: &Checkout,
    path: &Path,
    revision: &str,
) -> Result<Option<Config>, git::Error> {
    let Ok(path) = path.canonicalize() else {
        return Ok(None);
    };
    let mut tracked = checkout::tracked(&checkout.root).into_iter();
    let Some(name) = tracked.find(|name| checkout.root.join(name) == path) else {
        return Ok(None);
    };
    let commit = checkout::resolve(&checkout.root, revision)?;
    let read = |store: &Store| store.read_path(commit, &name);
    let bytes = checkout::with_store(&checkout.root, read)?.unwrap_or_default();
    if checkout.read(&name).is_ok_and(|present| present == bytes) {
        return Ok(None);
    }
    let folder = path.parent().unwrap_or(&path);
    Ok(Some(
        Config::parse(&name, &bytes, folder).unwrap_or_default(),
    ))
}

/// Surveys every file of the commit. An invalid `.tagpin.yaml` is left out, as it hides all sites.
fn survey_commit(
    checkout: &Checkout,
    store: &Store,
    commit: ObjectId,
    scanned: &ScannedCommit,
    rules: Rules,
) -> Result<Survey, git::Error> {
    let own_config = scanned.own_files.parse().ok();
    // The URL decides which sources are this repository, so it must be the checkout's.
    let tree = CommitTree::new(store, commit, checkout::origin(&checkout.root));
    let files = scanned.files.iter().map(Arc::as_ref);
    let survey = Survey::new(files, &tree, own_config.as_ref(), rules, |_| true);
    tree.finish()?;
    Ok(survey)
}
