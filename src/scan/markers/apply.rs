//! Applies markers to the findings on their lines, and makes findings for lines that have none.

use super::comment::{Comment, Part};
use super::flux::FluxFields;
use super::placement::{FindingIndex, stray_finding};
use super::{Marker, Pause, line};
use crate::config::Format;
use crate::scan::finding::Finding;
use crate::scan::source::Source;

/// Applies every marker of a file. The `index` is that of `findings`.
pub fn all(
    source: &Source,
    comments: &[Comment],
    index: FindingIndex,
    findings: &mut Vec<Finding>,
) {
    let mut applier = Applier {
        path: source.path,
        index,
        flux_fields: FluxFields::new(source, comments),
        findings,
    };
    let mut digests = Vec::new();
    for comment in comments {
        match comment.part {
            Part::Whole | Part::Tag => applier.mark_value(comment),
            Part::Name => applier.mark_name(comment),
            Part::Digest => digests.push(comment),
        }
    }

    // A `:digest` field joins the finding of a `:tag` field, so it waits until all tags are known.
    // Those in one map with their tag choose first, and the others take the nearest that is left.
    let mut lone_digests = Vec::new();
    for comment in digests {
        match applier.take_tag_in_same_map(comment) {
            Some(position) => applier.bind_digest(comment, position),
            None => lone_digests.push(comment),
        }
    }
    for comment in lone_digests {
        applier.bind_to_nearest_tag(comment);
    }
}

/// The state that the markers of one file share. Findings are named by their position in
/// `findings`.
struct Applier<'a, 'd> {
    path: &'d str,
    index: FindingIndex,
    flux_fields: FluxFields<'d>,
    findings: &'a mut Vec<Finding>,
}

impl Applier<'_, '_> {
    /// Applies a marker that stands beside a whole reference or a tag.
    fn mark_value(&mut self, comment: &Comment) {
        let positions = self.index.on_line(comment);
        let is_understood = positions
            .iter()
            .any(|position| !self.gives_way(*position, comment));
        if is_understood {
            for position in positions {
                self.mark_finding(comment, position);
            }
        } else if let Some(position) = self.create_finding(comment, positions.first().copied()) {
            self.mark_finding(comment, position);
        }
    }

    /// A chart's version gives way to a marker that tracks it as the tag of an image.
    fn gives_way(&self, position: usize, comment: &Comment) -> bool {
        let names_image = comment.marker.flux.is_some() || comment.marker.image.is_some();
        let finding = self.findings.get(position);
        finding.is_some_and(|finding| {
            finding.is_guess || (finding.format == Format::Chart && names_image)
        })
    }

    fn mark_finding(&mut self, comment: &Comment, position: usize) {
        let Some(finding) = self.findings.get_mut(position) else {
            return;
        };
        attach_marker(comment, finding);

        let is_whole = finding.place.is_whole();
        let is_for_bare_tag = comment.marker.image.is_some() || comment.part == Part::Tag;
        if is_whole && is_for_bare_tag {
            finding.skip(
                "its marker is for a bare tag, but this is a whole reference; mark it as one",
            );
        } else if is_whole && comment.code_span().contains(&finding.offset) {
            finding.count_anchor_as_use();
        } else if comment.part == Part::Tag {
            self.flux_fields.note_tag(comment, position);
        }
    }

    /// Makes the finding for a line that no format has understood, in place of any `guess` at it.
    /// Returns the position of the finding that takes the marker, or `None` if none does.
    fn create_finding(&mut self, comment: &Comment, guess: Option<usize>) -> Option<usize> {
        let mut finding = self.read_marked_value(comment);
        let has_no_value = finding.place.is_closed() && finding.offset == comment.line_start;
        if has_no_value {
            if guess.is_none() {
                self.report_line_without_value(comment, finding);
            }
            return guess;
        }
        let Some(position) = guess else {
            self.findings.push(finding);
            return Some(self.findings.len() - 1);
        };
        let replaced = self.findings.get_mut(position)?;
        finding.workload = replaced.workload.take();
        *replaced = finding;
        Some(position)
    }

    fn read_marked_value(&self, comment: &Comment) -> Finding {
        if let Some(name) = &comment.marker.image {
            let tag = line::bare_tag(self.path, comment, Some(name));
            Finding::split(Format::Marker, tag.offset, tag.split)
        } else if comment.marker.flux.is_some() {
            self.flux_fields.read_marked_value(comment)
        } else {
            line::whole_reference(comment)
        }
    }

    fn report_line_without_value(&mut self, comment: &Comment, mut finding: Finding) {
        if let Some(mistake) = &comment.mistake {
            self.findings.push(stray_finding(comment, mistake));
            return;
        }
        // The finding gets an empty marker. With the comment's own it could be reported as ignored,
        // while the image that was meant is not.
        finding.marker = Some(Marker::default());
        self.findings.push(finding);
    }

    /// Applies Flux's `:name` marker. A name is never rewritten, so the marker makes no finding.
    /// What else the comment says still counts.
    fn mark_name(&mut self, comment: &Comment) {
        const REASON: &str =
            "its Flux marker says that this is a name alone, whose tag is written elsewhere";
        for position in self.index.on_line(comment) {
            let Some(finding) = self.findings.get_mut(position) else {
                continue;
            };
            if finding.place.is_whole() {
                finding.skip(REASON);
            }
            if comment.restricts_updates() {
                attach_marker(comment, finding);
            }
        }
    }

    /// The finding of the tag that is in one map with this `:digest` field. Either the tag has a
    /// `:tag` marker, or a format has read the two as one image.
    fn take_tag_in_same_map(&mut self, digest: &Comment) -> Option<usize> {
        if let Some(position) = self.flux_fields.take_tag_in_same_map(digest) {
            return Some(position);
        }
        let positions = self.index.on_line(digest);
        positions.into_iter().find(|position| {
            let finding = self.findings.get(*position);
            finding.is_some_and(|finding| !finding.is_guess && !finding.place.is_whole())
        })
    }

    fn bind_to_nearest_tag(&mut self, digest: &Comment) {
        const REASON: &str =
            "a digest with no tag has nothing to follow; mark a `:tag` field of the same policy";
        match self.flux_fields.take_nearest_tag(digest) {
            Some(position) => self.bind_digest(digest, position),
            None => self.findings.push(stray_finding(digest, REASON)),
        }
    }

    fn bind_digest(&mut self, digest: &Comment, tag_position: usize) {
        if let Some(finding) = self.findings.get_mut(tag_position) {
            attach_marker(digest, finding);
            self.flux_fields.bind_digest(digest, finding);
        }
    }
}

/// Adds what the comment says to the finding's marker. The finding is skipped if its markers
/// disagree, or if this one is not understood.
fn attach_marker(comment: &Comment, finding: &mut Finding) {
    let added = &comment.marker;
    let marker = finding.marker.get_or_insert_default();
    marker.ignore |= added.ignore;
    marker.track |= added.track;
    marker.pause = Pause::longer(marker.pause.take(), added.pause.clone());
    marker.policies.extend_from_slice(&added.policies);
    if marker.mistake.is_none() {
        marker.mistake.clone_from(&comment.mistake);
    }

    let added_flux = match comment.part {
        Part::Name => None,
        Part::Whole | Part::Tag | Part::Digest => added.flux.as_deref(),
    };
    let markers_agree = merge_name(&mut marker.flux, added_flux)
        && merge_name(&mut marker.image, added.image.as_deref());
    if !markers_agree {
        finding.skip("its markers name different policies or images; make them agree");
    }
    if let Some(mistake) = &comment.mistake {
        finding.skip(mistake);
    }
}

/// Sets `known` to `added` if it is not set yet. Returns false if the two are different names.
fn merge_name(known: &mut Option<String>, added: Option<&str>) -> bool {
    let Some(added) = added else {
        return true;
    };
    let known = known.get_or_insert_with(|| added.into());
    known == added
}
