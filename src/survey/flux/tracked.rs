//! Translates an ImagePolicy and its ImageRepository into a policy of ours.

use std::sync::Arc;

use super::error::InvalidPolicy;
use crate::config::gates::Follow;
use crate::config::policy::Policy;
use crate::config::tags::{Pattern, Tags};
use crate::image::Reference;
use crate::scan::flux::objects::{ImagePolicy, ImageRepository, Order};

/// The tags that Flux leaves out when an ImageRepository has no `exclusionList`.
const FLUX_DEFAULT_EXCLUSION: &str = r"\.sig$";

/// The image and the rules that a marker stands for when it names an ImagePolicy. The survey
/// applies the policy to the marker's site, and `import flux` prints it.
#[derive(Debug, Clone)]
pub struct Tracked {
    /// `spec.image`, as it is typed there.
    pub image: Reference,
    pub policy: Arc<Policy>,
}

impl Tracked {
    pub(super) fn new(
        name: String,
        policy: &ImagePolicy,
        repository: &ImageRepository,
    ) -> Result<Self, InvalidPolicy> {
        let image = image_of(repository)?;
        let is_suspended = policy.suspend == Some(true) || repository.suspend == Some(true);
        let policy = Policy {
            name,
            tags: Some(tag_rule(policy, repository)?),
            digest: digest_rule(policy)?,
            pause: is_suspended.then_some(true),
            ..Policy::default()
        };
        Ok(Self {
            image,
            policy: Arc::new(policy),
        })
    }

    /// Whether both would make the same edits, whatever they are called.
    pub fn does_the_same_as(&self, other: &Self) -> bool {
        self.image.name() == other.image.name()
            && self.policy.tags == other.policy.tags
            && self.policy.digest == other.policy.digest
            && self.policy.pause == other.policy.pause
    }
}

fn image_of(repository: &ImageRepository) -> Result<Reference, InvalidPolicy> {
    let image = repository.image.as_deref().ok_or(InvalidPolicy::NoImage)?;
    if image.contains("${") {
        return Err(InvalidPolicy::ImageHasVariable {
            image: image.into(),
        });
    }
    Reference::from_parts(image, None, None).map_err(InvalidPolicy::ParseImage)
}

/// `None` leaves `digest` to tagpin's default.
fn digest_rule(policy: &ImagePolicy) -> Result<Option<Follow>, InvalidPolicy> {
    match policy.reflection.as_deref() {
        Some("IfNotPresent") => Ok(Some(Follow::Freeze)),
        Some("Always") => Ok(Some(Follow::Follow)),
        Some("Never") | None => Ok(None),
        Some(other) => Err(InvalidPolicy::UnknownReflection {
            value: other.into(),
        }),
    }
}

fn tag_rule(policy: &ImagePolicy, repository: &ImageRepository) -> Result<Tags, InvalidPolicy> {
    let mut tags = Tags {
        pattern: policy.pattern.as_deref().map(parse_pattern).transpose()?,
        extract: policy.extract.clone(),
        ..Tags::default()
    };
    match policy.order.as_ref().ok_or(InvalidPolicy::NoOrder)? {
        Order::Semver(range) => {
            let range = range
                .parse()
                .map_err(|error| InvalidPolicy::ParseRange(Arc::new(error)))?;
            tags.semver = Some(range);
        }
        Order::Numerical(direction) => tags.numerical = Some(*direction),
        Order::Alphabetical(direction) => tags.alphabetical = Some(*direction),
        Order::UnknownDirection(other) => {
            return Err(InvalidPolicy::UnknownDirection {
                value: other.to_string(),
            });
        }
    }

    let mut exclude = Vec::new();
    for pattern in repository.exclusions.iter().flatten() {
        exclude.push(parse_pattern(pattern)?);
    }
    // The other orders cannot read a signature's tag, so they leave it out by themselves.
    if exclude.is_empty() && tags.alphabetical.is_some() {
        exclude.push(parse_pattern(FLUX_DEFAULT_EXCLUSION)?);
    }
    if !exclude.is_empty() {
        tags.exclude = Some(exclude);
    }
    match tags.mistakes().into_iter().next() {
        Some(mistake) => Err(InvalidPolicy::InvalidTagRule(mistake)),
        None => Ok(tags),
    }
}

fn parse_pattern(text: &str) -> Result<Pattern, InvalidPolicy> {
    text.parse()
        .map_err(|error| InvalidPolicy::ParsePattern(Arc::new(error)))
}
