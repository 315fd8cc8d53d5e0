//! Tries each update of a chart's version before it is published.
//!
//! 1. `check` renders the new version with the values of each deployment that would get it.
//! 2. `companions` finds the edits that must land with it. They are sites like any other, so the
//!    pass decides again, on a survey that has them.
//! 3. An upgrade whose companion is held is held too, and the pass decides again without that one.
//! 4. `changes` compares the two versions, for the pull request.

mod changes;
mod check;
mod companions;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};

use self::check::Objection;
use self::companions::Companions;
use super::error::RenderError;
use super::trials::{TrialEdit, with_edits};
use super::{MAX_AT_ONCE, Renderer, WantedFiles};
use crate::decide::proof::Strictness;
use crate::decide::upgrade::RENDER;
use crate::decide::{Mode, Plan, PlanEntry, TriedUpgrade, Verdict, Withdrawal};
use crate::image::{Name, Pin};
use crate::scan::{Site, SiteId, chart_lock};
use crate::survey::deployment::Deployment;
use crate::survey::{Files, Survey};

const NOT_TRIED: &str = "a newer version came during this pass; the next pass tries it";

/// The updates of charts' versions in one plan. A pass calls [`Self::try_each`], then decides each
/// [`Self::next_survey`], and gives the last plan to [`Self::finish`].
pub struct Upgrades<'a> {
    survey: &'a Survey,
    all: Vec<Upgrade>,
    files: Files,
    /// True if the companions have changed since the last survey was given out.
    needs_new_survey: bool,
}

struct Upgrade {
    entry: PlanEntry,
    pin: Pin,
    /// The deployments that get the new version, by their positions in the survey.
    upgraded: BTreeMap<usize, Deployment>,
    /// Those positions, and those of the deployments that take their pins in the same lines.
    affected: BTreeSet<usize>,
    companions: Companions,
    objection: Option<Objection>,
}

impl<'a> Upgrades<'a> {
    /// `None` if the plan moves no chart.
    pub fn of(survey: &'a Survey, plan: &Plan) -> Option<Self> {
        let all: Vec<Upgrade> = plan
            .updates()
            .filter_map(|entry| Upgrade::new(survey, entry))
            .collect();
        (!all.is_empty()).then(|| Self {
            survey,
            all,
            files: Files::default(),
            needs_new_survey: false,
        })
    }

    pub fn wanted_files(&self) -> WantedFiles {
        let positions = self.all.iter().flat_map(|upgrade| &upgrade.affected);
        let mut wanted =
            WantedFiles::of(positions.map(|position| &self.survey.deployments()[*position]));
        for upgrade in self.all.iter().filter(|upgrade| upgrade.is_of_subchart()) {
            let path = &upgrade.entry.site.path;
            wanted.add(Arc::clone(path));
            wanted.add(chart_lock::path_beside(path));
        }
        wanted
    }

    /// Renders each upgrade, and finds its companions. `files` are the wanted ones.
    pub async fn try_each(&mut self, renderer: &Renderer, files: Files, mode: Mode) {
        let mut trials = Vec::new();
        for upgrade in &self.all {
            trials.push(upgrade.try_out(self.survey, renderer, &files, mode));
        }
        let results: Vec<_> = stream::iter(trials).buffered(MAX_AT_ONCE).collect().await;
        self.files = files;
        // Each upgrade's pins were worked out as if no other changed the pins of the same image.
        let mut taken: HashMap<(usize, Name), String> = HashMap::new();
        for (upgrade, result) in self.all.iter_mut().zip(results) {
            let companions = match result {
                Ok(companions) => companions,
                Err(objection) => {
                    upgrade.objection = Some(objection);
                    continue;
                }
            };
            let mut pins = Vec::new();
            for image in companions.pinned_images() {
                pins.extend(
                    upgrade
                        .affected
                        .iter()
                        .map(|position| (*position, image.clone())),
                );
            }
            if let Some(rival) = pins.iter().find_map(|pin| taken.get(pin)) {
                let reason =
                    format!("the upgrade of {rival} changes the same pins; this one follows it");
                upgrade.objection = Some(Objection::held(reason));
                continue;
            }
            taken.extend(pins.into_iter().map(|pin| (pin, upgrade.entry.label())));
            self.needs_new_survey |= !companions.is_empty();
            upgrade.companions = companions;
        }
    }

    /// The sites that the last survey has for the sake of an upgrade.
    pub fn companions(&self) -> impl Iterator<Item = &Site> {
        let sites = self
            .all
            .iter()
            .flat_map(|upgrade| &upgrade.companions.sites);
        sites.map(|(site, _)| &**site)
    }

    /// The survey to decide next, or `None` if `plan` is the last.
    pub fn next_survey(&mut self, plan: &Plan) -> Option<Survey> {
        if !self.needs_new_survey {
            self.drop_blocked(plan);
        }
        if !std::mem::take(&mut self.needs_new_survey) {
            return None;
        }
        let mut removed = HashSet::new();
        let mut added = Vec::new();
        for upgrade in &self.all {
            removed.extend(upgrade.companions.replaced.iter().cloned());
            added.extend_from_slice(&upgrade.companions.sites);
        }
        Some(self.survey.with_sites_replaced(&removed, added))
    }

    /// Gives up each upgrade that cannot have its companions, so that the present pins go on.
    fn drop_blocked(&mut self, plan: &Plan) {
        let entries = plan.entries_by_site();
        for upgrade in &mut self.all {
            if upgrade.companions.is_empty() {
                continue;
            }
            let entry = entries.get(&upgrade.entry.site.id());
            if entry.and_then(|entry| entry.decision.update()) != Some(&upgrade.pin) {
                upgrade.objection = Some(Objection::held(NOT_TRIED.into()));
            } else if !upgrade.entry.is_first_pin() {
                upgrade.objection = upgrade.companions.objection(&entries);
            }
            if upgrade.objection.is_some() {
                upgrade.companions = Companions::default();
                self.needs_new_survey = true;
            }
        }
    }

    /// The plan without the upgrades that cannot be made, and with each other joined to its companions.
    pub async fn finish(self, renderer: &Renderer, plan: Plan, mode: Mode) -> Plan {
        let entries = plan.entries_by_site();
        let mut conclusions = Vec::new();
        for upgrade in &self.all {
            conclusions.push(self.conclude(upgrade, renderer, &entries, mode));
        }
        let conclusions: Vec<_> = stream::iter(conclusions)
            .buffered(MAX_AT_ONCE)
            .collect()
            .await;

        let mut tried = HashMap::new();
        let mut withdrawals = HashMap::new();
        let mut caveats = HashMap::new();
        for (upgrade, (learnt, withdrawal)) in self.all.iter().zip(conclusions) {
            let site = upgrade.entry.site.id();
            withdrawals.insert((site.clone(), upgrade.pin.clone()), withdrawal);
            if let Some(caveat) = upgrade
                .upgraded
                .values()
                .find_map(|deployment| deployment.caveat)
            {
                caveats.insert(site.clone(), caveat);
            }
            tried.insert(site, learnt);
        }
        plan.with_upgrades(tried)
            .with_notes(&caveats)
            .withdrawing(|entry| {
                entry.site.chart_version()?;
                match withdrawals.get(&(entry.site.id(), entry.decision.to.clone()?)) {
                    Some(withdrawal) => withdrawal.clone(),
                    None => Some(Objection::held(NOT_TRIED.into()).withdrawal),
                }
            })
    }

    async fn conclude(
        &self,
        upgrade: &Upgrade,
        renderer: &Renderer,
        entries: &HashMap<SiteId, &PlanEntry>,
        mode: Mode,
    ) -> (TriedUpgrade, Option<Withdrawal>) {
        let mut tried = TriedUpgrade {
            companions: upgrade.companions.ids().collect(),
            ..TriedUpgrade::default()
        };
        if let Some(objection) = &upgrade.objection {
            tried.verdict = objection
                .refusal()
                .map(|reason| upgrade.verdict(false, reason));
            return (tried, Some(objection.withdrawal.clone()));
        }
        if !upgrade.is_rendered() {
            return (tried, None);
        }
        tried.verdict = Some(upgrade.verdict(true, "the new version renders with your values"));
        let companions: Vec<&PlanEntry> = tried
            .companions
            .iter()
            .filter_map(|site| entries.get(site).copied())
            .collect();
        let is_reviewed = [&upgrade.entry]
            .into_iter()
            .chain(companions.iter().copied())
            .any(|entry| entry.settings.proposes());
        if mode == Mode::Run && is_reviewed {
            match changes::of(upgrade, &companions, self.survey, renderer, &self.files).await {
                Ok(changes) => tried.changes = changes,
                Err(objection) => return (tried, Some(objection.withdrawal)),
            }
        }
        (tried, None)
    }
}

impl Upgrade {
    /// `None` unless the entry updates a chart's version.
    fn new(survey: &Survey, entry: &PlanEntry) -> Option<Self> {
        entry.site.chart_version()?;
        let pin = entry.decision.update()?.clone();
        let upgraded = survey.upgraded_deployments(&entry.site, &pin);
        let mut affected: BTreeSet<usize> = upgraded.keys().copied().collect();
        for deployment in upgraded
            .values()
            .filter(|deployment| !deployment.pin_homes.is_empty())
        {
            affected.extend(survey.charts_of_pins_in(deployment));
        }
        Some(Self {
            entry: entry.clone(),
            pin,
            upgraded,
            affected,
            companions: Companions::default(),
            objection: None,
        })
    }

    async fn try_out(
        &self,
        survey: &Survey,
        renderer: &Renderer,
        files: &Files,
        mode: Mode,
    ) -> Result<Companions, Objection> {
        let lock = companions::in_lock(self, files)?;
        let files_after = self
            .files_after(files, &[])
            .map_err(|error| Objection::held(error.to_string()))?;
        if self.is_rendered() {
            for (position, upgraded) in &self.upgraded {
                let before = (&survey.deployments()[*position], files);
                check::still_renders(renderer, before, (upgraded, &files_after)).await?;
            }
        }
        let mut companions = companions::pins(self, survey, renderer, &files_after, mode).await?;
        companions.sites.extend(lock);
        Ok(companions)
    }

    /// A first pin deploys nothing new, so there is nothing to compare.
    fn is_rendered(&self) -> bool {
        self.entry.settings.renders() && !self.entry.is_first_pin() && !self.upgraded.is_empty()
    }

    fn is_of_subchart(&self) -> bool {
        let version = self.entry.site.chart_version();
        version.is_some_and(|version| version.dependency.is_some())
    }

    /// The files with this upgrade, and with the updates of these `companions`.
    fn files_after(&self, files: &Files, companions: &[&PlanEntry]) -> Result<Files, RenderError> {
        let mut edits = Vec::new();
        for entry in [&self.entry].into_iter().chain(companions.iter().copied()) {
            if let Some(pin) = entry.decision.update() {
                edits.push(TrialEdit {
                    site: Arc::clone(&entry.site),
                    pin: pin.clone(),
                    strictness: Strictness::NoHarm,
                });
            }
        }
        with_edits(files, edits.iter())
    }

    fn verdict(&self, passed: bool, reason: &str) -> Verdict {
        Verdict {
            pin: self.pin.clone(),
            gate: RENDER,
            passed,
            reason: reason.to_owned().into(),
        }
    }
}
