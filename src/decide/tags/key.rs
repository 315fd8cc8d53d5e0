//! What a rule sorts a tag by.

use std::borrow::Cow;
use std::cmp::Reverse;

use chrono::{DateTime, Utc};

use super::Rejection;
use crate::config::tags::{Direction, Order, Tags};
use crate::image::Tag;
use crate::image::order::ShapedTag;
use crate::image::order::number::Decimal;
use crate::image::order::version::{Maturity, Version};

/// The greater is preferred. One rule's keys are all of one kind.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Shaped(ShapedTag),
    Version(Version),
    Number(Decimal),
    NumberDescending(Reverse<Decimal>),
    Text(Box<str>),
    TextDescending(Reverse<Box<str>>),
    Built(DateTime<Utc>),
}

impl Key {
    /// The key of a tag that the rule may choose, as far as its name alone can tell.
    pub fn of_candidate(rule: &Tags, tag: &Tag) -> Result<Self, Rejection> {
        filter(rule, tag)?;
        let key = extracted(rule, tag)
            .and_then(|text| Self::read(rule.order()?, &text))
            .ok_or(Rejection::Unreadable)?;
        match (rule.order(), &key) {
            (Some(Order::Semver(range)), Self::Version(version)) if !range.admits(version) => {
                let release = Version {
                    maturity: Maturity::Release,
                    ..version.clone()
                };
                Err(if range.admits(&release) {
                    Rejection::Prerelease
                } else {
                    Rejection::OutOfRange
                })
            }
            _ => Ok(key),
        }
    }

    /// Where a tag that is in git stands, whether or not the rule would choose it. `None` if the rule cannot tell.
    pub fn of_written(rule: &Tags, tag: &Tag) -> Option<Self> {
        let order = rule.order()?;
        let matches = rule
            .pattern
            .as_ref()
            .is_none_or(|pattern| pattern.matches(tag));
        let text = if matches {
            extracted(rule, tag)?
        } else {
            tag.as_str().into()
        };
        match order {
            Order::Semver(_) => Version::parse(&text)
                .or_else(|| Version::lowest_meant_by(&text))
                .map(Self::Version),
            // Any text has a place in the alphabet, but one of another scheme has no meaning there.
            Order::Alphabetical(_) if !matches => None,
            Order::Numerical(_) if !matches && rule.extract.is_some() => None,
            _ => Self::read(order, &text),
        }
    }

    fn read(order: Order, text: &str) -> Option<Self> {
        match order {
            Order::Bump(_) => ShapedTag::parse(text).map(Self::Shaped),
            Order::Semver(_) => Version::parse(text).map(Self::Version),
            Order::Numerical(Direction::Asc) => Decimal::parse(text).map(Self::Number),
            Order::Numerical(Direction::Desc) => Decimal::parse(text)
                .map(Reverse)
                .map(Self::NumberDescending),
            Order::Alphabetical(Direction::Asc) => Some(Self::Text(text.into())),
            Order::Alphabetical(Direction::Desc) => {
                Some(Self::TextDescending(Reverse(text.into())))
            }
            Order::Newest => None,
        }
    }
}

/// Rules a tag out by `pattern` and `exclude`.
pub fn filter(rule: &Tags, tag: &Tag) -> Result<(), Rejection> {
    if tag.as_str().starts_with("sha256-") {
        Err(Rejection::Attachment)
    } else if rule
        .pattern
        .as_ref()
        .is_some_and(|pattern| !pattern.matches(tag))
    {
        Err(Rejection::Unmatched)
    } else if rule
        .exclude
        .iter()
        .flatten()
        .any(|pattern| pattern.matches(tag))
    {
        Err(Rejection::Excluded)
    } else {
        Ok(())
    }
}

fn extracted<'a>(rule: &Tags, tag: &'a Tag) -> Option<Cow<'a, str>> {
    match (&rule.pattern, &rule.extract) {
        (Some(pattern), Some(template)) => pattern.expand(tag, template).map(Cow::Owned),
        _ => Some(tag.as_str().into()),
    }
}
