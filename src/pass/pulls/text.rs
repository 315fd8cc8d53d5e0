//! Gathers what a pull request's body says, and fits it into the forge's limit.

use std::collections::BTreeSet;

use super::cycle::Proposal;
use super::group;
use super::marker::{Body, fingerprint};
use super::steps::Content;
use crate::decide::comparison;
use crate::history::ObjectId;
use crate::pass::{FactCache, answering};
use crate::report::pull::{self, Image, NOTICE_ROOM};

const DIGITS: usize = 10;
/// A first pin has nothing to be compared with, and reading one costs a pull.
const MOST_FIRST_PINS_READ: usize = 30;
/// For the record's other fields, some of which are written later.
const RECORD_ROOM: usize = 400;
const LEAST_TEXT_ROOM: usize = 2000;

/// What tells whether the pull request has to be written. No registry is asked.
pub fn content(proposal: &Proposal, head: Option<ObjectId>) -> Content {
    let edits = proposal
        .edits
        .iter()
        .map(|edit| (&edit.hash.file, &edit.hash.site, &edit.entry.decision.to));
    let edits: BTreeSet<_> = edits.collect();
    let verdicts = proposal
        .edits
        .iter()
        .flat_map(|edit| &edit.entry.decision.verdicts);
    let verdicts: BTreeSet<_> = verdicts
        .map(|verdict| (&verdict.pin, verdict.gate, &verdict.reason))
        .collect();
    let requests = proposal
        .edits
        .first()
        .map(|edit| group::options(&edit.entry))
        .map(|options| {
            [&options.labels, &options.reviewers].map(|names| names.as_deref().unwrap_or_default())
        });
    Content {
        head,
        shown: fingerprint(&edits, DIGITS),
        gates: fingerprint(&verdicts, DIGITS),
        has_all_verdicts: proposal.edits.iter().all(|edit| !edit.kept),
        requested: requests
            .filter(|lists| lists.iter().any(|names| !names.is_empty()))
            .map(|r| fingerprint(&r, DIGITS)),
        knows_more: false,
    }
}

/// The proposal's images, each compared with the one that it replaces.
pub async fn images<'a>(proposal: &'a Proposal<'_>, fact_cache: &mut FactCache) -> Vec<Image<'a>> {
    let mut images = Image::all(proposal.entries());
    let (pinned, first): (Vec<_>, Vec<_>) = images
        .iter_mut()
        .partition(|image| image.old_digest.is_some());
    let read: Vec<&mut Image> = pinned
        .into_iter()
        .chain(first.into_iter().take(MOST_FIRST_PINS_READ))
        .collect();
    let comparisons = answering::all(&read, fact_cache, |image, facts| {
        comparison::compare(image.name, image.old_digest, &image.to.digest, facts)
    });
    let comparisons = comparisons.await;
    for (image, comparison) in read.into_iter().zip(comparisons) {
        image.comparison = Some(comparison);
    }
    images
}

/// How many of them the registry may describe better another time.
pub fn unread(images: &[Image]) -> usize {
    images
        .iter()
        .filter(|image| {
            image
                .comparison
                .as_ref()
                .is_some_and(|comparison| comparison.may_improve)
        })
        .count()
}

/// Writes the text and the record of these edits, leaving room within `limit` for a notice.
pub fn describe(
    body: &mut Body,
    proposal: &Proposal,
    content: &Content,
    images: &[Image],
    limit: usize,
) {
    if body.tail.len() > limit / 4 {
        body.tail.clear();
    }
    let room = limit.saturating_sub(NOTICE_ROOM + RECORD_ROOM + body.tail.len());
    let pins = proposal
        .edits
        .iter()
        .filter_map(|edit| Some((edit.entry.decision.update()?, edit.hash.to_string())));
    body.record.set_pins(
        &pins.collect::<Vec<_>>(),
        room.saturating_sub(LEAST_TEXT_ROOM),
    );
    (body.record.shown, body.record.gates) = (content.shown.clone(), content.gates.clone());
    body.record.unread = unread(images);
    body.text = pull::describe(images, room.saturating_sub(body.marker().len()));
}
