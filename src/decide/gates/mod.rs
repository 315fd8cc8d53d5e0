//! The gates: the checks that a new digest must pass before it is written.
//!
//! Each gate is one file here. It is given a [`Candidate`], and answers with a [`GateResult`].
//! [`GATES`] lists them in the order in which they are asked.
//!
//! # Adding a gate
//!
//! For a key `maxSize`:
//!
//! 1. Add the field `max_size` to `Policy` in `config/policy.rs`, and regenerate the schemas.
//!    The test in `config/nested.rs` then asks what the key may do in a team's file.
//! 2. Write `max_size.rs` here. Start from `window.rs`, or from `platforms.rs` if the gate asks a
//!    registry. The file needs one function, which gives `Ok(None)` if the site does not set the
//!    key: `pub fn check(candidate: &Candidate) -> Result<Option<GateResult>, Missing>`.
//! 3. Add `MAX_SIZE` to `names.rs`, `mod max_size;` below, and `Gate::new(MAX_SIZE, max_size::check)`
//!    to [`GATES`]: before `verify` if it asks no registry, and otherwise before `closed`.
//! 4. If `tagpin check` should apply it too, call it in [`why_image_fails`]. If it only chooses when
//!    to update, add it to [`WAIVED_FOR_TYPED_TAG`], and to `WAITS` in `decide/hold_details.rs`.
//!
//! A gate does no I/O and never waits. It looks a fact up with `?`, as in
//! `candidate.facts.variants(name, digest)?`, and is called again once the planner has the answer.
//! A new kind of fact needs a line in `questions!` in `decide/facts.rs`, and an arm in
//! `pass/ask_registry.rs`.

mod built_from;
mod candidate;
mod closed;
mod freeze;
mod kind;
mod min_age;
mod names;
mod platforms;
mod rebuilds;
mod relic;
mod replaced_builds;
mod result;
mod returns;
mod same_signer;
mod selector;
mod signed_by;
mod stated_version;
mod taken_back;
mod trimmed;
mod verify;
mod window;

pub use candidate::{Candidate, Origin};
pub use names::*;
pub use replaced_builds::known_build;
pub use result::{GateResult, GateStatus};
pub use returns::RETURN_REASON;
pub use same_signer::compare as compare_signers;
pub use taken_back::{check_rollbacks_elsewhere, tag_order};
pub use verify::verify_image;

use super::{Facts, Missing, MissingFacts};
use crate::image::{Name, Pin};
use crate::survey::Settings;

/// Every gate, in the order in which they are asked. Those that need no request come first.
pub const GATES: &[Gate] = &[
    Gate::new(TAKEN_BACK, taken_back::check),
    Gate::new(SELECTOR, selector::check),
    Gate::new(STATED_VERSION, stated_version::check),
    Gate::new(DIGEST, freeze::check),
    Gate::new(MIN_AGE, min_age::check),
    Gate::new(RETURNS, returns::check),
    Gate::new(WINDOW, window::check),
    Gate::new(RELIC, relic::check),
    Gate::new(VERIFY, verify::check),
    Gate::new(PLATFORMS, platforms::check),
    Gate::new(TRIMMED, trimmed::check),
    Gate::new(SIGNED_BY, signed_by::check),
    Gate::new(BUILT_FROM, built_from::check),
    Gate::new(SIGNER, same_signer::check),
    Gate::new(REBUILDS, rebuilds::check),
    // This one stays last. Only updates are looked up among the closed pull requests, so it knows
    // only of candidates that the other gates let through.
    Gate::new(CLOSED, closed::check),
];

/// The gates that choose when, or whether, to update. A person who types a tag has chosen that.
const WAIVED_FOR_TYPED_TAG: [&str; 6] = [TAKEN_BACK, DIGEST, MIN_AGE, RETURNS, WINDOW, REBUILDS];

/// One check of a candidate, with the name under which reports show its verdict.
pub struct Gate {
    pub name: &'static str,
    check: CheckFn,
}

type CheckFn = fn(&Candidate) -> Result<Option<GateResult>, Missing>;

impl Gate {
    const fn new(name: &'static str, check: CheckFn) -> Self {
        Self { name, check }
    }

    /// `None` if the gate does not apply, as when the site's settings do not ask for it.
    pub fn check(&self, candidate: &Candidate) -> Result<Option<GateResult>, Missing> {
        if self.is_waived_for(candidate.origin) {
            return Ok(None);
        }
        (self.check)(candidate)
    }

    fn is_waived_for(&self, origin: Origin) -> bool {
        match origin {
            Origin::Tag | Origin::Superseded(_) | Origin::AlreadyWaited => false,
            Origin::TypedTag => WAIVED_FOR_TYPED_TAG.contains(&self.name),
            Origin::Set => WAIVED_FOR_TYPED_TAG.contains(&self.name) || self.name == CLOSED,
            // What ran here before need only be able to run again.
            Origin::Restored => ![SELECTOR, STATED_VERSION, VERIFY].contains(&self.name),
        }
    }
}

/// Whether a person has rolled the candidate back.
pub fn is_taken_back(candidate: &Candidate) -> Result<bool, Missing> {
    let result = taken_back::check(candidate)?;
    let hold = result.and_then(|result| result.hold);
    Ok(hold.is_some_and(|hold| hold.goes_back(tag_order(candidate.context.settings))))
}

/// Whether a tag is no release of the site's image at all, as a chart or a relic is not.
pub fn is_passed_over(candidate: &Candidate) -> Result<bool, Missing> {
    let passes_over = |result: Option<GateResult>| {
        result.is_some_and(|result| result.status == GateStatus::PassedOver)
    };
    Ok(passes_over(kind::obstacle(candidate)?) || passes_over(relic::check(candidate)?))
}

/// Why an image that is already pinned fails, or cannot be checked against, the gates that look at
/// nothing but the image. `None` if it passes them. `tagpin check` reports this.
pub fn why_image_fails(
    settings: &Settings,
    name: &Name,
    pin: &Pin,
    facts: &Facts,
) -> Result<Option<String>, MissingFacts> {
    let results = MissingFacts::all([
        platforms::check_image(settings, name, pin, facts),
        signed_by::check_image(settings, name, pin, facts),
        built_from::check_image(settings, name, pin, facts),
    ])?;
    let failed = results
        .into_iter()
        .flatten()
        .find(|result| !result.is_pass());
    Ok(failed.map(|result| result.reason.into_owned()))
}
