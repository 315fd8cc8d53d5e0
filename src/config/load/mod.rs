//! Reads a config file and reports every mistake in it at once, each with its line.
//!
//! `syntax` turns the text into a YAML tree, once `size` has found that the tree will not be too
//! large. `pruning` turns the tree into a typed config and collects the mistakes, which `reword`
//! puts into a user's words, with an example from `map_form` where a map is wanted. `invisible` finds
//! characters that only look like a space. `invalid` is the error that lists the mistakes.
//! `forge_kinds` fills in a `forge.kind` that the URL implies.

mod forge_kinds;
mod invalid;
mod invisible;
mod map_form;
mod pruning;
mod reword;
mod size;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_yaml::Value;

pub use self::invalid::Invalid;
use self::pruning::Pruning;
use super::Mistake;
use crate::text::decode_text;

/// The most mistakes that are reported in single values, and the most that are reported between
/// keys.
const MAX_MISTAKES: usize = 200;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Reads the content of the config file called `file`.
///
/// Relative paths in it start at `folder`, if one is given. `check` finds the mistakes that lie
/// between keys. It runs even if some values were wrong, on the config without those values.
pub fn parse<T: DeserializeOwned>(
    file: &str,
    bytes: &[u8],
    folder: Option<&Path>,
    check: impl Fn(&T) -> Vec<Mistake>,
) -> Result<T, Invalid> {
    let text = decode_text(bytes);
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    let mut root = syntax::parse(file, text)?;
    // Such a character changes what the lines around it mean, so any other mistake may be its doing.
    let mut misplaced = invisible::mistakes(&root);
    if !misplaced.is_empty() {
        misplaced.truncate(MAX_MISTAKES);
        return Err(Invalid::locate(file, text, &misplaced));
    }
    if let Some(folder) = folder {
        anchor_paths(&mut root, folder);
        forge_kinds::fill_in(&mut root);
    }
    let warnings = blank_policy_keys(&root);

    let mut pruning = Pruning::default();
    let Some(config) = pruning.deserialize::<T>(root) else {
        return Err(Invalid::locate(file, text, &pruning.mistakes));
    };
    for mistake in check(&config).into_iter().take(MAX_MISTAKES) {
        pruning.add_mistake_between_keys(mistake);
    }
    if !pruning.mistakes.is_empty() {
        return Err(Invalid::locate(file, text, &pruning.mistakes));
    }
    if !warnings.is_empty() {
        tracing::warn!("{}", Invalid::locate(file, text, &warnings));
    }
    Ok(config)
}

/// The YAML of a file that [`parse`] has accepted, with its paths as they are written.
pub fn as_written(bytes: &[u8]) -> Value {
    let text = decode_text(bytes);
    // `parse` has read this same text, so there is no error to report.
    syntax::read_and_merge(text.trim_start_matches(BYTE_ORDER_MARK)).unwrap_or_default()
}

/// A warning for each key of a policy that has no value. Commenting out a list's last item leaves
/// such a key, which widens a selector or drops a gate.
fn blank_policy_keys(root: &Value) -> Vec<Mistake> {
    let mut warnings = Vec::new();
    for key in ["defaults", "policies"] {
        if let Some(policies) = root[key].as_sequence() {
            warnings.extend(Mistake::in_each(key, policies, blank_keys));
        }
    }
    warnings
}

fn blank_keys(policy: &Value) -> Vec<Mistake> {
    let Some(entries) = policy.as_mapping() else {
        return Vec::new();
    };
    let mut warnings = Vec::new();
    for (key, value) in entries {
        if value.is_null()
            && let Some(key) = key.as_str()
        {
            warnings.push(Mistake::at(
                key,
                "this key has no value, so it counts as left out; give it one, or remove it",
            ));
        }
    }
    warnings
}

/// Makes each relative path in the tree start at `folder`. A path is known by the name of its key.
fn anchor_paths(value: &mut Value, folder: &Path) {
    match value {
        Value::Sequence(items) => {
            for item in items {
                anchor_paths(item, folder);
            }
        }
        Value::Mapping(entries) => {
            for (key, value) in entries {
                match value {
                    Value::String(path) if key.as_str().is_some_and(is_path_key) => {
                        *path = folder.join(&*path).to_string_lossy().into_owned();
                    }
                    _ => anchor_paths(value, folder),
                }
            }
        }
        _ => {}
    }
}

fn is_path_key(key: &str) -> bool {
    matches!(key, "file" | "kubeconfig" | "trustedRoot")
        || key.ends_with("File")
        || key.ends_with("Dir")
}
