//! `window` holds every update outside the times that its crontab expression names.

use super::{Candidate, GateResult, GateStatus};
use crate::decide::{Missing, SiteContext};
use crate::history::format_time;

pub fn check(candidate: &Candidate) -> Result<Option<GateResult>, Missing> {
    let SiteContext { settings, now, .. } = candidate.context;
    let Some(window) = settings.get(|policy| &policy.window) else {
        return Ok(None);
    };
    // A person's upgrade of the chart has deployed this tag already.
    if candidate.context.site.replaces_default_pin {
        return Ok(None);
    }
    if window.matches(now) {
        let reason = format!("inside the window \"{window}\"");
        return Ok(Some(GateResult::pass(reason)));
    }
    let opens_at = window.next_after(now);
    let reason = match opens_at {
        Some(time) => format!(
            "the window \"{window}\" is closed until {}",
            format_time(time)
        ),
        None => format!("the window \"{window}\" is closed"),
    };
    Ok(Some(GateResult {
        until: opens_at,
        ..GateResult::new(GateStatus::Blocked, reason)
    }))
}
