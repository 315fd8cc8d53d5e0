//! Makes the changes that add pins to a file, with the holders that they share.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::file::{LineEdit, PinFile};
use super::gap::Gaps;
use super::indentation::Widths;
use super::place::{Place, Search};
use super::refusal::{Obstruction, shown};
use super::{NewPin, PinHome, Refusal, RefusalCause, spelling};
use crate::image::{Pin, Reference};
use crate::scan::paths;
use crate::scan::source::has_sops_signature;
use crate::text::yaml::{Document, Step, YAML_1_1_LINE_ENDS};
use crate::text::{Splice, decode_text};

const DASH: &str = "- ";

/// A pin that is to be added, with what it pins.
pub struct Addition<'a> {
    pub pin: &'a NewPin,
    pub image: &'a Reference,
    pub to: &'a Pin,
}

/// A line that is to be added, with those under it.
struct NewLine {
    /// The line's key, or the `name` of its item.
    name: String,
    starts_item: bool,
    /// The line without its indent and dash.
    text: String,
    children: Vec<NewLine>,
}

/// Whether a file can take this pin. A key that one of tagpin's own pins has counts as free, since
/// the same rewrite can remove that pin.
pub fn can_add(path: &str, bytes: &[u8], pin: &NewPin) -> Result<(), Refusal> {
    let text = decode_text(bytes);
    let file = PinFile::new(&text);
    let documents = file.editable_documents(path);
    let gaps = Gaps::new(&file.lines);
    let search = Search {
        file: &file,
        gaps,
        pin,
        item_name: parameter_name(pin),
        ignores_pins: true,
    };
    let place = search.place(documents?);
    place
        .map(drop)
        .map_err(|obstruction| file.refusal(path, obstruction))
}

fn parameter_name(pin: &NewPin) -> Option<String> {
    let spot = pin.spot.as_ref()?;
    matches!(pin.home, PinHome::Parameters { .. }).then(|| spelling::parameter_name(&spot.keys))
}

impl PinFile<'_> {
    /// The changes that add these pins. An addition that is given twice is made once.
    pub fn insertion(&self, path: &str, additions: &[Addition]) -> Result<LineEdit, Refusal> {
        let documents = self.editable_documents(path)?;
        let gaps = Gaps::new(&self.lines);
        // Where several blocks end on one line, the innermost gets its new lines first.
        let mut blocks: BTreeMap<_, Vec<NewLine>> = BTreeMap::new();
        for addition in additions {
            let refuse = |obstruction| self.refusal(path, obstruction);
            let item_name = match addition.pin.value_spot() {
                Some(_) => parameter_name(addition.pin),
                None => Some(spelling::selector_name(addition.image)),
            };
            let search = Search {
                file: self,
                gaps,
                pin: addition.pin,
                item_name,
                ignores_pins: false,
            };
            let place = search.place(documents).map_err(refuse)?;
            let block = blocks.entry((place.next_line, Reverse(place.depth), place.indent));
            let offset = self.lines.start(place.next_line.saturating_sub(1));
            add_lines(block.or_default(), &place, search.item_name, addition)
                .map_err(|cause| refuse(cause.at(offset)))?;
        }

        let mut edit = LineEdit {
            splices: Vec::new(),
            lines: BTreeSet::new(),
        };
        for ((next_line, _, indent), block) in blocks {
            let mut texts = Vec::new();
            write_lines(&block, indent, gaps.widths, &mut texts);
            let first = next_line + edit.lines.len();
            edit.lines.extend(first..first + texts.len());
            edit.splices.push(self.splice_before(next_line, &texts));
        }
        Ok(edit)
    }

    pub(super) fn refusal(&self, path: &str, obstruction: Obstruction) -> Refusal {
        Refusal {
            path: path.into(),
            line: self.line_number_at(obstruction.offset),
            cause: obstruction.cause,
        }
    }

    /// The file's documents, unless no line can be added anywhere in it.
    fn editable_documents(&self, path: &str) -> Result<&[Document<'_>], Refusal> {
        let refuse = |cause: RefusalCause, offset| Err(self.refusal(path, cause.at(offset)));
        if paths::has_any_extension(path, "json") {
            return refuse(RefusalCause::Json, 0);
        }
        if let Some(offset) = self.lines.text.find(YAML_1_1_LINE_ENDS) {
            return refuse(RefusalCause::OddLineEnd, offset);
        }
        match &self.parsed {
            Ok(documents) if has_sops_signature(documents) => refuse(RefusalCause::Signed, 0),
            Ok(documents) => Ok(documents),
            Err(error) => {
                let line = error.line.saturating_sub(1) as usize;
                refuse(RefusalCause::Unparsable, self.lines.start(line))
            }
        }
    }

    /// The change that puts `texts` before a line, with the line end that is used there.
    fn splice_before(&self, next_line: usize, texts: &[String]) -> Splice {
        let line_above = next_line.saturating_sub(1);
        let nearby = [line_above, line_above.saturating_sub(1)];
        let mut line_ends = nearby.into_iter().map(|line| self.lines.line_end(line));
        let line_end = line_ends.find(|end| !end.is_empty()).unwrap_or("\n");
        let joined = texts.join(line_end);
        // A file that has no final line end gets none.
        let text = if next_line > 0 && self.lines.line_end(line_above).is_empty() {
            format!("{line_end}{joined}")
        } else {
            format!("{joined}{line_end}")
        };
        let offset = self.lines.start(next_line);
        Splice {
            span: offset..offset,
            text,
        }
    }
}

/// Adds a pin's line to `block`, under the holders that it needs.
fn add_lines(
    mut block: &mut Vec<NewLine>,
    place: &Place,
    item_name: Option<String>,
    addition: &Addition,
) -> Result<(), RefusalCause> {
    let (last, holders) = place.missing.split_last().ok_or(RefusalCause::NoKeys)?;
    let mut starts_item = false;
    for step in holders {
        let Step::Key(key) = step else {
            starts_item = true;
            continue;
        };
        let position = add_once(block, key, starts_item, spelling::holder(key))?;
        block = &mut block[position].children;
        starts_item = false;
    }
    let text = spelling::pin(addition.pin, addition.image, addition.to)?;
    match last {
        Step::Key(key) => add_once(block, key, false, text)?,
        Step::Index(_) => add_once(block, &item_name.unwrap_or_default(), true, text)?,
    };
    Ok(())
}

/// Adds a line unless `block` has it already, and returns its position.
fn add_once(
    block: &mut Vec<NewLine>,
    name: &str,
    starts_item: bool,
    text: String,
) -> Result<usize, RefusalCause> {
    match block.iter().position(|line| line.name == name) {
        Some(position) if block[position].text == text => Ok(position),
        Some(_) => Err(RefusalCause::Contested(shown(name))),
        None => {
            block.push(NewLine {
                name: name.into(),
                starts_item,
                text,
                children: Vec::new(),
            });
            Ok(block.len() - 1)
        }
    }
}

fn write_lines(block: &[NewLine], indent: usize, widths: Widths, texts: &mut Vec<String>) {
    for line in block {
        let dash = if line.starts_item { DASH } else { "" };
        texts.push(format!("{}{dash}{}", " ".repeat(indent), line.text));
        if let Some(child) = line.children.first() {
            let child_indent = indent + dash.len() + widths.step(child.starts_item);
            write_lines(&line.children, child_indent, widths, texts);
        }
    }
}
