//! Calls `decide` for every site until none is missing anything.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, Utc};

use super::clock::Clock;
use super::{FactCache, answering};
use crate::decide::health::roll_back_failures;
use crate::decide::{
    Choice, Decision, Missing, Mode, Outcome, Plan, PlanEntry, SiteContext, decide, decide_choice,
    decide_together, review,
};
use crate::history::{Memory, MissingHistory};
use crate::image::Name;
use crate::scan::SiteId;
use crate::survey::{MovingSet, Survey};

/// Makes the plan for one survey. It asks the registries itself, and asks its caller for the
/// histories of files, since those come from a remote in a pass and from a checkout in a command.
pub struct Planner<'a> {
    survey: &'a Survey,
    mode: Mode,
    /// No update may rest on what a registry said before this time, because someone quicker may
    /// have put a newer digest into the tree that was read then.
    tree_read: Instant,
    clock: Clock,
    /// The positions of the sites that move as one.
    sets: BTreeMap<MovingSet<'a>, Vec<usize>>,
    /// What a person has chosen for some sites. If this is set, no other site is updated.
    choices: Option<&'a HashMap<SiteId, Choice>>,
    /// The sites that follow a chosen version of a chart, and so are decided all the same.
    companions: HashSet<SiteId>,
    /// One for each of the survey's sites, once it is made.
    decisions: Vec<Option<Decision>>,
    /// When the first of those was begun.
    begun: Option<DateTime<Utc>>,
}

pub enum Progress {
    /// Put the histories of these files into the memory, and advance again.
    NeedsHistory(Vec<Arc<str>>),
    /// Advancing again makes a new plan.
    Done(Plan),
}

impl<'a> Planner<'a> {
    pub fn new(survey: &'a Survey, mode: Mode, tree_read: Instant, clock: Clock) -> Self {
        Self {
            survey,
            mode,
            tree_read,
            clock,
            sets: MovingSet::all(&survey.sites),
            choices: None,
            companions: HashSet::new(),
            decisions: Vec::new(),
            begun: None,
        }
    }

    pub fn with_choices(
        mut self,
        choices: &'a HashMap<SiteId, Choice>,
        companions: HashSet<SiteId>,
    ) -> Self {
        self.companions = companions;
        self.choices = Some(choices);
        self
    }

    pub async fn advance(&mut self, fact_cache: &mut FactCache, memory: &Memory) -> Progress {
        loop {
            let begun = *self.begun.get_or_insert_with(|| self.clock.now());
            let unread = self.decide_what_can_be(fact_cache, memory).await;
            if !unread.is_empty() {
                let mut paths = self.survey.files_sharing_images(unread);
                paths.retain(|path| memory.history(path).is_err());
                return Progress::NeedsHistory(paths.into_iter().collect());
            }
            self.begun = None;
            let decisions = std::mem::take(&mut self.decisions).into_iter().flatten();
            let plan = Plan::for_writing(self.survey, decisions, self.mode, begun);

            let targets = plan.updates().filter_map(PlanEntry::target);
            let updated_images: HashSet<&Name> = targets.map(|(image, _)| image).collect();
            let had_stale_facts = fact_cache.forget_older_than(&updated_images, self.tree_read);
            if !had_stale_facts {
                return Progress::Done(plan);
            }
        }
    }

    /// Decides each site that needs no further history, and gives the files whose history the
    /// others need. Those are read together, since one fetch serves them all.
    async fn decide_what_can_be(
        &mut self,
        fact_cache: &mut FactCache,
        memory: &Memory,
    ) -> BTreeSet<Arc<str>> {
        let sites = &self.survey.sites;
        self.decisions.resize(sites.len(), None);
        let mut unread = BTreeSet::new();
        let context_at = |position: usize| SiteContext {
            site: &sites[position].0,
            settings: &sites[position].1,
            mode: self.mode,
            memory,
            now: self.clock.now(),
        };
        let deciding = answering::decide_each(sites.len(), fact_cache, |position, facts| {
            if self.decisions[position].is_some() {
                return Ok(());
            }
            let context = context_at(position);
            let alone = |decision| vec![(position, decision)];
            let decided = match (self.choices, MovingSet::of(context.site, context.settings)) {
                (Some(choices), _) => match choices.get(&context.site.id()) {
                    Some(choice) => decide_choice(context, choice, facts).map(alone),
                    None if self.companions.contains(&context.site.id()) => {
                        decide(context, facts).map(alone)
                    }
                    None => Ok(alone(Decision::new(Outcome::Current, "it was not named"))),
                },
                (None, None) => decide(context, facts).map(alone),
                // The first site of a set stands for all of them.
                (None, Some(set)) if self.sets[&set][0] != position => return Ok(()),
                (None, Some(set)) => {
                    let positions = self.sets[&set].iter().copied();
                    let contexts = Vec::from_iter(positions.clone().map(context_at));
                    let decisions = decide_together(set.rule, &contexts, facts);
                    decisions
                        .map(|decisions| review::narrow_set(&contexts, decisions))
                        .map(|decisions| positions.zip(decisions).collect())
                }
            };
            let decided = decided.and_then(|all| roll_back_failures(all, context_at, facts));
            match decided {
                Ok(decisions) => {
                    for (position, decision) in decisions {
                        self.decisions[position] = Some(decision);
                    }
                }
                Err(Missing::History(MissingHistory(paths))) => unread.extend(paths),
                Err(Missing::Facts(questions)) => return Err(questions),
            }
            Ok(())
        });
        deciding.await;
        unread
    }
}
