//! A policy's `pullRequest`: how updates are grouped into pull requests, and how those are opened.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mistake::{Mistake, is_one_line_name};

const DEFAULT_MAX_OPEN: usize = 10;

/// In `reviewers`, this stands for the owners of the files that a pull request changes.
pub const CODE_OWNERS: &str = "CODEOWNERS";

/// What the pull requests of `publish: pullRequest` look like.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PullRequest {
    /// Which updates share a pull request. Default: `image`.
    pub group: Option<Grouping>,
    /// The labels to add to each pull request, such as `[images]`. tagpin creates those that the
    /// forge lacks. Bitbucket has no labels. Default: none.
    pub labels: Option<Vec<String>>,
    /// Who is asked for a review: user names, `organisation/team`, or `CODEOWNERS` for the owners of the changed
    /// files. Bitbucket Cloud takes account IDs, and Azure DevOps takes email addresses or `project/team`.
    /// Default: nobody.
    pub reviewers: Option<Vec<String>>,
    /// With `true`, tagpin opens each pull request as a draft. Default: `false`.
    pub draft: Option<bool>,
    /// With `true`, the forge merges each pull request once the branch's required checks and
    /// reviews pass. Bitbucket Cloud cannot do this. Default: `false`.
    pub auto_merge: Option<bool>,
    /// How many pull requests with these settings may be open; further updates are held. Default: 10.
    pub max_open: Option<NonZeroUsize>,
}

// The value of `pullRequest.group`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Grouping {
    /// Each image gets a pull request of its own. First pins share one.
    #[default]
    Image,
    /// All updates under the policy that has this `pullRequest` share one pull request.
    Policy,
    /// Each directory gets a pull request of its own.
    Directory,
}

impl PullRequest {
    /// `maxOpen`, or its default.
    pub fn max_open(&self) -> usize {
        self.max_open.map_or(DEFAULT_MAX_OPEN, NonZeroUsize::get)
    }

    pub fn mistakes(&self) -> Vec<Mistake> {
        let labels = self.labels.as_deref().unwrap_or_default();
        let reviewers = self.reviewers.as_deref().unwrap_or_default();
        let mut mistakes = Mistake::in_each("labels", labels, |label| label_mistakes(label));
        mistakes.extend(Mistake::in_each("reviewers", reviewers, |reviewer| {
            reviewer_mistakes(reviewer)
        }));
        if self.draft == Some(true) && self.auto_merge == Some(true) {
            mistakes.push(Mistake::at(
                "autoMerge",
                "no forge merges a draft; remove `draft` or `autoMerge`",
            ));
        }
        mistakes
    }
}

fn label_mistakes(label: &str) -> Vec<Mistake> {
    if is_one_line_name(label) && !label.contains(',') {
        return Vec::new();
    }
    vec![Mistake::here(
        "a label is one line with no comma, such as `images`; list several as `[a, b]`",
    )]
}

fn reviewer_mistakes(reviewer: &str) -> Vec<Mistake> {
    let is_valid = match reviewer.split_once('/') {
        Some((organisation, team)) => may_name_reviewer(organisation) && may_name_reviewer(team),
        None => may_name_reviewer(reviewer),
    };
    if is_valid {
        return Vec::new();
    }
    vec![Mistake::here(
        "write a user's name or `organisation/team`, with no `@`",
    )]
}

/// Whether any forge could know this name. [`super::abilities`] has the rules of each forge.
fn may_name_reviewer(name: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.@+:{} ".contains(c);
    let is_blank = name.trim().is_empty();
    !is_blank && !name.starts_with('@') && name.chars().all(is_allowed)
}

pub fn is_account_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    !name.is_empty() && name.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The part of the printed mistake that comes before its message.
    fn place_of(mistake: &Mistake) -> String {
        let printed = mistake.to_string();
        printed.split(':').next().unwrap().into()
    }

    #[test]
    fn each_mistake_is_named_by_its_place() {
        let text = "{labels: [ok, 'a,b', ' '], reviewers: [a.b, acme/ops, '@a', a/b/c], \
                    draft: true, autoMerge: true}";
        let pull_request: PullRequest = serde_yaml::from_str(text).unwrap();
        let places: Vec<String> = pull_request.mistakes().iter().map(place_of).collect();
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
