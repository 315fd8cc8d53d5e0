//! Writes out the parts of a Go template.

use serde_json::Value;

use super::Filler;
use super::expression::{Scope, Variable};
use super::functions::{is_true, printed};
use super::syntax::{self, Block, Part};
use crate::survey::deployment::definitions::STAND_IN;

pub fn fill(filler: &mut Filler, template: &str) -> String {
    let mut writer = Writer {
        scope: Scope {
            parameters: filler.parameters,
            is_open: filler.is_open,
            budget: filler.budget,
            variables: Vec::new(),
        },
        has_lines: template.contains('\n'),
        has_left_out: false,
        output: String::new(),
    };
    match syntax::parse(template) {
        Some(parts) => writer.write(&parts, filler.parameters),
        None => writer.leave_out(),
    }
    filler.has_left_out |= writer.has_left_out;
    writer.output
}

struct Writer<'a> {
    scope: Scope<'a>,
    /// True if the template has several lines, and so is most likely YAML.
    has_lines: bool,
    has_left_out: bool,
    output: String,
}

impl Writer<'_> {
    /// `dot` is the value of `.` in these parts.
    fn write(&mut self, parts: &[Part], dot: &Value) {
        let variable_count = self.scope.variables.len();
        for part in parts {
            if !self.scope.budget.spend(1) {
                break;
            }
            match part {
                Part::Text(text) => self.push(text),
                Part::Action(action) => self.write_action(action, dot),
                Part::Block(block) => self.write_block(block, dot),
            }
        }
        self.scope.variables.truncate(variable_count);
    }

    fn write_action(&mut self, action: &str, dot: &Value) {
        if let Some((name, expression)) = assignment(action, ":=") {
            let value = self.scope.evaluate(expression, dot);
            self.declare(name, value);
        } else if let Some((name, expression)) = assignment(action, "=") {
            let value = self.scope.evaluate(expression, dot);
            let variables = &mut self.scope.variables;
            if let Some(variable) = variables.iter_mut().rfind(|one| one.name == name) {
                variable.value = value;
            }
        } else if let Some(text) = self.scope.evaluate(action, dot).as_ref().and_then(printed) {
            self.push(&text);
        } else if self.is_at_line_start() || action.contains("indent") {
            self.leave_out();
        } else {
            self.push(STAND_IN);
        }
    }

    fn write_block(&mut self, block: &Block, dot: &Value) {
        let declared = assignment(block.expression, ":=");
        let (names, expression) = declared.unwrap_or(("", block.expression));
        let Some(value) = self.scope.evaluate(expression, dot) else {
            return self.leave_out();
        };
        if !is_true(&value) {
            return self.write(&block.otherwise, dot);
        }
        let variable_count = self.scope.variables.len();
        self.declare(names, Some(value.clone()));
        match block.keyword {
            "if" => self.write(&block.body, dot),
            "with" => self.write(&block.body, &value),
            "range" => self.write_range(block, names, value),
            _ => self.leave_out(),
        }
        self.scope.variables.truncate(variable_count);
    }

    /// `names` is empty, `$item`, or `$key, $item`.
    fn write_range(&mut self, block: &Block, names: &str, collection: Value) {
        let entries: Vec<(Value, Value)> = match collection {
            Value::Array(items) => (0_u64..).map(Value::from).zip(items).collect(),
            Value::Object(map) => map
                .into_iter()
                .map(|(key, item)| (key.into(), item))
                .collect(),
            _ => return self.leave_out(),
        };
        let (key_name, item_name) = names.split_once(',').unwrap_or(("", names));
        let variable_count = self.scope.variables.len();
        for (key, item) in entries {
            self.declare(key_name, Some(key));
            self.declare(item_name, Some(item.clone()));
            self.write(&block.body, &item);
            self.scope.variables.truncate(variable_count);
        }
    }

    fn declare(&mut self, name: &str, value: Option<Value>) {
        let name = name.trim().into();
        self.scope.variables.push(Variable { name, value });
    }

    fn push(&mut self, text: &str) {
        if self.scope.budget.spend(text.len() / 32) {
            self.output += text;
        }
    }

    fn is_at_line_start(&self) -> bool {
        let written = self.output.trim_end_matches(' ');
        written.is_empty() || written.ends_with('\n')
    }

    /// Skips something that may stand for whole lines. A stand-in there would break the YAML.
    fn leave_out(&mut self) {
        if self.has_lines {
            self.has_left_out = true;
        } else {
            self.push(STAND_IN);
        }
    }
}

/// Splits an action such as `$name := .x` into the names and the expression.
fn assignment<'t>(action: &'t str, operator: &str) -> Option<(&'t str, &'t str)> {
    let (names, expression) = action.split_once(operator)?;
    let is_of_name = |letter: char| letter.is_alphanumeric() || "$_, ".contains(letter);
    let are_names = names.starts_with('$') && names.chars().all(is_of_name);
    are_names.then_some((names.trim(), expression))
}
