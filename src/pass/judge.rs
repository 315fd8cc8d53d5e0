//! Judges what was proposed earlier.

use chrono::Utc;

use super::{FactCache, settle};
use crate::decide::{Case, Entry, Lack, Mode, Standing, standing};
use crate::history::Memory;
use crate::image::Pin;

/// Answers further questions about a plan's sites, from the same facts.
pub struct Judge<'a> {
    pub fact_cache: &'a mut FactCache,
    pub memory: &'a Memory,
}

impl Judge<'_> {
    /// Whether each pin, proposed earlier for that site, may still be proposed.
    pub async fn standings(&mut self, proposals: &[(&Entry, &Pin)]) -> Vec<Standing> {
        let memory = self.memory;
        let standings = settle::all(proposals, self.fact_cache, |(entry, pin), facts| {
            let case = Case {
                site: &entry.site,
                settings: &entry.settings,
                mode: Mode::Run,
                memory,
                now: Utc::now(),
            };
            match standing(case, &entry.decision, pin, facts) {
                Ok(standing) => Ok(standing),
                Err(Lack::Facts(need)) => Err(need),
                // The decision stopped before it came to the history, so the site is paused or its registry is down.
                Err(Lack::History(_)) => Ok(Standing::Waits),
            }
        });
        standings.await
    }
}
