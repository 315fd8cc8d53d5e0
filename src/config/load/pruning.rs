//! Finds every mistake in a YAML tree, although serde stops at the first: the value at fault is
//! noted and removed from the tree, and the rest is deserialized again.

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use serde_yaml::Value;

use super::MAX_MISTAKES;
use super::reword::Reworded;
use crate::config::Mistake;
use crate::text::yaml::Step;

/// The mistakes found so far in one file, and the values that were removed because of them. It
/// remembers the removals so as not to report mistakes that only a removal has caused.
#[derive(Default)]
pub struct Pruning {
    /// The mistakes, with their routes as they are in the file.
    pub mistakes: Vec<Mistake>,
    /// The routes of the removed values, as they are in the file. When a misspelt key is removed,
    /// the key that it was meant to be is listed too.
    removed: Vec<Vec<Step>>,
}

impl Pruning {
    /// Deserializes `root`, without the values that serde refuses. `None` if the mistake is in the
    /// root itself, or if there are too many mistakes to go on.
    pub fn deserialize<T: DeserializeOwned>(&mut self, mut root: Value) -> Option<T> {
        while self.mistakes.len() < MAX_MISTAKES {
            let error = match serde_path_to_error::deserialize(root.clone()) {
                Ok(config) => return Some(config),
                Err(error) => error,
            };
            let route: Vec<Step> = error.path().iter().map_while(step_of).collect();
            self.add_refused_value(&route, Reworded::of(&error.inner().to_string()));
            if remove(&mut root, &route).is_none() {
                break;
            }
        }
        None
    }

    /// Notes serde's error about the value at `route`, which is about to be removed.
    fn add_refused_value(&mut self, route: &[Step], error: Reworded) {
        let route = self.route_in_file(route);
        // A required key that is missing because it was removed has been reported already.
        let is_caused_by_removal = match error.missing_key {
            Some(key) => self.was_removed(&route, Step::Key(key)),
            None => false,
        };
        if !is_caused_by_removal {
            self.mistakes.push(Mistake {
                route: route.clone(),
                message: error.message,
            });
        }
        if let Some(intended_key) = error.intended_key
            && let Some((_misspelt_key, parent)) = route.split_last()
        {
            self.removed.push(child(parent, Step::Key(intended_key)));
        }
        self.removed.push(route);
    }

    /// Notes a mistake that a section's rules found in the pruned config, unless it only follows
    /// from a key's having been removed.
    pub fn add_mistake_between_keys(&mut self, mut mistake: Mistake) {
        mistake.route = self.route_in_file(&mistake.route);
        let is_caused_by_removal = self
            .removed
            .iter()
            .any(|removed| follows_from_removal(&mistake, removed));
        if !is_caused_by_removal {
            self.mistakes.push(mistake);
        }
    }

    /// Translates a route in the pruned tree to the same value's route in the file. The two differ
    /// because removing an item from a list renumbers those after it.
    fn route_in_file(&self, route: &[Step]) -> Vec<Step> {
        let mut in_file = Vec::new();
        for step in route {
            let step = match step {
                Step::Index(index) => Step::Index(self.index_in_file(&in_file, *index)),
                Step::Key(_) => step.clone(),
            };
            in_file.push(step);
        }
        in_file
    }

    /// The position in the file of the item that is now at `index` in the list at route `list`.
    fn index_in_file(&self, list: &[Step], index: usize) -> usize {
        let mut kept = (0..).filter(|position| !self.was_removed(list, Step::Index(*position)));
        kept.nth(index).unwrap_or(index)
    }

    fn was_removed(&self, parent: &[Step], step: Step) -> bool {
        self.removed.contains(&child(parent, step))
    }
}

/// Whether the mistake is at or below the removed key, or is beside that key and mentions it.
fn follows_from_removal(mistake: &Mistake, removed: &[Step]) -> bool {
    let Some((Step::Key(key), parent)) = removed.split_last() else {
        return false;
    };
    if mistake.route.starts_with(removed) {
        return true;
    }
    mistake.route.starts_with(parent) && mistake.message.contains(key.as_str())
}

fn child(parent: &[Step], step: Step) -> Vec<Step> {
    let mut route = parent.to_vec();
    route.push(step);
    route
}

/// `None` for a segment of serde's path that is neither a key nor a list position.
fn step_of(segment: &Segment) -> Option<Step> {
    match segment {
        Segment::Seq { index } => Some(Step::Index(*index)),
        Segment::Map { key } => Some(Step::Key(key.clone())),
        Segment::Enum { .. } | Segment::Unknown => None,
    }
}

/// Takes the value at `route` out of the tree. `None` if there is none, or the route is empty.
fn remove(root: &mut Value, route: &[Step]) -> Option<Value> {
    let (last, to_parent) = route.split_last()?;
    let mut parent = root;
    for step in to_parent {
        parent = match step {
            Step::Key(key) => parent.get_mut(key)?,
            Step::Index(index) => parent.get_mut(index)?,
        };
    }
    match (parent, last) {
        (Value::Mapping(entries), Step::Key(key)) => entries.shift_remove(key),
        (Value::Sequence(items), Step::Index(index)) if *index < items.len() => {
            Some(items.remove(*index))
        }
        _ => None,
    }
}
