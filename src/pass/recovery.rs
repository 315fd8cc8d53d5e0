//! Says when a pass starts again from its fetch: after it lost a race for the branch, or found its
//! git cache damaged.
//!
//! Starting again is safe at any point, because every push is a compare-and-swap and a pass repeats
//! nothing that it finds done. So a step only reports a lost race for the branch, or a damaged
//! cache. Races for the state ref need no new plan, and `state_store` settles them itself.

use std::time::Duration;

use super::error::PassError;
use crate::failure::Backoff;
use crate::outside::git;
use crate::report::Report;

/// How many pushes one pass may lose to somebody quicker.
pub const MOST_RACES: u32 = 8;
const AFTER_A_RACE: Backoff = Backoff::starting_at(Duration::from_millis(50));
/// How often one pass may start again with a new cache. The git door drops a cache that fails, and
/// puts the next in a temporary folder if the disk was to blame.
const MOST_NEW_CACHES: u32 = 2;

/// Follows the attempts of one pass, and joins their reports.
#[derive(Default)]
pub struct Recovery {
    /// What the attempts so far came to.
    report: Report,
    lost_races: u32,
    new_caches: u32,
}

impl Recovery {
    /// Whether the rest of this attempt would be wasted.
    pub fn must_start_again(report: &Report) -> bool {
        has_lost_race(report) || cache_damage(report).is_some()
    }

    /// How many slots of `maxChanges` the pushes of earlier attempts have taken.
    pub fn used_slots(&self) -> usize {
        if self.report.commits.is_empty() {
            0
        } else {
            self.report.plan.used_slots()
        }
    }

    /// Takes in the report of an attempt. Gives the time to wait before the next, or `None` if the
    /// pass is over.
    pub fn after(&mut self, attempt: Report) -> Option<Duration> {
        let wait = self.wait_after(&attempt);
        self.report = joined(std::mem::take(&mut self.report), attempt);
        wait
    }

    pub fn into_report(self) -> Report {
        self.report
    }

    fn wait_after(&mut self, attempt: &Report) -> Option<Duration> {
        if has_lost_race(attempt) && self.lost_races + 1 < MOST_RACES {
            tracing::debug!("the branch moved before the push; planning again");
            let wait = AFTER_A_RACE.wait_with_jitter(self.lost_races);
            self.lost_races += 1;
            return Some(wait);
        }
        if let Some(error) = cache_damage(attempt)
            && self.new_caches < MOST_NEW_CACHES
        {
            tracing::warn!("rebuilding the cache: {error}");
            self.new_caches += 1;
            return Some(Duration::ZERO);
        }
        None
    }
}

fn has_lost_race(report: &Report) -> bool {
    let error = report.failure.as_ref().and_then(|failure| failure.find());
    matches!(error, Some(PassError::LostRace))
}

fn cache_damage(report: &Report) -> Option<&git::Error> {
    let mut git_errors = report
        .causes()
        .filter_map(|failure| failure.find::<git::Error>());
    git_errors.find(|error| error.is_damaged_cache())
}

/// The later attempt's report, with what the earlier one pushed.
fn joined(mut earlier: Report, later: Report) -> Report {
    if earlier.commits.is_empty() {
        return later;
    }
    // The later attempt did not get as far as a plan, so the earlier one's failure stands.
    if later.tip.is_none() {
        return earlier;
    }
    earlier.commits.extend(later.commits);
    Report {
        plan: later.plan.with_pushes_of(&earlier.plan),
        commits: earlier.commits,
        tip: earlier.tip,
        ..later
    }
}
