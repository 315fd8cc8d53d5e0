//! Substitutes `${var}` as a Flux Kustomization's `postBuild` does.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::text::yaml;

/// What is rendered in place of a variable that the tree does not set and that has no default. An
/// image or a setting that holds it is not what the cluster has.
pub const UNKNOWN_VARIABLE: &str = "unknown.invalid";

/// The annotation or label that exempts an object.
const EXEMPTION: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// A long value that is used many times could fill the memory. Past this, variables are unknown.
const MAX_INSERTED_BYTES: usize = 4 << 20;

pub type Variables = BTreeMap<String, String>;

/// What becomes of a variable that is not known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfUnknown {
    /// It stays as it is written, so that a message can name it.
    Keep,
    StandIn,
}

pub struct Substitution<'a> {
    variables: &'a Variables,
    if_unknown: IfUnknown,
    room: usize,
}

impl<'a> Substitution<'a> {
    pub fn new(variables: &'a Variables, if_unknown: IfUnknown) -> Self {
        Self {
            variables,
            if_unknown,
            room: MAX_INSERTED_BYTES,
        }
    }

    pub fn apply_to_object(&mut self, object: &mut Value) {
        let is_exempt = |key: &str| object["metadata"][key][EXEMPTION] == "disabled";
        if !is_exempt("annotations") && !is_exempt("labels") {
            self.apply(object);
        }
    }

    /// Substitutes in the documents that kustomize has printed.
    pub fn in_yaml(&mut self, text: &str) -> String {
        let exemption = format!("{EXEMPTION}: disabled");
        let mut filled = String::new();
        for document in text.split_inclusive("\n---\n") {
            if document.contains(&exemption) {
                filled += document;
            } else {
                filled += &self.fill(document);
            }
        }
        filled
    }

    fn apply(&mut self, value: &mut Value) {
        match value {
            Value::String(text) if text.contains('$') => {
                let filled = self.fill(text);
                if filled != *text {
                    *value = retyped(text, filled);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply(item)),
            Value::Object(entries) => {
                for (key, mut item) in std::mem::take(entries) {
                    self.apply(&mut item);
                    entries.insert(self.fill(&key), item);
                }
            }
            _ => {}
        }
    }

    fn fill(&mut self, text: &str) -> String {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('$') {
            filled.push_str(before);
            if let Some(after_escape) = after.strip_prefix('$') {
                filled.push('$');
                rest = after_escape;
            } else if let Some((expression, after_braces)) = braced(after) {
                filled.push_str(&self.replacement(expression));
                rest = after_braces;
            } else {
                filled.push('$');
                rest = after;
            }
        }
        filled + rest
    }

    fn replacement(&mut self, expression: &str) -> String {
        match (self.evaluate(expression), self.if_unknown) {
            (Some(value), _) if value.len() <= self.room => {
                self.room -= value.len();
                value
            }
            (_, IfUnknown::Keep) => format!("${{{expression}}}"),
            (_, IfUnknown::StandIn) => UNKNOWN_VARIABLE.into(),
        }
    }

    /// The value of what stands between the braces. `None` if it is not known.
    fn evaluate(&mut self, expression: &str) -> Option<String> {
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        let operation = expression.trim_start_matches(is_in_name);
        let value = self.variables.get(expression.strip_suffix(operation)?);
        let mut default_operators = [":=", ":-", "="].iter();
        if let Some(default) = default_operators.find_map(|sign| operation.strip_prefix(sign)) {
            let given = value.filter(|value| !value.is_empty()).cloned();
            return Some(given.unwrap_or_else(|| self.fill(default)));
        }
        let value = value.filter(|value| value.len() <= self.room)?;
        match operation {
            "" => Some(value.clone()),
            "^^" => Some(value.to_uppercase()),
            ",," => Some(value.to_lowercase()),
            _ => substring(value, operation).or_else(|| replaced(value, operation)),
        }
    }
}

/// What stands between the braces that `text` starts with, and what follows them.
fn braced(text: &str) -> Option<(&str, &str)> {
    const MAX_BYTES: usize = 1024;
    let inside = text.strip_prefix('{')?;
    let mut depth = 0;
    for (offset, byte) in inside.bytes().enumerate().take(MAX_BYTES) {
        match byte {
            b'{' => depth += 1,
            b'}' if depth == 0 => return Some((inside.get(..offset)?, inside.get(offset + 1..)?)),
            b'}' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Evaluates `:start` or `:start:length`.
fn substring(value: &str, operation: &str) -> Option<String> {
    let mut numbers = operation.strip_prefix(':')?.split(':').map(str::parse);
    let start = numbers.next()?.ok()?;
    let length = numbers.next().unwrap_or(Ok(usize::MAX)).ok()?;
    Some(value.chars().skip(start).take(length).collect())
}

/// Evaluates `/old/new` or `//old/new`.
fn replaced(value: &str, operation: &str) -> Option<String> {
    const MAX_REPLACEMENTS: usize = 1024;
    let (count, rest) = match operation.strip_prefix("//") {
        Some(rest) => (MAX_REPLACEMENTS, rest),
        None => (1, operation.strip_prefix('/')?),
    };
    let (old, new) = rest.split_once('/')?;
    Some(value.replacen(old, new, count))
}

/// Flux substitutes in an object's YAML, where a string has quotes only if it needs them. Any other
/// is read anew, so `${REPLICAS}` becomes a number.
fn retyped(written: &str, filled: String) -> Value {
    let is_plain = written.starts_with(|first: char| first.is_alphanumeric() || first == '$')
        && !written.contains('\n')
        && !written.contains(": ")
        && !written.contains(" #");
    if !is_plain || filled.contains('\n') {
        return filled.into();
    }
    let parsed = yaml::parse(&filled).ok().and_then(|documents| {
        let Some(document) = documents.first() else {
            return Some(Value::Null);
        };
        // Aliases would let one short value stand for a huge one.
        if filled.contains('&') && document.root().text().is_none() {
            return None;
        }
        document.root().to_value().ok()
    });
    parsed.unwrap_or_else(|| filled.into())
}
