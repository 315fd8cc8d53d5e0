//! A policy's `promote`: where the source of a promoted site is.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, Glob, Globs, Mistake};
use crate::image::Name;

/// Makes a whole name of a prefix. It has two parts, so that Docker Hub's `library/` is not added.
const REST_OF_NAME: &str = "/a/b";

// The value of a policy's `promote`.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Promote {
    /// The paths to promote from, such as `[clusters/staging]`.
    pub from: Globs<Glob>,
    /// How long the source must have had an image before it is promoted, such as `24h`. Default: no
    /// wait.
    pub after: Option<Duration>,
    /// With `true`, the wait counts only the time in which the source's workloads were healthy on
    /// that image. The source needs a policy with `health`. Default: `false`.
    pub healthy: Option<bool>,
    /// The name of the entry in `repositories` that has the paths in `from`. Only the operator's
    /// config may set this. Default: the same repository.
    pub repository: Option<String>,
    /// How the images' names differ, if the source uses another registry, such as
    /// `{from: dev.acme.example/built, to: ghcr.io/acme}`. Default: the names are the same.
    pub rename: Option<Rename>,
}

// The value of a promotion's `rename`.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Rename {
    /// The start of the images' names at the source, such as `dev.acme.example/built`.
    pub from: NamePrefix,
    /// The start of the images' names at the promoted sites, such as `ghcr.io/acme`.
    pub to: NamePrefix,
}

/// The start of an image's canonical name. It ends before a `/`, or is the whole name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamePrefix(String);

parsed_from_text!(
    NamePrefix,
    "A registry, with any whole parts of a name after it: `ghcr.io`, `ghcr.io/acme`."
);
serialized_as_text!(NamePrefix);

/// Text that is not a [`NamePrefix`].
#[derive(Debug, thiserror::Error)]
#[error(
    "{text:?} is not the start of an image's name; write a registry and any whole parts after it, \
     such as `ghcr.io/acme`"
)]
pub struct NamePrefixError {
    text: String,
}

impl Promote {
    /// The name that the source has for the image which a promoted site calls `name`.
    pub fn name_at_source(&self, name: &Name) -> Name {
        let renamed = self.rename.as_ref().and_then(|rename| rename.undo(name));
        renamed.unwrap_or_else(|| name.clone())
    }

    /// What is wrong with `from`, given the `paths` of the same policy. `None` if nothing is.
    ///
    /// Only identical patterns are found here. An overlap that only a real path shows is found when
    /// the plan is made.
    pub(super) fn mistake(&self, policy_paths: Option<&Globs<Glob>>) -> Option<Mistake> {
        let sources: Vec<&str> = self.from.patterns().collect();
        if sources.is_empty() {
            return Some(Mistake::at(
                "promote.from",
                "name the paths to promote from, such as `clusters/staging/**`",
            ));
        }
        // In another repository or under another name, the same paths have other sites.
        if self.repository.is_some() || self.rename.is_some() {
            return None;
        }
        let mut targets = policy_paths?.patterns();
        let target = targets.find(|target| sources.contains(target))?;
        let message = format!(
            "{target:?} is also in this policy's `paths`, so it would be its own source; \
             take it out of one"
        );
        Some(Mistake::at("promote.from", message))
    }

    /// The mistake of a `repository` that is none of the `known` ones.
    pub(super) fn unknown_repository(&self, known: &[&str]) -> Option<Mistake> {
        let name = self.repository.as_deref()?;
        if known.contains(&name) {
            return None;
        }
        let mut message = format!("no repository is named {name:?}; add it to `repositories`");
        if !known.is_empty() {
            message = format!("{message}, or name one of: {}", known.join(", "));
        }
        Some(Mistake::at("promote.repository", message))
    }
}

impl Rename {
    /// `None` if the name does not start with `to`.
    fn undo(&self, name: &Name) -> Option<Name> {
        let rest = name.as_str().strip_prefix(&self.to.0)?;
        if !rest.is_empty() && !rest.starts_with('/') {
            return None;
        }
        format!("{}{rest}", self.from).parse().ok()
    }
}

impl FromStr for NamePrefix {
    type Err = NamePrefixError;

    fn from_str(text: &str) -> Result<Self, NamePrefixError> {
        let trimmed = text.strip_suffix('/').unwrap_or(text);
        let Ok(name) = format!("{trimmed}{REST_OF_NAME}").parse::<Name>() else {
            return Err(NamePrefixError { text: text.into() });
        };
        let prefix = name.as_str().strip_suffix(REST_OF_NAME).unwrap_or_default();
        Ok(Self(prefix.into()))
    }
}

impl fmt::Display for NamePrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rename_replaces_whole_parts_at_the_start_of_a_name() {
        for (from, to, target, source) in [
            ("a.io/ci", "b.io/x", "b.io/x/team/web", "a.io/ci/team/web"),
            ("a.io/ci/", "B.io/x/", "b.io/x/web", "a.io/ci/web"),
            ("a.io:5000", "b.io", "b.io/web", "a.io:5000/web"),
            ("a.io/web-dev", "b.io/web", "b.io/web", "a.io/web-dev"),
            ("docker.io", "b.io/hub", "b.io/hub/nginx", "nginx"),
            ("a.io/ci", "acme", "acme/web", "a.io/ci/web"),
            ("a.io/ci", "b.io/x", "b.io/xy/web", "b.io/xy/web"),
            ("a.io/ci", "b.io/x", "postgres", "postgres"),
        ] {
            let text = format!("{{from: [s], rename: {{from: '{from}', to: '{to}'}}}}");
            let promote: Promote = serde_yaml::from_str(&text).unwrap();
            let name = promote.name_at_source(&target.parse().unwrap());
            assert_eq!(name, source.parse::<Name>().unwrap(), "{text}");
        }
    }

    #[test]
    fn a_glob_a_url_a_tag_or_half_a_part_is_no_prefix() {
        for text in ["", "a.io/*", "https://a.io", "a.io/web:1", "a.io/dev-"] {
            assert!(text.parse::<NamePrefix>().is_err(), "{text}");
        }
    }
}
