//! `rebuilds: skip`

use std::collections::BTreeMap;

use super::{Ruling, Trial, Word};
use crate::config::gates::Rebuilds;
use crate::decide::{Fact, Missing, MissingFacts};
use crate::image::{Digest, Variants};

pub fn judge(trial: &Trial) -> Result<Option<Ruling>, Missing> {
    let skips = trial.case.settings.get(|policy| &policy.rebuilds) == Some(&Rebuilds::Skip);
    let Some(pinned) = trial
        .image
        .digest()
        .filter(|pinned| skips && **pinned != trial.pin.digest)
    else {
        return Ok(None);
    };
    Ok(Some(match is_rebuild(trial, pinned)? {
        Fact::Known(true) => Ruling::new(
            Word::Unfit,
            "it is the same content, rebuilt; `rebuilds: skip` waits for a real change",
        ),
        Fact::Known(false) => Ruling::new(
            Word::Pass,
            "its layers or run-time config differ from the pinned image's",
        ),
        Fact::Absent => Ruling::new(
            Word::Pass,
            "the pinned image is gone from the registry, so a rebuild is welcome",
        ),
        Fact::Unknown(error) => Ruling::unknown(&error),
    }))
}

fn is_rebuild(trial: &Trial, pinned: &Digest) -> Result<Fact<bool>, MissingFacts> {
    let (name, facts) = (trial.name(), trial.facts);
    // Asked first, because a cache could still describe an image that is gone.
    if let Err(lack) = facts.presence(name, pinned)?.known() {
        return Ok(lack);
    }
    let both =
        MissingFacts::all([pinned, &trial.pin.digest].map(|digest| facts.variants(name, digest)))?;
    let (old, new) = match (both[0].known(), both[1].known()) {
        (Ok(old), Ok(new)) => (by_platform(old), by_platform(new)),
        (Err(lack), _) | (_, Err(lack)) => return Ok(lack),
    };
    if old.is_empty() || !old.keys().eq(new.keys()) {
        return Ok(Fact::Known(false));
    }
    // A platform at a time: the first nearly always settles it, and each one may count as two pulls.
    for (old, new) in old
        .into_values()
        .zip(new.into_values())
        .filter(|(old, new)| old != new)
    {
        let both = MissingFacts::all([old, new].map(|digest| facts.details(name, digest)))?;
        match (both[0].known(), both[1].known()) {
            (Ok(old), Ok(new)) if old.has_content_of(new) => {}
            (Ok(_), Ok(_)) => return Ok(Fact::Known(false)),
            (Err(lack), _) | (_, Err(lack)) => return Ok(lack),
        }
    }
    Ok(Fact::Known(true))
}

/// An index may list a platform twice, as for two versions of Windows.
fn by_platform(variants: &Variants) -> BTreeMap<(&str, usize), &Digest> {
    let mut images = BTreeMap::new();
    for image in &variants.images {
        let repeat = images
            .range((&*image.platform, 0)..=(&*image.platform, usize::MAX))
            .count();
        images.insert((&*image.platform, repeat), &image.digest);
    }
    images
}
