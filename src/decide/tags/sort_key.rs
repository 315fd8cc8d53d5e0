//! Whether a `tags` rule admits a tag, and what it sorts the tag by.

use std::borrow::Cow;
use std::cmp::Reverse;

use chrono::{DateTime, Utc};

use crate::config::tags::{Direction, Order, Tags};
use crate::image::Tag;
use crate::image::order::number::Decimal;
use crate::image::order::version::{Maturity, Version};
use crate::image::order::{Rejection, ShapedTag};

/// Tags with these prefixes are keep-tags, or hold signatures and other attachments of an image.
const ATTACHMENT_PREFIXES: [&str; 2] = ["sha256-", "sha512-"];

/// What a rule sorts a tag by. The greater key is preferred, and the keys of one rule are all of
/// one variant.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum SortKey {
    /// For `bump`.
    Shaped(ShapedTag),
    /// For `semver`.
    Version(Version),
    /// For `numerical`.
    Number(Decimal),
    NumberDescending(Reverse<Decimal>),
    /// For `alphabetical`.
    Text(Box<str>),
    TextDescending(Reverse<Box<str>>),
    /// For `newest`. This one comes from the registry, and not from the tag's name.
    Built(DateTime<Utc>),
}

impl SortKey {
    /// The key of a listed tag, or why the rule may not choose it, as far as its name can tell.
    pub fn of_candidate(rule: &Tags, tag: &Tag) -> Result<Self, Rejection> {
        check_patterns(rule, tag)?;
        let order = rule.order().ok_or(Rejection::Unreadable)?;
        let text = text_to_sort(rule, tag).ok_or(Rejection::Unreadable)?;
        let key = Self::parse(order, &text).ok_or(Rejection::Unreadable)?;
        if let Order::Semver(range) = order
            && let Self::Version(version) = &key
            && !range.admits(version)
        {
            let as_release = Version {
                maturity: Maturity::Release,
                ..version.clone()
            };
            if range.admits(&as_release) {
                return Err(Rejection::Prerelease);
            }
            return Err(Rejection::OutOfRange);
        }
        Ok(key)
    }

    /// The key of a tag that is written in git, whether or not the rule would choose it. `None` if
    /// the tag has no place in the rule's order.
    pub fn of_written(rule: &Tags, tag: &Tag) -> Option<Self> {
        let order = rule.order()?;
        let matches = matches_pattern(rule, tag);
        let text = if matches {
            text_to_sort(rule, tag)?
        } else {
            tag.as_str().into()
        };
        match order {
            Order::Semver(_) => Version::parse(&text)
                .or_else(|| Version::lowest_meant_by(&text))
                .map(Self::Version),
            // Any text can be sorted, but that means nothing for a tag of another naming scheme.
            Order::Alphabetical(_) if !matches => None,
            Order::Numerical(_) if !matches && rule.extract.is_some() => None,
            _ => Self::parse(order, &text),
        }
    }

    fn parse(order: Order, text: &str) -> Option<Self> {
        let key = match order {
            Order::Bump(_) => Self::Shaped(ShapedTag::parse(text)?),
            Order::Semver(_) => Self::Version(Version::parse(text)?),
            Order::Numerical(Direction::Asc) => Self::Number(Decimal::parse(text)?),
            Order::Numerical(Direction::Desc) => {
                Self::NumberDescending(Reverse(Decimal::parse(text)?))
            }
            Order::Alphabetical(Direction::Asc) => Self::Text(text.into()),
            Order::Alphabetical(Direction::Desc) => Self::TextDescending(Reverse(text.into())),
            Order::Newest => return None,
        };
        Some(key)
    }
}

/// Rejects an attachment, a tag that does not match `pattern`, and one that matches `exclude`.
pub fn check_patterns(rule: &Tags, tag: &Tag) -> Result<(), Rejection> {
    let has_prefix = |prefix: &&str| tag.as_str().starts_with(prefix);
    if ATTACHMENT_PREFIXES.iter().any(has_prefix) {
        return Err(Rejection::Attachment);
    }
    if !matches_pattern(rule, tag) {
        return Err(Rejection::Unmatched);
    }
    let mut excluded = rule.exclude.iter().flatten();
    if excluded.any(|pattern| pattern.matches(tag)) {
        return Err(Rejection::Excluded);
    }
    Ok(())
}

/// True if the tag matches the rule's `pattern`, or if the rule has none.
pub fn matches_pattern(rule: &Tags, tag: &Tag) -> bool {
    rule.pattern
        .as_ref()
        .is_none_or(|pattern| pattern.matches(tag))
}

/// The part of the tag in which the rule looks for a version.
pub fn version_text<'a>(rule: Option<&Tags>, tag: &'a Tag) -> Cow<'a, str> {
    if let Some(rule) = rule
        && matches!(rule.order(), Some(Order::Bump(_) | Order::Semver(_)))
        && let Some(text) = text_to_sort(rule, tag)
    {
        return text;
    }
    tag.as_str().into()
}

/// The part of the tag that `extract` names, or else the whole tag.
fn text_to_sort<'a>(rule: &Tags, tag: &'a Tag) -> Option<Cow<'a, str>> {
    match (&rule.pattern, &rule.extract) {
        (Some(pattern), Some(template)) => pattern.expand(tag, template).map(Cow::Owned),
        _ if rule.is_for_charts => Some(without_build_metadata(tag).into()),
        _ => Some(tag.as_str().into()),
    }
}

/// Build metadata does not rank a version, and a chart's tag has it after a `_`.
fn without_build_metadata(tag: &Tag) -> &str {
    match tag.as_str().split_once('_') {
        Some((version, _)) if Version::parse(version).is_some() => version,
        _ => tag.as_str(),
    }
}
