//! Tries edits in all the deployments that read them.
//!
//! The deployments of a group are those that are joined by a site which they share. Most groups have
//! only one.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use futures::{StreamExt, stream};

use super::MAX_AT_ONCE;
use super::trials::{TrialEdit, Trials};
use crate::decide::proof::{Effect, Field, Harm};
use crate::failure::Failure;
use crate::image::Reference;
use crate::survey::deployment::{Deployer, Deployment};

/// A field in the rendering of the deployment at this position of the survey.
pub type DeployedField = (usize, Field);

pub struct Group<'a> {
    /// All the deployments of the survey.
    pub deployments: &'a [Deployment],
    /// Those of this group, by their positions there.
    pub trials: BTreeMap<usize, Result<Trials<'a>, Failure>>,
    /// The edits that have been proven. Later ones are tried on top of them.
    pub proven: Vec<Candidate>,
    /// The images that those edits pin.
    pub pinned_fields: BTreeSet<DeployedField>,
}

/// One way to pin something.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub edit: TrialEdit,
    /// The positions of the deployments that read its site.
    pub readers: Vec<usize>,
    /// Names the key that it writes to, among all the candidates of a search. If the chart ignores one spelling there, it ignores them all.
    pub key: String,
    /// True if it is worth a rendering only once an earlier candidate has reached an image.
    pub is_fallback: bool,
}

/// What a candidate does in all the deployments that read it.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub effect: Effect,
    pub fields: BTreeSet<DeployedField>,
    /// The first error that kept one of those deployments from being asked.
    pub failure: Option<Failure>,
}

/// The search for the first of some candidates that is proven.
#[derive(Debug, Default)]
pub struct Search {
    untried: VecDeque<Candidate>,
    pub proven: Option<Candidate>,
    /// The images that the first candidate to reach any has reached.
    pub images: Vec<Reference>,
    /// The harm of the first candidate that does any.
    pub harm: Option<Harm>,
    pub failure: Option<Failure>,
}

/// What the caller of a search makes of an outcome.
pub enum Verdict {
    Proven,
    Harmful(Harm),
    /// The candidate does not pin what it was meant to.
    Useless,
}

impl Search {
    pub fn of(candidates: Vec<Candidate>) -> Self {
        Self {
            untried: candidates.into(),
            ..Self::default()
        }
    }
}

impl<'a> Group<'a> {
    pub fn rendered(&self, position: usize) -> Option<&Trials<'a>> {
        self.trials.get(&position)?.as_ref().ok()
    }

    /// Why an edit cannot be proven in these deployments.
    ///
    /// A chart that nothing deploys is only tried with the values near it, and may well need others.
    /// So such a failure counts only if no deployment renders at all.
    pub fn failure_among(&self, readers: &[usize]) -> Option<Failure> {
        let has_rendering = readers
            .iter()
            .any(|position| self.rendered(*position).is_some());
        readers.iter().find_map(|position| {
            let failure = self.trials.get(position)?.as_ref().err()?;
            let is_only_tried = self.deployments[*position].deployer == Deployer::Unknown;
            let counts = !has_rendering || !is_only_tried || failure.is_passing();
            counts.then(|| failure.clone())
        })
    }

    /// Tries the candidates together, on top of the proven edits. A deployment that does not render is
    /// passed over.
    pub async fn outcomes(&self, candidates: &[Candidate]) -> Vec<Outcome> {
        let mut runs = Vec::new();
        for (position, trials) in &self.trials {
            if let Ok(trials) = trials {
                runs.push(self.run_one(*position, trials, candidates));
            }
        }
        let results: Vec<_> = stream::iter(runs).buffered(MAX_AT_ONCE).collect().await;

        let mut outcomes = vec![Outcome::default(); candidates.len()];
        for (candidate, position, result) in results.into_iter().flatten() {
            let outcome = &mut outcomes[candidate];
            match result {
                Ok(effect) => {
                    outcome
                        .fields
                        .extend(effect.fields.iter().map(|field| (position, field.clone())));
                    outcome.effect.absorb(effect);
                }
                Err(failure) => outcome.failure = Some(failure),
            }
        }
        outcomes
    }

    /// For each candidate that one deployment reads: its position among the candidates, the
    /// deployment's position, and its effect there.
    async fn run_one(
        &self,
        position: usize,
        trials: &Trials<'_>,
        candidates: &[Candidate],
    ) -> Vec<(usize, usize, Result<Effect, Failure>)> {
        let is_read = |candidate: &Candidate| candidate.readers.contains(&position);
        let edits_among = |candidates: &[Candidate]| -> Vec<TrialEdit> {
            candidates
                .iter()
                .filter(|candidate| is_read(candidate))
                .map(|candidate| candidate.edit.clone())
                .collect()
        };
        let effects = trials
            .effects(&edits_among(&self.proven), &edits_among(candidates))
            .await;
        let read = (0..candidates.len()).filter(|candidate| is_read(&candidates[*candidate]));
        match effects {
            Ok(effects) => read
                .zip(effects)
                .map(|(candidate, effect)| (candidate, position, Ok(effect)))
                .collect(),
            Err(failure) => read
                .map(|candidate| (candidate, position, Err(failure.clone())))
                .collect(),
        }
    }

    /// Runs the searches side by side, so that one rendering tries a candidate of each. `judge` is given
    /// a search's position and the outcome of its candidate.
    pub async fn search(
        &mut self,
        searches: &mut [Search],
        judge: impl Fn(usize, &Outcome) -> Verdict,
    ) {
        loop {
            let mut positions = Vec::new();
            let mut candidates = Vec::new();
            for (position, search) in searches.iter_mut().enumerate() {
                // Two images may have a key in common. One that is proven is taken, and one that is
                // being tried must wait for the next round.
                let has_key = |other: &Candidate, candidate: &Candidate| {
                    other.key == candidate.key && other.edit.site.path == candidate.edit.site.path
                };
                search
                    .untried
                    .retain(|candidate| !self.proven.iter().any(|other| has_key(other, candidate)));
                let is_free = |candidate: &mut Candidate| {
                    !candidates.iter().any(|other| has_key(other, candidate))
                };
                if let Some(candidate) = search.untried.pop_front_if(is_free) {
                    positions.push(position);
                    candidates.push(candidate);
                }
            }
            if candidates.is_empty() {
                return;
            }
            let outcomes = self.outcomes(&candidates).await;
            for ((position, candidate), outcome) in
                positions.into_iter().zip(candidates).zip(outcomes)
            {
                let verdict = judge(position, &outcome);
                self.record(&mut searches[position], candidate, outcome, verdict);
            }
        }
    }

    fn record(
        &mut self,
        search: &mut Search,
        candidate: Candidate,
        outcome: Outcome,
        verdict: Verdict,
    ) {
        if search.images.is_empty() || matches!(verdict, Verdict::Proven) {
            search.images = outcome.effect.images;
        }
        if outcome.failure.is_some() {
            search.failure = outcome.failure;
            search.untried.clear();
            return;
        }
        match verdict {
            Verdict::Proven => {
                search.untried.clear();
                search.proven = Some(candidate.clone());
                self.proven.push(candidate);
                self.pinned_fields.extend(outcome.fields);
            }
            Verdict::Harmful(harm) => {
                search.harm.get_or_insert(harm);
            }
            Verdict::Useless => {
                let has_reached_image = search.harm.is_some();
                search.untried.retain(|other| {
                    other.key != candidate.key && (has_reached_image || !other.is_fallback)
                });
            }
        }
    }
}

/// The unions of those sets of positions that overlap, directly or through others.
pub fn joined(sets: impl Iterator<Item = Vec<usize>>) -> Vec<BTreeSet<usize>> {
    let mut groups: Vec<BTreeSet<usize>> = Vec::new();
    for set in sets {
        let mut members = BTreeSet::from_iter(set);
        let overlapping: Vec<_> = groups
            .extract_if(.., |group| !group.is_disjoint(&members))
            .collect();
        members.extend(overlapping.into_iter().flatten());
        groups.push(members);
    }
    groups.retain(|group| !group.is_empty());
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deployments_that_share_a_site_through_a_third_are_one_group() {
        let readers = [vec![0, 1], vec![4], vec![2, 3], vec![], vec![1, 2]];
        let expected = [BTreeSet::from([4]), BTreeSet::from([0, 1, 2, 3])];
        assert_eq!(joined(readers.into_iter()), expected);
    }
}
