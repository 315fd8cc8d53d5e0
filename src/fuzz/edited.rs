//! What an edit may do to a file, judged without the scanner: by its text, and by other parsers.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_yaml::Value;

use super::{Fault, ensure};
use crate::scan::decode_text;

/// Without quotes, YAML reads it as another number.
pub const NEW_TAG: &str = "7.70";

/// The keys that an edit may add to a map.
const NEW_KEYS: &str = "checksum|digest|sha|sha256|imageDigest|imageSha|newTag";

static HASH: LazyLock<Regex> = LazyLock::new(|| Regex::new("@?(sha256:|sha512:)?[0-9a-f]{64,128}").unwrap());

pub fn check(path: &str, old: &[u8], new: &[u8], tags_moved: bool) -> Result<(), Fault> {
    let beyond_ascii = |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().filter(|byte| !byte.is_ascii()));
    ensure!(beyond_ascii(old) == beyond_ascii(new), "the encoding stays", "{new:?}");
    let (old, new) = (decode_text(old), decode_text(new));
    ensure!(tags_moved || bare(&old) == bare(&new), "only digests and quotes are added", "{new:?}");

    let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    ensure!(!is_json(&old) || is_json(&new), "JSON stays JSON", "{new:?}");
    let is_yaml = path.ends_with(".yaml") || path.ends_with(".json");
    let Some(before) = documents(&old).filter(|_| is_yaml) else { return Ok(()) };
    let after = documents(&new);
    ensure!(after.is_some(), "YAML stays YAML", "{new:?}");
    // The seeds put an alias under `keep` where it feeds something that is no image. A marker overrides that.
    let keeps = old.matches("keep").count() == old.matches("\nkeep: *a\n").count() && !old.contains('#');
    ensure!(after.is_some_and(|after| agree(&before, &after, keeps)), "other YAML data stays", "{new:?}");
    Ok(())
}

/// The text without anything that a pin of the same tag may add or replace, and with no blanks but its indents.
fn bare(text: &str) -> String {
    static EMPTY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"["'\\~]|:latest|null|Null|NULL"#).unwrap());
    static NEW_KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(,|\r\n|\r|\n) *({NEW_KEYS}): *")).unwrap());
    static GAP: LazyLock<Regex> = LazyLock::new(|| Regex::new("([^ \r\n]) +").unwrap());
    let text = EMPTY.replace_all(&HASH.replace_all(text, ""), "").into_owned();
    GAP.replace_all(&NEW_KEY.replace_all(&text, ""), "$1").into_owned()
}

fn documents(text: &str) -> Option<Value> {
    let documents = serde_yaml::Deserializer::from_str(text).map(|document| Value::deserialize(document).ok());
    documents.collect::<Option<_>>().map(Value::Sequence)
}

/// Whether the two differ only in strings that hold what was written.
fn agree(old: &Value, new: &Value, keeps: bool) -> bool {
    match (old, new) {
        _ if old == new => true,
        (Value::Sequence(old), Value::Sequence(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| agree(old, new, keeps))
        }
        (Value::Mapping(old), Value::Mapping(new)) => {
            let is_added = |key: &Value| {
                !old.contains_key(key) && key.as_str().is_some_and(|it| NEW_KEYS.split('|').any(|new| new == it))
            };
            let (added, rest): (Vec<_>, Vec<_>) = new.iter().partition(|(key, _)| is_added(key));
            let stays =
                |key: &Value, value: &Value| keeps && *key == "keep" && !value.is_mapping() && !value.is_sequence();
            added.iter().all(|(_, value)| agree(&Value::Null, value, keeps))
                && rest.len() == old.len()
                && old.iter().zip(rest).all(|((key, value), (new_key, new_value))| {
                    agree(key, new_key, keeps)
                        && if stays(key, value) { value == new_value } else { agree(value, new_value, keeps) }
                })
        }
        (Value::Tagged(old), Value::Tagged(new)) => old.tag == new.tag && agree(&old.value, &new.value, keeps),
        (Value::Sequence(_) | Value::Mapping(_), _) => false,
        (_, Value::String(new)) => HASH.is_match(new) || new.contains(NEW_TAG),
        _ => false,
    }
}
