//! Pins one reference that is in no file, for `tagpin resolve` and the library's `Resolver`.

use super::from_registry::{TagLookup, look_up_tag};
use super::gates::{self, Origin};
use super::{Facts, MissingFacts};
use crate::failure::{ErrorKind, Failure};
use crate::image::{Pin, Reference};
use crate::survey::Settings;

/// The pin of a reference, or why it has none.
pub type Resolution = Result<Pin, Failure>;

/// Where the reference's tag points now, whatever digest the reference has. Of the gates, only
/// `verify` applies.
pub fn resolve(
    image: &Reference,
    settings: &Settings,
    facts: &Facts,
) -> Result<Resolution, MissingFacts> {
    if image.tag().is_none() && image.digest().is_some() {
        let reason = "a digest with no tag has nothing to follow; add the tag";
        return Ok(Err(Failure::new(ErrorKind::Lasting, reason)));
    }
    let pin = match look_up_tag(image.name(), image.tag_or_latest(), facts)? {
        TagLookup::Found(pin) => pin,
        TagLookup::Failed(result) => return Ok(Err(result.to_failure())),
    };
    let verified = gates::verify_image(settings, image.name(), &pin, Origin::Tag, facts)?;
    if !verified.is_pass() {
        return Ok(Err(verified.to_failure()));
    }
    Ok(Ok(pin))
}
