//! Applies one document of a kustomize patch to an object.

use serde_json::Value;

/// The key of a strategic merge patch's directives.
const DIRECTIVE: &str = "$patch";

/// Each `copy` can double an object's size, so a patch may have no more than this many.
const MAX_COPIES: usize = 4;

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

/// Applies a strategic merge patch, or a list of JSON patch operations. An operation that fails does
/// not stop the later ones, and the first failure is returned.
pub fn apply(object: &mut Value, patch: &Value) -> Result<(), PatchError> {
    let Value::Array(operations) = patch else {
        merge_into_object(object, patch);
        return Ok(());
    };
    let mut first_error = None;
    let mut copies = 0;
    for operation in operations {
        copies += usize::from(operation["op"] == "copy");
        if copies > MAX_COPIES || apply_operation(object, operation).is_none() {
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
        "move" => remove(object, operation["from"].as_str()?)?,
        "copy" => object.pointer(operation["from"].as_str()?)?.clone(),
        "remove" => return remove(object, path).map(drop),
        // A `test` changes nothing, and an edit of an image must not make it fail.
        "test" => return Some(()),
        _ => return None,
    };
    add(object, path, value)
}

fn add(object: &mut Value, path: &str, value: Value) -> Option<()> {
    const MAX_DEPTH: usize = 32;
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
