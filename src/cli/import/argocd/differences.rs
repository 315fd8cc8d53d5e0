//! Notes what is left to do by hand after an import from Image Updater, and what will behave
//! differently.

use super::policy::has_template_for_folder;
use super::request::{ImageRequest, Strategy};
use super::tags::pattern_for_any_tag;
use crate::cli::import::notes::{NoteKind, Notes};
use crate::config::policy::Policy;

/// Adds the notes that hold for every policy.
pub fn note_for_whole_import(notes: &mut Notes) {
    notes.add_general(
        NoteKind::ToDo,
        "Add each repository to `repositories` with a login that may write, and stop Image \
         Updater.",
    );
    notes.add_general(
        NoteKind::Differs,
        "Every tag gains a digest. The first pin restarts the Pods; `maxChanges` spreads that out.",
    );
    notes.add_general(
        NoteKind::Differs,
        "The current tag is the one in git, and never goes lower unless `tags` has \
         `allowDowngrade`.",
    );
}

/// Adds the notes for `policy`, which was made from `request`.
pub fn note_for_policy(request: &ImageRequest, policy: &Policy, notes: &mut Notes) {
    note_manual_steps(request, policy, notes);

    if !request.write_back.is_to_git() {
        notes.add(
            NoteKind::NoEquivalent,
            "Write-back to the live Application: tagpin writes to git alone. Copy the running tag \
             into git, then remove the Application's overrides, which would win.",
            &policy.name,
        );
    }
    if request.strategy == Strategy::Unknown {
        notes.add(
            NoteKind::Differs,
            "The strategy is unknown, so it is `semver`, as it was for Image Updater.",
            &policy.name,
        );
    }
    if policy.platforms.is_some() {
        notes.add(
            NoteKind::Differs,
            "An image must have every one of `platforms`, and the digest is that of the whole \
             index.",
            &policy.name,
        );
    }
}

fn note_manual_steps(request: &ImageRequest, policy: &Policy, notes: &mut Notes) {
    let mut to_do = |message: &str| notes.add(NoteKind::ToDo, message, &policy.name);

    if request.application.is_none() {
        to_do(
            "The Application is not in this repository, so these select their image everywhere. \
             Add `paths`.",
        );
    }
    if has_template_for_folder(request) {
        to_do(
            "A template gives the folder, so these are paused. Narrow `paths`, and remove `pause`.",
        );
    }
    if request.has_pull_secret {
        to_do("Give the login of each pull secret in `registries`.");
    }
    if request.verifies_signatures {
        to_do(
            "Signatures were verified, so these are paused. Put the cosign key in `signedBy`, and \
             remove `pause`.",
        );
    }
    if request.write_back.needs_review() {
        to_do(
            "These went to another branch, so they go by pull request. Set `forge` in the \
             repository's entry.",
        );
    }
    if writes_to_named_branch(request) {
        to_do("These were written to a named branch. Set `branch` in the repository's entry.");
    }
    if fetches_every_tag(policy) {
        to_do(
            "`newest` fetches the manifest of each tag that matches. Narrow `pattern` to your \
             builds' tags.",
        );
    }
}

/// True if the request names a base branch that its Application is not known to deploy from.
fn writes_to_named_branch(request: &ImageRequest) -> bool {
    let Some(base_branch) = request.write_back.base_branch() else {
        return false;
    };
    match request.application {
        Some(application) => !application.deploys_from(base_branch),
        None => true,
    }
}

fn fetches_every_tag(policy: &Policy) -> bool {
    let Some(tags) = &policy.tags else {
        return false;
    };
    tags.newest.is_some() && tags.pattern == pattern_for_any_tag()
}
