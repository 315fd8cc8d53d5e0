//! Puts text from outside into Markdown safely. Only a code span keeps every forge from finding
//! links, mentions and markup in such text.

use crate::text::{clipped, one_line};

const MAX_CODE_LENGTH: usize = 200;
const MAX_PROSE_LENGTH: usize = 400;
const MAX_NAMES: usize = 20;
/// Forges take a word of this many hexadecimal digits, or more, for a commit.
const MIN_COMMIT_DIGITS: usize = 7;

/// The text as a code span, which is never empty and never more than one line.
pub fn code(text: &str) -> String {
    let text = break_markers_and_references(&clipped(&one_line(text), MAX_CODE_LENGTH));
    let longest_backtick_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_backtick_run + 1);
    let needs_padding = text.is_empty() || text.starts_with('`') || text.ends_with('`');
    let padding = if needs_padding { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// A sentence in which each word that could mean something to a forge is a code span. The caller
/// must not put it at the start of a line.
pub fn prose(text: &str) -> String {
    let text = clipped(text, MAX_PROSE_LENGTH);
    let words: Vec<String> = text.split_whitespace().map(quote_if_needed).collect();
    words.join(" ")
}

/// The first few names as code spans, and a count of the rest.
pub fn code_list(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<String> = names
        .iter()
        .take(MAX_NAMES)
        .map(|name| code(name.as_ref()))
        .collect();
    let mut list = shown.join(", ");
    if names.len() > MAX_NAMES {
        list += &format!(" and {} more", names.len() - MAX_NAMES);
    }
    list
}

/// A table's row. Bars are escaped, because one would end its cell even inside a code span.
pub fn row(cells: &[&str]) -> String {
    let cells: Vec<String> = cells.iter().map(|cell| cell.replace('|', r"\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}

/// The parts that are not empty, with a dot between them.
pub fn dot_separated(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join(" · ")
}

/// Punctuation at the word's end stays outside the code span, and its own backticks are dropped.
fn quote_if_needed(word_and_punctuation: &str) -> String {
    let word = word_and_punctuation.trim_end_matches([',', '.', ';', ':']);
    let punctuation = &word_and_punctuation[word.len()..];
    let inside_backticks = word
        .strip_prefix('`')
        .and_then(|rest| rest.strip_suffix('`'));
    let word = inside_backticks.unwrap_or(word);
    if means_nothing_to_forges(word) {
        format!("{word}{punctuation}")
    } else {
        format!("{}{punctuation}", code(word))
    }
}

fn means_nothing_to_forges(word: &str) -> bool {
    let is_time_character = |c: char| c.is_ascii_digit() || c == '-' || c == ':';
    // A leading colon would start an emoji, as in `:100:`.
    let is_date_or_time = word.chars().all(is_time_character) && !word.starts_with(':');
    let is_plain_word = word.chars().all(|c| c.is_ascii_alphanumeric() || c == '\'');
    let may_be_commit =
        word.len() >= MIN_COMMIT_DIGITS && word.chars().all(|c| c.is_ascii_hexdigit());
    (is_date_or_time || is_plain_word) && !may_be_commit
}

/// A body is also read as raw text: by tagpin for its marker, and by the forge for `fixes #1` when
/// a squash copies the body into a commit. Bitbucket and Azure DevOps write mentions as `@{id}`,
/// `@"name"` and `@<id>`, and Azure a pull request as `!1`. An invisible word joiner breaks them all.
fn break_markers_and_references(text: &str) -> String {
    let mut broken = String::new();
    let mut previous = ' ';
    for c in text.chars() {
        let is_mention = previous == '@' && matches!(c, '{' | '"' | '<');
        let is_pull_request = previous == '!' && c.is_ascii_digit();
        if is_mention || is_pull_request {
            broken.push('\u{2060}');
        }
        broken.push(c);
        previous = c;
    }
    broken
        .replace("<!--", "<!\u{2060}--")
        .replace('#', "#\u{2060}")
}
