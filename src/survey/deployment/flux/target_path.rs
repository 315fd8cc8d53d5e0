//! Sets one value by the `targetPath` of an item of `valuesFrom`, which has the syntax of `--set`.

use serde_json::{Value, json};

use crate::text::yaml::Step;

/// Helm has limits of the same kind, so that a path cannot fill the memory.
const MAX_STEPS: usize = 30;
const MAX_INDEX: usize = 1024;

/// A path such as `a.b[0].c`, in which `\.` is a dot within a key.
pub struct TargetPath(Vec<Step>);

#[derive(Debug, thiserror::Error)]
#[error("the `targetPath` {0} is not a path such as `a.b[0].c`; correct it")]
pub struct InvalidPath(String);

impl TargetPath {
    pub fn parse(text: &str) -> Result<Self, InvalidPath> {
        let invalid = || InvalidPath(text.into());
        let mut steps = Vec::new();
        let mut key = String::new();
        let mut letters = text.chars();
        while let Some(letter) = letters.next() {
            match letter {
                '\\' => key.extend(letters.next()),
                '.' => end_key(&mut key, &mut steps),
                '[' => {
                    end_key(&mut key, &mut steps);
                    let digits: String = letters.by_ref().take_while(|one| *one != ']').collect();
                    let index = digits.parse().ok().filter(|index| *index <= MAX_INDEX);
                    steps.push(Step::Index(index.ok_or_else(invalid)?));
                }
                _ => key.push(letter),
            }
        }
        end_key(&mut key, &mut steps);
        if steps.len() > MAX_STEPS || !matches!(steps.first(), Some(Step::Key(_))) {
            return Err(invalid());
        }
        Ok(Self(steps))
    }

    /// Whether the value wins over one in the HelmRelease's `values`. It does not at a top-level
    /// key, or where `earlier`, which the items before it have set, has the map that holds it.
    pub fn beats_inline_values(&self, earlier: &Value) -> bool {
        let parents = self.0.split_last().map_or(&[][..], |(_, parents)| parents);
        let parent = parents.iter().try_fold(earlier, |value, step| match step {
            Step::Key(key) => value.get(&**key),
            Step::Index(_) => None,
        });
        parent.is_none()
    }

    pub fn set(&self, values: &mut Value, text: &str, is_literal: bool) {
        let mut place = values;
        for step in &self.0 {
            place = match step {
                Step::Key(key) => {
                    if !place.is_object() {
                        *place = json!({});
                    }
                    &mut place[&**key]
                }
                Step::Index(index) => {
                    let mut items = place.as_array_mut().map(std::mem::take).unwrap_or_default();
                    items.resize(items.len().max(index + 1), Value::Null);
                    *place = items.into();
                    &mut place[*index]
                }
            };
        }
        *place = if is_literal { text.into() } else { typed(text) };
    }
}

fn end_key(key: &mut String, steps: &mut Vec<Step>) {
    if !key.is_empty() {
        steps.push(Step::Key(std::mem::take(key)));
    }
}

/// The value that `--set` makes of this text. Flux takes one in quotes as a string.
fn typed(text: &str) -> Value {
    let within = |start, end| text.strip_prefix(start)?.strip_suffix(end);
    if let Some(quoted) = within('"', '"').or(within('\'', '\'')) {
        return quoted.into();
    }
    match within('{', '}') {
        Some(list) => list.split(',').map(typed_scalar).collect(),
        None => typed_scalar(text),
    }
}

fn typed_scalar(text: &str) -> Value {
    let has_leading_zero = text.len() > 1 && text.starts_with('0');
    match (text.to_ascii_lowercase().as_str(), text.parse::<i64>()) {
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) => Value::Null,
        (_, Ok(integer)) if !has_leading_zero => integer.into(),
        _ => text.replace("\\,", ",").into(),
    }
}
