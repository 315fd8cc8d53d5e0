//! An ImagePolicy and its ImageRepository, as a policy of ours.

use std::sync::Arc;

use crate::config::gates::Follow;
use crate::config::policy::Policy;
use crate::config::tags::{Pattern, Tags};
use crate::image::Reference;
use crate::scan::flux::objects::{ImagePolicy, ImageRepository, Order};

/// What a marker that names an ImagePolicy stands for.
#[derive(Debug, Clone)]
pub struct Tracked {
    /// `spec.image`, as it is typed there.
    pub image: Reference,
    pub policy: Arc<Policy>,
}

impl Tracked {
    /// The error is the cause and the next step.
    pub(super) fn new(
        name: String,
        policy: &ImagePolicy,
        repository: &ImageRepository,
    ) -> Result<Self, String> {
        let image = repository
            .image
            .as_deref()
            .ok_or("its ImageRepository has no `spec.image`; add it")?;
        if image.contains("${") {
            return Err(format!(
                "its image {image:?} has a variable in it; write the name out"
            ));
        }
        let image = Reference::from_parts(image, None, None).map_err(|error| {
            format!("{error}; give its ImageRepository a name with no scheme or tag")
        })?;
        let policy = Policy {
            name,
            tags: Some(tags(policy, repository)?),
            digest: match policy.reflection.as_deref() {
                Some("IfNotPresent") => Some(Follow::Freeze),
                Some("Always") => Some(Follow::Follow),
                Some("Never") | None => None,
                Some(other) => {
                    return Err(format!(
                        "{other:?} is no digestReflectionPolicy; write Always, IfNotPresent or Never"
                    ));
                }
            },
            pause: [policy.suspend, repository.suspend]
                .contains(&Some(true))
                .then_some(true),
            ..Policy::default()
        };
        Ok(Self {
            image,
            policy: Arc::new(policy),
        })
    }

    pub fn does_the_same_as(&self, other: &Self) -> bool {
        let (one, another) = (&self.policy, &other.policy);
        self.image.name() == other.image.name()
            && (&one.tags, one.digest, one.pause) == (&another.tags, another.digest, another.pause)
    }
}

fn tags(policy: &ImagePolicy, repository: &ImageRepository) -> Result<Tags, String> {
    let mut exclude: Vec<&str> = repository
        .exclusions
        .iter()
        .flatten()
        .map(String::as_str)
        .collect();
    let pattern = policy
        .pattern
        .as_deref()
        .map(str::parse::<Pattern>)
        .transpose()
        .map_err(|error| error.to_string())?;
    let mut tags = Tags {
        pattern,
        extract: policy.extract.clone(),
        ..Tags::default()
    };
    match policy
        .order
        .as_ref()
        .ok_or("it has no order; add `semver`, `alphabetical` or `numerical` to `spec.policy`")?
    {
        Order::Semver(range) => tags.semver = Some(range.parse()?),
        Order::Numerical(direction) => tags.numerical = Some(*direction),
        Order::Alphabetical(direction) => tags.alphabetical = Some(*direction),
        Order::UnknownDirection(other) => {
            return Err(format!("{other:?} is no order; write `asc` or `desc`"));
        }
    }
    // Flux's default exclusion, where nothing else would keep such a tag out.
    if exclude.is_empty() && tags.alphabetical.is_some() {
        exclude.push(r"\.sig$");
    }
    let exclude: Vec<Pattern> = exclude
        .into_iter()
        .map(str::parse::<Pattern>)
        .collect::<Result<_, _>>()
        .map_err(|error| error.to_string())?;
    tags.exclude = (!exclude.is_empty()).then_some(exclude);
    match tags.mistakes().first() {
        Some(mistake) => Err(mistake.to_string()),
        None => Ok(tags),
    }
}
