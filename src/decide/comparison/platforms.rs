//! Matches the platforms of an old digest with those of a new one.

use std::collections::BTreeSet;

use crate::image::{Variant, Variants};

/// How many of the new digest's images are paired at most. An index may list thousands.
const MAX_PAIRED: usize = 32;

/// The old and the new image of one platform.
pub(super) struct PlatformPair<'a> {
    pub old: &'a Variant,
    pub new: &'a Variant,
}

/// A pair for each platform that both digests have. That of the new digest's representative image
/// comes first.
pub(super) fn pair_up<'a>(old: &'a Variants, new: &'a Variants) -> Vec<PlatformPair<'a>> {
    let Some(representative) = new.representative() else {
        return Vec::new();
    };
    let others = new
        .images
        .iter()
        .filter(|image| !std::ptr::eq(*image, representative));
    let new_images = std::iter::once(representative).chain(others);

    let has_lone_old_image = old.images.len() == 1;
    // Each old image is paired once, since an index may list a platform twice, as for two versions
    // of Windows.
    let mut unpaired: Vec<&Variant> = old.images.iter().collect();
    let mut pairs = Vec::new();
    for new_image in new_images.take(MAX_PAIRED) {
        let is_match = |old_image: &&Variant| {
            let is_unstated = old_image.platform.is_empty() || new_image.platform.is_empty();
            platform_of(old_image) == platform_of(new_image) || (has_lone_old_image && is_unstated)
        };
        if let Some(position) = unpaired.iter().position(is_match) {
            pairs.push(PlatformPair {
                old: unpaired.remove(position),
                new: new_image,
            });
        }
    }
    pairs
}

/// The platforms that a digest's images state, each once.
pub(super) fn stated_by(variants: &Variants) -> BTreeSet<String> {
    let platforms = variants.images.iter().map(platform_of);
    platforms
        .filter(|platform| !platform.is_empty())
        .map(String::from)
        .collect()
}

/// The image's platform in one spelling. Builders differ on whether they write arm64's usual
/// variant.
fn platform_of(image: &Variant) -> &str {
    if image.platform == "linux/arm64/v8" {
        "linux/arm64"
    } else {
        &image.platform
    }
}
