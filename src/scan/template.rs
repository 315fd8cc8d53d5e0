//! Files that become YAML only once Helm, Jinja, Terraform or the like has rendered them.

use super::findings::{Finding, Findings};
use super::source::Source;
use super::{Subject, formats, text, value, yaml};

const OPENERS: [&str; 5] = ["{{", "{%", "<%", "%{", "${"];

/// Whether the file fails to parse because it is a template. Braces in a string or a comment, as in an alerting rule,
/// do not excuse a mistake elsewhere.
pub fn explains(source: &Source, error: &yaml::Error) -> bool {
    let in_chart = source.path.split('/').any(|folder| folder == "templates");
    error.is_syntax()
        && text::lines(source.text).zip(1..).any(|((_, line), number): (_, u32)| {
            let line = line.trim_start();
            // The parser may notice a fault only on the line after it.
            let at_fault = number == error.line || number + 1 == error.line;
            let opens = |opener: &&str| line.starts_with(opener) || (at_fault && line.contains(opener));
            let has_bare_action = line.contains(": {{") || line.starts_with("- {{");
            (in_chart && line.contains("{{"))
                || (!line.starts_with('#') && (has_bare_action || OPENERS.iter().any(opens)))
        })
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
