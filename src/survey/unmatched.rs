//! Finds the globs of paths that match no file of a tree, and the pauses that match no image.
//!
//! A misspelt path or a renamed folder switches off an exclusion or a policy, so each such glob is
//! a warning. Every repository is judged on its own: that another still has a `prod` folder does
//! not make up for the one that this repository has renamed.

use std::collections::HashSet;

use super::select::matches_repository;
use super::{Rules, Survey, Tree, Warning, WarningKind};
use crate::config::{Glob, Globs, Policies, files_and_folders};
use crate::scan::paths;

const IMAGES_KEY: &str = "images";
const SOURCES_KEY: &str = "promote.from";

/// The globs of paths in one config file that apply to one tree.
struct PathSettings<'a> {
    /// The `.tagpin.yaml`, or `None` for the operator's config.
    file: Option<&'a str>,
    include: Option<&'a Globs<Glob>>,
    exclude: Option<&'a Globs<Glob>>,
    policies: &'a Policies,
}

/// The tree's own settings, and then the operator's config.
fn all_settings<'a>(survey: &'a Survey, rules: Rules<'a>) -> Vec<PathSettings<'a>> {
    let mut all = Vec::new();
    for own in survey.own_configs() {
        all.push(PathSettings {
            file: Some(own.path()),
            include: own.include.as_ref(),
            exclude: own.exclude.as_ref(),
            policies: &own.policies,
        });
    }
    all.push(PathSettings {
        file: None,
        include: rules.repository.and_then(|entry| entry.include.as_ref()),
        exclude: rules.repository.and_then(|entry| entry.exclude.as_ref()),
        policies: rules.policies,
    });
    all
}

/// The globs that match no file. Those of a folder are tried on that folder's files alone.
pub(super) fn globs(survey: &Survey, tree: &dyn Tree, rules: Rules) -> Vec<Warning> {
    let repository = rules.repository.map(|entry| entry.name.as_str());
    let mut unmatched = Vec::new();
    for settings in all_settings(survey, rules) {
        if settings.has_globs() {
            let files = tree.paths_under(paths::folder(settings.file.unwrap_or_default()));
            let paths = files_and_folders(files.iter().map(|path| &**path));
            unmatched.extend(settings.unmatched(&paths, repository));
        }
    }
    unmatched
}

/// The `images` of each policy that sets `pause` and selects no site of a whole tree's survey.
///
/// Other policies often list images that a repository may use one day, so they are no warning.
pub(super) fn idle_pauses(survey: &Survey, rules: Rules) -> Vec<Warning> {
    let repository = rules.repository.map(|entry| entry.name.as_str());
    let mut applied_pauses = HashSet::new();
    for (_, settings) in survey.sites.iter().chain(&survey.possible_sites) {
        let policies = settings.policies().iter();
        let pauses = policies.filter(|policy| policy.pause == Some(true));
        applied_pauses.extend(pauses.map(|policy| policy.label()));
    }
    let mut idle = Vec::new();
    for settings in all_settings(survey, rules) {
        for policy in settings.policies.iter() {
            if let Some(images) = &policy.images
                && policy.pause == Some(true)
                && matches_repository(policy, repository)
                && !applied_pauses.contains(policy.label())
            {
                let warning = |glob| settings.warning(Some(&policy.name), IMAGES_KEY, glob);
                idle.extend(images.patterns().map(warning));
            }
        }
    }
    idle
}

impl PathSettings<'_> {
    fn has_globs(&self) -> bool {
        let mut policies = self.policies.iter();
        self.include.is_some()
            || self.exclude.is_some()
            || policies.any(|policy| policy.paths.is_some() || policy.promote.is_some())
    }

    fn unmatched(&self, paths: &[&str], repository: Option<&str>) -> Vec<Warning> {
        let mut unmatched = Vec::new();
        for (key, globs) in [("include", self.include), ("exclude", self.exclude)] {
            for glob in globs.iter().flat_map(|globs| globs.unmatched(paths)) {
                unmatched.push(self.warning(None, key, glob));
            }
        }
        for (key, globs) in [
            ("paths", self.policies.unmatched_paths(paths)),
            (SOURCES_KEY, self.policies.unmatched_sources(paths)),
        ] {
            for (position, glob) in globs {
                let policy = &self.policies[position];
                let source = policy
                    .promote
                    .as_ref()
                    .and_then(|promote| promote.repository.as_deref());
                // The paths of a source in another repository are judged in that repository.
                let is_of_this_tree = match source {
                    Some(source) if key == SOURCES_KEY => repository == Some(source),
                    _ => matches_repository(policy, repository),
                };
                if is_of_this_tree {
                    unmatched.push(self.warning(Some(&policy.name), key, glob));
                }
            }
        }
        unmatched
    }

    fn warning(&self, policy: Option<&str>, key: &str, glob: &str) -> Warning {
        let mut message = format!("`{glob}` in `{key}`");
        if let Some(policy) = policy {
            message += &format!(" of policy {policy}");
        }
        let thing = match key {
            IMAGES_KEY => "image",
            _ => "file",
        };
        message += &format!(" matches no {thing}; correct or remove it");
        if self.file.is_none() {
            message += " in the config";
            if policy.is_some() {
                message += ", or limit the policy with `repositories`";
            }
        }
        Warning {
            kind: WarningKind::UnmatchedGlob,
            file: self.file.map(Into::into),
            message,
        }
    }
}
