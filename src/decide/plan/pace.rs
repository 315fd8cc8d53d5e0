//! Holds updates that are sound each by itself, for the sake of the others in the plan.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::decide::{Entry, Mode, Outcome, Plan};
use crate::survey::link::Overlay;

impl Plan {
    /// Holds the pushes of all but the first `most` images.
    pub fn limit(&mut self, most: NonZeroUsize) {
        // Values beneath an override come last: going first, they would wait for it and use up the limit for ever.
        let bases: HashSet<usize> = self.overlays.iter().map(|overlay| overlay.base).collect();
        let pushes = || {
            self.pushes()
                .map(|(index, image, to)| (index, (image.name(), to)))
        };
        let last: BTreeSet<_> = pushes()
            .filter(|(index, _)| bases.contains(index))
            .map(|(_, image)| image)
            .collect();
        let rank = |image| (last.contains(&image), image);
        let ranks: BTreeSet<_> = pushes().map(|(_, image)| rank(image)).collect();
        let Some(first_over) = ranks.into_iter().nth(most.get()) else {
            return;
        };
        let over = Vec::from_iter(
            pushes()
                .filter(|(_, image)| rank(*image) >= first_over)
                .map(|(index, _)| index),
        );
        self.overrule(
            over,
            Outcome::Held,
            &format!("maxChanges allows {most} a pass; it waits for the next"),
        );
        self.protect_overrides(Mode::Run);
    }

    /// Holds a first digest in a `values.yaml` until each tag that lies over it has one too. Helm would otherwise
    /// give that tag the wrong image.
    pub fn protect_overrides(&mut self, mode: Mode) {
        for Overlay {
            base,
            field,
            path,
            site,
        } in Arc::clone(&self.overlays).iter()
        {
            let (beneath, over) = (&self.entries[*base], site.map(|site| &self.entries[site]));
            let is_safe = over.is_some_and(|over| lands_in_time(over, beneath, mode));
            if beneath.decision.outcome == Outcome::Update && !is_safe {
                let reason = format!(
                    "a digest here would beat the tag that {path} sets; have that pinned first, or give it an empty \
                     `{field}`"
                );
                self.overrule([*base], Outcome::Held, &reason);
            }
        }
    }
}

/// Pushes come before pull requests, and first pins with the same settings share one.
fn lands_in_time(over: &Entry, beneath: &Entry, mode: Mode) -> bool {
    let go_together = Arc::ptr_eq(&over.settings, &beneath.settings)
        && over.is_first_pin()
        && beneath.is_first_pin();
    over.decision.outcome == Outcome::Update
        && (mode != Mode::Run || !over.settings.proposes() || go_together)
}
