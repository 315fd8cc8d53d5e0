//! What changed in how an image runs: its user, command, ports, environment and so on.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Map, Value};

/// The `config` object of an image's config.
type RuntimeConfig = Map<String, Value>;

/// The differences between the run-time settings of two images.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Runtime {
    pub changes: Vec<Change>,
    /// True if the old image ran as another user, and the new one runs as root.
    pub becomes_root: bool,
}

/// The change of one run-time setting.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Change {
    /// A setting with one value. `None` means that it is not set.
    Value {
        setting: &'static str,
        old: Option<String>,
        new: Option<String>,
    },
    /// A collection. Only the names are given, because an environment's values may be secrets.
    Names {
        setting: &'static str,
        added: Vec<String>,
        removed: Vec<String>,
        changed: Vec<String>,
    },
}

/// The settings with one value: the key in the config, and the name that a reader is shown.
const SINGLE_VALUES: [(&str, &str); 5] = [
    ("User", "user"),
    ("Entrypoint", "entrypoint"),
    ("Cmd", "command"),
    ("WorkingDir", "working directory"),
    ("StopSignal", "stop signal"),
];
/// The settings that are collections, in the same form.
const COLLECTIONS: [(&str, &str); 3] = [
    ("ExposedPorts", "ports"),
    ("Volumes", "volumes"),
    ("Env", "environment"),
];
/// Docker's old builder leaves its own container's details in these keys.
const BUILDER_LEFTOVERS: [&str; 3] = ["Image", "Hostname", "ArgsEscaped"];

impl Runtime {
    pub(super) fn new(old: &RuntimeConfig, new: &RuntimeConfig) -> Self {
        let mut changes = Vec::new();
        for (key, setting) in SINGLE_VALUES {
            let old = value_as_text(old, key);
            let new = value_as_text(new, key);
            if old != new {
                changes.push(Change::Value { setting, old, new });
            }
        }
        for (key, setting) in COLLECTIONS {
            let old = members(old.get(key));
            let new = members(new.get(key));
            if old != new {
                changes.push(changed_names(setting, &old, &new));
            }
        }
        let old_others = other_settings(old);
        let new_others = other_settings(new);
        if old_others != new_others {
            changes.push(changed_names("other settings", &old_others, &new_others));
        }
        Self {
            changes,
            becomes_root: !runs_as_root(old) && runs_as_root(new),
        }
    }
}

impl Change {
    /// The name of the setting, as a reader is shown it.
    pub fn setting(&self) -> &'static str {
        match self {
            Self::Value { setting, .. } | Self::Names { setting, .. } => setting,
        }
    }
}

fn runs_as_root(config: &RuntimeConfig) -> bool {
    let user_and_group = value_as_text(config, "User").unwrap_or_default();
    let user = user_and_group.split(':').next().unwrap_or_default().trim();
    user.is_empty() || user == "root" || user.parse() == Ok(0_u64)
}

/// Builders write a setting that is not set as null, as false or as an empty value.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        Value::Bool(true) | Value::Number(_) => true,
    }
}

/// `None` if the setting is not set. A list stays JSON, as a Dockerfile writes it, so that the
/// bounds of its arguments show.
fn value_as_text(config: &RuntimeConfig, key: &str) -> Option<String> {
    match config.get(key)? {
        value if !is_set(value) => None,
        Value::String(text) => Some(text.clone()),
        value => Some(value.to_string()),
    }
}

/// The names in a collection, with their values: the keys of a map, or the `NAME=value` items of a
/// list.
fn members(value: Option<&Value>) -> BTreeMap<&str, &str> {
    match value {
        Some(Value::Object(members)) => members.keys().map(|key| (key.as_str(), "")).collect(),
        Some(Value::Array(items)) => items
            .iter()
            .filter_map(Value::as_str)
            .map(|item| item.split_once('=').unwrap_or((item, "")))
            .collect(),
        _ => BTreeMap::new(),
    }
}

/// The settings that are set, and that are in none of the lists above.
fn other_settings(config: &RuntimeConfig) -> BTreeMap<&str, &Value> {
    let mut others = BTreeMap::new();
    for (key, value) in config {
        let key = key.as_str();
        let mut listed = SINGLE_VALUES.iter().chain(&COLLECTIONS);
        let is_listed = listed.any(|(listed_key, _)| *listed_key == key);
        if !is_listed && !BUILDER_LEFTOVERS.contains(&key) && is_set(value) {
            others.insert(key, value);
        }
    }
    others
}

fn changed_names<V: PartialEq>(
    setting: &'static str,
    old: &BTreeMap<&str, V>,
    new: &BTreeMap<&str, V>,
) -> Change {
    let mut added = Vec::new();
    let mut removed = Vec::new();
    let mut changed = Vec::new();
    let names: BTreeSet<&str> = old.keys().chain(new.keys()).copied().collect();
    for name in names {
        match (old.get(name), new.get(name)) {
            (None, _) => added.push(name.into()),
            (_, None) => removed.push(name.into()),
            (Some(old), Some(new)) if old != new => changed.push(name.into()),
            (Some(_), Some(_)) => {}
        }
    }
    Change::Names {
        setting,
        added,
        removed,
        changed,
    }
}
