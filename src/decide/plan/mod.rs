//! Every site of one tree, with its decision.

mod notes;
mod pace;

use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::{Decision, Outcome};
use crate::image::{Pin, Reference};
use crate::scan::{Problem, Site, Subject};
use crate::survey::link::Overlay;
use crate::survey::{Settings, Survey};

/// Every site of one tree with its decision, ordered by path and line.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub entries: Vec<Entry>,
    pub problems: Vec<Problem>,
    /// No decision was made before this time.
    pub begun: DateTime<Utc>,
    pub overlays: Arc<[Overlay]>,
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
    pub fn from_decisions(survey: &Survey, decisions: impl IntoIterator<Item = Decision>) -> Self {
        let entry = |((site, settings), decision)| Entry {
            site,
            settings,
            decision,
            pull_request: None,
        };
        let mut entries = Vec::with_capacity(survey.sites.len());
        entries.extend(survey.sites.iter().cloned().zip(decisions).map(entry));
        Self {
            entries,
            problems: survey.problems.clone(),
            overlays: Arc::clone(&survey.overlays),
            ..Self::default()
        }
    }

    /// Each entry to be written, with its index, what it holds now and what it will.
    pub fn updates(&self) -> impl Iterator<Item = (usize, &Reference, &Pin)> {
        let entries = self.entries.iter().enumerate();
        entries.filter_map(|(index, entry)| Some((index, entry.image()?, entry.decision.update()?)))
    }

    /// The updates that go straight to the branch.
    pub fn pushes(&self) -> impl Iterator<Item = (usize, &Reference, &Pin)> {
        self.updates()
            .filter(|(index, ..)| !self.entries[*index].settings.proposes())
    }

    pub fn update_indices(&self) -> Vec<usize> {
        self.updates().map(|(index, ..)| index).collect()
    }

    pub fn push_indices(&self) -> Vec<usize> {
        self.pushes().map(|(index, ..)| index).collect()
    }

    /// When a wait ends or a window opens, or one closes on a pull request that might merge by itself.
    pub fn wake(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let proposed = self
            .entries
            .iter()
            .filter(|entry| entry.pull_request.is_some());
        let mut windows: Vec<_> = proposed
            .filter_map(|entry| entry.settings.get(|policy| &policy.window))
            .collect();
        windows.sort_by_key(|window| std::ptr::from_ref(*window));
        windows.dedup_by_key(|window| std::ptr::from_ref(*window));
        let changes = windows
            .into_iter()
            .filter_map(|window| window.next_change(now));
        self.entries
            .iter()
            .filter_map(|entry| entry.decision.until)
            .chain(changes)
            .min()
    }

    /// Gives these entries another outcome than the update that was decided.
    pub fn overrule(
        &mut self,
        entries: impl IntoIterator<Item = usize>,
        outcome: Outcome,
        reason: &str,
    ) {
        for index in entries {
            self.entries[index]
                .decision
                .overrule(outcome, reason.to_owned());
        }
    }
}

impl Entry {
    /// The reference that the site holds, if one can be read there.
    pub fn image(&self) -> Option<&Reference> {
        self.site.subject.image()
    }

    /// What stands at the site, without its digest.
    pub fn label(&self) -> String {
        match &self.site.subject {
            Subject::Image(image) => {
                format!("{}:{}", image.name().familiar(), image.tag_or_latest())
            }
            Subject::Skipped { text, .. } | Subject::Malformed { text, .. } => text.clone(),
        }
    }

    /// Whether the update only adds a digest to the tag that is already there.
    pub fn is_first_pin(&self) -> bool {
        let keeps_tag = |(image, to): (&Reference, &Pin)| {
            image.digest().is_none() && image.tag_or_latest() == to.tag
        };
        self.image()
            .zip(self.decision.to.as_ref())
            .is_some_and(keeps_tag)
    }
}
