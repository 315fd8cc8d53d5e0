//! Why one of Image Updater's requests cannot become a policy.

use std::error::Error;

use crate::config::Mistake;
use crate::image::ParseError;

type Cause = Box<dyn Error + Send + Sync>;

/// Its text becomes a note under "Not imported", and the import goes on with the next request.
#[derive(Debug, thiserror::Error)]
pub enum TranslateError {
    #[error("The image is a template. Write a policy for the images that it stands for.")]
    ImageIsTemplate,
    #[error("The strategy is a template. Write this policy by hand.")]
    StrategyIsTemplate,
    #[error("The `digest` strategy needs a tag after the image's name.")]
    DigestWithoutTag,
    #[error("allow-tags {allow_tags:?} lacks `regexp:`, so it matched no tag.")]
    AllowTagsWithoutRegexp { allow_tags: String },
    #[error(transparent)]
    ParseImage(#[from] ParseError),
    /// A version range, tag pattern, platform or glob is one that a config cannot hold.
    #[error("{0}")]
    ParseValue(#[source] Cause),
    #[error("{0}")]
    InvalidPullRequest(Mistake),
}

impl TranslateError {
    pub fn parse_value(error: impl Error + Send + Sync + 'static) -> Self {
        Self::ParseValue(Box::new(error))
    }
}
