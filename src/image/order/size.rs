//! How large the step from one tag to another is.

use super::ShapedTag;

/// The size of an update, from the smallest to the one that needs the most care.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum UpdateSize {
    /// The tag stays, and only its digest is new.
    SameTag,
    /// The first two parts of the version stay.
    Patch,
    Minor,
    /// The second part changes while the first is 0, as from 0.3 to 0.4. Semantic versioning lets
    /// such a step break anything.
    MinorBeforeOne,
    Major,
    /// The tags are not two versions of one variant, so the step may be of any size.
    Unknown,
}

impl UpdateSize {
    /// The size of the step between two different tags, whichever of them is the higher.
    pub fn between(old: &str, new: &str) -> Self {
        let Some(old) = plain_version(old) else {
            return Self::Unknown;
        };
        let Some(new) = plain_version(new) else {
            return Self::Unknown;
        };
        if !is_same_series(&old, &new) {
            return Self::Unknown;
        }
        let mut pairs = old.parts.iter().zip(&new.parts);
        let shared_parts = pairs.len();
        match pairs.position(|(one, other)| one != other) {
            Some(0) => Self::Major,
            Some(1) if old.parts[0].is_zero() => Self::MinorBeforeOne,
            Some(1) => Self::Minor,
            Some(_) => Self::Patch,
            None if shared_parts >= 2 => Self::Patch,
            // A tag such as `16` does not say which minor version it stands for.
            None => Self::Unknown,
        }
    }

    /// `patch`, `minor` or `major`. `None` for a size that has no such name.
    pub fn word(self) -> Option<&'static str> {
        match self {
            Self::Patch => Some("patch"),
            Self::Minor | Self::MinorBeforeOne => Some("minor"),
            Self::Major => Some("major"),
            Self::SameTag | Self::Unknown => None,
        }
    }
}

/// `None` if the text has no version, or has a date, a build number or a hash in its place.
fn plain_version(text: &str) -> Option<ShapedTag> {
    let version = ShapedTag::parse(text)?;
    let is_plain = version.major().is_some() && !version.may_hold_a_hash();
    is_plain.then_some(version)
}

/// Whether the text around the two versions is the same, apart from a `v`.
fn is_same_series(one: &ShapedTag, other: &ShapedTag) -> bool {
    let prefix = one.shape.prefix.trim_end_matches('v');
    let other_prefix = other.shape.prefix.trim_end_matches('v');
    prefix == other_prefix && one.shape.variant == other.shape.variant
}

#[cfg(test)]
mod tests {
    use super::UpdateSize::{self, Major, Minor, MinorBeforeOne, Patch, Unknown};

    #[test]
    fn the_first_part_that_differs_gives_the_size() {
        for (old, new, size) in [
            ("1.0.0", "1.0.1", Patch),
            ("1.0.0", "v1.0.1", Patch),
            ("1.2.3.4", "1.2.3.5", Patch),
            ("1.2", "1.2.5", Patch),
            ("2.0.0-rc.1", "2.0.0", Patch),
            ("1.2.3-alpine-r1", "1.2.3-alpine-r2", Patch),
            ("0.3.0", "0.3.1", Patch),
            ("1.9.9", "1.10.0", Minor),
            ("1.27-alpine", "1.28-alpine", Minor),
            ("1.3.0", "1.2.0", Minor),
            ("0.3.1", "0.4.0", MinorBeforeOne),
            ("0.9.0", "1.0.0", Major),
            ("15", "16", Major),
            ("1.9.0", "2.0.0-rc.1", Major),
        ] {
            assert_eq!(UpdateSize::between(old, new), size, "{old} to {new}");
        }
    }

    #[test]
    fn tags_that_are_no_versions_of_one_variant_have_no_known_size() {
        for (old, new) in [
            ("latest", "1.0.0"),
            ("1", "1.5.0"),
            ("1a2b3c4", "1f2e3d4"),
            ("main-12-3fa9c1e", "main-12-b07d2aa"),
            ("20250101", "20250102"),
            ("2025-01-01", "2025-01-02"),
            ("build-1041", "build-1042"),
            ("1.2.3-alpine", "1.2.4-bookworm"),
            ("1.2.3-jdk17", "1.2.4-jdk21"),
        ] {
            assert_eq!(UpdateSize::between(old, new), Unknown, "{old} to {new}");
        }
    }
}
