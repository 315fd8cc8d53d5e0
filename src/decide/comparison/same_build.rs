//! Tells whether a candidate is only a rebuild of an image that a person has refused.

use super::Build;
use crate::decide::facts::known_or_return;
use crate::decide::{Fact, Facts, MissingFacts};
use crate::image::{Details, Digest, Name};

/// One platform's image of a digest, and the source revision that it was built from.
struct Described<'a> {
    details: &'a Details,
    revision: Option<String>,
}

/// Whether `candidate` has the layers or the source revision of `refused`. What the `running` image
/// has too is not what was refused, and does not count.
pub fn is_rebuild_of(
    name: &Name,
    candidate: &Digest,
    refused: &Digest,
    running: Option<&Digest>,
    facts: &Facts,
) -> Result<Fact<bool>, MissingFacts> {
    let refused = known_or_return!(describe(name, refused, facts)?);
    let candidate = known_or_return!(describe(name, candidate, facts)?);
    let has_layers = |image: &Described| image.details.has_layers_of(refused.details);
    let has_revision =
        |image: &Described| image.revision.is_some() && image.revision == refused.revision;
    if !has_layers(&candidate) && !has_revision(&candidate) {
        return Ok(Fact::Known(false));
    }
    let Some(running) = running else {
        return Ok(Fact::Known(true));
    };
    let is_rebuild = match describe(name, running, facts)? {
        Fact::Known(running) => {
            (has_layers(&candidate) && !has_layers(&running))
                || (has_revision(&candidate) && !has_revision(&running))
        }
        Fact::Absent => true,
        Fact::Unknown(error) => return Ok(Fact::Unknown(error)),
    };
    Ok(Fact::Known(is_rebuild))
}

fn describe<'a>(
    name: &Name,
    digest: &Digest,
    facts: &'a Facts,
) -> Result<Fact<Described<'a>>, MissingFacts> {
    let variants = known_or_return!(facts.variants(name, digest)?);
    let Some(image) = variants.representative() else {
        return Ok(Fact::Absent);
    };
    let details = known_or_return!(facts.details(name, &image.digest)?);
    let revision = Build::new(details, variants).revision;
    Ok(Fact::Known(Described { details, revision }))
}
