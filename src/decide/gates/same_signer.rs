//! `signer: same` holds a digest unless everybody who signed the pinned one has signed it too.
//!
//! One of them would not be enough, since anybody who can push can add a signature to the pinned
//! image.

use super::signed_by::{Wording, check_demand};
use super::{Candidate, GateResult, GateStatus};
use crate::config::signature::Demand;
use crate::decide::{Fact, Facts, Missing, MissingFacts};
use crate::history::KnownSigners;
use crate::image::{Digest, Identity, Name, Pin};
use crate::text::first_few;

pub fn check(candidate: &Candidate) -> Result<Option<GateResult>, Missing> {
    let context = candidate.context;
    let is_first_pin = candidate.current.digest().is_none() && candidate.keeps_tag();
    if !context.settings.wants_same_signer() || is_first_pin {
        return Ok(None);
    }
    if let Some(failure) = context.memory.state.failure() {
        return Ok(Some(GateResult::unknown(failure)));
    }
    let name = candidate.name();
    let known = context.memory.known_signers();
    let result = match candidate.present_digest()? {
        Fact::Known(present) if *present == candidate.pin.digest => return Ok(None),
        Fact::Known(present) => compare(name, present, candidate.pin, known, candidate.facts)?,
        // The site names a version alone, and that has been deleted from the registry.
        Fact::Absent => demand(known.latest(name), name, candidate.pin, candidate.facts)?,
        Fact::Unknown(error) => GateResult::unknown(&error),
    };
    Ok(Some(result))
}

/// Checks `pin` against the signers of the `earlier` digest that it replaces. Those that are
/// remembered count, whatever the registry has now.
pub fn compare(
    name: &Name,
    earlier: &Digest,
    pin: &Pin,
    known: &KnownSigners,
    facts: &Facts,
) -> Result<GateResult, MissingFacts> {
    let remembered = known.of(name, earlier);
    if !remembered.is_empty() {
        return demand(remembered, name, pin, facts);
    }
    let signers = match facts.signers(name, earlier)? {
        Fact::Known(signers) => signers,
        Fact::Absent => return demand(&[], name, pin, facts),
        Fact::Unknown(error) => return Ok(GateResult::unknown(error)),
    };
    if signers.verified.is_empty()
        && let Some(cause) = &signers.unverified
    {
        let reason = format!(
            "the signature of the pinned {} does not verify, so its signer is not known: {cause}; \
             if it is from your own Sigstore, set `sigstore.trustedRoot`; otherwise, {}",
            earlier.short(),
            how_to_accept(pin)
        );
        return Ok(GateResult::new(GateStatus::Unsuitable, reason));
    }
    demand(&signers.without_refs(), name, pin, facts)
}

fn demand(
    signers: &[Identity],
    name: &Name,
    pin: &Pin,
    facts: &Facts,
) -> Result<GateResult, MissingFacts> {
    if signers.is_empty() {
        let reason = "the pinned image has no keyless signature, so none is asked of this one";
        return Ok(GateResult::pass(reason));
    }
    let names = first_few(signers);
    let wording = Wording {
        passed: format!("it is signed by {names}, as the pinned image is"),
        failed: format!("is not signed by {names}, as the pinned image is"),
        next_step: format!("find out who pushed it; {}", how_to_accept(pin)),
        lifted_by: "signer: any",
    };
    check_demand(Demand::SameAs(signers.to_vec()), wording, name, pin, facts)
}

/// No command passes this gate. A pin that a person commits is trusted like the first one.
fn how_to_accept(pin: &Pin) -> String {
    format!(
        "to accept it and whoever signed it, write {pin} into the file yourself and commit that"
    )
}
