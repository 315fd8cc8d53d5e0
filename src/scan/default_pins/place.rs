//! Finds where in a file a new pin goes, and which holders are missing above it.

use super::file::PinFile;
use super::indentation::{self, Widths, has_code, indent_of, is_blank, is_comment};
use super::line::Meaning;
use super::refusal::{Obstruction, RefusalCause, shown};
use super::{NewPin, PinHome, spelling};
use crate::text::yaml::{Document, Node, Step};

/// The step to an item that is added at the end of its list.
const NEW_ITEM: Step = Step::Index(usize::MAX);

/// Where the lines for one pin go.
pub struct Place {
    /// The position of the line before which they go. It may be one past the last.
    pub next_line: usize,
    /// The indent of the first new line.
    pub indent: usize,
    /// How many steps of the route are in the file already.
    pub depth: usize,
    /// The other steps. The last is the pin itself.
    pub missing: Vec<Step>,
}

/// The search for one pin's place.
pub struct Search<'a> {
    pub file: &'a PinFile<'a>,
    pub widths: Widths,
    pub pin: &'a NewPin,
    /// The `name` of the pin's item, if it is one and that is known.
    pub item_name: Option<String>,
    /// True if a key that one of tagpin's pins has counts as free.
    pub ignores_pins: bool,
}

/// A node that the search has reached.
#[derive(Clone, Copy)]
struct Stop<'d> {
    /// `None` for a root or an item.
    key: Option<Node<'d>>,
    node: Node<'d>,
    depth: usize,
}

impl Stop<'_> {
    fn refuse<T>(self, cause: RefusalCause) -> Result<T, Obstruction> {
        Err(cause.at(self.key.unwrap_or(self.node).own_offset()))
    }
}

/// Where the first new line goes, before the missing steps are known.
struct Gap {
    next_line: usize,
    indent: usize,
    depth: usize,
}

impl Search<'_> {
    pub fn place(&self, documents: &[Document]) -> Result<Place, Obstruction> {
        let mut route = self.route(documents).map_err(|cause| cause.at(0))?;
        let owner = self.pin.home.owner();
        let root = documents.get(owner.document).map(Document::root);
        let gap = match root {
            Some(node) if !node.is_unwritten() => {
                let key = None;
                self.descend(
                    Stop {
                        key,
                        node,
                        depth: 0,
                    },
                    &route,
                )?
            }
            _ if owner.steps.is_empty() && owner.document == documents.len().max(1) - 1 => {
                self.gap_in_empty_file()
            }
            _ => return Err(RefusalCause::HomeMissing.at(0)),
        };
        if gap.depth < owner.steps.len() {
            return Err(RefusalCause::HomeMissing.at(0));
        }
        Ok(Place {
            next_line: gap.next_line,
            indent: gap.indent,
            depth: gap.depth,
            missing: route.split_off(gap.depth),
        })
    }

    /// The steps from the top of the document to the pin.
    fn route(&self, documents: &[Document]) -> Result<Vec<Step>, RefusalCause> {
        let home = self.pin.home.address();
        let mut route = home.steps.clone();
        match &self.pin.home {
            PinHome::Images(_) => route.push(NEW_ITEM),
            PinHome::PostRenderer(_) => {
                let own_item = home
                    .find(documents)
                    .and_then(|list| self.own_last_item(list));
                route.push(own_item.map_or(NEW_ITEM, Step::Index));
                route.extend(["kustomize", "images"].map(|key| Step::Key(key.into())));
                route.push(NEW_ITEM);
            }
            PinHome::Parameters { .. } | PinHome::Values { .. } => {
                let spot = self.pin.spot.as_ref().ok_or(RefusalCause::NoKeys)?;
                spelling::check_spot(spot)?;
                if matches!(self.pin.home, PinHome::Values { .. }) {
                    route.extend(spot.keys.iter().cloned().map(Step::Key));
                } else {
                    route.push(NEW_ITEM);
                }
            }
        }
        Ok(route)
    }

    /// The position of a list's last item, if tagpin has added that.
    fn own_last_item(&self, list: Node) -> Option<usize> {
        let (index, item) = list.items().enumerate().last()?;
        let meaning = self.file.meaning_at(item.item_offset()?)?;
        matches!(meaning, Meaning::Holder { starts_item: true }).then_some(index)
    }

    fn descend(&self, stop: Stop, route: &[Step]) -> Result<Gap, Obstruction> {
        let node = stop.node;
        let Some(step) = route.get(stop.depth) else {
            return stop.refuse(RefusalCause::NoKeys);
        };
        if node.is_alias() || node.sharing().is_some() {
            return stop.refuse(RefusalCause::Shared);
        }
        if node.is_computed() {
            return stop.refuse(RefusalCause::Unparsable);
        }
        if node.is_flow() {
            return stop.refuse(RefusalCause::Flow);
        }
        if node.is_unwritten() {
            return self.gap_below_key(stop, matches!(step, Step::Index(_)));
        }
        match step {
            Step::Key(name) if node.is_map() => self.descend_in_map(stop, name, route),
            Step::Key(_) if self.is_string_of_values(stop) => self.descend_in_string(stop, route),
            Step::Key(_) => stop.refuse(RefusalCause::NotA("map")),
            Step::Index(index) if node.is_list() => self.descend_in_list(stop, *index, route),
            Step::Index(_) => stop.refuse(RefusalCause::NotA("list")),
        }
    }

    fn is_string_of_values(&self, stop: Stop) -> bool {
        matches!(self.pin.home, PinHome::Values { .. })
            && stop.key.is_some()
            && stop.node.text_at(&[]).is_some()
            && stop.depth == self.pin.home.address().steps.len()
    }

    fn descend_in_map(&self, map: Stop, name: &str, route: &[Step]) -> Result<Gap, Obstruction> {
        let Some((key, node)) = map.node.entry(name) else {
            return self.gap_after_map(map);
        };
        let inner = Stop {
            key: Some(key),
            node,
            depth: map.depth + 1,
        };
        if inner.depth == route.len() {
            self.check_is_free(key, name)?;
            return self.gap_after_map(map);
        }
        let is_merged = !map.node.pairs().any(|(own, _)| own.id() == key.id());
        if is_merged {
            return map.refuse(RefusalCause::Shared);
        }
        self.descend(inner, route)
    }

    fn descend_in_list(
        &self,
        list: Stop,
        index: usize,
        route: &[Step],
    ) -> Result<Gap, Obstruction> {
        let depth = list.depth + 1;
        if let Some(node) = list.node.item(index) {
            return self.descend(
                Stop {
                    key: None,
                    node,
                    depth,
                },
                route,
            );
        }
        if depth == route.len()
            && let Some(name) = &self.item_name
        {
            let has_name = |item: &Node| item.text_at(&["name"]) == Some(name);
            for item in list.node.items().filter(has_name) {
                self.check_is_free(item, name)?;
            }
        }
        self.gap_after_list(list)
    }

    fn descend_in_string(&self, string: Stop, route: &[Step]) -> Result<Gap, Obstruction> {
        if !string.node.is_literal_string() {
            return string.refuse(RefusalCause::StringStyle);
        }
        let documents = string.node.embedded_documents();
        let root = match documents.as_deref() {
            Some([]) => None,
            Some([document]) => Some(document.root()),
            _ => return string.refuse(RefusalCause::Unparsable),
        };
        match root {
            Some(node) if !node.is_unwritten() => {
                let key = None;
                self.descend(
                    Stop {
                        key,
                        node,
                        ..string
                    },
                    route,
                )
            }
            _ => self.gap_in_empty_string(string),
        }
    }

    /// Checks that the key or item which has the pin's `name` already does not stand in its way.
    fn check_is_free(&self, holder_of_name: Node, name: &str) -> Result<(), Obstruction> {
        let offset = holder_of_name.own_offset();
        match self.file.meaning_at(offset) {
            Some(Meaning::Pin(_)) if self.ignores_pins => Ok(()),
            Some(Meaning::Pin(_)) => Err(RefusalCause::KeyOfPin(shown(name)).at(offset)),
            _ => Err(RefusalCause::KeyExists(shown(name)).at(offset)),
        }
    }

    fn gap_in_empty_file(&self) -> Gap {
        let lines = &self.file.lines;
        let last_written = (0..lines.count()).rfind(|line| !is_blank(lines.line(*line)));
        Gap {
            next_line: last_written.map_or(0, |line| line + 1),
            indent: 0,
            depth: 0,
        }
    }

    /// The gap in a `|` string that has no lines, or only comments.
    fn gap_in_empty_string(&self, string: Stop) -> Result<Gap, Obstruction> {
        let mut gap = self.gap_below_key(string, false)?;
        if !string.node.source().trim().is_empty() {
            let first_line = self.file.lines.position_of(string.node.offset());
            gap.indent = indent_of(self.file.lines.line(first_line));
        }
        Ok(gap)
    }

    /// The gap for the first key or item under a key that has none.
    fn gap_below_key(&self, stop: Stop, is_item: bool) -> Result<Gap, Obstruction> {
        let Some(key) = stop.key else {
            return stop.refuse(RefusalCause::Layout);
        };
        let column = self.column_of(key)?;
        let line = self.file.lines.position_of(key.own_offset());
        Ok(Gap {
            next_line: indentation::last_line_of_block(&self.file.lines, line, column) + 1,
            indent: column + self.widths.step(is_item),
            depth: stop.depth,
        })
    }

    fn gap_after_map(&self, map: Stop) -> Result<Gap, Obstruction> {
        let Some((last_key, _)) = map.node.pairs().last() else {
            return map.refuse(RefusalCause::Layout);
        };
        let column = self.column_of(last_key)?;
        let next_line = self
            .line_after_block(map.node, column)
            .or_else(|| self.line_above_key(last_key, column));
        match next_line {
            Some(next_line) => Ok(Gap {
                next_line,
                indent: column,
                depth: map.depth,
            }),
            None => map.refuse(RefusalCause::OpenString),
        }
    }

    fn gap_after_list(&self, list: Stop) -> Result<Gap, Obstruction> {
        let lines = &self.file.lines;
        let key_line = list.key.map(|key| lines.position_of(key.own_offset()));
        let below_key = key_line
            .into_iter()
            .flat_map(|line| line + 1..lines.count());
        let first_item = below_key
            .map(|line| lines.line(line))
            .find(|line| has_code(line));
        let Some(first_item) = first_item.filter(|line| indentation::starts_item(line)) else {
            return list.refuse(RefusalCause::Layout);
        };
        let column = indent_of(first_item);
        match self.line_after_block(list.node, column) {
            Some(next_line) => Ok(Gap {
                next_line,
                indent: column,
                depth: list.depth,
            }),
            None => list.refuse(RefusalCause::OpenString),
        }
    }

    /// The line that follows a map or a list. `None` if a line there would change its last value.
    fn line_after_block(&self, block: Node, column: usize) -> Option<usize> {
        let lines = &self.file.lines;
        let (value, offset) = last_value(block);
        if value.lacks_final_line_end() {
            return None;
        }
        let mut next_line =
            indentation::last_line_of_block(lines, lines.position_of(offset), column) + 1;
        if includes_blank_lines(value) {
            // Spaces at the very end of a file are no line that another could follow.
            while is_blank(lines.line(next_line)) && !lines.line_end(next_line).is_empty() {
                next_line += 1;
            }
        }
        Some(next_line)
    }

    /// The first of the comments directly above a key, or else the key's own line. `None` if the
    /// key starts an item.
    fn line_above_key(&self, key: Node, column: usize) -> Option<usize> {
        let lines = &self.file.lines;
        let key_line = lines.position_of(key.own_offset());
        if indent_of(lines.line(key_line)) != column {
            return None;
        }
        let is_own_comment = |position: &usize| {
            let line = lines.line(*position);
            is_comment(line) && indent_of(line) <= column
        };
        let first_comment = (0..key_line).rev().take_while(is_own_comment).last();
        Some(first_comment.unwrap_or(key_line))
    }

    /// The column of a key before which only the indent and the dashes of items stand.
    fn column_of(&self, key: Node) -> Result<usize, Obstruction> {
        let lines = &self.file.lines;
        let offset = key.own_offset();
        let line_start = lines.start(lines.position_of(offset));
        match lines.text.get(line_start..offset) {
            Some(before) if before.trim_matches([' ', '-']).is_empty() => Ok(before.len()),
            _ => Err(RefusalCause::Layout.at(offset)),
        }
    }
}

/// The last value within a block that is no block itself, and the last offset that is known to lie
/// within the block.
fn last_value(block: Node<'_>) -> (Node<'_>, usize) {
    let mut node = block;
    let mut offset = block.own_offset();
    while node.is_block_collection() {
        if let Some((key, value)) = node.pairs().last() {
            offset = key.own_offset();
            node = value;
        } else if let Some(item) = node.items().last() {
            node = item;
        } else {
            break;
        }
    }
    if node.is_alias() {
        offset = node.own_offset();
    } else if !node.source().is_empty() {
        offset = node.last_offset();
    }
    (node, offset)
}

/// Whether blank lines below a value are a part of it, as they are after `|+`.
fn includes_blank_lines(value: Node) -> bool {
    let text = value.text().unwrap_or_default();
    let content = text.trim_end_matches([' ', '\t', '\n']);
    let ending = &text[content.len()..];
    let own_line_ends = usize::from(!content.is_empty());
    let ends_in_spaces = ending.contains('\n') && !ending.ends_with('\n');
    value.is_block_string() && (ending.matches('\n').count() > own_line_ends || ends_in_spaces)
}
