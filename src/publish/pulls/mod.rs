//! Pull requests.

use std::collections::HashSet;
use std::sync::Arc;

use crate::config::Config;
use crate::config::repository::Repository;
use crate::git::{self, Id, Remote, Tip};
use crate::plan::Judge;
use crate::report::Report;
use crate::tree::Survey;

/// Keeps one repository's pull requests.
pub struct Proposer;

impl Proposer {
    pub fn new(_config: &Config, _repository: &Arc<Repository>, _remote: &Remote, _dry_run: bool) -> Self {
        Self
    }

    /// Reads our pull requests, before the plan is made. Gives the commits that merged any of them.
    pub async fn look(&mut self, _tip: &Tip, _survey: &Survey) -> Arc<HashSet<Id>> {
        Arc::default()
    }

    /// Brings the pull requests in line with the plan, after the push. `base` is where the branch now stands.
    pub async fn propose(
        &mut self,
        _remote: &Remote,
        _base: &Tip,
        _judge: &mut Judge<'_>,
        _report: &mut Report,
    ) -> Result<(), git::Error> {
        Ok(())
    }
}
