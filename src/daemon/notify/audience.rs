//! Says which parts of a report concern the receivers that have the same `paths`.

use crate::config::service::Receiver;
use crate::config::{Glob, Globs, OwnConfig};
use crate::decide::PlanEntry;
use crate::report::Report;
use crate::scan::{self, Problem, paths};
use crate::survey::tree::folder_prefix;

/// The receivers that have the same `paths`. Each audience is told of its own files, and remembers
/// for itself what it has been told, so one team's failure cannot stand in for another's.
#[derive(Debug, Clone, Default)]
pub struct Audience {
    paths: Option<Globs<Glob>>,
}

impl Audience {
    pub fn of(receiver: &Receiver) -> Self {
        Self {
            paths: receiver.paths.clone(),
        }
    }

    pub fn has(&self, receiver: &Receiver) -> bool {
        self.paths == receiver.paths
    }

    /// Text that differs between any two audiences. It is empty for the one without `paths`.
    pub fn key(&self) -> String {
        let mut key = String::new();
        for pattern in self.paths.iter().flat_map(Globs::patterns) {
            key.push('\n');
            key.push_str(pattern);
        }
        key
    }

    /// Whether it also hears of what belongs to no file. Such a message may name anybody's files.
    pub fn hears_everything(&self) -> bool {
        self.paths.is_none()
    }

    pub fn hears_of(&self, path: &str) -> bool {
        self.paths.as_ref().is_none_or(|paths| paths.matches(path))
    }

    /// It also hears of a mistake in settings further up, if that stops its files.
    pub fn hears_of_problem(&self, problem: &Problem, report: &Report) -> bool {
        if self.hears_of(&problem.path) || OwnConfig::is_at(&problem.path) {
            return true;
        }
        if !scan::is_folder_settings(&problem.path) {
            return false;
        }
        let folder = folder_prefix(paths::folder(&problem.path));
        self.entries(report)
            .any(|entry| entry.site.path.starts_with(&folder))
    }

    /// The plan's entries in its files, and the updates there that wait for a review.
    pub fn entries<'a>(&self, report: &'a Report) -> impl Iterator<Item = &'a PlanEntry> {
        let plan = &report.plan;
        let all = plan.entries().iter().chain(plan.under_review());
        all.filter(|entry| self.hears_of(&entry.site.path))
    }
}
