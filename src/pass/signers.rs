//! Finds out who signed the pinned images under `signer: same`, while their signatures are there.

use chrono::{DateTime, Utc};

use super::{FactCache, answering};
use crate::decide::{Plan, signers};
use crate::history::KnownSigners;
use crate::survey::Survey;

/// Brings `known` up to date with a plan that has been published. A digest whose signers are known
/// costs no request.
pub async fn update(
    known: &mut KnownSigners,
    plan: &Plan,
    survey: &Survey,
    fact_cache: &mut FactCache,
    now: DateTime<Utc>,
) {
    let mut entries = Vec::new();
    for entry in plan.entries() {
        if entry.settings.wants_same_signer() {
            entries.push(entry);
        }
    }
    let found = answering::decide_all(&entries, fact_cache, |entry, facts| {
        signers::to_remember(entry, known, facts)
    })
    .await;
    for signed in found.iter().flatten() {
        known.record(&signed.image, &signed.digest, &signed.signers, now);
    }
    if !known.is_empty()
        && let Some(in_use) = signers::digests_in_use(plan, survey)
    {
        known.keep_only(&in_use);
    }
}
