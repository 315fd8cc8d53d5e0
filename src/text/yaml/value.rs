//! Copies a node into a plain JSON value, with the types that Helm and Kubernetes would give it.

use serde_json::{Map, Number, Value};

use super::Node;
use super::document::MERGE_KEY;
use super::stored_node::Style;

/// Aliases let a small file stand for a huge value, so the copy is bounded.
const MAX_NODES: usize = 2_000_000;

const TRUE_WORDS: [&str; 11] = [
    "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON",
];
const FALSE_WORDS: [&str; 11] = [
    "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF",
];

/// The value has too many parts, once its aliases are written out.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("it has more than the limit of {MAX_NODES} values, with its aliases written out; split it")]
pub struct TooManyValues;

impl Node<'_> {
    /// The node's value, with aliases and merge keys written out. Scalars are typed as in YAML 1.1,
    /// so `yes` is true and `1.10` is the number 1.1.
    pub fn to_value(self) -> Result<Value, TooManyValues> {
        let mut room = MAX_NODES;
        copy(self, &mut room)
    }
}

fn copy(node: Node, room: &mut usize) -> Result<Value, TooManyValues> {
    *room = room.checked_sub(1).ok_or(TooManyValues)?;
    if let Some(text) = node.text() {
        // A long text counts as many values, or its aliases could fill the memory.
        *room = room.checked_sub(text.len() / 32).ok_or(TooManyValues)?;
        return Ok(scalar(node, text));
    }
    if node.is_map() {
        return copy_map(node, room).map(Value::Object);
    }
    node.items().map(|item| copy(item, room)).collect()
}

/// A map's own keys win over merged ones, and of two own keys the later wins.
fn copy_map(node: Node, room: &mut usize) -> Result<Map<String, Value>, TooManyValues> {
    let mut merged = Map::new();
    let mut own = Map::new();
    for (key, value) in node.entries() {
        let value = copy(value, room)?;
        if key != MERGE_KEY {
            own.insert(key.into(), value);
            continue;
        }
        let sources = match value {
            Value::Array(sources) => sources,
            source => vec![source],
        };
        // Of the maps in one list, the first wins.
        for source in sources.into_iter().rev() {
            if let Value::Object(entries) = source {
                merged.extend(entries);
            }
        }
    }
    merged.extend(own);
    Ok(merged)
}

fn scalar(node: Node, text: &str) -> Value {
    if node.style() != Some(Style::Plain) {
        return text.into();
    }
    if node.is_null() {
        return Value::Null;
    }
    if TRUE_WORDS.contains(&text) {
        return true.into();
    }
    if FALSE_WORDS.contains(&text) {
        return false.into();
    }
    number(text).map_or_else(|| text.into(), Value::Number)
}

/// The number that Go's YAML parser reads in this text, if any.
fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let digits = text.replace('_', "");
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)] {
        if let Some(rest) = digits.strip_prefix(prefix)
            && let Ok(integer) = i64::from_str_radix(rest, radix)
        {
            return Some(integer.into());
        }
    }
    Number::from_f64(digits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::text::yaml::parse;

    fn value_of(text: &str) -> Result<Value, TooManyValues> {
        parse(text).unwrap()[0].root().to_value()
    }

    #[test]
    fn scalars_are_typed_as_helm_types_them() {
        let text = "[yes, 'yes', Off, ~, 1.10, '1.10', 0644, 0x1f, 1_000, -3, 1.2.3, -inf, 1e999]";
        let expected = json!([
            true, "yes", false, null, 1.1, "1.10", 420, 31, 1000, -3, "1.2.3", "-inf", "1e999"
        ]);
        assert_eq!(value_of(text).unwrap(), expected);
    }

    #[test]
    fn own_keys_win_over_merged_ones() {
        let text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}";
        assert_eq!(
            value_of(text).unwrap()["c"],
            json!({"x": 3, "y": 1, "z": 2})
        );
    }

    #[test]
    fn aliases_cannot_fill_the_memory() {
        let mut text = format!("a0: &a0 {}\n", "x".repeat(4000));
        for level in 1..12 {
            let aliases = format!("*a{}, ", level - 1).repeat(9);
            text += &format!("a{level}: &a{level} [{aliases}]\n");
        }
        assert!(value_of(&text).is_err());
    }
}
