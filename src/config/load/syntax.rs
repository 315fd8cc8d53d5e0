//! Turns a config file's text into a YAML tree, or says how to make it valid YAML.

use serde_yaml::Value;

use super::{Invalid, size};

/// The largest that a config may be, with its aliases written out.
const MAX_MEBIBYTES: u64 = 16;
const MEBIBYTE: u64 = 1 << 20;

const NO_BREAK_SPACE: char = '\u{a0}';

/// The tree of the config file called `file`.
pub fn parse(file: &str, text: &str) -> Result<Value, Invalid> {
    // Anyone who can commit can write a `.tagpin.yaml`, and a few kilobytes of aliases can stand
    // for gigabytes.
    if size::exceeds(text, MAX_MEBIBYTES * MEBIBYTE) {
        let message = format!(
            "with its aliases written out, it is past the limit of {MAX_MEBIBYTES} MiB; \
             make it smaller"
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
    let line = error.location().map(|location| location.line());
    let suspects = match line {
        Some(line) => line_and_previous(text, line),
        None => Vec::new(),
    };
    let message = format!("this is not valid YAML: {error}; {}", advice(&suspects));
    let line = line.and_then(|line| u32::try_from(line).ok());
    Invalid::single(file, line, message)
}

/// The line with this number, counted from 1, and the one before it. The parser may notice a fault
/// only on the line after the one that has it.
fn line_and_previous(text: &str, line: usize) -> Vec<&str> {
    let up_to_line = text.lines().take(line);
    up_to_line.skip(line.saturating_sub(2)).collect()
}

/// The likeliest cure for a syntax error in one of these lines.
fn advice(lines: &[&str]) -> &'static str {
    let is_indented_with_tab = |line: &&str| line.trim_start_matches(' ').starts_with('\t');
    if lines.iter().any(is_indented_with_tab) {
        "indent with spaces, not tabs"
    } else if lines.iter().any(|line| line.contains(NO_BREAK_SPACE)) {
        "replace the no-break space here with a plain one"
    } else {
        "check the indentation, and quote values that start with `*`"
    }
}
