//! Turns the scans of all the files of a tree into a [`Survey`]: every site, with its settings. Nothing here does I/O.

pub mod flux;
mod follow;
pub mod link;
mod select;
mod settings;
mod settle;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use follow::follow;
pub use select::Selector;
pub use settings::Settings;
use settle::Settler;

use crate::config::repository::Repository;
use crate::config::{Glob, Globs, Invalid, OwnConfig, Policies};
use crate::scan::{self, FileScan, Problem, Site};
use crate::survey::link::{Inventory, Overlay};

/// The sites of one tree that are ours to look at, each settled and with its settings.
#[derive(Debug, Default)]
pub struct Survey {
    pub sites: Vec<(Arc<Site>, Arc<Settings>)>,
    pub problems: Vec<Problem>,
    /// The sites that are excluded, or that lie outside the paths that the user named.
    pub outside: Vec<Arc<Site>>,
    pub overlays: Arc<[Overlay]>,
    settler: Settler,
}

/// The operator's word on one tree.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub repository: Option<&'a Repository>,
    pub policies: &'a Policies,
}

impl Survey {
    /// `own` is the tree's `.tagpin.yaml`. Every file takes part in linking, even one that is excluded or not
    /// `wanted`: a kustomization replaces names whether or not we may edit it.
    pub fn new<'a>(
        files: impl IntoIterator<Item = &'a FileScan>,
        own: Option<&[u8]>,
        rules: Rules,
        wanted: impl Fn(&str) -> bool,
    ) -> Self {
        let own = match own.map(OwnConfig::parse).transpose() {
            Ok(own) => own.unwrap_or_default(),
            Err(invalid) => return Self::untouched(&invalid),
        };
        let in_scope = |path: &str| {
            admits(&own.include, &own.exclude, path)
                && rules
                    .repository
                    .is_none_or(|entry| admits(&entry.include, &entry.exclude, path))
                && wanted(path)
        };
        let Inventory {
            sites,
            problems,
            links,
        } = link::link(files);
        let repository = rules.repository.map(|entry| entry.name.as_str());
        let settler = Settler {
            links,
            selector: Selector::new(&own.policies, rules.policies, repository),
        };
        let (sites, outside): (Vec<_>, Vec<_>) = settler
            .settle(&sites)
            .partition(|(site, _)| in_scope(&site.path));
        Self {
            overlays: settler
                .links
                .overlays(sites.iter().map(|(site, _)| &**site))
                .into(),
            sites,
            problems: problems
                .into_iter()
                .filter(|problem| in_scope(&problem.path))
                .collect(),
            outside: outside.into_iter().map(|(site, _)| site).collect(),
            settler,
        }
    }

    /// The sites that another version of one file would have in this tree.
    pub fn relink(&self, file: &FileScan) -> Vec<Arc<Site>> {
        self.settler
            .settle(&file.sites)
            .map(|(site, _)| site)
            .collect()
    }

    /// YAML or JSON that is no file.
    pub fn of_stream(bytes: &[u8], policies: &Policies) -> Self {
        Self::new(
            [&scan::scan_stream(bytes)],
            None,
            Rules {
                repository: None,
                policies,
            },
            |_| true,
        )
    }

    /// A tree with no sites, because of these problems.
    pub fn of_problems(problems: Vec<Problem>) -> Self {
        Self {
            problems,
            ..Self::default()
        }
    }

    /// An invalid `.tagpin.yaml` may have been meant to keep us from any site, so there are none.
    fn untouched(invalid: &Invalid) -> Self {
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

fn admits(include: &Option<Globs<Glob>>, exclude: &Option<Globs<Glob>>, path: &str) -> bool {
    include.as_ref().is_none_or(|globs| globs.matches(path))
        && !exclude.as_ref().is_some_and(|globs| globs.matches(path))
}
