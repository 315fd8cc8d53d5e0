//! Puts the edits that were proposed earlier to the gates again.

use super::ProposalContext;
use super::claims::{Claim, Claims};
use crate::decide::{Missing, Mode, ProposalStatus, SiteContext, proposal_status};
use crate::pass::answering;

/// Gives each waiting edit of these pull requests its status.
pub async fn judge(claims: &mut [Claims<'_>], context: &mut ProposalContext<'_>) {
    let mut waiting: Vec<&mut Claim> = claims
        .iter_mut()
        .flat_map(|claims| &mut claims.waiting)
        .collect();
    let statuses = answering::all(&waiting, context.fact_cache, |claim, facts| {
        let site_context = SiteContext {
            site: &claim.entry.site,
            settings: &claim.entry.settings,
            mode: Mode::Run,
            memory: context.memory,
            now: context.clock.now(),
        };
        match proposal_status(site_context, &claim.entry.decision, &claim.pin, facts) {
            Ok(status) => Ok(status),
            Err(Missing::Facts(questions)) => Err(questions),
            // The decision stopped before it came to the history, so the site is paused or its registry is down.
            Err(Missing::History(_)) => Ok(ProposalStatus::Waiting),
        }
    });
    let statuses = statuses.await;
    for (claim, status) in waiting.iter_mut().zip(statuses) {
        claim.status = status;
    }
}
