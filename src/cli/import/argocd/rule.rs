//! One request as a policy.

use super::request::Request;
use crate::cli::import::{Kind, Notes};
use crate::config::gates::Platform;
use crate::config::policy::{Policy, Publish};
use crate::config::pulls::PullRequest;
use crate::config::tags::{Direction, Newest, Pattern, Tags};
use crate::config::{Globs, ImageGlob};
use crate::image::{Name, Tag};
use crate::text::one_line;

/// The policy, and the one tag that it follows under the `digest` strategy. The error says why there is none.
pub fn translate(request: &Request, notes: &mut Notes) -> Result<(Policy, Option<Tag>), String> {
    if request.image.contains("{{") {
        return Err(
            "The image is a template. Write a policy for the images that it stands for.".into(),
        );
    }
    let image = request.image.split('@').next().unwrap_or_default();
    let (name, constraint) = match image.rsplit_once(':') {
        Some((name, constraint)) if !constraint.contains('/') => (name, Some(constraint)),
        _ => (image, None),
    };
    let name = name.parse::<Name>().map_err(|error| error.to_string())?;
    let (tags, followed) = match request.strategy.as_deref() {
        Some("digest") => {
            let tag =
                constraint.ok_or("The `digest` strategy needs a tag after the image's name.")?;
            (
                None,
                Some(tag.parse::<Tag>().map_err(|error| error.to_string())?),
            )
        }
        _ => (Some(tags(request, constraint)?), None),
    };
    let write_back = &request.write_back;
    let paths = request
        .application
        .map(|application| application.paths(write_back.target));
    let is_anywhere = paths
        .as_ref()
        .is_some_and(|paths| paths.iter().any(|path| path.starts_with("**")));
    let paths = paths.map(|paths| {
        Globs::new(
            paths
                .iter()
                .map(|path| path.parse())
                .collect::<Result<_, _>>()?,
        )
    });
    let to_other_branch = write_back
        .branch
        .and_then(|branch| branch.split_once(':'))
        .is_some_and(|(base, to)| base != to);
    let proposes = to_other_branch || write_back.pull_request.is_some();
    let labels = write_back
        .pull_request
        .as_ref()
        .filter(|labels| !labels.is_empty());
    let labels = labels.map(|labels| labels.iter().map(|label| (*label).into()).collect());
    let platforms: Vec<_> = request
        .platforms
        .iter()
        .map(|platform| platform.parse::<Platform>())
        .collect::<Result<_, _>>()
        .map_err(|error| error.to_string())?;
    let alias = request
        .alias
        .or(name.path().rsplit('/').next())
        .unwrap_or_default();
    let images = name
        .as_str()
        .parse::<ImageGlob>()
        .and_then(|image| Globs::new(vec![image]));
    let policy = Policy {
        name: one_line(&format!("{}/{alias}", request.owner)).into(),
        images: Some(images.map_err(|error| error.to_string())?),
        paths: paths.transpose().map_err(|error| error.to_string())?,
        tags,
        platforms: (!platforms.is_empty()).then_some(platforms),
        pause: (request.is_verified || is_anywhere).then_some(true),
        publish: proposes.then_some(Publish::PullRequest),
        pull_request: labels.map(|labels| PullRequest {
            labels: Some(labels),
            ..PullRequest::default()
        }),
        ..Policy::default()
    };
    if let Some(mistake) = policy
        .pull_request
        .iter()
        .flat_map(PullRequest::mistakes)
        .next()
    {
        return Err(mistake.to_string());
    }
    if is_anywhere {
        let message =
            "A template gives the folder, so these are paused. Narrow `paths`, and remove `pause`.";
        notes.add(Kind::ToDo, message, &policy.name);
    }
    note_differences(request, &policy, notes);
    Ok((policy, followed))
}

/// The rule that moves a site to `tag`, and keeps it there.
pub fn only(tag: &Tag) -> Option<Tags> {
    let pattern = format!("^{}$", regex::escape(tag.as_str())).parse().ok();
    Some(Tags {
        alphabetical: Some(Direction::Asc),
        pattern,
        allow_downgrade: Some(true),
        ..Tags::default()
    })
}

fn tags(request: &Request, constraint: Option<&str>) -> Result<Tags, String> {
    let allowed = request.allow_tags.unwrap_or_default();
    let pattern = match allowed.split_once(':') {
        None if allowed.is_empty() || allowed.eq_ignore_ascii_case("any") => None,
        Some((kind, pattern)) if kind.eq_ignore_ascii_case("regexp") => {
            let pattern = pattern.trim().parse::<Pattern>();
            Some(pattern.map_err(|error| error.to_string())?)
        }
        _ => {
            return Err(format!(
                "allow-tags {allowed:?} lacks `regexp:`, so it matched no tag."
            ));
        }
    };
    let exclude: Vec<_> = request
        .ignore_tags
        .iter()
        .map(|glob| pattern_of_glob(glob))
        .collect::<Result<_, _>>()?;
    let mut tags = Tags {
        pattern,
        exclude: (!exclude.is_empty()).then_some(exclude),
        ..Tags::default()
    };
    match request.strategy.as_deref() {
        Some("alphabetical" | "name") => tags.alphabetical = Some(Direction::Asc),
        Some("newest-build" | "latest") => {
            tags.newest = Some(Newest::Created);
            tags.pattern = tags.pattern.or(".*".parse().ok());
        }
        Some(other) if other.contains("{{") => {
            return Err("The strategy is a template. Write this policy by hand.".into());
        }
        _ => {
            tags.semver = Some(
                constraint
                    .filter(|range| !range.is_empty())
                    .unwrap_or("*")
                    .parse()?,
            )
        }
    }
    Ok(tags)
}

fn pattern_of_glob(glob: &str) -> Result<Pattern, String> {
    let mut is_in_class = false;
    let piece = |character: char| {
        is_in_class = character == '[' || (is_in_class && character != ']');
        match character {
            _ if is_in_class || character == ']' => character.to_string(),
            '*' => ".*".into(),
            '?' => ".".into(),
            '-' => "-".into(),
            _ => regex::escape(&character.to_string()),
        }
    };
    format!("^{}$", glob.chars().map(piece).collect::<String>())
        .parse::<Pattern>()
        .map_err(|error| error.to_string())
}

fn note_differences(request: &Request, policy: &Policy, notes: &mut Notes) {
    let strategies = [
        "semver",
        "alphabetical",
        "name",
        "newest-build",
        "latest",
        "digest",
    ];
    let tags = policy.tags.as_ref();
    let base = request
        .write_back
        .branch
        .and_then(|branch| branch.split(':').next())
        .filter(|base| !base.is_empty());
    let mut revisions = request
        .application
        .into_iter()
        .flat_map(|application| application.revisions());
    for (applies, kind, message) in [
        (
            request.application.is_none(),
            Kind::ToDo,
            "The Application is not in this repository, so these select their image everywhere. Add `paths`.",
        ),
        (
            request.has_pull_secret,
            Kind::ToDo,
            "Give the login of each pull secret in `registries`.",
        ),
        (
            request.is_verified,
            Kind::ToDo,
            "Signatures were verified, so these are paused. Put the cosign key in `signedBy`, and remove `pause`.",
        ),
        (
            policy.publish.is_some(),
            Kind::ToDo,
            "These went to another branch, so they go by pull request. Set `forge` in the repository's entry.",
        ),
        (
            base.is_some_and(|base| !revisions.any(|revision| revision == base)),
            Kind::ToDo,
            "These were written to a named branch. Set `branch` in the repository's entry.",
        ),
        (
            tags.is_some_and(|tags| tags.newest.is_some() && tags.pattern == ".*".parse().ok()),
            Kind::ToDo,
            "`newest` fetches the manifest of each tag that matches. Narrow `pattern` to your builds' tags.",
        ),
        (
            !request
                .write_back
                .method
                .is_some_and(|method| method.starts_with("git")),
            Kind::NoEquivalent,
            "Write-back to the live Application: tagpin writes to git alone. Copy the running tag into git, \
             then remove the Application's overrides, which would win.",
        ),
        (
            request
                .strategy
                .as_deref()
                .is_some_and(|strategy| !strategies.contains(&strategy)),
            Kind::Differs,
            "The strategy is unknown, so it is `semver`, as it was for Image Updater.",
        ),
        (
            policy.platforms.is_some(),
            Kind::Differs,
            "An image must have every one of `platforms`, and the digest is that of the whole index.",
        ),
    ] {
        if applies {
            notes.add(kind, message, &policy.name);
        }
    }
}
