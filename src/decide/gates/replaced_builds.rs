//! Compares builds with one that a person replaced, from what the registry says about them.

use crate::decide::comparison::Build;
use crate::decide::facts::known_or_return;
use crate::decide::{Fact, Facts, MissingFacts};
use crate::history::Hold;
use crate::image::{Details, Digest, Name};

/// One platform's image of a digest, which stands for all its platforms.
struct DescribedImage<'a> {
    details: &'a Details,
    build: Build,
}

/// Whether the person wrote an image that was built before the one that they left.
pub fn is_older_build(hold: &Hold, facts: &Facts) -> Result<Fact<bool>, MissingFacts> {
    let Some(left) = &hold.left.digest else {
        return Ok(Fact::Absent);
    };
    let Some(written) = &hold.returned_to else {
        return Ok(Fact::Absent);
    };
    let (left, written) = MissingFacts::both(
        describe_earlier(&hold.image, left, facts),
        describe_earlier(&hold.image, written, facts),
    )?;
    let left = known_or_return!(left);
    let written = known_or_return!(written);
    let times = written.build.built.zip(left.build.built);
    Ok(Fact::Known(
        times.is_some_and(|(written, left)| written < left),
    ))
}

/// Whether `new` has the layers or the source revision of the image that a person `left`. What the
/// image that they `returned_to` has too does not count, since it is not what they objected to.
pub fn is_rebuild_of_replaced(
    name: &Name,
    new: &Digest,
    left: &Digest,
    returned_to: Option<&Digest>,
    facts: &Facts,
) -> Result<Fact<bool>, MissingFacts> {
    let left = known_or_return!(describe_earlier(name, left, facts)?);
    let new = known_or_return!(describe(name, new, facts)?);
    if new.details.has_content_of(left.details) {
        return Ok(Fact::Known(true));
    }
    if !new.has_layers_of(&left) && !new.has_revision_of(&left) {
        return Ok(Fact::Known(false));
    }
    let Some(returned_to) = returned_to else {
        return Ok(Fact::Known(true));
    };
    let good = match describe_earlier(name, returned_to, facts)? {
        Fact::Known(good) => good,
        Fact::Absent => return Ok(Fact::Known(true)),
        Fact::Unknown(error) => return Ok(Fact::Unknown(error)),
    };
    let has_bad_layers = new.has_layers_of(&left) && !good.has_layers_of(&left);
    let has_bad_revision = new.has_revision_of(&left) && !good.has_revision_of(&left);
    Ok(Fact::Known(has_bad_layers || has_bad_revision))
}

impl DescribedImage<'_> {
    fn has_layers_of(&self, other: &Self) -> bool {
        self.details.has_layers_of(other.details)
    }

    fn has_revision_of(&self, other: &Self) -> bool {
        self.build.revision.is_some() && self.build.revision == other.build.revision
    }
}

/// As [`describe`], but an image that the registry will never show counts as absent. Otherwise an
/// old image that may no longer be pulled would stop every update for good.
fn describe_earlier<'a>(
    name: &Name,
    digest: &Digest,
    facts: &'a Facts,
) -> Result<Fact<DescribedImage<'a>>, MissingFacts> {
    match describe(name, digest, facts)? {
        Fact::Unknown(error) if !error.is_passing() => Ok(Fact::Absent),
        fact => Ok(fact),
    }
}

fn describe<'a>(
    name: &Name,
    digest: &Digest,
    facts: &'a Facts,
) -> Result<Fact<DescribedImage<'a>>, MissingFacts> {
    let variants = known_or_return!(facts.variants(name, digest)?);
    let Some(image) = variants.representative() else {
        return Ok(Fact::Absent);
    };
    let details = known_or_return!(facts.details(name, &image.digest)?);
    Ok(Fact::Known(DescribedImage {
        details,
        build: Build::new(details, variants),
    }))
}
