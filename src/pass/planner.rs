//! Feeds `decide` until it lacks nothing.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Instant;

use chrono::Utc;

use super::log::Historian;
use super::{FactCache, settle};
use crate::decide::{Case, Decision, Lack, Mode, Plan, decide};
use crate::history::{History, Memory, Unread};
use crate::outside::git;
use crate::survey::Survey;

pub struct Planner<'a> {
    pub survey: &'a Survey,
    pub mode: Mode,
    pub fact_cache: &'a mut FactCache,
    pub memory: &'a mut Memory,
    /// Reads what `memory` lacks. Without one, no file has a past.
    pub historian: Option<Historian<'a>>,
}

impl Planner<'_> {
    /// No update rests on what a registry said before `tree_read`: someone quicker may have put a newer digest
    /// into that tree. The only error is a damaged git cache.
    pub async fn plan(mut self, tree_read: Instant) -> Result<Plan, git::Error> {
        loop {
            let begun = Utc::now();
            let mut plan = Plan {
                begun,
                ..Plan::from_decisions(self.survey, self.decide_all().await?)
            };
            plan.protect_overrides(self.mode);
            let updated: HashSet<_> = plan.updates().map(|(_, image, _)| image.name()).collect();
            if !self.fact_cache.require_since(&updated, tree_read) {
                return Ok(plan);
            }
        }
    }

    /// Registries are asked as sites need them; histories are read together, once no more can be decided without.
    async fn decide_all(&mut self) -> Result<impl Iterator<Item = Decision> + use<>, git::Error> {
        let (sites, mode) = (&self.survey.sites, self.mode);
        let mut decisions: Vec<Option<Decision>> = vec![None; sites.len()];
        loop {
            let (memory, mut unread) = (&*self.memory, BTreeSet::new());
            let settled = settle::each(sites.len(), self.fact_cache, |index, facts| {
                let ((site, settings), place @ None) = (&sites[index], &mut decisions[index])
                else {
                    return Ok(());
                };
                match decide(
                    Case {
                        site,
                        settings,
                        mode,
                        memory,
                        now: Utc::now(),
                    },
                    facts,
                ) {
                    Ok(decision) => *place = Some(decision),
                    Err(Lack::History(Unread(paths))) => unread.extend(paths),
                    Err(Lack::Facts(need)) => return Err(need),
                }
                Ok(())
            });
            settled.await;
            if unread.is_empty() {
                return Ok(decisions.into_iter().flatten());
            }
            self.read_histories(Vec::from_iter(unread)).await?;
        }
    }

    async fn read_histories(&mut self, paths: Vec<Arc<str>>) -> Result<(), git::Error> {
        let histories = match &mut self.historian {
            Some(historian) => historian.read(&paths).await?,
            None => paths.iter().map(|_| Ok(History::default())).collect(),
        };
        paths
            .into_iter()
            .zip(histories)
            .for_each(|(path, history)| self.memory.learn(path, history));
        Ok(())
    }
}
