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
//! `own_files` reads the tree's own settings, and `unmatched` finds the globs that match no file.
//! `together` finds the sites that move as one. `upgrades` says what a chart's version deploys.
//! `review` makes the survey for the updates that wait for a person.
//! `workloads` says what runs a site in a cluster.
//! `new_markers` takes back the markers with which a change would exempt itself from `check`.

mod charts;
mod default_pins;
mod deployed;
pub mod deployment;
pub mod flux;
mod follow;
pub mod inclusion;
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
mod workloads;

use std::collections::HashMap;
use std::sync::Arc;

use crate::config::repository::Repository;
use crate::config::{Config, Format, Glob, Globs, ImageFields, OwnConfig, Policies};
use crate::scan::{self, FileScan, Problem, Site};
use link::{Inventory, Prerequisite};
use settle::{SettledSite, Settler};

pub use follow::{follow, follow_across_registries, is_mirror_of};
pub use new_markers::EarlierMarkers;
pub use own_files::OwnFiles;
pub use select::Selector;
pub use settings::Settings;
pub use together::{MovingSet, strictest_review};
pub use tree::{Files, Tree};
pub use unmatched::{UnmatchedGlob, idle_pauses, unmatched_globs};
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
    /// The globs of paths that match no file. Whoever has read a whole tree fills this in.
    pub warnings: Vec<UnmatchedGlob>,
    /// The sites that are excluded, or that lie outside the paths that the user named.
    pub outside: Vec<Arc<Site>>,
    /// The edits of `sites` that are safe only together with another.
    pub prerequisites: Arc<[Prerequisite]>,
    /// The lone Helm tags in scope that only their chart could show to be an image's.
    pub possible_sites: Vec<(Arc<Site>, Arc<Settings>)>,
    /// The positions of the deployments whose own file is in scope.
    pub deployments_in_scope: Vec<usize>,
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
    /// `own_config` is the tree's `.tagpin.yaml`, and `is_wanted` says whether the user asked for
    /// a path.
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
        let defaults = OwnConfig::default();
        let own_config = own_config.unwrap_or(&defaults);
        let is_in_scope = |path: &str| is_included(path, own_config, rules) && is_wanted(path);

        let repository_name = rules.repository.map(|entry| entry.name.as_str());
        let mut selector = Selector::new(&own_config.policies, rules.policies, repository_name);
        let chart_policies: Vec<_> = selector
            .policies()
            .filter(|policy| policy.chart.is_some())
            .cloned()
            .collect();
        let image_fields = [rules.image_fields, &own_config.image_fields].concat();
        let Inventory {
            sites: scanned_sites,
            mut problems,
            links,
        } = link::link(files, tree, &chart_policies, &image_fields);
        let problem_paths = problems.iter().map(|problem| &*problem.path);
        selector.stop_folders_of(problem_paths.filter(|path| scan::is_misplaced_settings(path)));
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
        survey.with_sites_joined()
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
            ..Self::default()
        }
    }
}

/// Whether the problem is that of misplaced settings, and their folder has a file that is in scope.
fn stops_file_in_scope(
    problem: &Problem,
    tree: &dyn Tree,
    is_in_scope: impl Fn(&str) -> bool,
) -> bool {
    if !scan::is_misplaced_settings(&problem.path) {
        return false;
    }
    let files = tree.paths_under(scan::paths::folder(&problem.path));
    files.iter().any(|path| is_in_scope(path))
}

/// Whether both the tree's own config and the operator's include a path.
pub fn is_included(path: &str, own_config: &OwnConfig, rules: Rules) -> bool {
    if !passes_globs(path, &own_config.include, &own_config.exclude) {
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
