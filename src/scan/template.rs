//! Files that become YAML only once Helm, Jinja, Terraform or the like has rendered them.

use std::ops::Range;

use super::findings::{Finding, Findings};
use super::source::Source;
use super::{Subject, formats, value};
use crate::text::{self, yaml};

const OPENERS: [&str; 5] = ["${", "{{", "{%", "%{", "<%"];

/// Whether the file fails to parse because it is a template. Braces in a string or a comment, as in an alerting rule,
/// and variables that YAML takes as they are, do not excuse a mistake.
pub fn explains(source: &Source, error: &yaml::Error) -> bool {
    error.is_syntax() && (has_actions(source) || parses_once_filled(source.text))
}

/// Whether something stands where only a template engine would put it.
fn has_actions(source: &Source) -> bool {
    let in_chart = source.path.split('/').any(|folder| folder == "templates");
    if in_chart && source.text.contains("{{") {
        return true;
    }
    lines_outside_blocks(source.text).any(|line| {
        let opens = ["{{", "- {{", "{%", "<%", "%{"]
            .iter()
            .any(|opener| line.starts_with(opener));
        let is_code = |key: &str| {
            !key.starts_with('#')
                && ['"', '\'']
                    .iter()
                    .all(|it| key.matches(*it).count() % 2 == 0)
        };
        opens || line.split_once(": {{").is_some_and(|(key, _)| is_code(key))
    })
}

/// Without their indents. A block scalar often holds another program's template.
fn lines_outside_blocks(text: &str) -> impl Iterator<Item = &str> {
    let mut header_indent = None;
    text::lines(text).filter_map(move |(_, line)| {
        let content = line.trim_start();
        if content.is_empty()
            || header_indent.is_some_and(|indent| line.len() - content.len() > indent)
        {
            return None;
        }
        let code = content
            .split(" #")
            .next()
            .unwrap_or(content)
            .trim_end()
            .trim_end_matches(['+', '-']);
        let key = if code.contains(':') {
            content.trim_start_matches(['-', ' '])
        } else {
            content
        };
        header_indent = [" |", " >"]
            .iter()
            .any(|header| code.ends_with(header))
            .then_some(line.len() - key.len());
        Some(content)
    })
}

/// A placeholder stands for a word or, if it is a statement or a block of lines, for nothing.
fn parses_once_filled(text: &str) -> bool {
    let placeholders = placeholders(text);
    let is_word = |span: &Range<usize>| {
        let (before, rest) = (
            text[..span.start].trim_end_matches([' ', '\t']),
            text[span.end..].trim_start_matches(' '),
        );
        let has_own_line = (before.is_empty() || before.ends_with('\n'))
            && (rest.is_empty() || rest.starts_with(['\r', '\n', '#']));
        !has_own_line
            && ["${", "{{", "<%="]
                .iter()
                .any(|opener| text[span.start..].starts_with(opener))
    };
    let parses = |word: &str| {
        let (mut filled, mut done) = (String::new(), 0);
        for span in &placeholders {
            filled.extend([
                &text[done..span.start],
                if is_word(span) { word } else { "" },
            ]);
            done = span.end;
        }
        yaml::parse(&(filled + &text[done..])).is_ok()
    };
    !placeholders.is_empty() && (parses("x") || parses(""))
}

/// The outermost ones, up to the first that is never closed.
fn placeholders(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (start, _) in text.match_indices(['$', '{', '%', '<']) {
        let rest = &text[start..];
        if found.last().is_none_or(|last| start >= last.end)
            && OPENERS.iter().any(|opener| rest.starts_with(opener))
        {
            let Some(length) = length_of_placeholder(rest) else {
                break;
            };
            found.push(start..start + length);
        }
    }
    found
}

fn length_of_placeholder(text: &str) -> Option<usize> {
    if text.starts_with("<%") {
        return text.find("%>").map(|end| end + "%>".len());
    }
    let mut depth = 0_isize;
    let (end, _) = text.match_indices(['{', '}']).find(|(_, brace)| {
        depth += if *brace == "{" { 1 } else { -1 };
        depth == 0
    })?;
    Some(end + 1)
}

/// Reports each line that gives `image` a value.
pub fn skip_images(source: &Source, findings: &mut Findings) {
    const REASON: &str =
        "this file is a template, not YAML; pin its values or its output, or add `# tagpin: track`";
    for (start, line) in text::lines(source.text) {
        if let Some(text) = image_in(line) {
            let subject = Subject::Skipped {
                text: value::shown(text),
                image: text.parse().ok(),
                reason: REASON.into(),
            };
            findings.add(Finding::guess(
                formats::of_path(source.path),
                start,
                subject,
            ));
        }
    }
}

fn image_in(line: &str) -> Option<&str> {
    const QUOTES: [char; 2] = ['"', '\''];
    let code = line
        .split(" #")
        .next()
        .filter(|code| !code.starts_with('#'))?;
    let value = code.match_indices("image").find_map(|(at, key)| {
        let (before, after) = (code.get(..at)?, code.get(at + key.len()..)?);
        let starts_key = before.is_empty() || before.ends_with([' ', '\t', '{', ',', '"', '\'']);
        after
            .trim_start_matches(QUOTES)
            .strip_prefix(':')
            .filter(|_| starts_key)
    })?;
    Some(value.trim().trim_matches(QUOTES)).filter(|value| !value.is_empty())
}
