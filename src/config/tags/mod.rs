//! A policy's `tags`: how a better tag is chosen.
//!
//! This file holds the keys and the rules between them. `pattern` holds the regular expressions of
//! `pattern` and `exclude`. The choice itself is made in `decide::tags`.

mod pattern;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::pattern::{Pattern, PatternError};
use super::Mistake;
use crate::image::order::{Bump, Range};

/// The rule by which tagpin chooses a newer tag. It has one order (`bump`, `semver`, `numerical`,
/// `alphabetical` or `newest`), and may have filters. With `{}`, an image keeps its tag.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Tags {
    /// tagpin takes the highest tag that has the same prefix, number of parts and variant as the
    /// current one. The value says how far the version may rise.
    pub bump: Option<Bump>,
    /// tagpin takes the highest semantic version in this range, such as `">=1.2 <2"`.
    pub semver: Option<Range>,
    /// tagpin reads each tag as one number, so `1.10` is below `1.9`.
    pub numerical: Option<Direction>,
    /// tagpin compares tags byte by byte, so `9` is above `10`.
    pub alphabetical: Option<Direction>,
    /// tagpin takes the image that was built last. This needs `pattern`.
    pub newest: Option<Newest>,
    /// tagpin takes only tags that match this regular expression, such as `^main-`. Default: any
    /// tag.
    pub pattern: Option<Pattern>,
    /// The part of the tag to order by, made of the groups of `pattern`: `$1`, `$name` or
    /// `${name}`. Default: the whole tag.
    pub extract: Option<String>,
    /// tagpin never takes a tag that matches one of these regular expressions. Default: none.
    pub exclude: Option<Vec<Pattern>>,
    /// With `true`, an image may move to a lower tag if its own is ruled out or gone from the
    /// registry. Default: `false`.
    pub allow_downgrade: Option<bool>,
    /// True if `_` starts a version's build metadata, as in the tags of charts. No config sets this.
    #[serde(skip_deserializing, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub is_for_charts: bool,
}

parsed_from_text!(
    Range,
    "A range of semantic versions, as Flux writes it: `1.x`, `~1.2`, `>=1.0.0-0 <2 || 3.1.4`."
);

// The value of `numerical` and of `alphabetical`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Direction {
    /// tagpin takes the greatest tag.
    Asc,
    /// tagpin takes the smallest tag.
    Desc,
}

// The value of `newest`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Newest {
    /// The build time in the image's config.
    Created,
}

/// The one key of [`Tags`] that orders the tags, with its value.
#[derive(Debug, Clone, Copy)]
pub enum Order<'a> {
    Bump(Bump),
    Semver(&'a Range),
    Numerical(Direction),
    Alphabetical(Direction),
    Newest,
}

impl Order<'_> {
    /// The config key that sets this order.
    fn key(self) -> &'static str {
        match self {
            Self::Bump(_) => "bump",
            Self::Semver(_) => "semver",
            Self::Numerical(_) => "numerical",
            Self::Alphabetical(_) => "alphabetical",
            Self::Newest => "newest",
        }
    }
}

impl Tags {
    /// How the tags are ordered, or `None` if the site keeps its tag.
    pub fn order(&self) -> Option<Order<'_>> {
        self.orders().next()
    }

    /// Every order that is set. A valid config sets at most one.
    fn orders(&self) -> impl Iterator<Item = Order<'_>> {
        let orders = [
            self.bump.map(Order::Bump),
            self.semver.as_ref().map(Order::Semver),
            self.numerical.map(Order::Numerical),
            self.alphabetical.map(Order::Alphabetical),
            self.newest.map(|Newest::Created| Order::Newest),
        ];
        orders.into_iter().flatten()
    }

    pub fn mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = self.order_mistakes();
        if self.newest.is_some() && self.pattern.is_none() {
            mistakes.push(Mistake::at(
                "newest",
                "this fetches each candidate's manifest; add a `pattern`, such as `^[0-9a-f]{7}$`",
            ));
        }
        if let Some(mistake) = self.extract_mistake() {
            mistakes.push(mistake);
        }
        mistakes
    }

    /// There must be exactly one order, unless no key at all is set.
    fn order_mistakes(&self) -> Vec<Mistake> {
        if *self == Self::default() {
            return Vec::new();
        }
        let mut keys = self.orders().map(Order::key);
        let Some(first) = keys.next() else {
            return vec![Mistake::here(
                "nothing orders these tags; \
                 add one of `bump`, `semver`, `numerical`, `alphabetical` and `newest`",
            )];
        };
        let message =
            format!("`{first}` already orders these tags, and there can be one order; keep one");
        keys.map(|key| Mistake::at(key, &message)).collect()
    }

    /// `None` if `extract` is not set, or fits the other keys.
    fn extract_mistake(&self) -> Option<Mistake> {
        let template = self.extract.as_ref()?;
        if self.newest.is_some() {
            return Some(Mistake::at(
                "extract",
                "`newest` orders by build time, not by name; remove this",
            ));
        }
        let Some(pattern) = &self.pattern else {
            return Some(Mistake::at(
                "extract",
                "this takes groups from `pattern`; add one, such as `^main-(?P<build>[0-9]+)$`",
            ));
        };
        match pattern.check_template(template) {
            Ok(()) => None,
            Err(error) => Some(Mistake::at("extract", error.to_string())),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::config::OwnConfig;

    #[test]
    fn a_bad_rule_is_one_mistake_with_its_place() {
        for (keys, line, expected) in [
            (
                "semver: '>=1.0 <<2'",
                5,
                "tags.semver: \">=1.0 <<2\" is not a range",
            ),
            ("semver: ''", 5, "is not a range"),
            ("semver: 1.10", 5, "quote"),
            ("bump: minr", 5, "minor"),
            (
                "bump: minor\nsemver: 1.x",
                6,
                "tags.semver: `bump` already orders",
            ),
            ("pattern: ^a", 4, "nothing orders these tags"),
            (
                "numerical: asc\npattern: '('\nextract: $1",
                6,
                "is not a regular expression: unclosed group",
            ),
            ("bump: major\nexclude: [ok, '*-rc']", 6, "tags.exclude[1]"),
            (
                "numerical: asc\nextract: $ts",
                6,
                "takes groups from `pattern`",
            ),
            (
                "numerical: asc\npattern: (?P<ts>.+)\nextract: $st",
                7,
                "no group \"st\"",
            ),
            ("semver: '*'\npattern: (.+)\nextract: $1rc", 7, "${1}rc"),
            (
                "semver: '*'\npattern: (.+)\nextract: $2",
                7,
                "no group \"2\"",
            ),
            (
                "semver: '*'\npattern: (?P<v>.+)\nextract: v",
                7,
                "names no group",
            ),
            ("newest: created", 5, "add a `pattern`"),
            (
                "newest: created\npattern: (.+)\nextract: $1",
                7,
                "remove this",
            ),
        ] {
            let indented = keys.replace('\n', "\n    ");
            let text = format!("version: 1\npolicies:\n- name: p\n  tags:\n    {indented}\n");
            let found = OwnConfig::parse(OwnConfig::PATH, text.as_bytes())
                .unwrap_err()
                .mistakes;
            assert_eq!(found.len(), 1, "{keys}: {found:?}");
            assert!(found[0].message.contains(expected), "{keys}: {found:?}");
            assert_eq!(found[0].line, Some(line), "{keys}");
        }
    }
}
