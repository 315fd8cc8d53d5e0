//! Prepares the sites for a policy's `review`. `decide::review` says how that works.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::together::{has_operators_pulls, shared_pull_request};
use super::{MovingSet, Settings, Survey};
use crate::config::policy::Policy;
use crate::image::Name;
use crate::scan::Site;

type SettledSite = (Arc<Site>, Arc<Settings>);

impl Survey {
    /// Whether any site has `review`.
    pub fn has_reviews(&self) -> bool {
        let mut sites = self.sites.iter();
        sites.any(|(_, settings)| settings.review().is_some())
    }

    /// The survey from which the updates that wait for a review are planned. The pins of default
    /// images keep their settings, since they only follow their chart.
    pub fn for_review(&self) -> Self {
        let mut survey = self.clone();
        // Many sites share one value of their settings, and go on doing so.
        let mut by_original: HashMap<*const Settings, Arc<Settings>> = HashMap::new();
        for ((site, settings), (_, original)) in survey.sites.iter_mut().zip(&self.sites) {
            if site.default_pin().is_none() {
                let shared = by_original
                    .entry(Arc::as_ptr(original))
                    .or_insert_with(|| Arc::new(original.for_review()));
                *settings = Arc::clone(shared);
            }
        }
        survey
    }
}

/// Where the images that `together` moves as one differ in `review`, gives them all the strictest.
///
/// If the sites of one image differ in it, those are different stages, and they stay apart.
pub(super) fn share_within_sets(sites: &mut [SettledSite]) {
    let mut parts_by_set: BTreeMap<MovingSet, Vec<Vec<usize>>> = BTreeMap::new();
    for (mut set, positions) in MovingSet::all(sites) {
        set.reviewed_by = None;
        parts_by_set.entry(set).or_default().push(positions);
    }
    for parts in Vec::from_iter(parts_by_set.into_values()) {
        if parts.len() == 1 || has_image_in_several(&parts, sites) {
            continue;
        }
        let positions = parts.concat();
        let Some(shared) = strictest_policy(&positions, sites) else {
            continue;
        };
        for position in positions {
            let (_, settings) = &mut sites[position];
            *settings = Arc::new(settings.followed_by(Arc::clone(&shared)));
        }
    }
}

/// Each of the `parts` has the positions of some sites.
fn has_image_in_several(parts: &[Vec<usize>], sites: &[SettledSite]) -> bool {
    let mut part_by_image: HashMap<&Name, usize> = HashMap::new();
    for (part, positions) in parts.iter().enumerate() {
        for position in positions {
            let (site, _) = &sites[*position];
            if let Some(image) = site.subject.image()
                && *part_by_image.entry(image.name()).or_insert(part) != part
            {
                return true;
            }
        }
    }
    false
}

/// A policy with the strictest `review` of these sites, and the pull requests that they share.
fn strictest_policy(positions: &[usize], sites: &[SettledSite]) -> Option<Arc<Policy>> {
    let mut reviewed: Vec<&Settings> = Vec::new();
    for position in positions {
        let (_, settings) = &sites[*position];
        if settings.review().is_some() {
            reviewed.push(settings);
        }
    }
    let review = reviewed.iter().filter_map(|one| one.review()).min()?;
    let chosen = reviewed
        .iter()
        .min_by_key(|one| (!has_operators_pulls(one), one.review()))?;
    Some(Arc::new(Policy {
        name: chosen.review_policy().into(),
        review: Some(review),
        pull_request: Some(shared_pull_request(chosen, &reviewed)),
        ..Policy::default()
    }))
}
