//! The extra tags that `keep` gives to pinned digests.
//!
//! A tag is `sha256-<digest>.keep-<owner>`. A part of that image, such as one platform's manifest,
//! has the same tag with the start of its own digest after it. So a list of tags alone tells who
//! made each, and for which image. This is a stored format: every later release must read it.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use super::Digest;

/// Who made a keep-tag: one branch of one configured repository. Only that owner removes it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeepOwner(String);

/// One tag that keeps an image, or a part of one, in its registry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeepTag {
    /// The digest of the pinned image, as cosign writes it in a tag.
    image: String,
    pub owner: KeepOwner,
    /// The short digest of the part, unless the tag is on the image itself.
    part: Option<String>,
}

impl KeepOwner {
    pub fn new(repository_name: &str, url: &str, branch: &str) -> Self {
        let identity = format!("{repository_name}\n{url}\n{branch}");
        Self(format!("{:.8}", Digest::of(identity.as_bytes()).hex()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl KeepTag {
    /// The tag for `manifest`, which is `image` itself or a part of it.
    pub fn new(image: &Digest, manifest: &Digest, owner: &KeepOwner) -> Self {
        Self {
            image: image.as_tag_prefix(),
            owner: owner.clone(),
            part: (manifest != image).then(|| manifest.short().into()),
        }
    }

    /// `None` for any other tag.
    pub fn parse(tag: &str) -> Option<Self> {
        static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| {
            let image = "sha(?:256|512)-[0-9a-f]{64}";
            Regex::new(&format!(
                r"^({image})\.keep-([0-9a-f]{{8}})(?:-([0-9a-f]{{12}}))?$"
            ))
            .ok()
        });
        let found = PATTERN.as_ref()?.captures(tag)?;
        Some(Self {
            image: found[1].into(),
            owner: KeepOwner(found[2].into()),
            part: found.get(3).map(|part| part.as_str().into()),
        })
    }

    /// Whether the tag was made for this pinned image.
    pub fn keeps(&self, image: &Digest) -> bool {
        self.image == image.as_tag_prefix()
    }

    /// The texts by which a file names what this tag protects: the digits of the image's digest,
    /// and the first digits of the part's.
    pub fn digits(&self) -> impl Iterator<Item = &str> {
        let of_image = self.image.split('-').next_back();
        of_image.into_iter().chain(self.part.as_deref())
    }
}

impl fmt::Display for KeepTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.keep-{}", self.image, self.owner.0)?;
        match &self.part {
            Some(part) => write!(f, "-{part}"),
            None => Ok(()),
        }
    }
}

impl Digest {
    /// How a tag that belongs to this digest starts. It has only 64 digits of a longer digest.
    pub(crate) fn as_tag_prefix(&self) -> String {
        format!("{}-{:.64}", self.algorithm(), self.hex())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::Tag;

    #[test]
    fn a_keep_tag_is_a_valid_tag_that_reads_back() {
        let owner = KeepOwner::new("fleet", "https://git.example/fleet", "main");
        let long: Digest = format!("sha512:{}", "a".repeat(128)).parse().unwrap();
        let part = Digest::of(b"part");
        for image in [Digest::of(b"image"), long] {
            for manifest in [&image, &part] {
                let tag = KeepTag::new(&image, manifest, &owner);
                let written: Tag = tag.to_string().parse().unwrap();
                assert_eq!(KeepTag::parse(written.as_str()).as_ref(), Some(&tag));
                assert!(tag.keeps(&image) && !tag.keeps(&part));
                assert!(
                    tag.digits()
                        .any(|digits| manifest.hex().starts_with(digits))
                );
            }
        }
    }

    #[test]
    fn no_other_tag_is_taken_for_one() {
        let prefix = Digest::of(b"image").as_tag_prefix();
        for ending in ["", ".sig", ".keep", ".keep-mine", ".keep-0123abcd-arm64"] {
            assert_eq!(KeepTag::parse(&format!("{prefix}{ending}")), None);
        }
    }
}
