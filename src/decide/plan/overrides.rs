//! Keeps a digest out of a chart's `values.yaml` until every override of that image's tag has a
//! digest too.
//!
//! Helm merges values key by key. An override that sets only `tag: v2` would inherit the digest of
//! the `v1` beneath it, and run `v1` under the name `v2`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Plan, PlanEntry, Withdrawal};
use crate::decide::Mode;
use crate::scan::SiteId;
use crate::survey::link::TagOverride;

/// A [`TagOverride`], with the positions of its two sites in one plan.
struct Located {
    tag_override: TagOverride,
    base: usize,
    /// `None` if the override has no site that pinning would give a digest.
    overriding: Option<usize>,
}

impl Plan {
    /// Holds each update of base values whose override would not be pinned by the time that it
    /// lands.
    pub(super) fn with_overrides_protected(mut self) -> Self {
        let tag_overrides = self.locate(&self.tag_overrides);
        // A base that is held may itself override other values, so this goes on until nothing more
        // is held.
        loop {
            let mut has_held_any = false;
            for located in &tag_overrides {
                if self.would_beat_override(located) {
                    let TagOverride { path, field, .. } = &located.tag_override;
                    let reason = format!(
                        "a digest here would beat the tag that {path} sets; have that pinned first, \
                         or give it an empty `{field}`"
                    );
                    self.entries[located.base].withdraw(Withdrawal::Held(reason));
                    has_held_any = true;
                }
            }
            if !has_held_any {
                return self;
            }
        }
    }

    /// The positions of each base and override that go into the same push or the same pull request.
    pub(super) fn overrides_written_with_their_base(&self) -> Vec<(usize, usize)> {
        let mut pairs = Vec::new();
        for located in self.locate(&self.tag_overrides) {
            let Some(position) = located.overriding else {
                continue;
            };
            let base = &self.entries[located.base];
            let overriding = &self.entries[position];
            if base.is_update()
                && overriding.is_update()
                && self.is_proposed(base) == self.is_proposed(overriding)
            {
                pairs.push((located.base, position));
            }
        }
        pairs
    }

    /// The sites that have an override above them.
    pub(super) fn bases(&self) -> HashSet<&SiteId> {
        self.tag_overrides
            .iter()
            .map(|tag_override| &tag_override.base)
            .collect()
    }

    /// Those of `tag_overrides` whose two sites are both in this plan.
    pub(super) fn tag_overrides_within(&self, tag_overrides: &[TagOverride]) -> Arc<[TagOverride]> {
        let within = self
            .locate(tag_overrides)
            .into_iter()
            .filter(|located| located.overriding.is_some());
        within.map(|located| located.tag_override).collect()
    }

    fn would_beat_override(&self, located: &Located) -> bool {
        let base = &self.entries[located.base];
        let is_safe = located
            .overriding
            .is_some_and(|position| self.lands_in_time(&self.entries[position], base));
        base.is_update() && !is_safe
    }

    /// Whether the override is pinned before its base, or with it. Pushes come before pull
    /// requests, and first pins with the same settings share a pull request.
    fn lands_in_time(&self, overriding: &PlanEntry, base: &PlanEntry) -> bool {
        let shares_pull_request = Arc::ptr_eq(&overriding.settings, &base.settings)
            && overriding.is_first_pin()
            && base.is_first_pin();
        overriding.is_update() && (!self.is_proposed(overriding) || shares_pull_request)
    }

    /// Only the daemon opens pull requests. `tagpin pin` writes every file itself.
    fn is_proposed(&self, entry: &PlanEntry) -> bool {
        self.mode == Mode::Run && entry.settings.proposes()
    }

    /// Leaves out an override whose base is not in this plan.
    fn locate(&self, tag_overrides: &[TagOverride]) -> Vec<Located> {
        if tag_overrides.is_empty() {
            return Vec::new();
        }
        let ids = self.entries.iter().map(|entry| entry.site.id());
        let positions: HashMap<SiteId, usize> = ids.zip(0..).collect();
        let locate = |tag_override: &TagOverride| {
            Some(Located {
                base: *positions.get(&tag_override.base)?,
                overriding: tag_override
                    .site
                    .as_ref()
                    .and_then(|site| positions.get(site))
                    .copied(),
                tag_override: tag_override.clone(),
            })
        };
        tag_overrides.iter().filter_map(locate).collect()
    }
}
