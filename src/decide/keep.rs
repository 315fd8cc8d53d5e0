//! Says which digests `keep` must protect: for each site, the last few that it has pinned, and the
//! one that it is about to.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::{Plan, PlanEntry};
use crate::history::{KeepRecord, Memory};
use crate::image::{Digest, Name, Reference};
use crate::scan::{Site, SiteId};
use crate::survey::Settings;

/// The sites of one image that have a `keep`. The pass makes and removes tags by it.
pub struct KeptImage {
    pub name: Name,
    sites: Vec<KeptSite>,
}

struct KeptSite {
    site: Arc<Site>,
    keep: usize,
    /// The digest that the site holds, if it is pinned.
    pinned: Option<Digest>,
    /// The digests that it held before, newest first.
    earlier: Vec<Digest>,
    /// The digest that the plan would push or propose.
    planned: Option<Digest>,
    is_push: bool,
}

/// The site's image and its `keep`. `None` if tagpin keeps nothing for this site.
pub fn kept_at<'a>(site: &'a Site, settings: &Settings) -> Option<(&'a Reference, usize)> {
    let keep = *settings.get(|policy| &policy.keep)?;
    let image = site.subject.image()?;
    let is_tracked = settings.selected && !settings.ignores();
    let is_in_registry = image.name().in_http_repository().is_none();
    let is_kept = keep > 0 && is_tracked && is_in_registry && site.holds_digest();
    is_kept.then_some((image, keep.into()))
}

impl PlanEntry {
    /// The image and the digest that must get a keep-tag before this update is published.
    pub fn digest_to_keep(&self) -> Option<(&Name, &Digest)> {
        kept_at(&self.site, &self.settings)?;
        let (name, pin) = self.target()?;
        (!self.is_upkeep()).then_some((name, &pin.digest))
    }

    /// Whether the update is made even if its keep-tag cannot be. A rollback ends an outage, and
    /// beside a tag that a person typed, the wrong image runs until the digest is written.
    pub fn goes_without_keep_tag(&self) -> bool {
        self.is_rollback() || self.decision.edited_tag.is_some()
    }
}

impl KeptImage {
    pub fn all_in(plan: &Plan) -> Vec<Self> {
        let mut sites_by_name: BTreeMap<&Name, Vec<KeptSite>> = BTreeMap::new();
        for entry in plan.entries() {
            let Some((image, keep)) = kept_at(&entry.site, &entry.settings) else {
                continue;
            };
            let planned = entry.digest_to_keep().map(|(_, digest)| digest.clone());
            let site = KeptSite {
                site: Arc::clone(&entry.site),
                keep,
                pinned: image.digest().cloned(),
                earlier: Vec::new(),
                is_push: planned.is_some() && entry.is_push(),
                planned,
            };
            sites_by_name.entry(image.name()).or_default().push(site);
        }
        let image = |(name, sites): (&Name, _)| Self {
            name: name.clone(),
            sites,
        };
        sites_by_name.into_iter().map(image).collect()
    }

    pub fn record(&self) -> KeepRecord {
        let mut record = KeepRecord::default();
        for site in &self.sites {
            record.keep = record.keep.max(site.keep);
            let digests = site.pinned.iter().chain(&site.planned);
            record.in_use.extend(digests.cloned());
        }
        record
    }

    /// Whether the tags that were made for the `stored` record are still the right ones.
    pub fn is_unchanged_since(&self, stored: &KeepRecord) -> bool {
        let has_push = self.sites.iter().any(|site| site.is_push);
        let present = self.record();
        !has_push && present.keep == stored.keep && present.in_use == stored.in_use
    }

    /// The files whose histories [`Self::add_earlier_digests`] needs.
    pub fn paths_with_past(&self) -> impl Iterator<Item = &Arc<str>> {
        self.sites
            .iter()
            .filter(|site| site.keep > 1)
            .map(|site| &site.site.path)
    }

    /// Returns false if a history could not be read, so that some earlier digests are not known.
    pub fn add_earlier_digests(&mut self, memory: &Memory) -> bool {
        let mut knows_all = true;
        for kept in self.sites.iter_mut().filter(|site| site.keep > 1) {
            let Some(history) = memory.loaded_history(&kept.site.path) else {
                knows_all = false;
                continue;
            };
            let moves = history.moves_at(&kept.site.id(), &self.name);
            let replaced = moves.into_iter().rev().filter_map(|change| change.from);
            kept.earlier = replaced.filter_map(|version| version.digest).collect();
        }
        knows_all
    }

    /// Notes that the planned digests of these sites have reached the branch.
    pub fn note_pushes(&mut self, pushed: &HashSet<SiteId>) {
        for kept in &mut self.sites {
            if !kept.is_push || !pushed.contains(&kept.site.id()) {
                continue;
            }
            if let Some(replaced) = kept.pinned.take() {
                kept.earlier.insert(0, replaced);
            }
            kept.pinned = kept.planned.take();
        }
    }

    /// Every digest that should have a keep-tag.
    pub fn digests(&self) -> BTreeSet<&Digest> {
        let mut digests = BTreeSet::new();
        for site in &self.sites {
            let mut seen = HashSet::new();
            let newest_first = site.pinned.iter().chain(&site.earlier);
            let distinct = newest_first.filter(|digest| seen.insert(*digest));
            digests.extend(distinct.take(site.keep));
            digests.extend(&site.planned);
        }
        digests
    }
}
