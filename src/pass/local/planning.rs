//! Decides the sites of a checkout or a stream, tries the upgrades of charts, and proves the edits.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use super::Input;
use crate::decide::{Choice, Mode, Plan};
use crate::history::{FileHistory, Memory, Version};
use crate::pass::clock::Clock;
use crate::pass::planner::{Planner, Progress};
use crate::pass::render::{Prover, Upgrades};
use crate::pass::{FactCache, Proposer, edited_tags, log};
use crate::scan::default_pins::DefaultPin;
use crate::scan::{Site, SiteId};
use crate::survey::Survey;

/// All that a command needs to make one plan.
pub(super) struct Planning<'a> {
    pub input: Input<'a>,
    pub fact_cache: &'a mut FactCache,
    pub memory: &'a mut Memory,
    pub proposer: &'a Proposer,
    /// What a person has chosen for some sites. If this is set, those are the only updates.
    pub choices: Option<&'a HashMap<SiteId, Choice>>,
}

impl Planning<'_> {
    pub async fn run(mut self, survey: &Survey) -> Plan {
        let plan = self.decide(survey, &[]).await;
        let plan = self.try_upgrades(survey, plan).await;
        let plan = self.prove(survey, plan).await;
        plan.with_uncorrected_tags_failed()
    }

    /// `companions` are the sites that the survey has for the sake of a chart's upgrade.
    async fn decide(&mut self, survey: &Survey, companions: &[&Site]) -> Plan {
        let planner = Planner::new(survey, Mode::Pin, Instant::now(), Clock::system());
        let Some(choices) = self.choices else {
            return self.run_planner(planner, survey).await;
        };
        // Whoever chooses a chart's version chooses its images, so those wait for nothing either.
        let mut choices = choices.clone();
        let mut companion_ids = HashSet::new();
        for site in companions {
            choices.extend(choice_of_new_pin(site));
            companion_ids.insert(site.id());
        }
        let planner = planner.with_choices(&choices, companion_ids);
        self.run_planner(planner, survey).await
    }

    /// Gives the planner the histories that it asks for, until it has a plan.
    async fn run_planner(&mut self, mut planner: Planner<'_>, survey: &Survey) -> Plan {
        loop {
            let paths = match planner.advance(self.fact_cache, self.memory).await {
                Progress::Done(plan) if self.proposer.note_rejections(&plan, self.memory) => {
                    continue;
                }
                Progress::Done(plan) => return plan,
                Progress::NeedsHistory(paths) => paths,
            };
            let histories = match self.input {
                Input::Checkout(checkout) => {
                    let tags = edited_tags::committed_tags(&checkout.root, "HEAD", survey, &paths);
                    self.memory.committed_tags.extend(tags);
                    let own_merges = self.proposer.merge_commits();
                    log::read_from_checkout(&checkout.root, survey, &own_merges, &paths)
                }
                Input::Stream(_) => vec![FileHistory::default(); paths.len()],
            };
            for (path, history) in paths.into_iter().zip(histories) {
                self.memory.add_history(path, Ok(history));
            }
        }
    }

    async fn try_upgrades(&mut self, survey: &Survey, mut plan: Plan) -> Plan {
        let Some(mut upgrades) = Upgrades::of(survey, &plan) else {
            return plan;
        };
        let renderer = self.fact_cache.renderer();
        let files = self.input.read(&upgrades.wanted_files());
        upgrades.try_each(&renderer, files, Mode::Pin).await;
        while let Some(next_survey) = upgrades.next_survey(&plan) {
            let companions: Vec<&Site> = upgrades.companions().collect();
            plan = self.decide(&next_survey, &companions).await;
        }
        upgrades.finish(&renderer, plan, Mode::Pin).await
    }

    async fn prove(&self, survey: &Survey, plan: Plan) -> Plan {
        let Some(prover) = Prover::new(survey, &plan) else {
            return plan;
        };
        let files = self.input.read(&prover.wanted_files());
        prover.run(&self.fact_cache.renderer(), &files, plan).await
    }
}

/// `None` unless the site is the new pin of a default image.
fn choice_of_new_pin(site: &Site) -> Option<(SiteId, Choice)> {
    let DefaultPin::New(_) = site.default_pin()? else {
        return None;
    };
    let choice = Choice {
        version: Version::of(site.subject.image()?),
        ran_before: false,
    };
    Some((site.id(), choice))
}
