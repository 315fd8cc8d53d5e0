//! Finds where in a file a new pin goes, and which holders are missing above it.

use super::file::PinFile;
use super::gap::{Gap, Gaps, Stop};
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
    pub gaps: Gaps<'a>,
    pub pin: &'a NewPin,
    /// The `name` of the pin's item, if it is one and that is known.
    pub item_name: Option<String>,
    /// True if a key that one of tagpin's pins has counts as free.
    pub ignores_pins: bool,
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
                self.gaps.in_empty_file()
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
            return self.gaps.below_key(stop, matches!(step, Step::Index(_)));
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
            return self.gaps.after_map(map);
        };
        let inner = Stop {
            key: Some(key),
            node,
            depth: map.depth + 1,
        };
        if inner.depth == route.len() {
            self.check_is_free(key, name)?;
            return self.gaps.after_map(map);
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
        self.gaps.after_list(list)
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
            _ => self.gaps.in_empty_string(string),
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
}
