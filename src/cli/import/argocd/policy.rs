//! Translates one of Image Updater's requests into a policy.

use std::sync::Arc;

use super::error::TranslateError;
use super::request::{ImageRequest, WriteBack};
use super::tags::{self, TagChoice};
use crate::config::gates::Platform;
use crate::config::policy::{Policy, Publish};
use crate::config::pulls::PullRequest;
use crate::config::{Glob, Globs, ImageGlob};
use crate::image::{Name, Tag};
use crate::text::one_line;

/// The policy for one request. `sites` may still adjust it to what the checkout holds.
pub struct ImportedPolicy {
    pub policy: Arc<Policy>,
    /// The one tag that Image Updater followed, under the `digest` strategy.
    pub followed_tag: Option<Tag>,
}

pub fn translate(request: &ImageRequest) -> Result<ImportedPolicy, TranslateError> {
    if request.image.contains("{{") {
        return Err(TranslateError::ImageIsTemplate);
    }
    let (name, constraint) = split_name_and_constraint(request.image);
    let name: Name = name.parse()?;
    let mut policy = Policy {
        name: policy_name(request, &name),
        ..Policy::default()
    };

    let mut followed_tag = None;
    match tags::translate(request, constraint)? {
        TagChoice::FollowOneTag(tag) => followed_tag = Some(tag),
        TagChoice::ByRule(tags) => policy.tags = Some(*tags),
    }
    policy.platforms = platforms(request)?;
    policy.images = Some(image_globs(&name)?);
    policy.paths = path_globs(request)?;
    policy.pull_request = pull_request_options(&request.write_back)?;
    if request.write_back.needs_review() {
        policy.publish = Some(Publish::PullRequest);
    }
    // Until the user completes such a policy, it would deploy more than Image Updater did.
    if request.verifies_signatures || has_template_for_folder(request) {
        policy.pause = Some(true);
    }

    Ok(ImportedPolicy {
        policy: Arc::new(policy),
        followed_tag,
    })
}

/// True if a template gives the first folder of one of the Application's paths, so that the
/// policy's `paths` match anywhere in the repository.
pub fn has_template_for_folder(request: &ImageRequest) -> bool {
    let Some(application) = request.application else {
        return false;
    };
    let globs = application.image_globs(request.write_back.target);
    globs.iter().any(|glob| glob.starts_with("**"))
}

/// Splits `name[:constraint][@digest]`, and drops the digest.
fn split_name_and_constraint(image: &str) -> (&str, Option<&str>) {
    let image = image.split('@').next().unwrap_or_default();
    match image.rsplit_once(':') {
        // In `localhost:5000/app`, the colon belongs to the host.
        Some((name, constraint)) if !constraint.contains('/') => (name, Some(constraint)),
        _ => (image, None),
    }
}

/// `application/alias`. An image with no alias goes by the last part of its name.
fn policy_name(request: &ImageRequest, image: &Name) -> String {
    let last_part = image.path().rsplit('/').next().unwrap_or_default();
    let alias = request.alias.unwrap_or(last_part);
    one_line(&format!("{}/{alias}", request.application_name)).into()
}

fn platforms(request: &ImageRequest) -> Result<Option<Vec<Platform>>, TranslateError> {
    if request.platforms.is_empty() {
        return Ok(None);
    }
    let mut platforms = Vec::new();
    for text in &request.platforms {
        platforms.push(text.parse().map_err(TranslateError::parse_value)?);
    }
    Ok(Some(platforms))
}

fn image_globs(image: &Name) -> Result<Globs<ImageGlob>, TranslateError> {
    let glob = image
        .as_str()
        .parse::<ImageGlob>()
        .map_err(TranslateError::parse_value)?;
    Globs::new(vec![glob]).map_err(TranslateError::parse_value)
}

/// `None` if the Application is not in the checkout, so that nothing tells where its files are.
fn path_globs(request: &ImageRequest) -> Result<Option<Globs<Glob>>, TranslateError> {
    let Some(application) = request.application else {
        return Ok(None);
    };
    let mut globs = Vec::new();
    for text in application.image_globs(request.write_back.target) {
        globs.push(text.parse::<Glob>().map_err(TranslateError::parse_value)?);
    }
    let globs = Globs::new(globs).map_err(TranslateError::parse_value)?;
    Ok(Some(globs))
}

/// `None` unless the pull requests have labels, which are the only option that carries over.
fn pull_request_options(write_back: &WriteBack) -> Result<Option<PullRequest>, TranslateError> {
    let labels = write_back
        .pull_request_labels
        .as_deref()
        .unwrap_or_default();
    if labels.is_empty() {
        return Ok(None);
    }
    let options = PullRequest {
        labels: Some(labels.iter().map(|&label| label.into()).collect()),
        ..PullRequest::default()
    };
    if let Some(mistake) = options.mistakes().into_iter().next() {
        return Err(TranslateError::InvalidPullRequest(mistake));
    }
    Ok(Some(options))
}
