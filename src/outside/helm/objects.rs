//! Splits a program's output into objects, hides the values of Secrets, and shortens
//! CustomResourceDefinitions, which are most of the text of a large chart.
//!
//! Only the few objects that may need a change are parsed. The others keep their text.

use serde_json::{Value, json};

use crate::image::Digest;
use crate::text::{is_unsafe_to_print, yaml};

const HOOK_ANNOTATION: &str = "helm.sh/hook";
pub const DEFINITION_KIND: &str = "CustomResourceDefinition";

/// The documents of a YAML stream that hold more than comments.
///
/// YAML allows `---` at the start of a line nowhere but between documents, so this is exact.
pub fn documents(text: &str) -> Vec<&str> {
    let mut documents = Vec::new();
    let mut start = 0;
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        if let Some(rest) = line.strip_prefix("---")
            && (rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n']))
        {
            documents.push(&text[start..offset]);
            start = offset + line.len() - rest.trim_start().len();
        }
        offset += line.len();
    }
    documents.push(&text[start..]);
    documents.retain(|document| document.lines().any(has_content));
    documents
}

fn has_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// Appends a document to a YAML stream.
pub fn push_document(stream: &mut String, document: &str) {
    stream.push_str("---\n");
    stream.push_str(document);
    if !document.ends_with('\n') {
        stream.push('\n');
    }
}

/// The output with hashes in place of the values of Secrets and the schemas of definitions.
pub fn condensed(output: &str) -> String {
    let mut stream = String::new();
    for document in documents(output) {
        let replacement = definition_stub(document).or_else(|| without_secrets(document));
        push_document(&mut stream, replacement.as_deref().unwrap_or(document));
    }
    stream
}

/// Whether Helm runs this object as a hook.
pub fn is_hook(document: &str) -> bool {
    if !document.contains(HOOK_ANNOTATION) {
        return false;
    }
    let annotation = |object: Value| object["metadata"]["annotations"][HOOK_ANNOTATION].clone();
    value_of(document).is_some_and(|object| !annotation(object).is_null())
}

/// A CustomResourceDefinition with a hash as its `spec`. `None` for any other object, and for one
/// that is not written as a block at the start of its lines.
pub fn definition_stub(document: &str) -> Option<String> {
    let mut kinds = document
        .lines()
        .filter_map(|line| line.strip_prefix("kind:"));
    if kinds.next()?.trim().trim_matches(['"', '\'']) != DEFINITION_KIND || kinds.next().is_some() {
        return None;
    }
    let mut outside_spec = String::new();
    let mut spec = String::new();
    let mut is_in_spec = false;
    for line in document.split_inclusive('\n') {
        if line.starts_with(char::is_alphabetic) {
            is_in_spec = line.starts_with("spec:");
        }
        if is_in_spec {
            spec.push_str(line);
        } else {
            outside_spec.push_str(line);
        }
    }
    // A stub that has been through a post-renderer keeps its hash.
    if spec.split_whitespace().nth(1) == Some("hash:") && spec.split_whitespace().count() == 3 {
        return None;
    }
    let mut stub = value_of(&outside_spec)?;
    let hash = json!({"hash": hash_of(&spec)});
    stub.as_object_mut()?.insert("spec".into(), hash);
    Some(json_line(&stub))
}

/// `None` if the document holds no Secret.
fn without_secrets(document: &str) -> Option<String> {
    if !document.contains("Secret") {
        return None;
    }
    let Some(mut object) = value_of(document) else {
        // What cannot be read cannot be hidden value by value, so all of a Secret is.
        let is_secret = |line: &str| line.contains("kind:") && line.contains(" Secret");
        let stub = json!({"kind": "Secret", "data": hash_of(document)});
        return document.lines().any(is_secret).then(|| json_line(&stub));
    };
    hide_secrets(&mut object).then(|| json_line(&object))
}

/// True if the object is a Secret, or a list that holds one.
fn hide_secrets(object: &mut Value) -> bool {
    if object["kind"] != "Secret" {
        let items = object.get_mut("items").and_then(Value::as_array_mut);
        let hidden = items.into_iter().flatten().map(hide_secrets);
        return hidden.filter(|is_secret| *is_secret).count() > 0;
    }
    let hide = |value: &mut Value| *value = hash_of(&value.to_string()).into();
    for key in ["data", "stringData"] {
        match object.get_mut(key) {
            Some(Value::Object(entries)) => entries.values_mut().for_each(hide),
            Some(Value::Null) | None => {}
            Some(other) => hide(other),
        }
    }
    true
}

/// It has no `sha256:` in front, so that nothing takes it for an image's digest.
fn hash_of(text: &str) -> String {
    format!("hash-{}", Digest::of(text.as_bytes()).hex())
}

/// `None` unless the text is one YAML document.
fn value_of(document: &str) -> Option<Value> {
    match yaml::parse(document).ok()?.as_slice() {
        [only] => only.root().to_value().ok(),
        _ => None,
    }
}

/// The value as one line of JSON that is also valid YAML, which forbids more characters.
pub fn json_line(value: &Value) -> String {
    let mut line = String::new();
    for character in value.to_string().chars() {
        let is_special = matches!(character, '\u{feff}' | '\u{fffe}' | '\u{ffff}');
        if is_special || is_unsafe_to_print(character) {
            line += &format!("\\u{:04x}", u32::from(character));
        } else {
            line.push(character);
        }
    }
    line + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_marker_at_the_start_of_a_line_ends_a_document() {
        let text = "# a\n---\na: |\n  ---\n---b: 1\n--- # c\nc: 1\n---\n# only this\n--- {d: 1}";
        let expected = ["a: |\n  ---\n---b: 1\n", "# c\nc: 1\n", "{d: 1}"];
        assert_eq!(documents(text), expected);
    }

    #[test]
    fn a_secret_is_hidden_however_it_is_written() {
        for secret in [
            "kind: Secret\ndata:\n  key: hunter2\n",
            "{\"kind\": \"Secret\", \"stringData\": {\"key\": \"hunter2\"}}",
            "kind: List\nitems:\n- {kind: Secret}\n- {kind: Secret, data: {key: hunter2}}\n",
            "kind: Secret\ndata: hunter2\n",
            "kind: Secret\ndata: {key: hunter2\n",
        ] {
            let hidden = condensed(secret);
            assert!(!hidden.contains("hunter2"), "{hidden}");
            assert_ne!(hidden, condensed(&secret.replace("hunter2", "other")));
        }
        let other = "---\nkind: ConfigMap\ndata:\n  kind: Secret # kept\n";
        assert_eq!(condensed(other), other);
    }

    #[test]
    fn a_stub_is_not_hashed_again() {
        let stub = "---\nkind: CustomResourceDefinition\nspec:\n  hash: hash-12\n";
        assert_eq!(condensed(stub), stub);
    }

    #[test]
    fn a_definition_keeps_all_but_its_spec() {
        let text = "kind: CustomResourceDefinition\nspec:\n  group: a\nmetadata:\n  name: b\n";
        let stub = value_of(&condensed(text)).unwrap();
        assert_eq!(stub["metadata"]["name"], "b");
        assert!(stub["spec"]["group"].is_null());
        assert_ne!(
            condensed(text),
            condensed(&text.replace("group: a", "group: c"))
        );
    }
}
