//! Turns the scans of all the files of a tree into a [`Survey`]: every site, with its settings.
//! Nothing here does I/O.
//!
//! A scan knows only one file. `link` adds what the other files say about a site, and `flux` finds
//! the ImagePolicy that a marker names. `select` matches the policies to a site, which gives its
//! `settings`. `settle` runs these steps for each site; a site is *settled* once it is known which
//! image to ask a registry about and where its digest goes, or why it is skipped. Apart from that,
//! `follow` recognises the sites of one commit in another.
//!
//! Helm values mean what their chart makes of them. `deployment` finds each chart with its values,
//! through `inclusion` and `tree`. A pass renders those, and `charts` settles the Helm sites again
//! with what it has `rendered`. `default_pins` settles the pins of charts' default images.
//! `deployed` gives the settings of the images that only a rendering shows.
//!
//! `own_files` reads the `.tagpin.yaml` at the root, and `folders` has those below it. `limits` keeps
//! them from weakening the operator's policies. `warnings` finds the keys that the operator
//! overrules, and `unmatched` the globs that match no file.
//! `together` finds the sites that move as one. `upgrades` says what a chart's version deploys.
//! `review` makes the survey for the updates that wait for a person.
//! `workloads` says what runs a site in a cluster.
//! `new_markers` takes back the markers with which a change would exempt itself from `check`.

mod charts;
mod default_pins;
mod deployed;
pub mod deployment;
pub mod flux;
mod folders;
mod follow;
pub mod inclusion;
mod limits;
pub mod link;
mod new_markers;
mod own_files;
mod related;
pub mod rendered;
mod review;
mod select;
mod settings;
mod settle;
#[cfg(test)]
mod tests;
mod together;
pub mod tree;
mod unmatched;
mod upgrades;
mod warnings;
mod workloads;

use std::collections::HashMap;
use std::sync::Arc;

use crate::config::repository::Repository;
use crate::config::{Config, Format, Glob, Globs, ImageFields, OwnConfig, Policies};
use crate::scan::{self, FileScan, Problem, Site};
use link::{Inventory, Prerequisite, Roles};
use settle::{SettledSite, Settler};

pub use folders::Folders;
pub use follow::{follow, follow_across_registries, is_mirror_of};
pub use new_markers::EarlierMarkers;
pub use own_files::OwnFiles;
pub use select::Selector;
pub use settings::Settings;
pub use together::{MovingSet, strictest_review};
pub use tree::{Files, Tree};
pub use warnings::{Warning, WarningKind};
pub use workloads::{Selection, Target, WatchedSite, WorkloadKind};

/// The sites of one tree, each settled and with its settings.
///
/// Every pass and every command that reads a tree makes a survey, and the planner decides on it.
#[derive(Debug, Clone, Default)]
pub struct Survey {
    /// The sites that are in scope, ordered by path and then by line.
    pub sites: Vec<(Arc<Site>, Arc<Settings>)>,
    /// The files in scope that could not be scanned.
    pub problems: Vec<Problem>,
    /// The keys that are overruled. Whoever has read a whole tree adds the globs that match nothing.
    pub warnings: Vec<Warning>,
    /// The sites that are excluded, or that lie outside the paths that the user named.
    pub outside: Vec<Arc<Site>>,
    /// The edits of `sites` that are safe only together with another.
    pub prerequisites: Arc<[Prerequisite]>,
    /// The lone Helm tags in scope that only their chart could show to be an image's.
    pub possible_sites: Vec<(Arc<Site>, Arc<Settings>)>,
    /// The positions of the deployments whose own file is in scope.
    pub deployments_in_scope: Vec<usize>,
    /// True if the tree was not surveyed, since its root's `.tagpin.yaml` cannot be used.
    is_unusable: bool,
    settler: Settler,
}

/// The parts of the operator's config that apply to one tree.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// The tree's entry under `repositories`, or `None` for a tree that has none.
    pub repository: Option<&'a Repository>,
    pub policies: &'a Policies,
    pub image_fields: &'a [ImageFields],
}

impl Survey {
    /// `own_config` is the `.tagpin.yaml` at the root, and `is_wanted` says whether the user asked
    /// for a path. The settings of folders are among the `files`.
    ///
    /// Every file takes part in linking, even one that is excluded or not wanted: a kustomization
    /// replaces names whether or not we may edit it.
    pub fn new<'a>(
        files: impl IntoIterator<Item = &'a FileScan>,
        tree: &dyn Tree,
        own_config: Option<&OwnConfig>,
        rules: Rules,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Self {
        let files = Vec::from_iter(files);
        let folders = Folders::of(files.iter().copied());
        Self::with_folders(files, tree, own_config, folders, rules, is_wanted)
    }

    /// Like [`Self::new`], with these settings for the folders in place of those among the `files`.
    pub fn with_folders<'a>(
        files: impl IntoIterator<Item = &'a FileScan>,
        tree: &dyn Tree,
        own_config: Option<&OwnConfig>,
        mut folders: Folders,
        rules: Rules,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Self {
        let no_file = OwnConfig::default();
        let own_config = own_config.unwrap_or(&no_file);
        if let Some(repository) = rules.repository {
            if let Err(invalid) = own_config.check_forge_of(repository) {
                return Self::of_problems(own_files::problems_of(&invalid));
            }
            folders.stop_unfit_for_forge_of(repository);
        }
        let repository_name = rules.repository.map(|entry| entry.name.as_str());
        let selector = Selector::new(own_config, folders, rules.policies, repository_name);
        let folders = Arc::clone(&selector.folders);
        let is_in_scope =
            |path: &str| is_included(path, own_config, &folders, rules) && is_wanted(path);

        let all_policies = selector.all_policies().into_iter();
        let chart_policies: Vec<_> = all_policies
            .filter(|policy| policy.chart.is_some())
            .cloned()
            .collect();
        let image_fields = [rules.image_fields, &own_config.image_fields].concat();
        let roles = Roles::new(&image_fields, &folders);
        let Inventory {
            sites: scanned_sites,
            mut problems,
            links,
        } = link::link(files, tree, &chart_policies, roles);
        problems.extend_from_slice(&folders.problems);
        problems.retain(|problem| {
            is_in_scope(&problem.path) || stops_file_in_scope(problem, tree, is_in_scope)
        });

        let mut settler = Settler {
            links: Arc::new(links),
            selector,
            findings: HashMap::new(),
            upgraded_deployments: None,
        };
        if !chart_policies.is_empty() {
            charts::apply_chart_policies(&mut settler, &scanned_sites, tree);
        }

        let mut survey = Self {
            problems,
            ..Self::default()
        };
        for SettledSite { site, settings } in settler.settle_each(scanned_sites.iter()) {
            match (is_in_scope(&site.path), settler.confirms(&site)) {
                (true, true) => survey.sites.push((site, settings)),
                (true, false) if site.obstacle.is_some() => {
                    survey.possible_sites.push((site, settings))
                }
                (false, true) => survey.outside.push(site),
                (_, false) => {}
            }
        }
        for (position, deployment) in settler.links.stacks.deployments.iter().enumerate() {
            if is_in_scope(&deployment.path) {
                survey.deployments_in_scope.push(position);
            }
        }
        survey.settler = settler;
        survey.warnings = survey.overruled_keys();
        survey.with_sites_joined()
    }

    /// The settings of the tree's folders.
    pub fn folders(&self) -> &Folders {
        &self.settler.selector.folders
    }

    /// The root's `.tagpin.yaml`, which is empty if there is none, and then those of the folders.
    pub fn own_configs(&self) -> impl Iterator<Item = &OwnConfig> {
        let of_folders = self.folders().all().map(|file| &file.config);
        [&*self.settler.selector.root].into_iter().chain(of_folders)
    }

    /// Whether no config leaves this path out. Nothing is included if the root's file is invalid.
    pub fn includes(&self, path: &str, rules: Rules) -> bool {
        let selector = &self.settler.selector;
        !self.is_unusable && is_included(path, &selector.root, &selector.folders, rules)
    }

    /// Adds what the settled sites mean for each other.
    fn with_sites_joined(mut self) -> Self {
        together::share_reviews(&mut self.sites);
        review::share_within_sets(&mut self.sites);
        default_pins::note_pinned_sites(&mut self.sites, &self.settler.links.stacks);
        let sites = self.sites.iter().map(|(site, _)| site.as_ref());
        let helm_sites: Vec<&Site> = sites.filter(|site| site.format == Format::Helm).collect();
        self.prerequisites = self.settler.links.prerequisites(&helm_sites).into();
        self
    }

    /// Scans another version of one of the tree's files, as the present one is scanned.
    pub fn scan(&self, path: &str, bytes: &[u8]) -> FileScan {
        scan::scan_as(path, bytes, self.settler.links.roles.of_file(path))
    }

    /// Whether the tree's deployments make the file read otherwise than it does alone.
    pub fn has_role(&self, path: &str) -> bool {
        self.settler.links.roles.of_file(path).is_some()
    }

    /// What kustomize builds in this tree, and which files each build includes.
    pub fn roots(&self) -> &inclusion::Roots {
        &self.settler.links.roots
    }

    /// The sites that another version of one file would have in this tree.
    pub fn relink(&self, file: &FileScan) -> Vec<Arc<Site>> {
        let settled_sites = self.settler.settle(&file.sites);
        settled_sites.map(|settled| settled.site).collect()
    }

    /// The survey of YAML or JSON that comes from no file, such as standard input.
    pub fn of_stream(bytes: &[u8], config: &Config) -> Self {
        let rules = Rules {
            repository: None,
            policies: &config.policies,
            image_fields: &config.image_fields,
        };
        let tree = Files::of_stream(bytes);
        Self::new([&scan::scan_stream(bytes)], &tree, None, rules, |_| true)
    }

    /// The survey of a tree that has no sites because of these problems.
    pub fn of_problems(problems: Vec<Problem>) -> Self {
        Self {
            problems,
            is_unusable: true,
            ..Self::default()
        }
    }
}

/// Whether the problem is in the settings of a folder that has a file that is in scope.
fn stops_file_in_scope(
    problem: &Problem,
    tree: &dyn Tree,
    is_in_scope: impl Fn(&str) -> bool,
) -> bool {
    if !scan::is_folder_settings(&problem.path) {
        return false;
    }
    let files = tree.paths_under(scan::paths::folder(&problem.path));
    files.iter().any(|path| is_in_scope(path))
}

/// Whether the operator's config and every `.tagpin.yaml` above a path include it.
fn is_included(path: &str, root: &OwnConfig, folders: &Folders, rules: Rules) -> bool {
    let mut own_configs = [root].into_iter().chain(folders.above(path));
    if !own_configs.all(|own| passes_globs(path, &own.include, &own.exclude)) {
        return false;
    }
    match rules.repository {
        Some(repository) => passes_globs(path, &repository.include, &repository.exclude),
        None => true,
    }
}

fn passes_globs(path: &str, include: &Option<Globs<Glob>>, exclude: &Option<Globs<Glob>>) -> bool {
    let matches = |globs: &Globs<Glob>| globs.matches(path);
    include.as_ref().is_none_or(matches) && !exclude.as_ref().is_some_and(matches)
}
