//! What a person refused by closing its pull request stays out.

use super::{Ruling, Trial, Word};
use crate::decide::Lack;

pub fn judge(trial: &Trial) -> Result<Option<Ruling>, Lack> {
    let refusal = trial
        .case
        .memory
        .refusal(trial.case.site, &trial.pin.digest);
    Ok(refusal.map(|reason| Ruling::new(Word::Refused, reason)))
}
