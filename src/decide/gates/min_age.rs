//! `minAge`

use super::{Origin, Ruling, Trial, Word};
use crate::decide::Missing;
use crate::history::{Place, StoredState, shown};

pub fn judge(trial: &Trial) -> Result<Option<Ruling>, Missing> {
    let Some(wait) = trial
        .case
        .settings
        .get(|policy| &policy.min_age)
        .filter(|wait| !wait.get().is_zero())
    else {
        return Ok(None);
    };
    // The tag that is already in git runs anyway, so pinning it adds no risk.
    let is_first_pin =
        trial.image.digest().is_none() && trial.image.tag_or_latest() == trial.pin.tag;
    let now = trial.case.now;
    let since = match (trial.origin, &trial.case.memory.state) {
        (Origin::Aged, _) => return Ok(None),
        _ if is_first_pin => return Ok(None),
        (Origin::Superseded(since), _) => since,
        (Origin::Tag, StoredState::Readable(notes)) => {
            let track = notes.track(trial.name(), &Place::Tag(trial.pin.tag.clone()));
            track
                .and_then(|track| track.since(trial.pin, now))
                .unwrap_or(now)
        }
        (Origin::Tag, StoredState::Unreadable(advice)) => {
            return Ok(Some(Ruling::new(Word::NotNow, advice.to_string())));
        }
        (Origin::Tag, StoredState::NotRead) => {
            let reason = format!(
                "minAge is {wait}, and only `tagpin run` remembers when it first saw a digest"
            );
            return Ok(Some(Ruling::new(Word::NotNow, reason)));
        }
    };
    let of_age = since + wait.get();
    if of_age <= now {
        return Ok(Some(Ruling::new(
            Word::Pass,
            format!("first seen {}, at least {wait} ago", shown(since)),
        )));
    }
    let reason = format!(
        "minAge is {wait} and it was first seen {}, so it waits until {}",
        shown(since),
        shown(of_age)
    );
    Ok(Some(Ruling {
        until: Some(of_age),
        ..Ruling::new(Word::TooYoung, reason)
    }))
}
