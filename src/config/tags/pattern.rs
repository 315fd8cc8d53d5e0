//! Regular expressions over tags, and the `extract` templates that use their groups.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use regex::bytes::{Regex, RegexBuilder};

use crate::image::Tag;

/// A regular expression under `tags.pattern` or `tags.exclude`. Two are equal if their text is.
#[derive(Debug, Clone)]
pub struct Pattern(Regex);

parsed_from_text!(
    Pattern,
    "A regular expression. It matches anywhere in a tag unless `^` and `$` anchor it."
);
serialized_as_text!(Pattern);

/// Text that is not a [`Pattern`].
#[derive(Debug, thiserror::Error)]
#[error(
    "{text:?} is not a regular expression: {}; correct it (any text is `.*`, not `*`)",
    summary(source)
)]
pub struct PatternError {
    text: String,
    source: regex::Error,
}

/// Why an `extract` template does not fit its pattern.
#[derive(Debug, thiserror::Error)]
pub(super) enum ExtractError {
    #[error("{template:?} names no group of `pattern`; write `$1`, or `$name` for `(?P<name>…)`")]
    NoGroup { template: String },
    #[error(
        "`pattern` has no group {group:?}; correct it, and put braces where text follows: \
         `${{1}}rc`"
    )]
    UnknownGroup { group: String },
}

impl PatternError {
    pub(in crate::config) fn new(text: &str, source: regex::Error) -> Self {
        Self {
            text: text.into(),
            source,
        }
    }
}

impl Pattern {
    pub fn matches(&self, tag: &Tag) -> bool {
        self.0.is_match(tag.as_str().as_bytes())
    }

    /// `template` with the groups of the first match filled in. `None` if the tag does not match.
    pub fn expand(&self, tag: &Tag, template: &str) -> Option<String> {
        let captures = self.0.captures(tag.as_str().as_bytes())?;
        let mut expanded = Vec::new();
        captures.expand(template.as_bytes(), &mut expanded);
        String::from_utf8(expanded).ok()
    }

    /// Checks that `template` names a group, and only groups that this pattern has. An unknown
    /// group would expand to nothing, and so silently rule out every tag.
    pub(super) fn check_template(&self, template: &str) -> Result<(), ExtractError> {
        let groups = groups_in(template);
        if groups.is_empty() {
            return Err(ExtractError::NoGroup {
                template: template.into(),
            });
        }
        for group in groups {
            if !self.has_group(group) {
                return Err(ExtractError::UnknownGroup {
                    group: group.into(),
                });
            }
        }
        Ok(())
    }

    /// Whether the pattern has a group with this number or name.
    fn has_group(&self, group: &str) -> bool {
        match group.parse::<usize>() {
            Ok(number) => number < self.0.captures_len(),
            Err(_) => self.0.capture_names().any(|name| name == Some(group)),
        }
    }
}

/// The number or name after each `$` of a template. `$$` is a literal dollar, and names no group.
fn groups_in(template: &str) -> Vec<&str> {
    let mut groups = Vec::new();
    for stretch in template.split("$$") {
        for after_dollar in stretch.split('$').skip(1) {
            groups.push(leading_group(after_dollar));
        }
    }
    groups
}

/// The group that `text` starts with: all that is in braces, or else the longest word.
fn leading_group(text: &str) -> &str {
    if let Some(after_brace) = text.strip_prefix('{')
        && let Some((group, _)) = after_brace.split_once('}')
    {
        return group;
    }
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    &text[..end.unwrap_or(text.len())]
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        if let Ok(regex) = compile(text) {
            return Ok(Self(regex));
        }
        // Go, and so Flux, reads the dash of `[\w-.]` as itself. The `regex` crate wants it
        // escaped.
        let escaped = text.replace(r"\w-", r"\w\-").replace(r"\d-", r"\d\-");
        let regex = compile(&escaped).map_err(|source| PatternError::new(text, source))?;
        Ok(Self(regex))
    }
}

/// Compiles without Unicode if it can: tags are ASCII, and Unicode's `\w{40}` is too big to
/// compile. Only a class such as `\pL` needs Unicode.
fn compile(text: &str) -> Result<Regex, regex::Error> {
    let ascii_only = RegexBuilder::new(text).unicode(false).build();
    ascii_only.or_else(|_| Regex::new(text))
}

/// The last line of the error, which gives the cause. The lines before it draw the pattern.
fn summary(error: &regex::Error) -> String {
    let message = error.to_string();
    let last_line = message.lines().last().unwrap_or_default();
    last_line.trim_start_matches("error: ").into()
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str())
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Eq for Pattern {}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_str().hash(state);
    }
}
