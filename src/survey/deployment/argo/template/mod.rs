//! Fills a generator's parameters into the strings of an ApplicationSet.
//!
//! Only a part of Go's template language is known here. What cannot be worked out becomes a
//! stand-in, so that the caller can see which fields depend on it.
//!
//! - `syntax` cuts a Go template into its parts, and `go` writes them out.
//! - `expression` works out what stands between a pair of braces, and `functions` a call in it.

mod expression;
mod functions;
mod go;
mod syntax;
#[cfg(test)]
mod tests;

use std::cell::Cell;

use serde_json::Value;

use crate::survey::deployment::definitions::STAND_IN;
use crate::text::text_of;
pub use functions::normalized;

/// How much work one ApplicationSet may cause. A unit is one value, or 32 bytes of text.
const MAX_WORK: usize = 4_000_000;

/// Counts the work for one ApplicationSet, whose loops and matrices multiply each other.
#[derive(Debug, Default)]
pub struct Budget(Cell<usize>);

impl Budget {
    /// Returns false if the budget does not cover this work.
    pub fn spend(&self, work: usize) -> bool {
        self.0.set(self.0.get().saturating_add(work));
        !self.is_spent()
    }

    pub fn spend_all(&self) {
        self.0.set(usize::MAX);
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() > MAX_WORK
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// `{{path.basename}}`, with no logic.
    Plain,
    /// `{{ .path.basename }}`, under `goTemplate: true`.
    Go,
}

/// Fills in the parameters of one Application.
pub struct Filler<'a> {
    style: Style,
    parameters: &'a Value,
    /// True if a parameter that is missing here may exist all the same.
    is_open: bool,
    budget: &'a Budget,
    /// True once lines have been left out of a text, because no stand-in could take their place.
    pub has_left_out: bool,
}

impl<'a> Filler<'a> {
    pub fn new(style: Style, parameters: &'a Value, is_open: bool, budget: &'a Budget) -> Self {
        Self {
            style,
            parameters,
            is_open,
            budget,
            has_left_out: false,
        }
    }

    /// A copy of the value with every string and key filled in.
    pub fn fill_value(&mut self, value: &Value) -> Value {
        if !self.budget.spend(1) {
            return Value::Null;
        }
        match value {
            Value::String(text) => self.fill_text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.fill_value(item)).collect(),
            Value::Object(entries) => entries
                .iter()
                .map(|(key, inner)| (self.fill_text(key), self.fill_value(inner)))
                .collect(),
            other => other.clone(),
        }
    }

    pub fn fill_text(&mut self, template: &str) -> String {
        if !self.budget.spend(template.len() / 32) {
            return STAND_IN.into();
        }
        if !template.contains("{{") {
            return template.into();
        }
        match self.style {
            Style::Plain => self.fill_plain(template),
            Style::Go => go::fill(self, template),
        }
    }

    /// A name that is no parameter stays as it is written, and may be meant for Helm's `tpl`.
    fn fill_plain(&self, template: &str) -> String {
        let mut filled = String::new();
        let mut rest = template;
        while let Some((before, after)) = rest.split_once("{{")
            && let Some((written, tail)) = after.split_once("}}")
        {
            let name = written.trim();
            let may_be_parameter = !name.starts_with('.') && !name.contains(' ');
            let value = match self.parameters.get(name) {
                Some(value) => text_of(value).unwrap_or_default(),
                None if self.is_open && may_be_parameter => STAND_IN.into(),
                None => ["{{", written, "}}"].concat(),
            };
            if !self.budget.spend(1 + value.len() / 32) {
                return STAND_IN.into();
            }
            filled += before;
            filled += &value;
            rest = tail;
        }
        filled + rest
    }
}
