//! Translates Image Updater's strategy and tag filters into a policy's `tags`.

use super::error::TranslateError;
use super::request::{ImageRequest, Strategy};
use crate::config::tags::{Direction, Newest, Pattern, Tags};
use crate::image::Tag;
use crate::image::order::Range;

/// How a request chooses its tag.
pub enum TagChoice {
    /// The tag stays and only its digest moves, which is what a policy with no `tags` does.
    FollowOneTag(Tag),
    ByRule(Box<Tags>),
}

/// `constraint` is what follows the colon in the request's image.
pub fn translate(
    request: &ImageRequest,
    constraint: Option<&str>,
) -> Result<TagChoice, TranslateError> {
    if request.strategy == Strategy::Digest {
        let tag = constraint.ok_or(TranslateError::DigestWithoutTag)?;
        return Ok(TagChoice::FollowOneTag(tag.parse()?));
    }

    let mut tags = Tags {
        pattern: allowed_pattern(request.allow_tags.unwrap_or_default())?,
        exclude: excluded_patterns(&request.ignore_tags)?,
        ..Tags::default()
    };
    match request.strategy {
        Strategy::Alphabetical => tags.alphabetical = Some(Direction::Asc),
        Strategy::NewestBuild => {
            tags.newest = Some(Newest::Created);
            // A config with `newest` is invalid without a pattern.
            tags.pattern = tags.pattern.or_else(pattern_for_any_tag);
        }
        Strategy::Template => return Err(TranslateError::StrategyIsTemplate),
        _ => tags.semver = Some(version_range(constraint)?),
    }
    Ok(TagChoice::ByRule(Box::new(tags)))
}

pub fn pattern_for_any_tag() -> Option<Pattern> {
    ".*".parse().ok()
}

/// The rule that moves a site to `tag`, and keeps it there.
pub fn only(tag: &Tag) -> Tags {
    let pattern = format!("^{}$", regex::escape(tag.as_str()));
    Tags {
        alphabetical: Some(Direction::Asc),
        pattern: pattern.parse().ok(),
        allow_downgrade: Some(true),
        ..Tags::default()
    }
}

fn version_range(constraint: Option<&str>) -> Result<Range, TranslateError> {
    let range = match constraint {
        None | Some("") => "*",
        Some(range) => range,
    };
    range.parse().map_err(TranslateError::parse_value)
}

/// The pattern of `allow-tags`, or `None` if it allows any tag.
fn allowed_pattern(allow_tags: &str) -> Result<Option<Pattern>, TranslateError> {
    if allow_tags.is_empty() || allow_tags.eq_ignore_ascii_case("any") {
        return Ok(None);
    }
    match allow_tags.split_once(':') {
        Some((kind, pattern)) if kind.eq_ignore_ascii_case("regexp") => {
            Ok(Some(parse_pattern(pattern.trim())?))
        }
        _ => Err(TranslateError::AllowTagsWithoutRegexp {
            allow_tags: allow_tags.to_owned(),
        }),
    }
}

/// A pattern for each glob of `ignore-tags`, or `None` if it has none.
fn excluded_patterns(globs: &[&str]) -> Result<Option<Vec<Pattern>>, TranslateError> {
    if globs.is_empty() {
        return Ok(None);
    }
    let mut patterns = Vec::new();
    for glob in globs {
        patterns.push(parse_pattern(&glob_to_regex(glob))?);
    }
    Ok(Some(patterns))
}

fn parse_pattern(regex: &str) -> Result<Pattern, TranslateError> {
    regex.parse().map_err(TranslateError::parse_value)
}

/// A class such as `[3-4]` means the same in both, so it is copied as it is.
fn glob_to_regex(glob: &str) -> String {
    let mut regex = String::from("^");
    let mut is_in_class = false;
    for character in glob.chars() {
        match character {
            '[' | ']' => {
                is_in_class = character == '[';
                regex.push(character);
            }
            _ if is_in_class => regex.push(character),
            '*' => regex.push_str(".*"),
            '?' => regex.push('.'),
            // `regex::escape` would put a needless backslash before a dash.
            '-' => regex.push('-'),
            _ => regex.push_str(&regex::escape(&character.to_string())),
        }
    }
    regex.push('$');
    regex
}
