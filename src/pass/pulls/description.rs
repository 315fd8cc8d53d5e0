//! Gathers what a pull request's body says, and fits it into the forge's limit. The wording is in
//! `report::pull`.

use std::collections::BTreeSet;

use super::body_room::BodyRoom;
use super::group;
use super::marker::{PullBody, fingerprint};
use super::proposal::Proposal;
use super::steps::DesiredContent;
use crate::config::abilities::Abilities;
use crate::config::pulls::CODE_OWNERS;
use crate::config::repository::Repository;
use crate::decide::comparison;
use crate::history::ObjectId;
use crate::pass::{FactCache, answering};
use crate::report::pull::{self, ImageUpdate};

const FINGERPRINT_DIGITS: usize = 10;
/// A first pin has nothing to be compared with, and reading one counts as a pull at the registry.
const MAX_FIRST_PINS_READ: usize = 30;
/// Looking for an SBOM takes a dozen requests, and a body has no room for the packages of more.
const MAX_IMAGES_WITH_PACKAGES: usize = 20;

/// The fingerprints that tell whether the pull request has to be written. No registry is asked.
///
/// `head` is that of the branch, if it holds the edits already.
pub fn desired_content(proposal: &Proposal, head: Option<ObjectId>) -> DesiredContent {
    DesiredContent {
        head,
        is_persons_head: false,
        title_fingerprint: None,
        edits_fingerprint: edits_fingerprint(proposal),
        verdicts_fingerprint: verdicts_fingerprint(proposal),
        has_all_verdicts: proposal.edits.iter().all(|edit| !edit.is_carried_over),
        requests_fingerprint: requests_fingerprint(proposal),
        has_more_details: false,
    }
}

/// A fingerprint of the proposal's sites and their new pins.
pub fn edits_fingerprint(proposal: &Proposal) -> String {
    let edits: BTreeSet<_> = proposal
        .edits
        .iter()
        .map(|edit| (&edit.hash.file, &edit.hash.site, &edit.entry.decision.to))
        .collect();
    fingerprint(&edits, FINGERPRINT_DIGITS)
}

/// `None` if the repository has no `commit.message`.
pub fn title_fingerprint(proposal: &Proposal, repository: &Repository) -> Option<String> {
    let template = repository.commit.message.as_ref()?;
    let title = group::title(&proposal.entries(), &repository.name, Some(template));
    Some(fingerprint(&title, FINGERPRINT_DIGITS))
}

fn verdicts_fingerprint(proposal: &Proposal) -> String {
    let verdicts: BTreeSet<_> = proposal
        .edits
        .iter()
        .flat_map(|edit| &edit.entry.decision.verdicts)
        .map(|verdict| (&verdict.pin, verdict.gate, &verdict.reason))
        .collect();
    let edits = proposal.edits.iter();
    let changes: Vec<_> = edits
        .flat_map(|edit| edit.entry.release_changes.iter())
        .collect();
    // The hashes of such sites do not tell that a smaller update has changed what they start from.
    let reviewed_pins: Vec<_> = proposal
        .edits
        .iter()
        .filter(|edit| edit.entry.settings.is_for_review())
        .filter_map(|edit| edit.entry.image())
        .map(|image| (image.tag(), image.digest()))
        .collect();
    if !reviewed_pins.is_empty() {
        return fingerprint(&(verdicts, changes, reviewed_pins), FINGERPRINT_DIGITS);
    }
    if changes.is_empty() {
        return fingerprint(&verdicts, FINGERPRINT_DIGITS);
    }
    fingerprint(&(verdicts, changes), FINGERPRINT_DIGITS)
}

/// `None` if the policy asks for no labels and no reviewers.
fn requests_fingerprint(proposal: &Proposal) -> Option<String> {
    let options = group::options(&proposal.edits.first()?.entry);
    let labels = options.labels.as_deref().unwrap_or_default();
    let reviewers = options.reviewers.as_deref().unwrap_or_default();
    if labels.is_empty() && reviewers.is_empty() {
        return None;
    }
    if reviewers.iter().any(|name| name == CODE_OWNERS) {
        // Another file may have other owners.
        let paths = changed_paths(proposal);
        return Some(fingerprint(&(labels, reviewers, paths), FINGERPRINT_DIGITS));
    }
    Some(fingerprint(&[labels, reviewers], FINGERPRINT_DIGITS))
}

pub fn changed_paths<'a>(proposal: &'a Proposal) -> BTreeSet<&'a str> {
    let edits = proposal.edits.iter();
    edits.map(|edit| &*edit.entry.site.path).collect()
}

/// Asks the registries how each of the proposal's images differs from the one that it replaces.
pub async fn compare_images<'a>(
    proposal: &'a Proposal<'_>,
    fact_cache: &mut FactCache,
) -> Vec<ImageUpdate<'a>> {
    let mut images = ImageUpdate::all(proposal.entries());
    let (mut to_compare, mut first_pins): (Vec<_>, Vec<_>) = images
        .iter_mut()
        .filter(|image| image.upkeep.is_none() && !image.is_chart())
        .partition(|image| image.old_digest.is_some());
    first_pins.truncate(MAX_FIRST_PINS_READ);
    to_compare.extend(first_pins);

    let numbered = Vec::from_iter(to_compare.iter().enumerate());
    let comparing = answering::decide_all(&numbered, fact_cache, |(position, image), facts| {
        let new_digest = &image.to.digest;
        let comparison = comparison::compare(image.name, image.old_digest, new_digest, facts)?;
        if *position >= MAX_IMAGES_WITH_PACKAGES {
            return Ok(comparison);
        }
        comparison.with_packages(image.name, image.old_digest, new_digest, facts)
    });
    let comparisons = comparing.await;
    for (image, comparison) in to_compare.into_iter().zip(comparisons) {
        image.comparison = Some(comparison);
    }
    images
}

/// How many of the images the registry may describe better another time.
pub fn count_incomplete(images: &[ImageUpdate]) -> usize {
    let comparisons = images.iter().filter_map(|image| image.comparison.as_ref());
    comparisons
        .filter(|comparison| comparison.may_improve)
        .count()
}

/// Puts the text and the record of these edits into `body`, and leaves room for a notice within the
/// forge's limit.
pub fn fill_body(
    body: &mut PullBody,
    proposal: &Proposal,
    content: &DesiredContent,
    images: &[ImageUpdate],
    forge: &Abilities,
) {
    // What a person added below the marker may take up a quarter of the body.
    if body.below_marker.len() > forge.body_limit / 4 {
        body.below_marker.clear();
    }
    let body_room = BodyRoom::of(forge);
    let room = body_room.content.saturating_sub(body.below_marker.len());

    let mut pins = Vec::new();
    for edit in &proposal.edits {
        if let Some(pin) = edit.entry.decision.update() {
            pins.push((pin, &edit.hash));
        }
    }
    body.record.set_pins(&pins, body_room.record);
    body.record
        .set_updates(&proposal.entries(), body_room.record);
    body.record.edits_fingerprint = content.edits_fingerprint.clone();
    body.record.verdicts_fingerprint = content.verdicts_fingerprint.clone();
    body.record.title_fingerprint = content.title_fingerprint.clone();
    body.record.incomplete_images = count_incomplete(images);
    body.text = pull::describe(images, room.saturating_sub(body.marker().len()));
    body.text = pull::for_forge(&body.text, forge);
}
