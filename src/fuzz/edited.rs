//! What an edit may do to a file, judged without the scanner: by its text, and by other parsers.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_yaml::Value;

use super::{Fault, ensure};
use crate::text::decode_text;

/// Without quotes, YAML reads it as another number.
pub const NEW_TAG: &str = "7.70";

/// The keys that an edit may add to any map.
const NEW_KEYS: &str = "checksum|digest|sha|sha256|imageDigest|imageSha|newTag";

static HASH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("@?(sha256:|sha512:)?[0-9a-f]{64,128}").unwrap());

/// Those keys, and each that holds a hash in `tree`, since an override takes its digest field from the values beneath.
pub fn new_keys(tree: &str) -> Vec<&str> {
    static HOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([\w.-]+)["']?:\s+["']?(sha256:)?[0-9a-f]{64}"#).unwrap());
    NEW_KEYS
        .split('|')
        .chain(
            HOLDER
                .captures_iter(tree)
                .map(|found| found.get(1).unwrap().as_str()),
        )
        .collect()
}

pub fn check(
    path: &str,
    old: &[u8],
    new: &[u8],
    new_keys: &[&str],
    tags_moved: bool,
) -> Result<(), Fault> {
    let beyond_ascii =
        |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().filter(|byte| !byte.is_ascii()));
    ensure!(
        beyond_ascii(old) == beyond_ascii(new),
        "the encoding stays",
        "{new:?}"
    );
    let (old, new) = (decode_text(old), decode_text(new));
    ensure!(
        tags_moved || bare(&old, new_keys) == bare(&new, new_keys),
        "only digests and quotes are added",
        "{new:?}"
    );

    let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    ensure!(
        !is_json(&old) || is_json(&new),
        "JSON stays JSON",
        "{new:?}"
    );
    let is_yaml = path.ends_with(".yaml") || path.ends_with(".json");
    let Some(before) = documents(&old).filter(|_| is_yaml) else {
        return Ok(());
    };
    let after = documents(&new);
    ensure!(after.is_some(), "YAML stays YAML", "{new:?}");
    // The seeds put an alias under `keep` where it feeds something that is no image. A marker overrides that.
    let keeps =
        old.matches("keep").count() == old.matches("\nkeep: *a\n").count() && !old.contains('#');
    ensure!(
        after.is_some_and(|after| agree(&before, &after, Leeway { new_keys, keeps })),
        "other YAML data stays",
        "{new:?}"
    );
    Ok(())
}

/// The text without anything that a pin of the same tag may add or replace, and with no blanks but its indents.
fn bare(text: &str, new_keys: &[&str]) -> String {
    static EMPTY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"["'\\~]|:latest|null|Null|NULL"#).unwrap());
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:,|\r\n|\r|\n) *([\w.-]*): *").unwrap());
    static GAP: LazyLock<Regex> = LazyLock::new(|| Regex::new("([^ \r\n]) +").unwrap());
    let text = EMPTY
        .replace_all(&HASH.replace_all(text, ""), "")
        .into_owned();
    // A key can itself hold a hash.
    let is_new = |key: &str| new_keys.iter().any(|new| HASH.replace_all(new, "") == key);
    let unless_new = |key: &Captures| {
        if is_new(&key[1]) {
            String::new()
        } else {
            key[0].to_owned()
        }
    };
    GAP.replace_all(&KEY.replace_all(&text, unless_new), "$1")
        .into_owned()
}

fn documents(text: &str) -> Option<Value> {
    let documents =
        serde_yaml::Deserializer::from_str(text).map(|document| Value::deserialize(document).ok());
    documents.collect::<Option<_>>().map(Value::Sequence)
}

#[derive(Clone, Copy)]
struct Leeway<'a> {
    new_keys: &'a [&'a str],
    /// Whether what stands under `keep` must stay.
    keeps: bool,
}

/// Whether the two differ only in strings that hold what was written.
fn agree(old: &Value, new: &Value, leeway: Leeway) -> bool {
    match (old, new) {
        _ if old == new => true,
        (Value::Sequence(old), Value::Sequence(new)) => {
            old.len() == new.len()
                && old
                    .iter()
                    .zip(new)
                    .all(|(old, new)| agree(old, new, leeway))
        }
        (Value::Mapping(old), Value::Mapping(new)) => {
            let is_added = |key: &Value| {
                !old.contains_key(key)
                    && key.as_str().is_some_and(|it| leeway.new_keys.contains(&it))
            };
            let (added, rest): (Vec<_>, Vec<_>) = new.iter().partition(|(key, _)| is_added(key));
            let stays = |key: &Value, value: &Value| {
                leeway.keeps && *key == "keep" && !value.is_mapping() && !value.is_sequence()
            };
            added
                .iter()
                .all(|(_, value)| agree(&Value::Null, value, leeway))
                && rest.len() == old.len()
                && old
                    .iter()
                    .zip(rest)
                    .all(|((key, value), (new_key, new_value))| {
                        agree(key, new_key, leeway)
                            && if stays(key, value) {
                                value == new_value
                            } else {
                                agree(value, new_value, leeway)
                            }
                    })
        }
        (Value::Tagged(old), Value::Tagged(new)) => {
            old.tag == new.tag && agree(&old.value, &new.value, leeway)
        }
        (Value::Sequence(_) | Value::Mapping(_), _) => false,
        // A digest moves from a kustomization's tag to its empty `digest` key.
        (Value::String(old), Value::String(new)) if HASH.replace(old, "") == *new => true,
        (_, Value::String(new)) => HASH.is_match(new) || new.contains(NEW_TAG),
        _ => false,
    }
}
