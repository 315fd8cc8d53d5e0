//! Image references, parsed once by the distribution grammar.

/// Gives a validated text type its conversions to text and its serde form.
macro_rules! text_type {
    ($type:ident) => {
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
                String::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}

mod details;
mod digest;
mod name;
pub mod order;
mod reference;
mod tag;

pub use details::{Details, Layer, Variant, Variants};
pub use digest::Digest;
pub use name::Name;
pub use reference::{Pin, Reference};
pub use tag::Tag;

/// Text that is not an image reference, or not the part of one that it should be.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a valid {part}: {cause}")]
pub struct ParseError {
    text: String,
    part: &'static str,
    cause: &'static str,
}

impl ParseError {
    fn new(text: &str, part: &'static str, cause: &'static str) -> Self {
        const LONGEST_SHOWN: usize = 400;
        Self {
            text: text.chars().take(LONGEST_SHOWN).collect(),
            part,
            cause,
        }
    }
}
