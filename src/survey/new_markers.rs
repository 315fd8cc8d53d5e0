//! Takes back what new markers exempt, so that a change cannot exempt itself from `check --since`.
//!
//! `ignore` exempts a site. So can `policy=NAME` and a Flux marker: the policy may ignore the site
//! or ask less of it, and a site whose marker names no known policy is skipped.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::settle::Settler;
use super::{Survey, follow};
use crate::scan::site::WriteTarget;
use crate::scan::{Marker, Site, SiteId};

/// For each site whose marker has changed since an earlier revision, the marker that it had then.
/// That of a new or unmarked site is empty.
#[derive(Debug, Clone, Default)]
pub struct EarlierMarkers(HashMap<SiteId, Arc<Marker>>);

impl EarlierMarkers {
    pub fn new(earlier: &Survey, present: &Survey) -> Self {
        let present_sites = present.known_and_possible_sites();
        let markers = markers_of_predecessors(&earlier.known_and_possible_sites(), &present_sites);
        let no_marker = Arc::default();
        let mut changed = HashMap::new();
        for (position, site) in present_sites.iter().enumerate() {
            let earlier_marker = markers.get(&position).unwrap_or(&no_marker);
            if site.marker.as_ref().unwrap_or(&no_marker) != earlier_marker {
                changed.insert(site.id(), Arc::clone(earlier_marker));
            }
        }
        Self(changed)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The markers of the `earlier` sites, by the positions of the `present` sites that they became.
fn markers_of_predecessors(
    earlier: &[Arc<Site>],
    present: &[Arc<Site>],
) -> HashMap<usize, Arc<Marker>> {
    let successors = follow(earlier, present);
    let followed: HashSet<usize> = successors
        .iter()
        .flatten()
        .map(|one| one.position)
        .collect();
    // A site that now names another image has no predecessor, but has kept its id.
    let others: HashMap<SiteId, usize> = (0..present.len())
        .filter(|position| !followed.contains(position))
        .map(|position| (present[position].id(), position))
        .collect();

    let mut markers = HashMap::new();
    for (site, successor) in earlier.iter().zip(successors) {
        let position = match successor {
            Some(successor) => Some(successor.position),
            None => others.get(&site.id()).copied(),
        };
        if let Some(position) = position
            && let Some(marker) = &site.marker
        {
            markers.insert(position, Arc::clone(marker));
        }
    }
    markers
}

impl Survey {
    /// The same survey, in which the changed markers exempt only what they did earlier.
    pub fn with_markers(mut self, earlier: &EarlierMarkers) -> Self {
        for (site, settings) in self.sites.iter_mut().chain(&mut self.possible_sites) {
            if let Some(marker) = earlier.0.get(&site.id()) {
                let scanned = with_exemptions_of(marker, site, &self.settler);
                let settled = self.settler.settle_one(&scanned);
                *site = settled.site;
                *settings = settled.settings;
            }
        }
        for site in &mut self.outside {
            if let Some(marker) = earlier.0.get(&site.id()) {
                let scanned = with_exemptions_of(marker, site, &self.settler);
                *site = self.settler.settle_one(&scanned).site;
            }
        }
        self.with_sites_joined()
    }

    fn known_and_possible_sites(&self) -> Vec<Arc<Site>> {
        let in_scope = self.sites.iter().chain(&self.possible_sites);
        let sites = in_scope.map(|(site, _)| site).chain(&self.outside);
        sites.cloned().collect()
    }
}

/// The site as its file alone would have it, if its marker exempted what the `earlier` one did.
fn with_exemptions_of(earlier: &Marker, site: &Site, settler: &Settler) -> Arc<Site> {
    let mut scanned = site.scanned.as_deref().unwrap_or(site).clone();
    let mut marker = scanned.marker.as_deref().cloned().unwrap_or_default();
    marker.ignore = earlier.ignore;

    let selector = &settler.selector;
    let policies = selector.policies_over(&[&site.path]);
    marker.policies.retain(|name| {
        let mut named = policies.iter().filter(|policy| policy.name == *name);
        selector.knows(&site.path, name) && !named.any(|policy| policy.sets_strictness())
    });
    marker.policies.extend_from_slice(&earlier.policies);

    // A bare tag needs its Flux marker, which says what image it belongs to.
    if earlier.flux.is_none() && matches!(scanned.place, WriteTarget::WholeReference(_)) {
        marker.flux = None;
    }
    scanned.marker = Some(Arc::new(marker));
    Arc::new(scanned)
}
