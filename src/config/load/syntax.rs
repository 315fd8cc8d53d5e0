//! Turns a config file's text into a YAML tree, or says how to make it valid YAML.

use serde_yaml::Value;

use super::Invalid;
use super::invisible::Invisible;
use super::size::{self, MAX_MEBIBYTES, MAX_VALUES};

/// The tree of the config file called `file`.
pub fn parse(file: &str, text: &str) -> Result<Value, Invalid> {
    // Anyone who can commit can write a `.tagpin.yaml`, and a few kilobytes of aliases can stand
    // for gigabytes.
    if size::is_too_large(text) {
        let message = format!(
            "with its aliases written out, it is past the limit of {MAX_MEBIBYTES} MiB or \
             {MAX_VALUES} keys and values; make it smaller"
        );
        return Err(Invalid::whole_file(file, message));
    }
    read_and_merge(text).map_err(|error| not_yaml(file, text, &error))
}

/// Parses `text`, and replaces each `<<` key with the keys that it merges in.
pub fn read_and_merge(text: &str) -> Result<Value, serde_yaml::Error> {
    let mut root: Value = serde_yaml::from_str(text)?;
    root.apply_merge()?;
    Ok(root)
}

fn not_yaml(file: &str, text: &str, error: &serde_yaml::Error) -> Invalid {
    let error_line = error.location().map(|location| location.line());
    if let Some(error_line) = error_line
        && let Some((line, message)) = character_at_fault(text, error_line)
    {
        return Invalid::single(file, u32::try_from(line).ok(), message);
    }
    let message = format!(
        "this is not valid YAML: {error}; check the indentation, and quote values that start \
         with `*`"
    );
    let line = error_line.and_then(|line| u32::try_from(line).ok());
    Invalid::single(file, line, message)
}

/// The number of the line that has a tab or an invisible character which explains the parser's
/// error, and the message for it.
fn character_at_fault(text: &str, error_line: usize) -> Option<(usize, String)> {
    let lines: Vec<(usize, &str)> = (1..).zip(text.lines()).take(error_line).collect();
    // The parser may notice a fault only on the next line that has content.
    let previous = lines
        .iter()
        .rposition(|(number, line)| *number < error_line && has_content(line));
    lines[previous.unwrap_or(0)..]
        .iter()
        .find_map(|(number, line)| Some((*number, misplaced_character(line)?)))
}

fn has_content(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '\t']);
    !line.is_empty() && !line.starts_with('#')
}

/// The message for the first tab in the line's indentation, or invisible character before its
/// comment.
fn misplaced_character(line: &str) -> Option<String> {
    let mut is_indentation = true;
    let mut previous = ' ';
    for (column, character) in (1..).zip(line.chars()) {
        if character == '#' && previous == ' ' {
            break;
        }
        if character == '\t' && is_indentation {
            return Some(format!(
                "column {column} has a tab; indent with spaces, not tabs"
            ));
        }
        if let Some(invisible) = Invisible::of(character) {
            return Some(invisible.message(&format!("column {column}")));
        }
        is_indentation &= matches!(character, ' ' | '-');
        previous = character;
    }
    None
}
