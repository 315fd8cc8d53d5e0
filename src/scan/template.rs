//! Files that become YAML only once Helm, Jinja, Terraform or the like has rendered them.

use std::sync::LazyLock;

use regex::Regex;

use super::findings::{Finding, Findings};
use super::source::Source;
use super::{Subject, formats, text, value, yaml};

/// No placeholder holds the start of another of its kind, so one that is never closed costs no search to the end.
const PLACEHOLDER: &str = r"\$?\{\{[^{]*?\}\}|\{%[^{]*?%\}|<%[^<]*?%>|%\{[^%]*?\}|\$\{[^$]*?\}";

/// Whether the file fails to parse because it is a template. Braces in a string or a comment, as in an alerting rule,
/// and variables that YAML takes as they are, do not excuse a mistake.
pub fn explains(source: &Source, error: &yaml::Error) -> bool {
    error.is_syntax() && (has_actions(source) || parses_once_filled(source.text))
}

/// Whether something stands where only a template engine would put it.
fn has_actions(source: &Source) -> bool {
    let in_chart = source.path.split('/').any(|folder| folder == "templates");
    text::lines(source.text).map(|(_, line)| line.trim_start()).any(|line| {
        let opens = ["{{", "- {{", "{%", "<%", "%{"].iter().any(|opener| line.starts_with(opener));
        opens || (in_chart && line.contains("{{")) || (!line.starts_with('#') && line.contains(": {{"))
    })
}

/// A placeholder stands for a word or, if it is a statement or a block of lines, for nothing.
fn parses_once_filled(text: &str) -> bool {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(PLACEHOLDER).ok());
    let Some(pattern) = PATTERN.as_ref().filter(|pattern| pattern.is_match(text)) else { return false };
    ["x", ""].into_iter().any(|filler| yaml::parse(&pattern.replace_all(text, filler)).is_ok())
}

/// Reports each line that gives `image` a value.
pub fn skip_images(source: &Source, findings: &mut Findings) {
    const REASON: &str = "this file is a template, not YAML; pin its values or its output, or add `# tagpin: track`";
    for (start, line) in text::lines(source.text) {
        if let Some(text) = image_in(line) {
            let subject =
                Subject::Skipped { text: value::shown(text), image: text.parse().ok(), reason: REASON.into() };
            findings.add(Finding::guess(formats::of_path(source.path), start, subject));
        }
    }
}

fn image_in(line: &str) -> Option<&str> {
    const QUOTES: [char; 2] = ['"', '\''];
    let code = line.split(" #").next().filter(|code| !code.starts_with('#'))?;
    let value = code.match_indices("image").find_map(|(at, key)| {
        let (before, after) = (code.get(..at)?, code.get(at + key.len()..)?);
        let starts_key = before.is_empty() || before.ends_with([' ', '\t', '{', ',', '"', '\'']);
        after.trim_start_matches(QUOTES).strip_prefix(':').filter(|_| starts_key)
    })?;
    Some(value.trim().trim_matches(QUOTES)).filter(|value| !value.is_empty())
}
