//! What a person refused by closing its pull request stays out.

use super::{Ruling, Trial, Word};
use crate::decide::Missing;

pub fn judge(trial: &Trial) -> Result<Option<Ruling>, Missing> {
    let refusal = trial
        .case
        .memory
        .refusal(trial.case.site, &trial.pin.digest);
    Ok(refusal.map(|reason| Ruling::new(Word::Refused, reason)))
}
