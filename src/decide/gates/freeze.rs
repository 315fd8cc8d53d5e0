//! `digest: freeze`

use super::{Ruling, Trial, Word};
use crate::config::gates::Follow;
use crate::decide::Missing;
use crate::history::Version;

pub fn judge(trial: &Trial) -> Result<Option<Ruling>, Missing> {
    let Some((Follow::Freeze, policy)) = trial.case.settings.sourced(|policy| &policy.digest)
    else {
        return Ok(None);
    };
    if trial.image.digest().is_none() || trial.image.tag() != Some(&trial.pin.tag) {
        return Ok(Some(Ruling::new(
            Word::Pass,
            "this is the tag's first pin here",
        )));
    }
    if was_retagged(trial)? {
        return Ok(Some(Ruling::new(
            Word::Pass,
            "a person changed the tag, so it is pinned afresh",
        )));
    }
    let reason = format!(
        "the tag has moved, but policy {policy} freezes its digest; delete the digest to pin it afresh"
    );
    Ok(Some(Ruling::new(Word::Unfit, reason)))
}

/// Whether a person changed the tag and left the old tag's digest behind it.
fn was_retagged(trial: &Trial) -> Result<bool, Missing> {
    let Ok(past) = trial.case.memory.past(&trial.case.site.path)? else {
        return Ok(false);
    };
    let arrival = past
        .history
        .arrival(trial.name(), &Version::of(trial.image))
        .filter(|step| step.by_person);
    Ok(arrival
        .and_then(|step| step.from.as_ref())
        .is_some_and(|from| from.digest.as_ref() == trial.image.digest()))
}
