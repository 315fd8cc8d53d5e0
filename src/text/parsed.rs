//! Reads the values of YAML or JSON that has been parsed.

use serde_json::Value;

/// A scalar as text. `None` for null, an empty string, a list or a map.
pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The items of a list. Any other value has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// How many values this one holds, with itself. A long text counts as many.
pub fn count_values(value: &Value) -> usize {
    match value {
        Value::Object(entries) => 1 + entries.values().map(count_values).sum::<usize>(),
        Value::Array(items) => 1 + items.iter().map(count_values).sum::<usize>(),
        Value::String(text) => 1 + text.len() / 32,
        _ => 1,
    }
}
