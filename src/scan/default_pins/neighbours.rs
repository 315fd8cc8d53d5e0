//! Keeps the edit of an ordinary site from disturbing the marked lines, which its scan did not see.

use std::cmp::Reverse;

use super::file::PinFile;
use super::line::{self, Meaning};
use super::refusal::shown;
use super::{Refusal, RefusalCause, comment};
use crate::scan::Site;
use crate::scan::site::WriteTarget;
use crate::scan::split::DigestTarget;
use crate::text::Splice;
use crate::text::yaml::Step;

impl PinFile<'_> {
    /// Checks that the edit of `site` inserts no key that one of tagpin's lines has already.
    /// `present` is that site in a scan of this file.
    pub fn check_inserted_key(&self, site: &Site, present: &Site) -> Result<(), Refusal> {
        let WriteTarget::Split(split) = &present.place else {
            return Ok(());
        };
        let (Some(DigestTarget::Key(key, _)), Some(opening)) =
            (&site.digest_target, &split.opening)
        else {
            return Ok(());
        };
        let sibling = self
            .outline
            .entry_on(self.lines.position_of(opening.at), false);
        let (Some(sibling), None) = (sibling, split.field(key)) else {
            return Ok(());
        };
        let mut inserted = self.outline.address(sibling);
        inserted.steps.pop();
        inserted.steps.push(Step::Key(key.to_string()));
        for marked in self.marked.values() {
            if marked
                .entry
                .is_some_and(|entry| self.outline.address(entry) == inserted)
            {
                let cause = RefusalCause::KeyOfPin(shown(key));
                return Err(self.refusal(&site.path, cause.at(marked.line.span.start)));
            }
        }
        Ok(())
    }

    /// The changes that take tagpin's marker off each line that a person has made theirs, and that
    /// `splices` would make agree with the marker again. It would pass for tagpin's own otherwise.
    pub fn unmarking(&self, splices: &[Splice]) -> Vec<Splice> {
        let mut descending: Vec<&Splice> = splices.iter().collect();
        descending.sort_by_key(|splice| Reverse(splice.span.start));
        let line_of = |splice: &Splice| self.lines.position_of(splice.span.start);

        let mut deleted = Vec::new();
        for on_line in descending.chunk_by(|one, next| line_of(one) == line_of(next)) {
            let Some(marked) = self.marked.get(&line_of(on_line[0])) else {
                continue;
            };
            let line = &marked.line;
            let is_edited = matches!(marked.meaning, Meaning::Edited);
            if !is_edited || !self.becomes_pin(line, on_line) {
                continue;
            }
            if line.has_other_words {
                deleted.extend(line.own_words.iter().cloned());
            } else {
                deleted.push(line.span.start + line.code.trim_end().len()..line.span.end);
            }
        }
        let delete = |span| Splice {
            span,
            text: String::new(),
        };
        deleted.into_iter().map(delete).collect()
    }

    /// Whether a line reads as a pin once its splices, which run from right to left, are made.
    fn becomes_pin(&self, line: &comment::MarkedLine, splices: &[&Splice]) -> bool {
        let mut text = self.lines.text[line.span.clone()].to_owned();
        for splice in splices {
            let span = splice.span.start - line.span.start..splice.span.end - line.span.start;
            if text.get(span.clone()).is_some() {
                text.replace_range(span, &splice.text);
            }
        }
        let edited_lines = comment::find_all(&text);
        let is_pin = |edited| matches!(line::read(edited, &text), Meaning::Pin(_));
        edited_lines.iter().any(is_pin)
    }
}
