//! Turns the scans of all the files of a tree into a [`Survey`]: every site, with its settings.
//! Nothing here does I/O.
//!
//! A scan knows only one file. `link` adds what the other files say about a site, and `flux` finds
//! the ImagePolicy that a marker names. `select` matches the policies to a site, which gives its
//! `settings`. `settle` runs these steps for each site; a site is *settled* once it is known which
//! image to ask a registry about and where its digest goes, or why it is skipped. Apart from that,
//! `follow` recognises the sites of one commit in another.

pub mod deployment;
pub mod flux;
mod follow;
pub mod inclusion;
pub mod link;
mod select;
mod settings;
mod settle;
#[cfg(test)]
mod tests;
pub mod tree;

use std::sync::Arc;

use crate::config::repository::Repository;
use crate::config::{Glob, Globs, Invalid, OwnConfig, Policies};
use crate::scan::{self, FileScan, Problem, Site};
use link::{Inventory, TagOverride};
use settle::{SettledSite, Settler};

pub use follow::follow;
pub use select::Selector;
pub use settings::Settings;
pub use tree::{Files, Tree};

/// The sites of one tree, each settled and with its settings.
///
/// Every pass and every command that reads a tree makes a survey, and the planner decides on it.
#[derive(Debug, Default)]
pub struct Survey {
    /// The sites that are in scope, ordered by path and then by line.
    pub sites: Vec<(Arc<Site>, Arc<Settings>)>,
    /// The files in scope that could not be scanned.
    pub problems: Vec<Problem>,
    /// The sites that are excluded, or that lie outside the paths that the user named.
    pub outside: Vec<Arc<Site>>,
    /// The Helm overrides that must be pinned together with one of `sites`.
    pub tag_overrides: Arc<[TagOverride]>,
    settler: Settler,
}

/// The parts of the operator's config that apply to one tree.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// The tree's entry under `repositories`, or `None` for a tree that has none.
    pub repository: Option<&'a Repository>,
    pub policies: &'a Policies,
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
        own_config: Option<&[u8]>,
        rules: Rules,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Self {
        let own_config = match own_config.map(OwnConfig::parse) {
            None => OwnConfig::default(),
            Some(Ok(config)) => config,
            Some(Err(invalid)) => return Self::of_invalid_config(&invalid),
        };
        let is_in_scope = |path: &str| is_included(path, &own_config, rules) && is_wanted(path);

        let Inventory {
            sites: scanned_sites,
            mut problems,
            links,
        } = link::link(files, tree);
        problems.retain(|problem| is_in_scope(&problem.path));

        let repository_name = rules.repository.map(|entry| entry.name.as_str());
        let selector = Selector::new(&own_config.policies, rules.policies, repository_name);
        let settler = Settler { links, selector };
        let mut sites = Vec::new();
        let mut outside = Vec::new();
        for SettledSite { site, settings } in settler.settle(&scanned_sites) {
            if is_in_scope(&site.path) {
                sites.push((site, settings));
            } else {
                outside.push(site);
            }
        }

        let sites_in_scope = sites.iter().map(|(site, _)| site.as_ref());
        let tag_overrides = settler.links.tag_overrides(sites_in_scope).into();
        Self {
            sites,
            problems,
            outside,
            tag_overrides,
            settler,
        }
    }

    /// The sites that another version of one file would have in this tree.
    pub fn relink(&self, file: &FileScan) -> Vec<Arc<Site>> {
        let settled_sites = self.settler.settle(&file.sites);
        settled_sites.map(|settled| settled.site).collect()
    }

    /// The survey of YAML or JSON that comes from no file, such as standard input.
    pub fn of_stream(bytes: &[u8], policies: &Policies) -> Self {
        let rules = Rules {
            repository: None,
            policies,
        };
        let mut tree = Files::default();
        tree.insert(scan::STDIN_PATH, bytes);
        Self::new([&scan::scan_stream(bytes)], &tree, None, rules, |_| true)
    }

    /// The survey of a tree that has no sites because of these problems.
    pub fn of_problems(problems: Vec<Problem>) -> Self {
        Self {
            problems,
            ..Self::default()
        }
    }

    /// An invalid `.tagpin.yaml` may have been meant to exclude any site, so the survey has none.
    fn of_invalid_config(invalid: &Invalid) -> Self {
        let problems = invalid.mistakes.iter().map(|mistake| Problem {
            path: OwnConfig::PATH.into(),
            line: mistake.line,
            message: format!(
                "{} (nothing in this repository is touched until then)",
                mistake.message
            ),
        });
        Self::of_problems(problems.collect())
    }
}

/// Whether both the tree's own config and the operator's include a path.
fn is_included(path: &str, own_config: &OwnConfig, rules: Rules) -> bool {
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
