//! Works out the value of a Go template's expression, such as `index .path.segments 1 | lower`.
//!
//! Throughout, a value is `None` if it cannot be worked out, and null if it is missing.

use std::iter::Peekable;
use std::vec;

use serde_json::Value;

use super::syntax::quoted_length;
use super::{Budget, functions};
use crate::survey::deployment::definitions::STAND_IN;
use crate::text::count_values;

/// Parentheses are read by recursion, so the length of an expression is bounded.
const MAX_WORDS: usize = 128;

type Words<'t> = Peekable<vec::IntoIter<&'t str>>;

/// What an expression can refer to, apart from `.`.
pub struct Scope<'a> {
    pub parameters: &'a Value,
    pub is_open: bool,
    pub budget: &'a Budget,
    /// The innermost comes last.
    pub variables: Vec<Variable>,
}

pub struct Variable {
    /// The name, with its `$`.
    pub name: String,
    pub value: Option<Value>,
}

impl Scope<'_> {
    pub fn evaluate(&self, expression: &str, dot: &Value) -> Option<Value> {
        if !self
            .budget
            .spend(expression.len() / 32 + self.variables.len())
        {
            return None;
        }
        let mut words = words(expression)?.into_iter().peekable();
        let value = self.pipeline(&mut words, dot)?;
        words.next().is_none().then_some(value)
    }

    /// Each command after a `|` takes the value before it as its last argument.
    fn pipeline(&self, words: &mut Words, dot: &Value) -> Option<Value> {
        let mut value = self.command(words, dot, Vec::new());
        while words.next_if_eq(&"|").is_some() {
            value = self.command(words, dot, vec![value]);
        }
        value
    }

    fn command(&self, words: &mut Words, dot: &Value, piped: Vec<Option<Value>>) -> Option<Value> {
        let function = words.next_if(|word| is_function_name(word));
        let mut arguments = Vec::new();
        while let Some(word) = words.next_if(|word| !matches!(*word, "|" | ")")) {
            arguments.push(self.operand(word, words, dot));
        }
        arguments.extend(piped);
        let arguments: Vec<Value> = arguments.into_iter().collect::<Option<_>>()?;
        let value = match (function, &arguments[..]) {
            (None, [value]) => return Some(value.clone()),
            (None, _) => return None,
            (Some("index" | "get"), [collection, keys @ ..]) => {
                return self.look_up(collection, keys.iter().cloned());
            }
            // These two take a key that is not known here for a missing one.
            (Some("hasKey" | "dig"), _) if self.is_open => return None,
            (Some(name), _) => functions::call(name, &arguments)?,
        };
        self.budget.spend(count_values(&value)).then_some(value)
    }

    fn operand(&self, word: &str, words: &mut Words, dot: &Value) -> Option<Value> {
        if word == "(" {
            let value = self.pipeline(words, dot);
            words.next_if_eq(&")")?;
            return value;
        }
        if let Some(raw) = word.strip_prefix('`') {
            return raw.strip_suffix('`').map(Value::from);
        }
        if !word.starts_with(['.', '$']) {
            // Strings, numbers and truth values are written as in JSON.
            return serde_json::from_str(word).ok();
        }
        let mut names = word.split('.');
        let start = match names.next()? {
            "" => dot,
            "$" => self.parameters,
            name => {
                let variable = self.variables.iter().rfind(|one| one.name == name)?;
                variable.value.as_ref()?
            }
        };
        let keys = names.filter(|name| !name.is_empty());
        self.look_up(start, keys.map(Value::from))
    }

    fn look_up(&self, start: &Value, keys: impl Iterator<Item = Value>) -> Option<Value> {
        let mut value = start;
        for key in keys {
            value = match (value, &key) {
                (Value::Object(_) | Value::Null, Value::String(key)) => &value[key],
                (Value::Array(items), _) => items.get(usize::try_from(key.as_u64()?).ok()?)?,
                _ => return None,
            };
        }
        let is_stand_in = value.as_str().is_some_and(|text| text.contains(STAND_IN));
        if is_stand_in || (value.is_null() && self.is_open) {
            return None;
        }
        self.budget
            .spend(count_values(value))
            .then(|| value.clone())
    }
}

fn is_function_name(word: &str) -> bool {
    word.starts_with(char::is_alphabetic) && !matches!(word, "true" | "false")
}

/// The strings, names, parentheses and bars of an expression.
fn words(expression: &str) -> Option<Vec<&str>> {
    let is_mark = |letter: char| "()|".contains(letter);
    let mut words = Vec::new();
    let mut rest = expression.trim();
    while !rest.is_empty() {
        // A field of a result, as in `(f x).name`, would be taken for a further argument.
        if words.len() == MAX_WORDS || rest.starts_with(").") {
            return None;
        }
        let length = if rest.starts_with(['"', '`']) {
            quoted_length(rest)?
        } else if rest.starts_with(is_mark) {
            1
        } else {
            let end = rest.find(|letter: char| letter.is_whitespace() || is_mark(letter));
            end.unwrap_or(rest.len())
        };
        let (word, tail) = rest.split_at_checked(length)?;
        words.push(word);
        rest = tail.trim_start();
    }
    Some(words)
}
