//! Works out which lines go when pins are removed.

use std::collections::BTreeSet;

use super::file::{LineEdit, PinFile};
use super::line::Meaning;
use crate::text::Splice;

/// What a removal means for one entry of the outline.
#[derive(Clone, Copy, Default)]
struct Fate {
    is_holder: bool,
    /// True if the entry is one of the pins, or a holder with nothing else under it.
    is_empty: bool,
    /// True if the entry is one of the pins, or stands above one.
    has_pin: bool,
    empty_children: usize,
}

impl PinFile<'_> {
    /// The changes that remove the pins on these lines, and the holders that this leaves empty.
    pub fn removal(&self, pin_lines: &BTreeSet<usize>) -> LineEdit {
        let fates = self.fates(pin_lines);
        let mut goes = vec![false; fates.len()];
        for (position, (entry, fate)) in self.outline.entries.iter().zip(&fates).enumerate() {
            // A holder that was empty before goes only with the holder above it.
            let parent_goes = entry.surroundings.parent.is_some_and(|parent| goes[parent]);
            goes[position] = fate.is_empty && (fate.has_pin || parent_goes);
        }
        let lines = self.marked_lines_where(|entry| goes[entry]);
        LineEdit {
            splices: self.splices_that_delete(&lines),
            lines,
        }
    }

    /// The lines of all pins, and of the holders under which nothing is a person's.
    pub(super) fn lines_of_tagpin_alone(&self) -> BTreeSet<usize> {
        let fates = self.fates(&self.marked.keys().copied().collect());
        self.marked_lines_where(|entry| fates[entry].is_empty)
    }

    fn marked_lines_where(&self, has_entry: impl Fn(usize) -> bool) -> BTreeSet<usize> {
        let marked = self.marked.iter();
        let chosen = marked.filter(|(_, marked)| marked.entry.is_some_and(&has_entry));
        chosen.map(|(line, _)| *line).collect()
    }

    /// The fate of each entry of the outline, if the pins on these lines go.
    fn fates(&self, pin_lines: &BTreeSet<usize>) -> Vec<Fate> {
        let mut fates = vec![Fate::default(); self.outline.entries.len()];
        for (line, marked) in &self.marked {
            let Some(entry) = marked.entry else {
                continue;
            };
            match marked.meaning {
                Meaning::Pin(_) if pin_lines.contains(line) => {
                    fates[entry].is_empty = true;
                    fates[entry].has_pin = true;
                }
                Meaning::Holder { .. } => {
                    // A holder that starts an item is both that item and its first key.
                    fates[entry].is_holder = true;
                    if let Some(key) = self.outline.entry_on(*line, false) {
                        fates[key].is_holder = true;
                    }
                }
                Meaning::Pin(_) | Meaning::Edited => {}
            }
        }
        for (position, entry) in self.outline.entries.iter().enumerate().rev() {
            let fate = &mut fates[position];
            let holds_nothing = entry.is_only_children && fate.empty_children == entry.child_count;
            fate.is_empty |= fate.is_holder && holds_nothing;
            let fate = *fate;
            if let Some(parent) = entry.surroundings.parent {
                fates[parent].empty_children += usize::from(fate.is_empty);
                fates[parent].has_pin |= fate.has_pin;
            }
        }
        fates
    }

    fn splices_that_delete(&self, lines: &BTreeSet<usize>) -> Vec<Splice> {
        let mut splices: Vec<Splice> = Vec::new();
        for &line in lines {
            let span = self.lines.start(line)..self.lines.start(line + 1);
            match splices.last_mut() {
                Some(last) if last.span.end == span.start => last.span.end = span.end,
                _ => splices.push(Splice {
                    span,
                    text: String::new(),
                }),
            }
        }
        // A file that has no final line end is left with none.
        let loses_open_line = lines
            .last()
            .is_some_and(|last| self.lines.line_end(*last).is_empty());
        if loses_open_line
            && let Some(last) = splices.last_mut()
            && let Some(line_above) = self.lines.position_of(last.span.start).checked_sub(1)
        {
            last.span.start = self.lines.end(line_above);
        }
        splices
    }
}
