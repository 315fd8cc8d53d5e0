//! Checks each imported policy against the sites that it selects in the checkout.
//!
//! Image Updater works from the live Application, and tagpin from the references in git. So a
//! faithful translation may still select no site, or sites with a tag that it cannot work with.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::policy::ImportedPolicy;
use super::tags;
use crate::cli::import::notes::{NoteKind, Notes};
use crate::config::policy::Policy;
use crate::image::Tag;
use crate::scan::Subject;
use crate::survey::Survey;

/// Major, minor and patch.
const SEMVER_PARTS: usize = 3;

/// Adjusts the policies to their sites where it can, and adds a note where it cannot. `survey` must
/// have been made with these very policies.
pub fn fit_policies(imported: &mut [ImportedPolicy], survey: &Survey, notes: &mut Notes) {
    note_conflicts(imported, survey, notes);

    let mut tags_by_policy = tags_in_git_by_policy(survey);
    for one in imported {
        let tags_in_git = tags_by_policy.remove(&Arc::as_ptr(&one.policy));
        fit_policy(one, &tags_in_git.unwrap_or_default(), notes);
    }
}

/// Notes each site that several imported policies select, if they choose its tag differently.
fn note_conflicts(imported: &[ImportedPolicy], survey: &Survey, notes: &mut Notes) {
    let addresses: HashSet<*const Policy> = imported
        .iter()
        .map(|one| Arc::as_ptr(&one.policy))
        .collect();
    for (site, settings) in &survey.sites {
        // A marker may give the site a policy that was not imported.
        let policies: Vec<&Arc<Policy>> = settings
            .policies()
            .iter()
            .filter(|policy| addresses.contains(&Arc::as_ptr(policy)))
            .collect();
        if policies.windows(2).any(|pair| pair[0].tags != pair[1].tags) {
            notes.add(
                NoteKind::ToDo,
                "Several policies with different `tags` select these sites, and the last wins. \
                 Narrow their `paths`.",
                format!("{}:{}", site.path, site.line),
            );
        }
    }
}

/// The tags at the sites of each policy. Policies may share a name, so the key is the address.
fn tags_in_git_by_policy(survey: &Survey) -> HashMap<*const Policy, Vec<Tag>> {
    let mut tags_by_policy: HashMap<_, Vec<Tag>> = HashMap::new();
    for (site, settings) in &survey.sites {
        let Subject::Image(image) = &site.subject else {
            continue;
        };
        for policy in settings.policies() {
            let tags = tags_by_policy.entry(Arc::as_ptr(policy)).or_default();
            tags.push(image.tag_or_latest());
        }
    }
    tags_by_policy
}

fn fit_policy(imported: &mut ImportedPolicy, tags_in_git: &[Tag], notes: &mut Notes) {
    if tags_in_git.is_empty() {
        notes.add(
            NoteKind::ToDo,
            "tagpin edits references that are in git, and finds none for these. Write the running \
             image into the values or the kustomization, mark its line with \
             `# tagpin: image=NAME`, or correct `paths`.",
            &imported.policy.name,
        );
    }

    // With no `tags`, each site would follow the tag that it has in git, not the requested one.
    if let Some(followed_tag) = &imported.followed_tag
        && tags_in_git.iter().any(|tag| tag != followed_tag)
    {
        Arc::make_mut(&mut imported.policy).tags = Some(tags::only(followed_tag));
    }

    let rule = imported.policy.tags.as_ref();
    let is_semver = rule.is_some_and(|rule| rule.semver.is_some());
    if is_semver && tags_in_git.iter().any(is_short_version) {
        notes.add(
            NoteKind::ToDo,
            "`semver` passes over tags of fewer than three parts, such as the one in git. Use \
             `bump`.",
            &imported.policy.name,
        );
    }
}

/// True for a tag such as `1.27` or `16-alpine`.
fn is_short_version(tag: &Tag) -> bool {
    let tag = tag.as_str();
    let version = tag.split('-').next().unwrap_or_default();
    let has_digit = tag.contains(|character: char| character.is_ascii_digit());
    has_digit && version.split('.').count() < SEMVER_PARTS
}
