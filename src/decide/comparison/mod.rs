//! What changed between two images, from their manifests and configs alone.
//!
//! This file reads the two images and fills in a [`Comparison`]. `platforms` pairs their platforms
//! up, `build` reads the labels, `runtime` compares how they run, and `lines` renders the result as
//! text. `packages` adds what the two images' SBOMs say, for the callers that ask for that.

mod build;
mod lines;
mod packages;
mod platforms;
mod runtime;
#[cfg(test)]
pub mod tests;

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;

pub use build::Build;
pub use lines::{size, size_change, time};
pub use packages::PackageChanges;
pub use runtime::{Change, Runtime};

use super::{Fact, Facts, MissingFacts};
use crate::image::{Details, Digest, Name, Variant, Variants};
use platforms::PlatformPair;

/// How a new image differs from the old one, as pull requests and `tagpin explain` show it. Every
/// text in it is the publisher's or the registry's, and must be escaped by whoever shows it.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// The one platform whose images are described.
    pub platform: Option<String>,
    pub old: Option<Build>,
    pub new: Option<Build>,
    /// A page that compares the two source commits. It is safe to link to.
    pub source_changes: Option<String>,
    /// The platforms of the new image.
    pub platforms: Vec<String>,
    pub platforms_added: Vec<String>,
    pub platforms_lost: Vec<String>,
    /// How many of the new image's layers the old one has too.
    pub shared_layers: Option<usize>,
    pub runtime: Option<Runtime>,
    /// `None` unless both images have an SBOM.
    pub packages: Option<PackageChanges>,
    /// True if, on every platform, only the build time, history or labels differ.
    pub rebuilt: bool,
    /// What could not be read, and why.
    pub gaps: Vec<String>,
    /// True if a request failed, so that asking again may fill a gap.
    #[serde(skip)]
    pub may_improve: bool,
}

/// Compares two digests of an image. With no `old` one, it describes the new one.
pub fn compare(
    name: &Name,
    old: Option<&Digest>,
    new: &Digest,
    facts: &Facts,
) -> Result<Comparison, MissingFacts> {
    let new_lookup = facts.variants(name, new);
    let old_lookup = old.map(|digest| facts.variants(name, digest));
    let answers = Answers::ask_together(new_lookup, old_lookup)?;

    let mut outline = Comparison::default();
    let Some(new) = outline.value_or_gap("new", answers.new) else {
        return Ok(outline);
    };
    let old = answers
        .old
        .and_then(|fact| outline.value_or_gap("old", fact));
    outline.compare_platforms(old, new);
    let Some(representative) = new.representative() else {
        let gap = "the new digest stands for no image that can be run";
        outline.gaps.push(gap.into());
        return Ok(outline);
    };
    let pairs = match old {
        Some(old) => platforms::pair_up(old, new),
        None => Vec::new(),
    };
    if old.is_some() && pairs.is_empty() {
        let gap = "the two images have no platform in common";
        outline.gaps.push(gap.into());
    }
    let comparer = PlatformComparer {
        name,
        facts,
        old,
        new,
        outline,
    };
    comparer.compare_until_real_change(&pairs, representative)
}

/// The answers to the same question about the new image and, if there is one, the old image.
struct Answers<T> {
    new: T,
    old: Option<T>,
}

impl<T> Answers<T> {
    fn ask_together(
        new: Result<T, MissingFacts>,
        old: Option<Result<T, MissingFacts>>,
    ) -> Result<Self, MissingFacts> {
        let Some(old) = old else {
            return Ok(Self {
                new: new?,
                old: None,
            });
        };
        let (new, old) = MissingFacts::both(new, old)?;
        Ok(Self {
            new,
            old: Some(old),
        })
    }
}

/// Compares the images of single platforms, once the platforms of both digests are known.
struct PlatformComparer<'a> {
    name: &'a Name,
    facts: &'a Facts,
    old: Option<&'a Variants>,
    new: &'a Variants,
    /// The part of the comparison that is the same for every platform.
    outline: Comparison,
}

impl PlatformComparer<'_> {
    /// Each platform costs a pull, so the next one is compared only if the last was a mere rebuild.
    /// With no `pairs`, the `representative` of the new digest is described alone.
    fn compare_until_real_change(
        &self,
        pairs: &[PlatformPair],
        representative: &Variant,
    ) -> Result<Comparison, MissingFacts> {
        let mut changed = pairs
            .iter()
            .filter(|pair| pair.old.digest != pair.new.digest);
        let Some(first_pair) = changed.next().or(pairs.first()) else {
            return self.compare_one(None, representative);
        };
        let mut first = self.compare_one(Some(first_pair.old), first_pair.new)?;
        if !first.rebuilt {
            return Ok(first);
        }
        for pair in changed {
            let other = self.compare_one(Some(pair.old), pair.new)?;
            if other.rebuilt {
                continue;
            }
            if other.gaps.is_empty() {
                return Ok(other);
            }
            // This platform could not be read, so the whole is not known to be a mere rebuild.
            return Ok(Comparison {
                rebuilt: false,
                gaps: other.gaps,
                may_improve: other.may_improve,
                ..first
            });
        }
        let is_all_paired = |variants: &Variants| variants.images.len() == pairs.len();
        first.rebuilt = is_all_paired(self.new) && self.old.is_some_and(is_all_paired);
        Ok(first)
    }

    fn compare_one(
        &self,
        old_image: Option<&Variant>,
        new_image: &Variant,
    ) -> Result<Comparison, MissingFacts> {
        let new_lookup = self.facts.details(self.name, &new_image.digest);
        let old_lookup = old_image.map(|image| self.facts.details(self.name, &image.digest));
        let answers = Answers::ask_together(new_lookup, old_lookup)?;

        let mut comparison = self.outline.clone();
        if !new_image.platform.is_empty() {
            comparison.platform = Some(new_image.platform.clone());
        }
        let new_details = comparison.value_or_gap("new", answers.new);
        let old_details = answers
            .old
            .and_then(|fact| comparison.value_or_gap("old", fact));
        comparison.new = new_details.map(|details| Build::new(details, self.new));
        if let Some(old_details) = old_details {
            comparison.old = self.old.map(|variants| Build::new(old_details, variants));
            if let Some(new_details) = new_details {
                comparison.compare_details(old_details, new_details);
            }
        }
        Ok(comparison)
    }
}

impl Comparison {
    /// Whether the old image ran as another user, and the new one runs as root.
    pub fn becomes_root(&self) -> bool {
        self.runtime
            .as_ref()
            .is_some_and(|runtime| runtime.becomes_root)
    }

    /// The fact's value. If there is none, this records a gap about the `old_or_new` image.
    fn value_or_gap<'a, T>(&mut self, old_or_new: &str, fact: &'a Fact<Arc<T>>) -> Option<&'a T> {
        let gap = match fact {
            Fact::Known(value) => return Some(value),
            Fact::Absent => {
                format!("the registry does not hold the {old_or_new} image, or not all of it")
            }
            Fact::Unknown(error) => {
                self.may_improve = true;
                format!("the {old_or_new} image could not be read: {error}")
            }
        };
        self.gaps.push(gap);
        None
    }

    fn compare_platforms(&mut self, old: Option<&Variants>, new: &Variants) {
        let new = platforms::stated_by(new);
        let old = old.map(platforms::stated_by).unwrap_or_default();
        self.platforms = new.iter().cloned().collect();
        // An image that states no platform may be for any, so nothing is known to be added or lost.
        if !old.is_empty() && !new.is_empty() {
            self.platforms_added = new.difference(&old).cloned().collect();
            self.platforms_lost = old.difference(&new).cloned().collect();
        }
    }

    fn compare_details(&mut self, old: &Details, new: &Details) {
        let old_layers: HashSet<&Digest> = old.layers.iter().map(|layer| &layer.digest).collect();
        let shared = new
            .layers
            .iter()
            .filter(|layer| old_layers.contains(&layer.digest));
        self.shared_layers = Some(shared.count());
        if let (Some(old_build), Some(new_build)) = (&self.old, &self.new) {
            self.source_changes = new_build.link_to_changes_since(old_build);
        }
        let runtime = Runtime::new(&old.runtime, &new.runtime);
        let same_platforms = self.platforms_added.is_empty() && self.platforms_lost.is_empty();
        self.rebuilt = new.has_layers_of(old) && same_platforms && runtime.changes.is_empty();
        self.runtime = Some(runtime);
    }
}
