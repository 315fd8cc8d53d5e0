//! The reasons why an ImagePolicy that is in the tree cannot be used. Each message ends with what
//! the user can do about it.

use std::sync::Arc;

use crate::config::Mistake;
use crate::config::tags::PatternError;
use crate::image::ParseError;
use crate::image::order::RangeError;

/// Why the ImagePolicy that a marker names cannot be used. The marker's site is skipped with this
/// as its reason.
#[derive(Debug, Clone, thiserror::Error)]
pub enum UnusablePolicy {
    #[error(
        "ImagePolicy {id} differs between {first_path} and {second_path}, and neither is nearer to \
         this file; rename one"
    )]
    Ambiguous {
        id: String,
        first_path: Arc<str>,
        second_path: Arc<str>,
    },
    #[error("ImagePolicy {name} in {path} cannot be used: {source}")]
    Invalid {
        name: String,
        path: Arc<str>,
        source: InvalidPolicy,
    },
}

/// What is wrong with one ImagePolicy, or with the ImageRepository that it refers to.
#[derive(Debug, Clone, thiserror::Error)]
pub enum InvalidPolicy {
    #[error(
        "{kustomization} patches it, and tagpin does not build kustomizations; write the result \
         into the object, or add a policy named as in the marker to the config"
    )]
    Patched { kustomization: String },
    #[error("it has no `imageRepositoryRef`; add it")]
    NoRepositoryRef,
    #[error(
        "no ImageRepository {name} is in this repository; add it, or correct `imageRepositoryRef`"
    )]
    RepositoryNotFound { name: String },
    #[error("ImageRepository {name} differs between {first_path} and {second_path}; rename one")]
    AmbiguousRepository {
        name: String,
        first_path: Arc<str>,
        second_path: Arc<str>,
    },
    #[error("its ImageRepository has no `spec.image`; add it")]
    NoImage,
    #[error("its image {image:?} has a variable in it; write the name out")]
    ImageHasVariable { image: String },
    #[error("{0}; give its ImageRepository a name with no scheme or tag")]
    ParseImage(#[source] ParseError),
    #[error("{value:?} is no digestReflectionPolicy; write Always, IfNotPresent or Never")]
    UnknownReflection { value: String },
    #[error("it has no order; add `semver`, `alphabetical` or `numerical` to `spec.policy`")]
    NoOrder,
    #[error("{value:?} is no order; write `asc` or `desc`")]
    UnknownDirection { value: String },
    #[error("{0}")]
    ParseRange(#[source] Arc<RangeError>),
    #[error("{0}")]
    ParsePattern(#[source] Arc<PatternError>),
    #[error("{0}")]
    InvalidTagRule(Mistake),
}
