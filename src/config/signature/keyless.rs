//! The settings for keyless signatures: `builtFrom`, `signer` and `sigstore`.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::str::FromStr;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Mistake;
use crate::config::operator::not_blank;
use crate::config::tags::PatternError;
use crate::image::Identity;

/// Which Sigstore vouches for keyless signatures.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Sigstore {
    /// The `trusted_root.json` of your own Sigstore, such as `/etc/tagpin/trusted_root.json`. It
    /// replaces the public root and GitHub's, and is read again on each use.
    pub trusted_root: PathBuf,
}

/// The repository and ref that an image must have been built from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct BuiltFrom {
    /// The service that vouches for the build, such as
    /// `https://token.actions.githubusercontent.com`.
    #[serde(default, deserialize_with = "not_blank")]
    #[serde(skip_serializing_if = "Option::is_none")]
    issuer: Option<String>,
    /// The whole URL of the source repository, such as `https://github.com/acme/app`. With a
    /// reusable workflow, this is the repository that called it.
    #[serde(default, deserialize_with = "not_blank")]
    #[serde(skip_serializing_if = "Option::is_none")]
    repository: Option<String>,
    /// The whole ref that was built, such as `refs/heads/main`. Default: any ref, even that of a
    /// pull request.
    #[serde(default, rename = "ref", deserialize_with = "not_blank")]
    #[serde(skip_serializing_if = "Option::is_none")]
    git_ref: Option<String>,
    /// In place of `ref`: a regular expression that matches the whole ref, such as
    /// `refs/tags/v[0-9.]+`.
    #[serde(default, deserialize_with = "not_blank")]
    #[serde(skip_serializing_if = "Option::is_none")]
    ref_pattern: Option<WholePattern>,
}

// The value of a policy's `signer`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SignerRule {
    /// Whoever signed the pinned image without a key must have signed the new one, under any ref.
    Same,
    /// The signers are not compared.
    Any,
}

impl BuiltFrom {
    /// True for `{}`, by which a later policy lifts an earlier one's demand.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether provenance that this identity has signed shows such a build.
    pub fn accepts(&self, builder: &Identity) -> bool {
        let is_repository = self.repository.is_some() && self.repository == builder.repository;
        let is_ref = match (&self.git_ref, &self.ref_pattern, &builder.git_ref) {
            (None, None, _) => true,
            (Some(wanted), _, Some(built)) => wanted == built,
            (None, Some(pattern), Some(built)) => pattern.matches(built),
            (_, _, None) => false,
        };
        self.issuer.as_ref() == Some(&builder.issuer) && is_repository && is_ref
    }

    pub fn mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        if self.is_empty() {
            return mistakes;
        }
        if self.issuer.is_none() {
            mistakes.push(Mistake::here(MISSING_ISSUER));
        }
        match &self.repository {
            Some(repository) if repository.contains("://") => {}
            Some(_) => mistakes.push(Mistake::at(
                "repository",
                "write the whole URL, such as `https://github.com/acme/app`",
            )),
            None => mistakes.push(Mistake::here(
                "add `repository`, such as `https://github.com/acme/app`",
            )),
        }
        if self.git_ref.is_some() && self.ref_pattern.is_some() {
            mistakes.push(Mistake::at(
                "refPattern",
                "give `ref` or `refPattern`, not both",
            ));
        }
        mistakes
    }
}

pub(super) const MISSING_ISSUER: &str =
    "add `issuer`, such as `https://token.actions.githubusercontent.com`";

/// A regular expression that must match all of a text. Two are equal if their text is.
#[derive(Debug, Clone)]
pub struct WholePattern {
    text: String,
    anchored: Regex,
}

parsed_from_text!(
    WholePattern,
    "A regular expression that must match the whole text."
);
serialized_as_text!(WholePattern);

impl WholePattern {
    pub fn matches(&self, text: &str) -> bool {
        self.anchored.is_match(text)
    }
}

impl FromStr for WholePattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let invalid = |source| PatternError::new(text, source);
        // Text such as `a)|(b` is valid only inside the group, and would escape the anchors.
        Regex::new(text).map_err(invalid)?;
        let anchored = Regex::new(&format!(r"\A(?:{text})\z")).map_err(invalid)?;
        Ok(Self {
            text: text.into(),
            anchored,
        })
    }
}

impl fmt::Display for WholePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl PartialEq for WholePattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for WholePattern {}

impl Hash for WholePattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}
