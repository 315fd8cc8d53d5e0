//! `window`

use super::{Ruling, Trial, Word};
use crate::decide::Missing;
use crate::history::shown;

pub fn judge(trial: &Trial) -> Result<Option<Ruling>, Missing> {
    let Some(window) = trial.case.settings.get(|policy| &policy.window) else {
        return Ok(None);
    };
    if window.matches(trial.case.now) {
        return Ok(Some(Ruling::new(
            Word::Pass,
            format!("inside the window \"{window}\""),
        )));
    }
    let until = window.next_after(trial.case.now);
    let opens = until.map_or(String::new(), |time| format!(" until {}", shown(time)));
    Ok(Some(Ruling {
        until,
        ..Ruling::new(
            Word::NotNow,
            format!("the window \"{window}\" is closed{opens}"),
        )
    }))
}
