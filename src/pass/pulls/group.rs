//! Which updates share a pull request, and what its branch and title are.

use crate::config::pulls::{Grouping, PullRequest};
use crate::decide::PlanEntry;
use crate::image::Tag;
use crate::outside::forge::{BRANCH_PREFIX, MOST_TITLE_CHARS};
use crate::report::commit::subject;

use super::marker::fingerprint;

const LONGEST_SLUG: usize = 60;
const HASH_DIGITS: usize = 10;

/// The last part of a branch's name: readable, then a hash that keeps groups apart.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group(String);

impl Group {
    /// It depends only on what stands in the base, so it stays the same while newer images come.
    pub fn of(entry: &PlanEntry) -> Self {
        // Sites with different settings never share one: production must not merge by staging's `autoMerge`.
        let policy = policy(entry);
        let (kind, name, variant) = match (options(entry).group.unwrap_or_default(), entry.image())
        {
            (Grouping::Policy, _) => ("policy", policy, String::new()),
            (Grouping::Directory, _) => ("directory", directory(entry), String::new()),
            (Grouping::Image, Some(image)) if !entry.is_first_pin() => {
                let keeps_tag = entry.settings.get(|policy| &policy.tags).is_none()
                    && entry.settings.get(|policy| &policy.promote).is_none();
                let tag = image.tag_or_latest();
                (
                    "image",
                    image.name().as_str(),
                    if keeps_tag {
                        tag.to_string()
                    } else {
                        variant(&tag)
                    },
                )
            }
            (Grouping::Image, _) => ("pins", "first-pins", String::new()),
        };
        let readable = if kind == "image" {
            name.rsplit('/').next().unwrap_or(name)
        } else {
            name
        };
        let hash = fingerprint(&[kind, policy, name, &variant], HASH_DIGITS);
        Self(format!("{}-{hash}", slug(&format!("{readable} {variant}"))))
    }

    /// The group that a branch of `base` belongs to.
    pub fn of_branch(base: &str, branch: &str) -> Option<Self> {
        let name = branch
            .strip_prefix(BRANCH_PREFIX)?
            .strip_prefix(base)?
            .strip_prefix('/')?;
        let name = name.split_once('.').map_or(name, |(name, _number)| name);
        let (slug, hash) = name.rsplit_once('-')?;
        let is_hash =
            hash.len() == HASH_DIGITS && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_hash && !slug.contains('/')).then(|| Self(name.into()))
    }

    /// The names that its branch may have. The later ones are for when someone else's work holds the first.
    pub fn branches(&self, base: &str) -> impl Iterator<Item = String> {
        let first = format!("{BRANCH_PREFIX}{base}/{}", self.0);
        (1_u32..).map(move |number| {
            if number == 1 {
                first.clone()
            } else {
                format!("{first}.{number}")
            }
        })
    }
}

/// The site's `pullRequest`.
pub fn options(entry: &PlanEntry) -> &PullRequest {
    static DEFAULT: PullRequest = PullRequest {
        group: None,
        labels: None,
        reviewers: None,
        draft: None,
        auto_merge: None,
        max_open: None,
    };
    entry
        .settings
        .get(|policy| &policy.pull_request)
        .unwrap_or(&DEFAULT)
}

/// The policy that the site's `pullRequest` comes from. Those that have none share one `maxOpen`.
pub fn pool(entry: &PlanEntry) -> Option<&str> {
    entry
        .settings
        .sourced(|policy| &policy.pull_request)
        .map(|(_, policy)| policy)
}

/// Names the image or counts them, and says where they go if the group does.
pub fn title(updates: &[&PlanEntry]) -> String {
    let place =
        updates
            .first()
            .map_or("", |entry| match options(entry).group.unwrap_or_default() {
                Grouping::Directory => directory(entry),
                Grouping::Policy | Grouping::Image => policy(entry),
            });
    // Forges find mentions and references in titles too, and there is no quoting there.
    let place: String = place
        .chars()
        .map(|c| {
            if c.is_alphanumeric() || " ./_-".contains(c) {
                c
            } else {
                '_'
            }
        })
        .collect();
    let title = if place.is_empty() {
        subject(updates)
    } else {
        format!("{} ({place})", subject(updates))
    };
    title
        .chars()
        .take(MOST_TITLE_CHARS)
        .collect::<String>()
        .trim_end()
        .into()
}

fn policy(entry: &PlanEntry) -> &str {
    let publishes = || {
        entry
            .settings
            .sourced(|policy| &policy.publish)
            .map(|(_, policy)| policy)
    };
    pool(entry).or_else(publishes).unwrap_or_default()
}

fn directory(entry: &PlanEntry) -> &str {
    entry
        .site
        .path
        .rsplit_once('/')
        .map_or("", |(directory, _)| directory)
}

/// A tag without its versions and commit hashes: `1.27-alpine3.20` is `alpine`.
fn variant(tag: &Tag) -> String {
    let is_version = |word: &&str| {
        word.trim_start_matches('v')
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit())
    };
    let words = tag
        .as_str()
        .split(['-', '_', '.'])
        .filter(|word| !is_version(word));
    words
        .map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()))
        .collect::<Vec<_>>()
        .join("-")
}

/// Lower-case letters, digits and single dashes, which git and every forge take.
fn slug(text: &str) -> String {
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let slug: String = words
        .collect::<Vec<_>>()
        .join("-")
        .to_ascii_lowercase()
        .chars()
        .take(LONGEST_SLUG)
        .collect();
    if slug.is_empty() {
        "images".into()
    } else {
        slug.trim_end_matches('-').into()
    }
}
