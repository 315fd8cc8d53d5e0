//! Takes tagpin's own lines out of the text that a scan reads, and makes the findings for its pins.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::file::{Marked, PinFile};
use super::line::PinLine;
use super::{DefaultPin, Upkeep, WrittenPin, identity};
use crate::config::Format;
use crate::scan::finding::Finding;
use crate::scan::findings::Findings;
use crate::scan::site::WriteTarget;
use crate::scan::source::has_sops_signature;
use crate::scan::{Subject, UNPARSABLE};

const OUT_OF_REACH: &str = "this pin's key is written twice, or the YAML around it is in brackets, \
    folded or does not parse; correct that, or delete this line";

/// What a scan needs to know of the lines that tagpin has added. Its texts keep all offsets.
pub struct OwnLines<'a> {
    /// The text with an empty comment in place of each pin, and of each holder of pins alone. A
    /// comment is used because a line of spaces would become a part of a block string above it.
    pub text_for_formats: Cow<'a, str>,
    /// The text with spaces in place of tagpin's words, so that only a person's directives remain.
    pub text_for_markers: Cow<'a, str>,
    /// True if the file has marked lines, and SOPS has signed it.
    pub is_signed: bool,
    file: Option<PinFile<'a>>,
}

impl<'a> OwnLines<'a> {
    pub fn read(text: &'a str) -> Self {
        let mut own_lines = Self {
            text_for_formats: text.into(),
            text_for_markers: text.into(),
            is_signed: false,
            file: None,
        };
        let Some(file) = PinFile::if_marked(text) else {
            return own_lines;
        };
        for marked in file.marked.values() {
            for word in &marked.line.own_words {
                overwrite(own_lines.text_for_markers.to_mut(), word.clone(), "");
            }
        }
        for line in file.lines_of_tagpin_alone() {
            let content = file.lines.line(line).trim_start_matches(' ');
            let end = file.lines.end(line);
            overwrite(
                own_lines.text_for_formats.to_mut(),
                end - content.len()..end,
                "#",
            );
        }
        own_lines.is_signed = file.parsed.as_deref().is_ok_and(has_sops_signature);
        own_lines.file = Some(file);
        own_lines
    }

    /// Adds a finding for each pin.
    pub fn add_findings(&self, findings: &mut Findings) {
        let Some(file) = &self.file else {
            return;
        };
        let mut pins = BTreeMap::new();
        for (line, marked) in &file.marked {
            if let Some(pin) = marked.pin() {
                pins.insert(*line, finding_for(pin, marked, file));
            }
        }
        // A pin that the parse does not show cannot be hidden, so a format may have reported it.
        let is_on_pin =
            |finding: &Finding| pins.contains_key(&file.lines.position_of(finding.offset));
        findings.all.retain(|finding| !is_on_pin(finding));
        findings.all.extend(pins.into_values());
    }
}

fn finding_for(pin: &PinLine, marked: &Marked, file: &PinFile) -> Finding {
    let subject = Subject::Image(pin.image.clone());
    let mut finding = Finding::new(Format::Helm, pin.spans.digest.start, subject);
    let Some(entry) = marked.entry else {
        let parses = file.parsed.is_ok();
        finding.skip(if parses { OUT_OF_REACH } else { UNPARSABLE });
        return finding;
    };
    let address = file.outline.address(entry);
    let surroundings = &file.outline.entries[entry].surroundings;
    finding.workload.clone_from(&surroundings.workload);
    finding.key_path = Some(identity::of_written(pin, &address));
    finding.place = WriteTarget::Default(Arc::new(DefaultPin::Written(WrittenPin {
        chart_version: pin.chart_version.clone(),
        upkeep: Upkeep::Keep,
        address,
        spans: pin.spans.clone(),
    })));
    finding
}

/// Replaces a span with `start` and as many spaces as keep its length.
fn overwrite(text: &mut String, span: Range<usize>, start: &str) {
    let spaces = " ".repeat(span.len().saturating_sub(start.len()));
    text.replace_range(span, &format!("{start}{spaces}"));
}
