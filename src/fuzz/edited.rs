//! The rules for what an edit may do to a file, for the targets in `trees`.
//!
//! They do not trust tagpin's scanner: they compare the old and the new text, and what other
//! parsers read in them.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_yaml::{Mapping, Value};

use super::{Fault, ensure};
use crate::image::Tag;
use crate::text::decode_text;

/// The tag that sites are moved to. Without quotes, YAML would read it as the number 7.7.
pub const NEW_TAG: &str = "7.70";

/// The keys that an edit may add to any map.
const USUAL_NEW_KEYS: [&str; 7] = [
    "checksum",
    "digest",
    "sha",
    "sha256",
    "imageDigest",
    "imageSha",
    "newTag",
];

static HASH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("@?(sha256:|sha512:)?[0-9a-f]{64,128}").unwrap());

/// The keys that an edit may add in this tree. Besides the usual ones, that is each key that holds
/// a hash, since an override takes its digest field from the values beneath it.
pub fn new_keys(tree: &str) -> Vec<&str> {
    static KEY_WITH_HASH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([\w.-]+)["']?:\s+["']?(sha256:)?[0-9a-f]{64}"#).unwrap());

    let mut keys = USUAL_NEW_KEYS.to_vec();
    for found in KEY_WITH_HASH.captures_iter(tree) {
        keys.push(found.get(1).unwrap().as_str());
    }
    keys
}

/// Checks the edit of one file. `new_tag` is `None` if every site has kept its tag.
pub fn check(
    path: &str,
    old: &[u8],
    new: &[u8],
    new_keys: &[&str],
    new_tag: Option<&Tag>,
) -> Result<(), Fault> {
    ensure!(
        non_ascii_bytes(old) == non_ascii_bytes(new),
        "the encoding stays",
        "{new:?}"
    );
    let old = decode_text(old);
    let new = decode_text(new);
    if new_tag.is_none() {
        // An edit may take tagpin's marker off a pin that a person has made theirs.
        let loses_marker = new.matches("default=").count() < old.matches("default=").count();
        let compared = |text| {
            let text = without_pins(text, new_keys);
            if loses_marker {
                without_comments(&text)
            } else {
                text
            }
        };
        ensure!(
            compared(&old) == compared(&new),
            "only digests and quotes are added",
            "{new:?}"
        );
    }
    if is_json(&old) {
        ensure!(is_json(&new), "JSON stays JSON", "{new:?}");
    }
    if path.ends_with(".yaml") || path.ends_with(".json") {
        check_yaml(&old, &new, new_keys)?;
    }
    Ok(())
}

fn non_ascii_bytes(bytes: &[u8]) -> Vec<&u8> {
    bytes.iter().filter(|byte| !byte.is_ascii()).collect()
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// The text without anything that a pin of the same tag may add or replace, and with no blanks but
/// its indents.
fn without_pins(text: &str, new_keys: &[&str]) -> String {
    static QUOTE_OR_DEFAULT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"["'\\~]|:latest|null|Null|NULL"#).unwrap());
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:,|\r\n|\r|\n) *([\w.-]*): *").unwrap());
    static INNER_BLANKS: LazyLock<Regex> = LazyLock::new(|| Regex::new("([^ \r\n]) +").unwrap());

    // A key can itself hold a hash, which is gone from the text by the time keys are compared.
    let is_new = |key: &str| new_keys.iter().any(|new| HASH.replace_all(new, "") == key);
    let drop_if_new = |found: &Captures| {
        if is_new(&found[1]) {
            String::new()
        } else {
            found[0].to_owned()
        }
    };
    let text = HASH.replace_all(text, "");
    let text = QUOTE_OR_DEFAULT.replace_all(&text, "");
    let text = KEY.replace_all(&text, drop_if_new);
    INNER_BLANKS.replace_all(&text, "$1").into_owned()
}

fn without_comments(text: &str) -> String {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[ \t]*#[^\r\n]*").unwrap());
    COMMENT.replace_all(text, "").into_owned()
}

/// If another parser can read the old text, it must read the same data in the new, but for pins.
fn check_yaml(old: &str, new: &str, new_keys: &[&str]) -> Result<(), Fault> {
    let Some(old_data) = parse_documents(old) else {
        return Ok(());
    };
    let Some(new_data) = parse_documents(new) else {
        return Err(Fault {
            rule: "YAML stays YAML",
            detail: format!("{new:?}"),
        });
    };
    // The seeds put an alias under `keep`, where it feeds something that is no image and so must
    // not change. A marker overrides that, and any comment may be a marker.
    let keep_is_as_seeded = old.matches("keep").count() == old.matches("\nkeep: *a\n").count();
    let comparison = Comparison {
        new_keys,
        protects_keep: keep_is_as_seeded && !old.contains('#'),
    };
    ensure!(
        comparison.values_agree(&old_data, &new_data),
        "other YAML data stays",
        "{new:?}"
    );
    Ok(())
}

/// All the documents of a text as one list, or `None` if one of them does not parse.
fn parse_documents(text: &str) -> Option<Value> {
    let mut documents = Vec::new();
    for document in serde_yaml::Deserializer::from_str(text) {
        documents.push(Value::deserialize(document).ok()?);
    }
    Some(Value::Sequence(documents))
}

/// Compares a file's data before and after an edit. They agree if they differ only in strings that
/// hold a hash or the new tag.
struct Comparison<'a> {
    new_keys: &'a [&'a str],
    /// True if a scalar under the key `keep` must not change at all.
    protects_keep: bool,
}

impl Comparison<'_> {
    fn values_agree(&self, old: &Value, new: &Value) -> bool {
        if old == new {
            return true;
        }
        match (old, new) {
            (Value::Sequence(old), Value::Sequence(new)) => {
                let mut pairs = old.iter().zip(new);
                old.len() == new.len() && pairs.all(|(old, new)| self.values_agree(old, new))
            }
            (Value::Mapping(old), Value::Mapping(new)) => self.maps_agree(old, new),
            (Value::Tagged(old), Value::Tagged(new)) => {
                old.tag == new.tag && self.values_agree(&old.value, &new.value)
            }
            (Value::Sequence(_) | Value::Mapping(_), _) => false,
            // A digest moves from a kustomization's tag to its empty `digest` key.
            (Value::String(old), Value::String(new)) if HASH.replace(old, "") == *new => true,
            (_, Value::String(new)) => HASH.is_match(new) || new.contains(NEW_TAG),
            _ => false,
        }
    }

    /// The new map must have the old entries in their order, and may have added keys between them.
    fn maps_agree(&self, old: &Mapping, new: &Mapping) -> bool {
        let mut old_entries = old.iter();
        for (key, value) in new {
            let may_be_added = key.as_str().is_some_and(|key| self.new_keys.contains(&key));
            if may_be_added && !old.contains_key(key) {
                if !self.values_agree(&Value::Null, value) {
                    return false;
                }
                continue;
            }
            let Some((old_key, old_value)) = old_entries.next() else {
                return false;
            };
            if !self.values_agree(old_key, key) || !self.values_agree(old_value, value) {
                return false;
            }
            if self.is_protected(old_key, old_value) && old_value != value {
                return false;
            }
        }
        old_entries.next().is_none()
    }

    fn is_protected(&self, key: &Value, value: &Value) -> bool {
        let is_scalar = !value.is_mapping() && !value.is_sequence();
        self.protects_keep && *key == "keep" && is_scalar
    }
}
