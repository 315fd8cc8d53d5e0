//! Image references and their parts, parsed once by the distribution grammar.
//!
//! A [`Reference`] is a [`Name`] with an optional [`Tag`] and an optional [`Digest`]. Each has its
//! own file, and can be made only from valid text. `details` holds what a registry says of an
//! image, `signer` who signed it, and `sbom` which packages it has. `chart` names Helm charts, and
//! `kind` tells an image from a chart. `order` says which of two tags is the higher, and `keep_tag`
//! names the extra tags of `keep`.

/// Implements `Display`, `Debug` and serde's traits for a type that has `as_str` and `FromStr`.
macro_rules! text_type {
    ($type:ident) => {
        text_type!($type, str::parse);
    };
    ($type:ident, $parse:path) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
            }
        }
    };
}

mod chart;
mod details;
mod digest;
mod keep_tag;
mod kind;
mod name;
pub mod order;
mod reference;
pub mod retention;
mod sbom;
mod signer;
mod tag;

pub use details::{Details, Layer, Variant, Variants};
pub use digest::Digest;
pub use keep_tag::{KeepOwner, KeepTag};
pub use kind::{Kind, RetiredFormat};
pub use name::Name;
pub use reference::{Pin, Reference};
pub use sbom::Sbom;
pub use signer::{Attestation, Authors, Identity, Signers};
pub use tag::Tag;

/// How many characters of the invalid text a [`ParseError`] keeps.
const MAX_QUOTED_CHARS: usize = 400;

/// Text that is not an image reference, or not the part of one that it should be.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a valid {part}: {cause}")]
pub struct ParseError {
    text: String,
    /// What the text was read as, such as "tag" or "image name".
    part: &'static str,
    /// The rule of the grammar that the text breaks.
    cause: &'static str,
}

impl ParseError {
    fn new(text: &str, part: &'static str, cause: &'static str) -> Self {
        Self {
            text: text.chars().take(MAX_QUOTED_CHARS).collect(),
            part,
            cause,
        }
    }
}
