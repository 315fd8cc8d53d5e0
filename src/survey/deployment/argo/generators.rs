//! Runs an ApplicationSet's generators, as far as the tree tells what they give.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::template::{Budget, Filler, Style};
use crate::survey::Tree;
use crate::survey::deployment::definitions::{STAND_IN, texts};
use crate::survey::deployment::{in_tree, merge_values};
use crate::text::{count_values, items, text_of};

pub const MAX_APPLICATIONS: usize = 1000;

/// Argo CD lets a matrix or a merge hold another, but no third.
const MAX_DEPTH: usize = 2;

/// One step on the way from a set's generators to one of their items.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Choice {
    /// A position in a list of generators, of elements, or of the entries in a file.
    Index(usize),
    Folder(Arc<str>),
    File(Arc<str>),
}

impl Choice {
    pub fn file(&self) -> Option<Arc<str>> {
        match self {
            Self::File(path) => Some(Arc::clone(path)),
            Self::Index(_) | Self::Folder(_) => None,
        }
    }
}

/// The parameters of one Application.
#[derive(Debug, Clone)]
pub struct Item {
    /// A map. In the plain style it is flat, with keys such as `path.basename`.
    pub parameters: Value,
    /// True if it has further parameters, which the tree does not tell.
    pub is_open: bool,
    pub choices: Vec<Choice>,
}

impl Item {
    /// Stands for all the items of a generator that asks something outside the tree.
    pub fn open() -> Self {
        Self {
            parameters: json!({}),
            is_open: true,
            choices: Vec::new(),
        }
    }

    /// The item that has the parameters of both. Those of `self` win.
    fn over(&self, weaker: &Self, choices: Vec<Choice>) -> Self {
        let mut parameters = weaker.parameters.clone();
        merge_values(&mut parameters, &self.parameters);
        Self {
            parameters,
            is_open: self.is_open || weaker.is_open,
            choices,
        }
    }
}

pub struct Generators<'a> {
    pub tree: &'a dyn Tree,
    pub style: Style,
    pub budget: &'a Budget,
    /// If set, git generators see only the folders and files of these choices.
    pub only: Option<&'a [Choice]>,
}

impl Generators<'_> {
    pub fn items_of_set(&self, set: &Value) -> Vec<Item> {
        let mut all = Vec::new();
        for (index, generator) in items(&set["spec"]["generators"]).iter().enumerate() {
            for mut item in self.items(generator, 0) {
                item.choices.insert(0, Choice::Index(index));
                all.push(item);
            }
        }
        all
    }

    /// Adds an item to a list, and returns false once the set has grown too large.
    pub fn push(&self, all: &mut Vec<Item>, item: Item) -> bool {
        if self.budget.spend(count_values(&item.parameters)) {
            all.push(item);
        }
        all.len() <= MAX_APPLICATIONS && !self.budget.is_spent()
    }

    /// An item with these parameters, and with the `values` of its generator's settings.
    pub fn item(&self, parameters: Value, settings: &Value, choices: Vec<Choice>) -> Item {
        let mut item = Item {
            parameters: self.in_style(parameters),
            is_open: false,
            choices,
        };
        self.add_values(&mut item, settings);
        item
    }

    /// The one item that stands for those of a generator with these settings.
    pub fn open_item(&self, settings: &Value) -> Item {
        let mut item = Item::open();
        self.add_values(&mut item, settings);
        item
    }

    fn add_values(&self, item: &mut Item, settings: &Value) {
        if settings["values"].is_object() {
            let values = self.filler(item).fill_value(&settings["values"]);
            let values = self.in_style(json!({ "values": values }));
            merge_values(&mut item.parameters, &values);
        }
    }

    fn items(&self, generator: &Value, depth: usize) -> Vec<Item> {
        let mut entries = generator.as_object().into_iter().flatten();
        let Some((kind, settings)) = entries.find(|(key, _)| *key != "selector") else {
            return Vec::new();
        };
        let mut all = match kind.as_str() {
            _ if self.budget.is_spent() => Vec::new(),
            "list" => self.list(settings),
            "git" => self.git(settings),
            "matrix" if depth < MAX_DEPTH => self.matrix(settings, depth + 1),
            "merge" if depth < MAX_DEPTH => self.merge(settings, depth + 1),
            "clusters" if self.style == Style::Go => vec![self.cluster(settings)],
            _ => vec![self.open_item(settings)],
        };
        // A list that has been cut short must not pass for a whole one once it is filtered.
        if all.len() > MAX_APPLICATIONS && depth > 0 {
            self.budget.spend_all();
        }
        if all.len() <= MAX_APPLICATIONS {
            all.retain(|item| self.may_be_selected(item, &generator["selector"]));
        }
        all
    }

    fn list(&self, settings: &Value) -> Vec<Item> {
        let yaml = settings["elementsYaml"].as_str().unwrap_or_default();
        let parsed = in_tree::values_in_text(&Arc::default(), yaml).unwrap_or_default();
        let from_yaml = parsed.first().map(items).unwrap_or_default();
        if from_yaml.is_empty() && yaml.contains(STAND_IN) {
            return vec![Item::open()];
        }
        let mut all = Vec::new();
        let elements = items(&settings["elements"]).iter().chain(from_yaml);
        for (index, element) in elements.enumerate() {
            let item = self.item(element.clone(), &Value::Null, vec![Choice::Index(index)]);
            if !self.push(&mut all, item) {
                break;
            }
        }
        all
    }

    /// A cluster's parameters have known names, so `default` still works for all other names.
    fn cluster(&self, settings: &Value) -> Item {
        let names = ["name", "nameNormalized", "server", "project", "metadata"];
        let parameters = names.into_iter().map(|name| (name, STAND_IN)).collect();
        self.item(parameters, settings, Vec::new())
    }

    /// Each item of the first generator with each of the second, which may use the first's.
    fn matrix(&self, settings: &Value, depth: usize) -> Vec<Item> {
        let mut all = Vec::new();
        for first in self.items(&settings["generators"][0], depth) {
            let generator = self.filler(&first).fill_value(&settings["generators"][1]);
            for second in self.items(&generator, depth) {
                let choices = [&first.choices[..], &second.choices].concat();
                if !self.push(&mut all, first.over(&second, choices)) {
                    return all;
                }
            }
        }
        all
    }

    /// The items of the first generator, each overridden by the later items with the same keys. If
    /// the tree does not tell whether two items match, there is an item for either case.
    fn merge(&self, settings: &Value, depth: usize) -> Vec<Item> {
        let keys = texts(&settings["mergeKeys"]);
        let mut all = self.items(&settings["generators"][0], depth);
        for (index, generator) in items(&settings["generators"]).iter().enumerate().skip(1) {
            let overrides = self.items(generator, depth);
            let mut merged = Vec::new();
            for base in all {
                let mut is_overridden = false;
                for other in &overrides {
                    let is_match = self.have_same_keys(&base, other, &keys);
                    if is_match != Some(false) {
                        is_overridden |= is_match == Some(true);
                        let step = [Choice::Index(index)];
                        let choices = [&base.choices[..], &step, &other.choices].concat();
                        self.push(&mut merged, other.over(&base, choices));
                    }
                }
                if !is_overridden {
                    self.push(&mut merged, base);
                }
                if merged.len() > MAX_APPLICATIONS || self.budget.is_spent() {
                    return merged;
                }
            }
            // Generators of clusters often override one value, which gives many equal items.
            let mut seen = HashSet::new();
            merged.retain(|item| seen.insert(item.parameters.to_string()));
            all = merged;
        }
        all
    }

    /// `None` if the tree does not tell.
    fn have_same_keys(&self, one: &Item, other: &Item, keys: &[String]) -> Option<bool> {
        if !self.budget.spend(keys.len()) {
            return Some(false);
        }
        for key in keys {
            if parameter(one, key)? != parameter(other, key)? {
                return Some(false);
            }
        }
        Some(true)
    }

    /// False only if a generator's label selector is sure to leave this item out.
    fn may_be_selected(&self, item: &Item, selector: &Value) -> bool {
        if !self.budget.spend(count_values(selector)) {
            return true;
        }
        let mut labels = selector["matchLabels"].as_object().into_iter().flatten();
        let has_labels = labels.all(|(key, wanted)| {
            parameter(item, key).is_none_or(|found| text_of(found) == text_of(wanted))
        });
        let meets = |expression: &Value| {
            let key = expression["key"].as_str().unwrap_or_default();
            let Some(found) = parameter(item, key) else {
                return true;
            };
            let is_listed =
                texts(&expression["values"]).contains(&text_of(found).unwrap_or_default());
            match expression["operator"].as_str() {
                Some("In") => is_listed,
                Some("NotIn") => !is_listed,
                Some("Exists") => !found.is_null(),
                Some("DoesNotExist") => found.is_null(),
                _ => true,
            }
        };
        has_labels && items(&selector["matchExpressions"]).iter().all(meets)
    }

    fn filler<'f>(&'f self, item: &'f Item) -> Filler<'f> {
        Filler::new(self.style, &item.parameters, item.is_open, self.budget)
    }

    /// The parameters as the set's style of template takes them.
    fn in_style(&self, parameters: Value) -> Value {
        if !parameters.is_object() {
            return json!({});
        }
        if self.style == Style::Go {
            return parameters;
        }
        let mut flat = Map::new();
        self.flatten("", parameters, &mut flat);
        flat.into()
    }

    fn flatten(&self, name: &str, value: Value, flat: &mut Map<String, Value>) {
        if !self.budget.spend(name.len() / 32) {
            return;
        }
        let inner_name = |key: &str| match name {
            "" => key.to_owned(),
            _ => format!("{name}.{key}"),
        };
        match value {
            Value::Object(entries) => {
                for (key, inner) in entries {
                    self.flatten(&inner_name(&key), inner, flat);
                }
            }
            Value::Array(list) => {
                for (index, inner) in list.into_iter().enumerate() {
                    self.flatten(&inner_name(&index.to_string()), inner, flat);
                }
            }
            scalar => {
                flat.insert(name.into(), scalar);
            }
        }
    }
}

/// The parameter with this dotted name. It is null if there is none, and `None` if that is unknown.
fn parameter<'i>(item: &'i Item, name: &str) -> Option<&'i Value> {
    let mut value = &item.parameters[name];
    if value.is_null() {
        value = &item.parameters;
        for key in name.split('.') {
            if *value != STAND_IN {
                value = &value[key];
            }
        }
    }
    let is_stand_in = value.as_str().is_some_and(|text| text.contains(STAND_IN));
    let is_unknown = is_stand_in || (value.is_null() && item.is_open);
    (!is_unknown).then_some(value)
}
