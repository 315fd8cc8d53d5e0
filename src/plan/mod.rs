//! Repeats `decide`, answering each distinct question once, until every site has an outcome.

mod judge;
mod knowledge;
mod oracle;
pub mod settle;

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Instant;

pub use judge::Judge;
pub use knowledge::{Expiry, Knowledge};
pub use oracle::Oracle;

use crate::image::{Name, Pin, Reference};
use crate::policy::{Case, Decision, Mode, Outcome, Settings, decide};
use crate::scan::{Problem, Site, Subject};
use crate::tree::Survey;

/// Every site of one tree with its decision, ordered by path and line.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub entries: Vec<Entry>,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub site: Arc<Site>,
    pub settings: Arc<Settings>,
    pub decision: Decision,
    /// The open pull request that proposes a change here.
    pub pull_request: Option<Arc<PullLink>>,
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct PullLink {
    pub number: u64,
    pub url: String,
}

impl Plan {
    /// No update rests on what a registry said before `tree_read`: someone quicker may have put a newer digest
    /// into that tree.
    pub async fn make(survey: &Survey, mode: Mode, knowledge: &mut Knowledge, tree_read: Instant) -> Self {
        loop {
            let decisions = settle::all(&survey.sites, knowledge, |(site, settings), facts| {
                decide(Case { site, settings, mode }, facts)
            });
            let plan = Self::from_decisions(survey, decisions.await);
            let updated: HashSet<&Name> = plan.updates().map(|(_, image, _)| image.name()).collect();
            if !knowledge.require_since(&updated, tree_read) {
                return plan;
            }
        }
    }

    pub fn from_decisions(survey: &Survey, decisions: Vec<Decision>) -> Self {
        let entries = survey.sites.iter().cloned().zip(decisions);
        let entries = entries
            .map(|((site, settings), decision)| Entry { site, settings, decision, pull_request: None })
            .collect();
        Self { entries, problems: survey.problems.clone() }
    }

    /// Each entry to be written, with its index, what it holds now and what it will.
    pub fn updates(&self) -> impl Iterator<Item = (usize, &Reference, &Pin)> {
        let entries = self.entries.iter().enumerate();
        entries.filter_map(|(index, entry)| Some((index, entry.image()?, entry.decision.update()?)))
    }

    /// The updates that go straight to the branch.
    pub fn pushes(&self) -> impl Iterator<Item = (usize, &Reference, &Pin)> {
        self.updates().filter(|(index, ..)| !self.entries[*index].settings.proposes())
    }

    pub fn update_indices(&self) -> Vec<usize> {
        self.updates().map(|(index, ..)| index).collect()
    }

    pub fn push_indices(&self) -> Vec<usize> {
        self.pushes().map(|(index, ..)| index).collect()
    }

    /// Holds the pushes of all but the first `most` images.
    pub fn limit(&mut self, most: NonZeroUsize) {
        let images: BTreeSet<_> = self.pushes().map(|(_, image, to)| (image.name(), to)).collect();
        let Some(first_over) = images.into_iter().nth(most.get()) else { return };
        let over = self.pushes().filter(|(_, image, to)| (image.name(), *to) >= first_over);
        let over: Vec<usize> = over.map(|(index, ..)| index).collect();
        self.overrule(over, Outcome::Held, &format!("maxChanges allows {most} a pass; it waits for the next"));
    }

    /// Gives these entries another outcome than the update that was decided.
    pub fn overrule(&mut self, entries: impl IntoIterator<Item = usize>, outcome: Outcome, reason: &str) {
        for index in entries {
            self.entries[index].decision.overrule(outcome, reason.to_owned());
        }
    }
}

impl Entry {
    /// The reference that the site holds, if one can be read there.
    pub fn image(&self) -> Option<&Reference> {
        match &self.site.subject {
            Subject::Image(image) => Some(image),
            Subject::Skipped { image, .. } => image.as_ref(),
            Subject::Malformed { .. } => None,
        }
    }

    /// What stands at the site, without its digest.
    pub fn label(&self) -> String {
        match &self.site.subject {
            Subject::Image(image) => format!("{}:{}", image.name().familiar(), image.tag_or_latest()),
            Subject::Skipped { text, .. } | Subject::Malformed { text, .. } => text.clone(),
        }
    }

    /// Whether the update only adds a digest to the tag that is already there.
    pub fn is_first_pin(&self) -> bool {
        let keeps_tag = |(image, to): (&Reference, &Pin)| image.digest().is_none() && image.tag_or_latest() == to.tag;
        self.image().zip(self.decision.to.as_ref()).is_some_and(keeps_tag)
    }
}
