//! A policy's `pullRequest`.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mistake;

/// What the pull requests of `publish: pullRequest` look like.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PullRequest {
    /// Which updates share a pull request. Default: `image`.
    pub group: Option<Grouping>,
    /// Labels to add. Those that the forge lacks are created.
    pub labels: Option<Vec<String>>,
    /// Who is asked for a review: user names, or `organisation/team`.
    pub reviewers: Option<Vec<String>>,
    /// Opens it as a draft.
    pub draft: Option<bool>,
    /// Has the forge merge it once the branch's required checks and reviews pass.
    pub auto_merge: Option<bool>,
    /// How many pull requests with these settings may be open; further updates are held. Default: 10.
    pub max_open: Option<NonZeroUsize>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Grouping {
    /// One for each image; first pins share one.
    #[default]
    Image,
    /// One for everything under the policy that has this `pullRequest`.
    Policy,
    /// One for each directory.
    Directory,
}

impl PullRequest {
    pub fn most_open(&self) -> usize {
        self.max_open.map_or(10, NonZeroUsize::get)
    }

    pub fn mistakes(&self) -> Vec<Mistake> {
        let unless = |fits: bool, message: &str| {
            if fits {
                Vec::new()
            } else {
                vec![Mistake::at("", message)]
            }
        };
        let mut mistakes = Mistake::in_each(
            "labels",
            self.labels.as_deref().unwrap_or_default(),
            |label| {
                let fits = !label.trim().is_empty()
                    && !label.contains(|c: char| c.is_control() || c == ',');
                unless(
                    fits,
                    "a label is one line with no comma, such as `images`; list several as `[a, b]`",
                )
            },
        );
        mistakes.extend(Mistake::in_each(
            "reviewers",
            self.reviewers.as_deref().unwrap_or_default(),
            |name| {
                let is_part = |part: &str| {
                    !part.is_empty()
                        && part
                            .chars()
                            .all(|c| c.is_alphanumeric() || "-_.".contains(c))
                };
                unless(
                    name.splitn(2, '/').all(is_part),
                    "write a user's name or `organisation/team`, with no `@`",
                )
            },
        ));
        if self.draft == Some(true) && self.auto_merge == Some(true) {
            mistakes.push(Mistake::at(
                "autoMerge",
                "no forge merges a draft; remove `draft` or `autoMerge`",
            ));
        }
        mistakes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mistake_is_named_by_its_place() {
        let text = "{labels: [ok, 'a,b', ' '], reviewers: [a.b, acme/ops, '@a', a/b/c], draft: true, autoMerge: true}";
        let mistakes = serde_yaml::from_str::<PullRequest>(text)
            .unwrap()
            .mistakes();
        let places: Vec<String> = mistakes
            .iter()
            .map(|m| m.to_string().split(':').next().unwrap().into())
            .collect();
        assert_eq!(
            places,
            [
                "labels[1]",
                "labels[2]",
                "reviewers[2]",
                "reviewers[3]",
                "autoMerge"
            ]
        );
    }
}
