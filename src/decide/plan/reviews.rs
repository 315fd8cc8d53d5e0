//! Joins the review plan with the usual plan, so that a report has one entry for each site.
//!
//! Where only a large update is left, that is the site's entry. Where a smaller one goes on too,
//! the entry is about the smaller one, and has the large one `under_review`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Plan, PlanEntry};
use crate::decide::health::HealthState;
use crate::decide::{Decision, Outcome, review};
use crate::scan::SiteId;

impl Plan {
    /// The review plan as it is proposed. A pin of a default image stays in it only with its chart's
    /// upgrade, and each large update says why it is there.
    pub fn narrowed_to_reviews(mut self) -> Self {
        for entry in &mut self.entries {
            if !entry.chart_or_self().settings.is_for_review() {
                entry.decision = review::nothing_to_review();
            } else if entry.is_update()
                && let Some(why) = entry.why_reviewed()
            {
                entry.decision.reason = format!("{}; {why}", entry.decision.reason).into();
            }
        }
        self
    }

    /// The usual plan, with what the review plan says of each site.
    ///
    /// Every entry keeps its position. The sites that only the review plan has come last, until
    /// [`Self::in_order_of_files`] is called.
    pub fn with_reviews(mut self, reviews: &Self) -> Self {
        let ids = self.entries.iter().map(|entry| entry.site.id());
        let positions: HashMap<SiteId, usize> = ids.zip(0..).collect();
        let (companions, others): (Vec<_>, Vec<_>) = reviews
            .entries
            .iter()
            .partition(|entry| entry.companion_of.is_some());
        let mut replaced = HashSet::new();
        for large in others {
            let Some(position) = positions.get(&large.site.id()) else {
                continue;
            };
            let entry = &mut self.entries[*position];
            if entry.gives_way_to(large) {
                entry.replace_with(large);
                replaced.insert(large.site.id());
            } else {
                entry.add_review(large);
            }
        }
        for companion in companions {
            if !replaced.contains(&companion.chart_or_self().site.id()) {
                continue;
            }
            match positions.get(&companion.site.id()) {
                None => self.entries.push(companion.clone()),
                Some(position) if self.entries[*position].gives_way_to(companion) => {
                    self.entries[*position].replace_with(companion);
                }
                Some(_) => {}
            }
        }
        self
    }

    pub fn in_order_of_files(mut self) -> Self {
        self.entries.sort_by(|one, other| {
            (&one.site.path, one.site.line).cmp(&(&other.site.path, other.site.line))
        });
        self
    }

    /// The large updates of the sites whose entries are about something else.
    pub fn under_review(&self) -> impl Iterator<Item = &PlanEntry> {
        let entries = self.entries.iter();
        entries.filter_map(|entry| entry.under_review.as_deref())
    }
}

impl PlanEntry {
    /// Why the daemon has a person review the entry's candidate. `None` if its size needs no review.
    pub fn why_reviewed(&self) -> Option<String> {
        let image = self.image()?;
        let to = self.decision.to.as_ref()?;
        if self.is_rollback() || !review::is_needed(&self.settings, image, &to.tag) {
            return None;
        }
        let size = review::size_of_update(&self.settings, &image.tag_or_latest(), &to.tag);
        let (_, policy) = self.settings.sourced(|policy| &policy.review)?;
        Some(match size.word() {
            Some(size) => format!("policy {policy} requires a review of this {size} update"),
            None => format!("policy {policy} requires a review of this update of unknown size"),
        })
    }

    /// Whether the site's entry in the review plan tells all that this one does, and more.
    fn gives_way_to(&self, large: &Self) -> bool {
        let health = self.decision.health.as_ref();
        let is_unhealthy = health.is_some_and(|health| health.state == HealthState::Failed);
        if !large.has_news() || is_unhealthy || self.pull_request.is_some() {
            return false;
        }
        match self.decision.outcome {
            Outcome::Current => true,
            Outcome::Held if large.decision.to.is_some() => {
                self.decision.to.is_none() || self.decision.to == large.decision.to
            }
            _ => false,
        }
    }

    fn has_news(&self) -> bool {
        !matches!(self.decision.outcome, Outcome::Current | Outcome::Skipped)
    }

    fn replace_with(&mut self, large: &Self) {
        let usual = std::mem::replace(self, large.clone());
        keep_waits(&mut self.decision, &usual.decision);
        self.decision.health = usual.decision.health;
    }

    fn add_review(&mut self, large: &Self) {
        keep_waits(&mut self.decision, &large.decision);
        if !large.has_news() {
            return;
        }
        let reason = &large.decision.reason;
        let remark = match (large.decision.outcome, &large.decision.to) {
            (Outcome::Update, Some(to)) => match &large.pull_request {
                Some(pull) => format!("{} waits for a review in #{}", to.tag, pull.number),
                None => format!("{} would wait for a review", to.tag),
            },
            (Outcome::Failed, _) if self.decision.outcome != Outcome::Failed => {
                format!("the update that needs a review has failed: {reason}")
            }
            (Outcome::Held, Some(to)) if self.decision.to.as_ref() != Some(to) => {
                format!("{} is held: {reason}", to.tag)
            }
            _ => return,
        };
        self.decision.reason = format!("{}; {remark}", self.decision.reason).into();
        self.under_review = Some(Arc::new(large.clone()));
    }
}

/// The waits for `minAge` of both plans must be remembered, and must wake the daemon.
fn keep_waits(decision: &mut Decision, other: &Decision) {
    for (pin, time) in &other.sighted {
        if !decision.sighted.iter().any(|(seen, _)| seen == pin) {
            decision.sighted.push((pin.clone(), *time));
        }
    }
    decision.until = [decision.until, other.until].into_iter().flatten().min();
}
