//! Outside text in Markdown. Only a code span keeps every forge from finding links, mentions and markup in it.

use crate::text::{clipped, one_line};

const LONGEST: usize = 200;
const LONGEST_PROSE: usize = 400;

/// A code span. It is never empty, and never more than one line.
pub fn code(text: &str) -> String {
    let text = defused(&clipped(&one_line(text), LONGEST));
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let pad = if text.is_empty() || text.starts_with('`') || text.ends_with('`') {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A sentence, in which each word that could mean something to a forge is code. It must not start a line.
pub fn prose(text: &str) -> String {
    let text = clipped(text, LONGEST_PROSE);
    let words = text.split_whitespace().map(|word| {
        let (core, stop) = word.split_at(word.trim_end_matches([',', '.', ';', ':']).len());
        let core = core
            .strip_prefix('`')
            .and_then(|core| core.strip_suffix('`'))
            .unwrap_or(core);
        if is_inert(core) {
            format!("{core}{stop}")
        } else {
            format!("{}{stop}", code(core))
        }
    });
    words.collect::<Vec<_>>().join(" ")
}

/// The first `most` names as code, and a count of the rest.
pub fn codes(names: &[String], most: usize) -> String {
    let shown = names
        .iter()
        .take(most)
        .map(|name| code(name))
        .collect::<Vec<_>>()
        .join(", ");
    if names.len() > most {
        format!("{shown} and {} more", names.len() - most)
    } else {
        shown
    }
}

/// A table's row. A bar would end its cell even inside a code span.
pub fn row(cells: &[&str]) -> String {
    format!(
        "| {} |\n",
        cells
            .iter()
            .map(|cell| cell.replace('|', r"\|"))
            .collect::<Vec<_>>()
            .join(" | ")
    )
}

fn is_inert(word: &str) -> bool {
    let is_time = word
        .chars()
        .all(|c| c.is_ascii_digit() || c == '-' || c == ':')
        && !word.starts_with(':');
    let is_word = word.chars().all(|c| c.is_ascii_alphanumeric() || c == '\'');
    let may_be_commit = word.len() >= 7 && word.chars().all(|c| c.is_ascii_hexdigit());
    (is_time || is_word) && !may_be_commit
}

/// A body is also read raw: for markers, and for `fixes #1` when a squash copies it into a commit. An invisible
/// joiner breaks both.
fn defused(text: &str) -> String {
    text.replace("<!--", "<!\u{2060}--")
        .replace('#', "#\u{2060}")
}
