//! Says which updates share a pull request, and what its branch and its title are.
//!
//! The branch names are a stored format: a later release finds its pull requests by them.

use super::marker::fingerprint;
use crate::config::commit_template::Template;
use crate::config::pulls::{Grouping, PullRequest};
use crate::decide::PlanEntry;
use crate::image::{Reference, Tag};
use crate::outside::forge::{BRANCH_PREFIX, MOST_TITLE_CHARS};
use crate::report::commit;

const MAX_SLUG_CHARS: usize = 60;
const HASH_DIGITS: usize = 10;
/// The branch of an automatic rollback starts with this, after its base.
const ROLLBACK_SLUG: &str = "automatic-rollback";
/// The branch of an update that `review` keeps for a person starts with this.
const REVIEW_SLUG: &str = "review";

/// Names the updates that share a pull request, and is the last part of its branch's name. It has a
/// readable part and then a hash that keeps groups apart, as in `app-stable-3b45c36212`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group(String);

/// What the sites of one group have in common, besides their policy.
struct GroupKey<'a> {
    kind: &'static str,
    name: &'a str,
    /// The part of the name that is shown in the branch's name.
    short_name: &'a str,
    /// For an image, the part of its tag that updates do not change. Otherwise it is empty.
    variant: String,
}

impl Group {
    /// The group depends only on what stands in the base branch, so it stays the same while newer
    /// images come.
    pub fn of(entry: &PlanEntry) -> Self {
        let entry = entry.chart_or_self();
        // Sites under different policies never share a group: production must not merge by
        // staging's `autoMerge`.
        let policy = entry.settings.pull_request_policy();
        let key = GroupKey::of(entry, policy);
        let hash = fingerprint(&[key.kind, policy, key.name, &key.variant], HASH_DIGITS);
        let readable = slug(&format!("{} {}", key.short_name, key.variant));
        if entry.is_rollback() {
            return Self(format!("{ROLLBACK_SLUG}--{readable}-{hash}"));
        }
        if entry.settings.is_for_review() {
            return Self(format!("{REVIEW_SLUG}--{readable}-{hash}"));
        }
        Self(format!("{readable}-{hash}"))
    }

    /// Whether the group is one that `review` keeps for a person.
    pub fn is_review(&self) -> bool {
        self.0.starts_with(&format!("{REVIEW_SLUG}--"))
    }

    /// Whether the group is that of a rollback. No image's slug has two dashes in a row.
    pub fn is_rollback(&self) -> bool {
        self.0.starts_with(&format!("{ROLLBACK_SLUG}--"))
    }

    /// The group of a branch. `None` unless tagpin would give that name to a branch from `base`.
    pub fn of_branch(base: &str, branch: &str) -> Option<Self> {
        let name = branch
            .strip_prefix(BRANCH_PREFIX)?
            .strip_prefix(base)?
            .strip_prefix('/')?;
        let name = name.split_once('.').map_or(name, |(name, _number)| name);
        let (slug, hash) = name.rsplit_once('-')?;
        let is_hash = hash.len() == HASH_DIGITS && is_hex(hash);
        if !is_hash || slug.contains('/') {
            return None;
        }
        Some(Self(name.into()))
    }

    /// The names that the group's branch may have, without end. The later ones end in `.2`, `.3`
    /// and so on, and are for when somebody else's work holds the first.
    pub fn branch_names(&self, base: &str) -> impl Iterator<Item = String> {
        let first = format!("{BRANCH_PREFIX}{base}/{}", self.0);
        std::iter::once(first.clone())
            .chain((2_u32..).map(move |number| format!("{first}.{number}")))
    }
}

impl<'a> GroupKey<'a> {
    fn of(entry: &'a PlanEntry, policy: &'a str) -> Self {
        let grouping = options(entry).group.unwrap_or_default();
        if grouping != Grouping::Policy
            && let Some(set) = entry.moving_set()
        {
            return Self {
                variant: set.promoted_by.unwrap_or_default().into(),
                ..Self::named("together", set.policy)
            };
        }
        match grouping {
            Grouping::Policy => Self::named("policy", policy),
            Grouping::Directory => Self::named("directory", directory(entry)),
            Grouping::Image => match entry.image() {
                Some(image) if !entry.is_first_pin() => Self::of_image(entry, image),
                _ => Self::named("pins", "first-pins"),
            },
        }
    }

    fn named(kind: &'static str, name: &'a str) -> Self {
        Self {
            kind,
            name,
            short_name: name,
            variant: String::new(),
        }
    }

    fn of_image(entry: &PlanEntry, image: &'a Reference) -> Self {
        let name = image.name().as_str();
        let tag = image.tag_or_latest();
        let keeps_tag = entry.settings.get(|policy| &policy.tags).is_none()
            && entry.settings.get(|policy| &policy.promote).is_none();
        let variant = if keeps_tag {
            tag.to_string()
        } else {
            without_versions(&tag)
        };
        Self {
            kind: "image",
            name,
            short_name: name.rsplit('/').next().unwrap_or(name),
            variant,
        }
    }
}

/// The site's `pullRequest` settings.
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

/// The name of the policy that sets the site's `pullRequest`, if any does. The sites for which this
/// is the same share one `maxOpen`.
pub fn policy_of_options(entry: &PlanEntry) -> Option<&str> {
    let (_, policy) = entry.settings.sourced(|policy| &policy.pull_request)?;
    Some(policy)
}

/// The title of a pull request with these updates. It names the image or counts the images, and
/// then names the group's directory or policy, if it has one.
///
/// A squash makes the title a commit's subject. So a `template` for commits gets that text as its
/// `subject`, and the first line that it gives is the title.
pub fn title(updates: &[&PlanEntry], repository: &str, template: Option<&Template>) -> String {
    let mut context = commit::template_context(updates, repository);
    let destination = updates.first().map_or("", |entry| destination(entry));
    if !destination.is_empty() {
        context.subject += &format!(" ({})", plain_in_title(destination));
    }
    for change in &mut context.changes {
        change.path = plain_in_title(&change.path);
    }
    let message = commit::subject_and_body(&context, template);
    let first_line = message.lines().next().unwrap_or_default();
    let title: String = first_line.chars().take(MOST_TITLE_CHARS).collect();
    title.trim_end().into()
}

fn destination(entry: &PlanEntry) -> &str {
    match options(entry).group.unwrap_or_default() {
        Grouping::Directory if entry.moving_set().is_none() => directory(entry),
        _ => entry.settings.pull_request_policy(),
    }
}

/// Forges find mentions and references in titles too, and a title has no way to quote them.
fn plain_in_title(text: &str) -> String {
    text.replace(|c: char| !c.is_alphanumeric() && !" ./_-".contains(c), "_")
}

fn directory(entry: &PlanEntry) -> &str {
    let path = &entry.site.path;
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// A tag without its versions and commit hashes: `1.27-alpine3.20` becomes `alpine`.
fn without_versions(tag: &Tag) -> String {
    let words: Vec<&str> = tag
        .as_str()
        .split(['-', '_', '.'])
        .filter(|word| !is_hex(word.trim_start_matches('v')))
        .map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()))
        .collect();
    words.join("-")
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The text in lower-case letters, digits and single dashes, which git and every forge accept.
fn slug(text: &str) -> String {
    let words: Vec<&str> = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        return "images".into();
    }
    let whole = words.join("-").to_ascii_lowercase();
    let shortened: String = whole.chars().take(MAX_SLUG_CHARS).collect();
    shortened.trim_end_matches('-').into()
}
