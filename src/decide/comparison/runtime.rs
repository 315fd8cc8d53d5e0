//! What changed in how an image runs.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Map, Value};

type Config = Map<String, Value>;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Runtime {
    pub changes: Vec<Change>,
    pub becomes_root: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Change {
    /// One value. `None` is not set.
    Value {
        setting: &'static str,
        old: Option<String>,
        new: Option<String>,
    },
    /// A collection, by its names alone: an environment's values may be secrets.
    Names {
        setting: &'static str,
        added: Vec<String>,
        removed: Vec<String>,
        changed: Vec<String>,
    },
}

const VALUES: [(&str, &str); 5] = [
    ("User", "user"),
    ("Entrypoint", "entrypoint"),
    ("Cmd", "command"),
    ("WorkingDir", "working directory"),
    ("StopSignal", "stop signal"),
];
const COLLECTIONS: [(&str, &str); 3] = [
    ("ExposedPorts", "ports"),
    ("Volumes", "volumes"),
    ("Env", "environment"),
];
/// Docker's old builder leaves its own container's details in these.
const LEFTOVERS: [&str; 3] = ["Image", "Hostname", "ArgsEscaped"];

impl Runtime {
    pub(super) fn new(old: &Config, new: &Config) -> Self {
        let values = VALUES.into_iter().filter_map(|(key, setting)| {
            let (old, new) = (text(old, key), text(new, key));
            (old != new).then_some(Change::Value { setting, old, new })
        });
        let collections = COLLECTIONS.into_iter().filter_map(|(key, setting)| {
            by_name(setting, &members(old.get(key)), &members(new.get(key)))
        });
        let changes = values
            .chain(collections)
            .chain(by_name("other settings", &others(old), &others(new)))
            .collect();
        Self {
            changes,
            becomes_root: !is_root(old) && is_root(new),
        }
    }
}

impl Change {
    pub fn setting(&self) -> &'static str {
        match self {
            Self::Value { setting, .. } | Self::Names { setting, .. } => setting,
        }
    }
}

fn is_root(config: &Config) -> bool {
    let user = text(config, "User").unwrap_or_default();
    let user = user.split(':').next().unwrap_or_default().trim();
    user.is_empty() || user == "root" || user.parse() == Ok(0_u64)
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        Value::Bool(true) | Value::Number(_) => true,
    }
}

/// A list stays JSON, as a Dockerfile writes it, so that the bounds of its arguments show.
fn text(config: &Config, key: &str) -> Option<String> {
    let value = config.get(key).filter(|value| is_set(value))?;
    Some(
        value
            .as_str()
            .map_or_else(|| value.to_string(), String::from),
    )
}

/// The keys of a map, or the `NAME=value` items of a list.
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

fn others(config: &Config) -> BTreeMap<&str, &Value> {
    let is_other = |key: &str| {
        !VALUES
            .iter()
            .chain(&COLLECTIONS)
            .any(|(known, _)| *known == key)
    };
    let settings = config.iter().map(|(key, value)| (key.as_str(), value));
    settings
        .filter(|(key, value)| is_other(key) && !LEFTOVERS.contains(key) && is_set(value))
        .collect()
}

fn by_name<V: PartialEq>(
    setting: &'static str,
    old: &BTreeMap<&str, V>,
    new: &BTreeMap<&str, V>,
) -> Option<Change> {
    let (mut added, mut removed, mut changed) = (Vec::new(), Vec::new(), Vec::new());
    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        match (old.get(name), new.get(name)) {
            (None, _) => added.push((*name).into()),
            (_, None) => removed.push((*name).into()),
            (old, new) if old != new => changed.push((*name).into()),
            _ => {}
        }
    }
    (old != new).then_some(Change::Names {
        setting,
        added,
        removed,
        changed,
    })
}
