//! Finds the `.tagpin.yaml` files that govern a path, and the folders that a mistake has stopped.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::policy::Policy;
use crate::config::repository::Repository;
use crate::config::{Origin, OwnConfig};
use crate::scan::{self, FileScan, FolderConfig, Problem, paths};

/// The settings of the folders of one tree. The root's own `.tagpin.yaml` is not among them.
#[derive(Debug, Clone, Default)]
pub struct Folders {
    configs: BTreeMap<Box<str>, Arc<FolderConfig>>,
    /// The policy that pauses each folder whose settings cannot be used. They may have been meant
    /// to hold any site there.
    stops: BTreeMap<Box<str>, Arc<Policy>>,
    /// The problems that the scan of one file cannot show.
    pub(super) problems: Vec<Problem>,
}

impl Folders {
    pub fn of<'a>(files: impl IntoIterator<Item = &'a FileScan>) -> Self {
        let mut folders = Self::default();
        for file in files {
            if let Some(config) = &file.folder_config {
                folders.add(config);
            }
            if let Some(problem) = file.problems.first()
                && scan::is_folder_settings(&problem.path)
            {
                folders.stop(problem);
            }
        }
        // What such a file excludes is in doubt too.
        for folder in folders.stops.keys() {
            folders.configs.remove(folder);
        }
        folders
    }

    fn add(&mut self, config: &Arc<FolderConfig>) {
        let folder = paths::folder(&config.path);
        let other = self.configs.insert(folder.into(), Arc::clone(config));
        if other.is_none() {
            return;
        }
        let path = paths::joined(folder, OwnConfig::SHORT_PATH);
        let cause = "there is a .tagpin.yaml too; merge the two files into one";
        for problem in scan::unusable_settings(&path, cause).problems {
            self.stop(&problem);
            self.problems.push(problem);
        }
    }

    /// Stops each folder whose settings have a key that the forge of `repository` cannot honour.
    pub(super) fn stop_unfit_for_forge_of(&mut self, repository: &Repository) {
        let mut problems = Vec::new();
        for file in self.all() {
            let Err(invalid) = file.config.check_forge_of(repository) else {
                continue;
            };
            for mistake in invalid.mistakes {
                for mut problem in scan::unusable_settings(&file.path, &mistake.message).problems {
                    problem.line = mistake.line;
                    problems.push(problem);
                }
            }
        }
        for problem in problems {
            self.stop(&problem);
            self.configs.remove(paths::folder(&problem.path));
            self.problems.push(problem);
        }
    }

    fn stop(&mut self, problem: &Problem) {
        let policy = Policy {
            name: problem.path.to_string(),
            origin: Origin::Mistake {
                description: problem.to_string().into(),
            },
            pause: Some(true),
            ..Policy::default()
        };
        let folder = paths::folder(&problem.path);
        self.stops.insert(folder.into(), Arc::new(policy));
    }

    /// Every valid file, ordered by folder.
    pub fn all(&self) -> impl Iterator<Item = &FolderConfig> {
        self.configs.values().map(Arc::as_ref)
    }

    /// The settings that govern the file at `path`, from the root down.
    pub fn above<'a>(&'a self, path: &str) -> impl Iterator<Item = &'a OwnConfig> {
        let found = paths::folders_above(path).filter_map(|folder| self.configs.get(folder));
        found.map(|file| &file.config)
    }

    /// The policy that pauses the file at `path`, if a mistake has stopped a folder above it.
    pub fn stop_above(&self, path: &str) -> Option<&Arc<Policy>> {
        paths::folders_above(path).find_map(|folder| self.stops.get(folder))
    }

    /// Whether both have the same valid files, byte for byte.
    pub fn has_same_files(&self, other: &Self) -> bool {
        let own = self.all().map(|file| (&file.path, &file.content));
        own.eq(other.all().map(|file| (&file.path, &file.content)))
    }

    /// These settings, but as strict for `check` as the `earlier` ones were.
    pub fn with_exemptions_of(mut self, earlier: &Self) -> Self {
        for (folder, deleted) in &earlier.configs {
            self.configs.entry(folder.clone()).or_insert_with(|| {
                Arc::new(FolderConfig {
                    config: deleted.config.emptied(),
                    ..FolderConfig::clone(deleted)
                })
            });
        }
        let no_file = OwnConfig::default();
        for (folder, file) in &mut self.configs {
            let earlier_file = earlier.configs.get(folder);
            let earlier_config = earlier_file.map_or(&no_file, |file| &file.config);
            let strict = file.config.with_exemptions_of(earlier_config);
            Arc::make_mut(file).config = strict;
        }
        self
    }
}
