//! `signedBy`

use super::{Ruling, Word, known};
use crate::decide::{Facts, MissingFacts};
use crate::image::{Name, Pin};
use crate::survey::Settings;

pub fn judge(
    settings: &Settings,
    name: &Name,
    pin: &Pin,
    facts: &Facts,
) -> Result<Option<Ruling>, MissingFacts> {
    // An empty list is how a later policy lifts an earlier one's demand.
    let Some(signers) = settings
        .get(|policy| &policy.signed_by)
        .filter(|signers| !signers.is_empty())
    else {
        return Ok(None);
    };
    Ok(Some(
        match known(facts.signature(name, &pin.digest, signers)?, name, pin) {
            Ok(None) => Ruling::new(
                Word::Pass,
                "a cosign signature of this digest verifies with a trusted key",
            ),
            Ok(Some(fault)) => Ruling::new(
                Word::Unfit,
                format!(
                    "{} is not signed as `signedBy` demands: {fault}",
                    pin.digest.short()
                ),
            ),
            Err(ruling) => ruling,
        },
    ))
}
