//! Finds the comments with which tagpin marks its own lines.

use std::ops::Range;

use memchr::memmem;

use crate::scan::markers::{TAGPIN_KEYWORD, resembles_directive, word_spans};

pub const ADDED: &str = "added";
pub const DEFAULT: &str = "default=";
pub const CHART: &str = "chart=";

const BLANKS: [char; 2] = [' ', '\t'];

/// A line whose marker has `added` or `default=`. All offsets are those of the file.
pub struct MarkedLine<'a> {
    /// The line without its line end.
    pub span: Range<usize>,
    /// The line up to the marker's `#`.
    pub code: &'a str,
    /// The text after `default=`. `None` on a holder.
    pub image: Option<&'a str>,
    /// Where the text after `chart=` stands.
    pub chart_version: Option<Range<usize>>,
    /// The words that tagpin wrote. `tagpin:` is among them unless a person's directive needs it.
    pub own_words: Vec<Range<usize>>,
    /// True if a person has added something to the comment.
    pub has_other_words: bool,
}

/// The marked lines of a text, in order.
pub fn find_all(text: &str) -> Vec<MarkedLine<'_>> {
    let mut marked_lines = Vec::new();
    let mut line_end = 0;
    for keyword in memmem::find_iter(text.as_bytes(), TAGPIN_KEYWORD) {
        if keyword < line_end {
            continue;
        }
        let (before, rest) = text.split_at(keyword);
        let line_start = before.rfind(['\n', '\r']).map_or(0, |end| end + 1);
        line_end = keyword + rest.find(['\n', '\r']).unwrap_or(rest.len());
        marked_lines.extend(read(text, line_start..line_end, keyword));
    }
    marked_lines
}

/// Reads the line at `span`, which has `tagpin:` at the offset `keyword`.
fn read(text: &str, span: Range<usize>, keyword: usize) -> Option<MarkedLine<'_>> {
    let before_keyword = text[span.start..keyword].trim_end_matches(BLANKS);
    let code = before_keyword.strip_suffix('#')?;
    let content = code.trim_start_matches(BLANKS);
    if !code.ends_with(BLANKS) || content.is_empty() || content.starts_with('#') {
        return None;
    }
    let keyword = keyword..keyword + TAGPIN_KEYWORD.len();
    let remark = &text[keyword.end..span.end];
    let mut line = MarkedLine {
        span,
        code,
        image: None,
        chart_version: None,
        own_words: Vec::new(),
        has_other_words: false,
    };
    let mut is_holder = false;
    let mut has_directive = false;
    for word_span in word_spans(remark, keyword.end) {
        let word = &text[word_span.clone()];
        let is_known = is_holder || line.image.is_some();
        if word == ADDED && !is_known && !has_directive {
            is_holder = true;
        } else if word.starts_with(DEFAULT) && !is_known {
            line.image = word.strip_prefix(DEFAULT);
        } else if word.starts_with(CHART) && line.chart_version.is_none() {
            line.chart_version = Some(word_span.start + CHART.len()..word_span.end);
        } else {
            line.has_other_words = true;
            if !resembles_directive(word) {
                // The rest of the comment is a note for people.
                break;
            }
            has_directive = true;
            continue;
        }
        line.own_words.push(word_span);
    }
    if !has_directive {
        line.own_words.push(keyword);
    }
    (is_holder || line.image.is_some()).then_some(line)
}
