//! Files that become YAML only once Helm, Jinja, Terraform or the like has rendered them.
//!
//! A file that does not parse is a problem for the user to correct, unless it is such a template.
//! This file tells the two apart, and reports the images of a template as skipped.

use std::ops::Range;

use super::finding::Finding;
use super::findings::Findings;
use super::source::Source;
use super::{Subject, formats, paths, value};
use crate::text::{self, yaml};

/// How a placeholder of any kind starts.
const PLACEHOLDER_OPENERS: [&str; 5] = ["${", "{{", "{%", "%{", "<%"];
/// How a placeholder starts that prints a value. The others are statements, such as `{% if … %}`.
const EXPRESSION_OPENERS: [&str; 3] = ["${", "{{", "<%="];
/// Only in a template does a line start in one of these ways.
const ACTION_LINE_STARTS: [&str; 5] = ["{{", "- {{", "{%", "<%", "%{"];
const QUOTES: [char; 2] = ['"', '\''];

/// Whether the file fails to parse because it is a template.
///
/// Braces in a string or a comment, as in an alerting rule, do not excuse a mistake. Nor do
/// variables that YAML takes as they are.
pub fn explains(source: &Source, error: &yaml::Error) -> bool {
    error.is_syntax() && (has_actions(source) || parses_once_filled(source.text))
}

/// Whether something stands where only a template engine would put it.
fn has_actions(source: &Source) -> bool {
    if paths::has_part(source.path, "templates") && source.text.contains("{{") {
        return true;
    }
    // A block scalar often holds another program's template, so its lines do not count.
    let mut header_indent = None;
    for (_, line) in text::lines(source.text) {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        let is_in_block_scalar = header_indent.is_some_and(|header| indent > header);
        if content.is_empty() || is_in_block_scalar {
            continue;
        }
        if has_action(content) {
            return true;
        }
        header_indent = block_header_indent(line);
    }
    false
}

/// Whether a line, without its indent, starts with an action or has one as an unquoted value.
fn has_action(line: &str) -> bool {
    let starts_with = |start: &&str| line.starts_with(start);
    if ACTION_LINE_STARTS.iter().any(starts_with) {
        return true;
    }
    let Some((before, _)) = line.split_once(": {{") else {
        return false;
    };
    let is_left_open = |quote: &char| before.matches(*quote).count() % 2 == 1;
    !before.starts_with('#') && !QUOTES.iter().any(is_left_open)
}

/// For a line that starts a block scalar, as `script: |` does: the indent that the lines of the
/// block exceed. `None` for any other line.
fn block_header_indent(line: &str) -> Option<usize> {
    let content = line.trim_start();
    let code = without_trailing_comment(content).trim_end();
    let code = code.trim_end_matches(['+', '-']);
    if !code.ends_with(" |") && !code.ends_with(" >") {
        return None;
    }
    // In `- script: |`, the block belongs to the key and not to the dash.
    let owner = if code.contains(':') {
        content.trim_start_matches(['-', ' '])
    } else {
        content
    };
    Some(line.len() - owner.len())
}

fn without_trailing_comment(line: &str) -> &str {
    line.split_once(" #").map_or(line, |(code, _)| code)
}

/// Whether the text parses once its placeholders are replaced, each by a word or by nothing.
fn parses_once_filled(text: &str) -> bool {
    let placeholders = placeholders(text);
    let parses_with = |word| yaml::parse(&filled(text, &placeholders, word)).is_ok();
    !placeholders.is_empty() && (parses_with("x") || parses_with(""))
}

/// The text with `word` for each placeholder that stands for a word, and without the others.
fn filled(text: &str, placeholders: &[Range<usize>], word: &str) -> String {
    let mut filled = String::new();
    let mut copied_up_to = 0;
    for span in placeholders {
        filled.push_str(&text[copied_up_to..span.start]);
        if stands_for_word(text, span) {
            filled.push_str(word);
        }
        copied_up_to = span.end;
    }
    filled.push_str(&text[copied_up_to..]);
    filled
}

/// False for a statement, and for a placeholder on a line of its own, which stands for whole lines.
fn stands_for_word(text: &str, span: &Range<usize>) -> bool {
    let before = text[..span.start].trim_end_matches([' ', '\t']);
    let after = text[span.end..].trim_start_matches(' ');
    let starts_line = before.is_empty() || before.ends_with('\n');
    let ends_line = after.is_empty() || after.starts_with(['\r', '\n', '#']);
    let is_expression = EXPRESSION_OPENERS
        .iter()
        .any(|opener| text[span.start..].starts_with(opener));
    is_expression && !(starts_line && ends_line)
}

/// The outermost placeholders, up to the first that is never closed.
fn placeholders(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (start, _) in text.match_indices(['$', '{', '%', '<']) {
        let rest = &text[start..];
        let is_nested = found.last().is_some_and(|last| start < last.end);
        let starts_with = |opener: &&str| rest.starts_with(opener);
        if is_nested || !PLACEHOLDER_OPENERS.iter().any(starts_with) {
            continue;
        }
        let Some(length) = placeholder_length(rest) else {
            break;
        };
        found.push(start..start + length);
    }
    found
}

/// The length of the placeholder that `text` starts with. `None` if it is never closed.
fn placeholder_length(text: &str) -> Option<usize> {
    if text.starts_with("<%") {
        return text.find("%>").map(|end| end + "%>".len());
    }
    let mut depth = 0_isize;
    for (offset, brace) in text.match_indices(['{', '}']) {
        depth += if brace == "{" { 1 } else { -1 };
        if depth == 0 {
            return Some(offset + brace.len());
        }
    }
    None
}

/// Adds a skipped finding for each line of a template that gives `image` a value.
pub fn skip_images(source: &Source, findings: &mut Findings) {
    const REASON: &str =
        "this file is a template, not YAML; pin its values or its output, or add `# tagpin: track`";
    for (start, line) in text::lines(source.text) {
        let Some(text) = image_in(line) else {
            continue;
        };
        let subject = Subject::Skipped {
            text: value::excerpt(text),
            image: text.parse().ok(),
            reason: REASON.into(),
        };
        let format = formats::of_path(source.path);
        findings.add(Finding::guess(format, start, subject));
    }
}

/// What follows the first `image:` of a line, without quotes. `None` if nothing does.
fn image_in(line: &str) -> Option<&str> {
    let code = without_trailing_comment(line);
    if code.starts_with('#') {
        return None;
    }
    for (start, key) in code.match_indices("image") {
        let before = &code[..start];
        let after = code[start + key.len()..].trim_start_matches(QUOTES);
        let starts_key = before.is_empty() || before.ends_with([' ', '\t', '{', ',', '"', '\'']);
        if starts_key && let Some(value) = after.strip_prefix(':') {
            let value = value.trim().trim_matches(QUOTES);
            return (!value.is_empty()).then_some(value);
        }
    }
    None
}
