//! The ways in which an edit of Helm values can do more than was meant.

use crate::image::Tag;

/// What an edit would do besides pinning its image. Each text goes on from "a digest here would".
///
/// A `field` is named with its object. No value is quoted, as it may be a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Harm {
    #[error("also change {field}")]
    OtherField { field: String },
    #[error("make {field} no valid reference")]
    InvalidReference { field: String },
    #[error("go to {field}, which runs the tag {tag}")]
    OtherTag { field: String, tag: Tag },
    #[error("go to both {one} and {other}")]
    SeveralImages { one: String, other: String },
    #[error("replace a digest that is set elsewhere")]
    OtherDigest,
    #[error("keep the chart from rendering: {message}")]
    NoRendering { message: String },
}
