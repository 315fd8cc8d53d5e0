//! Applies one document of a kustomize patch to an object.

use serde_json::Value;

/// The key of a strategic merge patch's directives.
const DIRECTIVE: &str = "$patch";

/// A `copy` can double an object's size and a `move` its depth, so both take only small values.
const MAX_MOVED_NODES: usize = 1000;
const MAX_DEPTH: usize = 32;

/// Why a JSON patch does not apply.
#[derive(Debug, thiserror::Error)]
#[error("its patch cannot `{operation}` {path}; correct the patch")]
pub struct PatchError {
    operation: String,
    path: String,
}

/// Whether the patch takes the whole object out of the build.
pub fn deletes_object(patch: &Value) -> bool {
    patch[DIRECTIVE] == "delete"
}

/// Whether the patch may change what stands under these keys.
pub fn touches(patch: &Value, keys: &[&str]) -> bool {
    let Value::Array(operations) = patch else {
        let value = keys.iter().try_fold(patch, |value, key| value.get(key));
        return value.is_some();
    };
    operations.iter().any(|operation| {
        let path = operation["path"].as_str().unwrap_or_default();
        let steps = path.split('/').skip(1);
        steps.zip(keys).all(|(step, key)| step == *key)
    })
}

/// Applies a strategic merge patch, or a list of JSON patch operations. An operation that fails
/// does not stop the later ones, and the first failure is returned.
pub fn apply(object: &mut Value, patch: &Value) -> Result<(), PatchError> {
    let Value::Array(operations) = patch else {
        merge_into_object(object, patch);
        return Ok(());
    };
    let mut first_error = None;
    for operation in operations {
        if apply_operation(object, operation).is_none() {
            let text = |key: &str| operation[key].as_str().unwrap_or_default().to_owned();
            first_error.get_or_insert_with(|| PatchError {
                operation: text("op"),
                path: text("path"),
            });
        }
    }
    first_error.map_or(Ok(()), Err)
}

/// A patch never changes an object's kind, name or namespace: it may hold any, beside a `target`.
fn merge_into_object(object: &mut Value, patch: &Value) {
    let Value::Object(entries) = patch else {
        return;
    };
    let mut entries = entries.clone();
    for key in ["apiVersion", "kind", DIRECTIVE] {
        entries.remove(key);
    }
    if let Some(Value::Object(metadata)) = entries.get_mut("metadata") {
        metadata.remove("name");
        metadata.remove("namespace");
    }
    merge(object, &entries.into());
}

/// Kustomize has no schema for a custom resource, so it replaces every list.
fn merge(value: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else {
        value.clone_from(patch);
        return;
    };
    if !value.is_object() || patch[DIRECTIVE] == "replace" {
        *value = Value::Object(Default::default());
    }
    let Value::Object(entries) = value else {
        return;
    };
    for (key, change) in changes {
        if change.is_null() || deletes_object(change) {
            entries.remove(key);
        } else if key != DIRECTIVE {
            merge(entries.entry(key).or_insert(Value::Null), change);
        }
    }
}

/// `None` if the operation fails.
fn apply_operation(object: &mut Value, operation: &Value) -> Option<()> {
    let path = operation["path"].as_str()?;
    let value = match operation["op"].as_str()? {
        "add" => operation["value"].clone(),
        "replace" => {
            // Unlike the standard, kustomize lets this add a key to a map.
            remove(object, path);
            operation["value"].clone()
        }
        name @ ("copy" | "move") => {
            let from = operation["from"].as_str()?;
            let value = object.pointer(from).filter(|one| is_small(one))?.clone();
            if name == "move" {
                remove(object, from);
            }
            value
        }
        "remove" => return remove(object, path).map(drop),
        // A `test` changes nothing, and an edit of an image must not make it fail.
        "test" => return Some(()),
        _ => return None,
    };
    add(object, path, value)
}

fn is_small(value: &Value) -> bool {
    let mut waiting = vec![(value, 0)];
    let mut size = 0;
    while let Some((value, depth)) = waiting.pop() {
        // A long text counts as many nodes.
        size += 1 + value.as_str().map_or(0, |text| text.len() / 32);
        if size > MAX_MOVED_NODES || depth > MAX_DEPTH {
            return false;
        }
        let items = value.as_array().into_iter().flatten();
        let entries = value.as_object().into_iter().flat_map(|map| map.values());
        waiting.extend(items.chain(entries).map(|child| (child, depth + 1)));
    }
    true
}

fn add(object: &mut Value, path: &str, value: Value) -> Option<()> {
    if path.matches('/').count() > MAX_DEPTH {
        return None;
    }
    match parent_and_key(object, path)? {
        (Value::Object(entries), key) => {
            entries.insert(key, value);
        }
        (Value::Array(items), key) if key == "-" => items.push(value),
        (Value::Array(items), key) => {
            let index = key.parse().ok().filter(|index| *index <= items.len())?;
            items.insert(index, value);
        }
        _ => return None,
    }
    Some(())
}

fn remove(object: &mut Value, path: &str) -> Option<Value> {
    match parent_and_key(object, path)? {
        (Value::Object(entries), key) => entries.remove(&key),
        (Value::Array(items), key) => {
            let index = key.parse().ok().filter(|index| *index < items.len())?;
            Some(items.remove(index))
        }
        _ => None,
    }
}

fn parent_and_key<'v>(object: &'v mut Value, path: &str) -> Option<(&'v mut Value, String)> {
    let (parent, key) = path.rsplit_once('/')?;
    let key = key.replace("~1", "/").replace("~0", "~");
    Some((object.pointer_mut(parent)?, key))
}

/// Sets the value under these keys, and makes a map of everything on the way to it.
pub fn set(object: &mut Value, keys: &[&str], value: Value) {
    let mut place = object;
    for key in keys {
        if !place.is_object() {
            *place = Value::Object(Default::default());
        }
        place = &mut place[*key];
    }
    *place = value;
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn operations_apply_in_order_and_a_failure_is_reported() {
        let mut object = json!({"list": [1], "a/b": 2});
        let patch = json!([
            {"op": "add", "path": "/list/-", "value": 3},
            {"op": "remove", "path": "/gone"},
            {"op": "move", "from": "/a~1b", "path": "/list/1"},
            {"op": "replace", "path": "/new", "value": 4},
        ]);
        let error = apply(&mut object, &patch).unwrap_err();
        assert!(error.to_string().contains("`remove` /gone"), "{error}");
        assert_eq!(object, json!({"list": [1, 2, 3], "new": 4}));
    }

    #[test]
    fn copies_cannot_fill_the_memory() {
        let mut object = json!({"a": [1]});
        let doubling = json!({"op": "copy", "from": "/a", "path": "/a/-"});
        assert!(apply(&mut object, &vec![doubling; 100].into()).is_err());
    }
}
