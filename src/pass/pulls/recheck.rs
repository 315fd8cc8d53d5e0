//! Asks the gates whether an edit that was proposed earlier may stay in its pull request, although
//! its site is held or failed.

use super::ProposalContext;
use super::earlier_edits::{BlockedEdit, EarlierEdits};
use crate::decide::{Missing, Mode, ProposalStatus, SiteContext, proposal_status};
use crate::pass::answering;

/// Sets the status of every blocked edit of these pull requests.
pub async fn set_statuses(pulls: &mut [EarlierEdits<'_>], context: &mut ProposalContext<'_>) {
    let mut edits: Vec<&mut BlockedEdit> = pulls
        .iter_mut()
        .flat_map(|pull| &mut pull.blocked)
        .collect();
    let deciding = answering::decide_all(&edits, context.fact_cache, |edit, facts| {
        let site_context = SiteContext {
            site: &edit.entry.site,
            settings: &edit.entry.settings,
            mode: Mode::Run,
            memory: context.memory,
            now: context.clock.now(),
        };
        match proposal_status(site_context, &edit.entry.decision, &edit.pin, facts) {
            Ok(status) => Ok(status),
            Err(Missing::Facts(questions)) => Err(questions),
            // The site's decision stopped before it came to the history, so the site is paused or
            // its registry is down.
            Err(Missing::History(_)) => Ok(ProposalStatus::Waiting),
        }
    });
    let statuses = deciding.await;
    for (edit, status) in edits.iter_mut().zip(statuses) {
        edit.status = status;
    }
}
