//! What changed between two images, from their manifests and configs alone. Nothing here does I/O.

mod build;
mod lines;
mod runtime;
#[cfg(test)]
pub mod tests;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde::Serialize;

pub use build::Build;
pub use lines::{size, size_change, time};
pub use runtime::{Change, Runtime};

use super::{Fact, Facts, MissingFacts};
use crate::image::{Details, Digest, Name, Variant, Variants};

/// Every text in it is the publisher's or the registry's, and must be escaped by whoever shows it.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// The one platform whose images are described.
    pub platform: Option<String>,
    pub old: Option<Build>,
    pub new: Option<Build>,
    /// A page that compares the two source commits. It is safe to link to.
    pub source_changes: Option<String>,
    /// Those of the new image.
    pub platforms: Vec<String>,
    pub platforms_added: Vec<String>,
    pub platforms_lost: Vec<String>,
    /// How many of the new image's layers the old one has too.
    pub shared_layers: Option<usize>,
    pub runtime: Option<Runtime>,
    /// On every platform, only build time, history or labels differ.
    pub rebuilt: bool,
    /// What could not be read, and why.
    pub gaps: Vec<String>,
    /// Whether asking again may fill a gap.
    #[serde(skip)]
    pub may_improve: bool,
}

/// Compares one platform's images, since each costs a pull, and goes on to the next only after a mere rebuild. With no
/// `old`, it describes the new one.
pub fn compare(
    name: &Name,
    old: Option<&Digest>,
    new: &Digest,
    facts: &Facts,
) -> Result<Comparison, MissingFacts> {
    let mut outline = Comparison::default();
    let mut variants = MissingFacts::all(
        [new]
            .into_iter()
            .chain(old)
            .map(|digest| facts.variants(name, digest)),
    )?
    .into_iter();
    let Some(new) = outline.known("new", variants.next()) else {
        return Ok(outline);
    };
    let old = outline.known("old", variants.next());
    outline.compare_platforms(old, new);
    let Some(representative) = new.representative() else {
        outline
            .gaps
            .push("the new digest stands for no image that can be run".into());
        return Ok(outline);
    };
    let pairs = old.map(|old| pairs(old, new)).unwrap_or_default();
    if old.is_some() && pairs.is_empty() {
        outline
            .gaps
            .push("the two images have no platform in common".into());
    }
    let read = |old_image: Option<&Variant>, new_image: &Variant| {
        let mut comparison = outline.clone();
        comparison.platform =
            Some(new_image.platform.clone()).filter(|platform| !platform.is_empty());
        let images = [new_image].into_iter().chain(old_image);
        let mut details =
            MissingFacts::all(images.map(|image| facts.details(name, &image.digest)))?.into_iter();
        let new_details = comparison.known("new", details.next());
        let old_details = comparison.known("old", details.next());
        comparison.new = new_details.map(|details| Build::new(details, new));
        comparison.old = old_details
            .zip(old)
            .map(|(details, old)| Build::new(details, old));
        if let Some((old, new)) = old_details.zip(new_details) {
            comparison.compare_details(old, new);
        }
        Ok::<_, MissingFacts>(comparison)
    };
    let mut changed = pairs.iter().filter(|(old, new)| old.digest != new.digest);
    let Some((old_image, new_image)) = changed.next().or(pairs.first()) else {
        return read(None, representative);
    };
    let mut first = read(Some(old_image), new_image)?;
    for (old_image, new_image) in changed.take_while(|_| first.rebuilt) {
        match read(Some(old_image), new_image)? {
            Comparison { rebuilt: true, .. } => {}
            other if other.gaps.is_empty() => return Ok(other),
            Comparison {
                gaps, may_improve, ..
            } => {
                return Ok(Comparison {
                    rebuilt: false,
                    gaps,
                    may_improve,
                    ..first
                });
            }
        }
    }
    first.rebuilt &=
        pairs.len() == new.images.len() && old.is_some_and(|old| pairs.len() == old.images.len());
    Ok(first)
}

/// The old and new image of each platform that both have, the representative's first.
fn pairs<'a>(old: &'a Variants, new: &'a Variants) -> Vec<(&'a Variant, &'a Variant)> {
    /// An index may list thousands.
    const MOST_TRIED: usize = 32;
    let first = new.representative();
    let rest = new
        .images
        .iter()
        .filter(|image| first.is_none_or(|first| !std::ptr::eq(*image, first)));
    // An index may list a platform twice, as for two versions of Windows.
    let mut unpaired: Vec<&Variant> = old.images.iter().collect();
    let pair = |image: &'a Variant| {
        let is_unstated = |lone: &Variant| {
            old.images.len() == 1 && (lone.platform.is_empty() || image.platform.is_empty())
        };
        let at = unpaired
            .iter()
            .position(|old| platform(old) == platform(image) || is_unstated(old))?;
        Some((unpaired.remove(at), image))
    };
    first
        .into_iter()
        .chain(rest)
        .take(MOST_TRIED)
        .filter_map(pair)
        .collect()
}

/// Builders differ on whether they spell out arm64's usual variant.
fn platform(image: &Variant) -> &str {
    if image.platform == "linux/arm64/v8" {
        "linux/arm64"
    } else {
        &image.platform
    }
}

impl Comparison {
    /// Whether the old image ran as another user, and the new one runs as root.
    pub fn becomes_root(&self) -> bool {
        self.runtime
            .as_ref()
            .is_some_and(|runtime| runtime.becomes_root)
    }

    fn known<'a, T>(&mut self, age: &str, fact: Option<&'a Fact<Arc<T>>>) -> Option<&'a T> {
        match fact? {
            Fact::Known(value) => return Some(value),
            Fact::Absent => self.gaps.push(format!(
                "the registry does not hold the {age} image, or not all of it"
            )),
            Fact::Unknown(error) => {
                self.gaps
                    .push(format!("the {age} image could not be read: {error}"));
                self.may_improve = true;
            }
        }
        None
    }

    fn compare_platforms(&mut self, old: Option<&Variants>, new: &Variants) {
        fn stated(variants: &Variants) -> BTreeSet<&str> {
            variants
                .images
                .iter()
                .map(platform)
                .filter(|platform| !platform.is_empty())
                .collect()
        }
        let new = stated(new);
        self.platforms = new.iter().map(|platform| (*platform).into()).collect();
        if let Some(old) = old
            .map(stated)
            .filter(|old| !old.is_empty() && !new.is_empty())
        {
            self.platforms_added = new
                .difference(&old)
                .map(|platform| (*platform).into())
                .collect();
            self.platforms_lost = old
                .difference(&new)
                .map(|platform| (*platform).into())
                .collect();
        }
    }

    fn compare_details(&mut self, old: &Details, new: &Details) {
        let had: HashSet<&Digest> = old.layers.iter().map(|layer| &layer.digest).collect();
        self.shared_layers = Some(
            new.layers
                .iter()
                .filter(|layer| had.contains(&layer.digest))
                .count(),
        );
        self.source_changes = self
            .old
            .as_ref()
            .zip(self.new.as_ref())
            .and_then(|(old, new)| new.changes_since(old));
        let runtime = Runtime::new(&old.runtime, &new.runtime);
        let same_platforms = self.platforms_added.is_empty() && self.platforms_lost.is_empty();
        self.rebuilt = new.has_layers_of(old) && same_platforms && runtime.changes.is_empty();
        self.runtime = Some(runtime);
    }
}
