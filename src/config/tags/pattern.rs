//! Regular expressions over tags.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use regex::bytes::{Regex, RegexBuilder};

use crate::image::Tag;

#[derive(Debug, Clone)]
pub struct Pattern(Regex);

parsed_from_text!(
    Pattern,
    "A regular expression. It matches anywhere in a tag unless `^` and `$` anchor it."
);
serialized_as_text!(Pattern);

impl Pattern {
    pub fn matches(&self, tag: &Tag) -> bool {
        self.0.is_match(tag.as_str().as_bytes())
    }

    /// `template` with the groups of the first match filled in.
    pub fn expand(&self, tag: &Tag, template: &str) -> Option<String> {
        let mut expanded = Vec::new();
        self.0
            .captures(tag.as_str().as_bytes())?
            .expand(template.as_bytes(), &mut expanded);
        String::from_utf8(expanded).ok()
    }

    /// An unknown group would expand to nothing, and so silently rule out every tag.
    pub(super) fn fault_in_template(&self, template: &str) -> Option<String> {
        let groups = groups_in(template);
        if groups.is_empty() {
            return Some(format!(
                "{template:?} names no group of `pattern`; write `$1`, or `$name` for `(?P<name>…)`"
            ));
        }
        let exists = |group: &str| match group.parse::<usize>() {
            Ok(number) => number < self.0.captures_len(),
            Err(_) => self.0.capture_names().flatten().any(|name| name == group),
        };
        let unknown = groups.into_iter().find(|group| !exists(group))?;
        Some(format!(
            "`pattern` has no group {unknown:?}; correct it, and put braces where text follows: `${{1}}rc`"
        ))
    }
}

fn groups_in(template: &str) -> Vec<&str> {
    fn leading_group(text: &str) -> &str {
        match text.strip_prefix('{').and_then(|text| text.split_once('}')) {
            Some((group, _)) => group,
            None => text
                .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .next()
                .unwrap_or_default(),
        }
    }
    template
        .split("$$")
        .flat_map(|piece| piece.split('$').skip(1))
        .map(leading_group)
        .collect()
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Tags are ASCII, and Unicode's `\w{40}` is too big to compile. Only a class such as `\pL` needs Unicode.
        let build = |text: &str| {
            RegexBuilder::new(text)
                .unicode(false)
                .build()
                .or_else(|_| Regex::new(text))
        };
        // Go, and so Flux, reads the dash of `[\w-.]` as itself.
        build(text).or_else(|_| build(&text.replace(r"\w-", r"\w\-").replace(r"\d-", r"\d\-"))).map(Self).map_err(
            |error| {
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!("{text:?} is not a regular expression: {cause}; correct it (any text is `.*`, not `*`)")
            },
        )
    }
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
