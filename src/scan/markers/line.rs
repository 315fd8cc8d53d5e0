//! Reads the reference or the bare tag of a marked line, in a language that tagpin does not parse.

use std::ops::Range;

use super::comment::Comment;
use crate::config::Format;
use crate::scan::finding::Finding;
use crate::scan::split::Split;
use crate::scan::{Subject, paths, placeholder, reference, value};
use crate::text::Slot;

/// In files with these extensions, a value without quotes is a number or a variable, and a digest
/// after it would not compile.
const PROGRAM_EXTENSIONS: &str =
    "bicep bzl cs cue go hcl java js jsonnet kt kts libsonnet mjs nix py rb rs tf tfvars toml ts";
const QUOTES: [char; 3] = ['"', '\'', '`'];

const SEVERAL_REFERENCES: &str = "this marked line has several references; give each its own line";
const NO_REFERENCE: &str =
    "this marked line has no name:tag; move the marker to the line that has, or use `image=NAME`";
const NO_BARE_TAG: &str =
    "this marked line does not end in a bare tag; for name:tag, write `tagpin: track`";
const UNQUOTED_TAG: &str = "this marked value is no string; put the tag in quotes";

/// The tag that a marker stands beside.
pub struct MarkedTag {
    /// Where the tag starts in the file.
    pub offset: usize,
    /// The tag, or the subject that says why it cannot be written.
    pub split: Result<Split, Subject>,
}

/// A word of the line that reads as `name:tag`.
struct Candidate<'a> {
    word: &'a str,
    finding: Finding,
}

/// The finding for the line's one tagged reference. If the line has none or several, the finding
/// says so, and its offset is the start of the line.
pub fn whole_reference(comment: &Comment) -> Finding {
    let code = comment.code;
    let for_whole_line = |subject| Finding::new(Format::Marker, comment.line_start, subject);
    if placeholder::has_docker_none(code) {
        return for_whole_line(value::subject_of(code));
    }

    let mut candidates = Vec::new();
    // A word with `@` was surely meant as a reference, so what is wrong with it is worth telling.
    let mut unusable_with_digest = None;
    for span in words(code) {
        let word = &code[span.clone()];
        if !word.contains(':') || word.ends_with(':') || touches_variable(code, &span) {
            continue;
        }
        let finding = reference::in_text(Format::Marker, comment.line_start + span.start, word);
        if matches!(&finding.subject, Subject::Image(image) if image.tag().is_some()) {
            candidates.push(Candidate { word, finding });
        } else if word.contains('@') {
            unusable_with_digest = Some(finding);
        }
    }
    remove_hosts_and_ports(&mut candidates);

    if candidates.len() > 1 {
        return for_whole_line(value::skipped(code, SEVERAL_REFERENCES));
    }
    if let Some(candidate) = candidates.pop() {
        return candidate.finding;
    }
    if let Some(finding) = unusable_with_digest {
        return finding;
    }
    let is_built_from_variables = code.contains(['$', '{', '<', '%', '+']) && code.contains(':');
    let reason = if is_built_from_variables {
        value::TEMPLATED
    } else {
        NO_REFERENCE
    };
    for_whole_line(value::skipped(code, reason))
}

/// `host:5000` and the port mapping `80:80` read as references too, and can stand beside the image.
fn remove_hosts_and_ports(candidates: &mut Vec<Candidate>) {
    let has_slash = |candidate: &Candidate| candidate.word.contains('/');
    if candidates.iter().any(has_slash) {
        candidates.retain(has_slash);
    }
    if candidates.len() > 1 {
        candidates.retain(|candidate| !is_port_mapping(candidate.word));
    }
}

fn is_port_mapping(word: &str) -> bool {
    word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b':'))
}

/// The bare tag that the line's code ends with, as a tag of the image `name`.
pub fn bare_tag(path: &str, comment: &Comment, name: Option<&str>) -> MarkedTag {
    let code = comment.code.trim_end();
    let span = final_word(code);
    let offset = comment.line_start + span.start;
    let split = match objection_to_tag(path, code, &span) {
        Some(reason) => Err(value::skipped(code, reason)),
        None => {
            let slot = Slot::bare(offset..offset + span.len());
            Split::new(name, &code[span], Some(slot))
        }
    };
    MarkedTag { offset, split }
}

/// The word that `code` ends with, apart from closing quotes, brackets and an XML end tag. The span
/// is empty if the code ends in something else.
fn final_word(code: &str) -> Range<usize> {
    let before_end_tag = match code.rsplit_once("</") {
        Some((before, _)) if code.ends_with('>') => before,
        _ => code,
    };
    let is_closer = |c: char| QUOTES.contains(&c) || " \t,;)]}\\".contains(c);
    let head = before_end_tag.trim_end_matches(is_closer);
    match words(head).last() {
        Some(span) if span.end == head.len() => span,
        _ => head.len()..head.len(),
    }
}

/// Why the word at `span` cannot be written as a tag. `None` if it can.
fn objection_to_tag(path: &str, code: &str, span: &Range<usize>) -> Option<&'static str> {
    let before = &code[..span.start];
    let word = &code[span.clone()];
    let ends_in_action = code.ends_with("}}") || code.ends_with("}}\"");
    if touches_variable(code, span) || ends_in_yaml_tag(before) || ends_in_action {
        return Some(value::TEMPLATED);
    }
    if word.is_empty() || value::without_digest(word).contains([':', '/']) {
        return Some(NO_BARE_TAG);
    }
    if paths::has_any_extension(path, PROGRAM_EXTENSIONS) && !before.ends_with(QUOTES) {
        return Some(UNQUOTED_TAG);
    }
    None
}

/// The spans of `code` that consist of the characters of a reference.
fn words(code: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next_start = 0;
    code.split_inclusive(ends_word).filter_map(move |piece| {
        let start = next_start;
        next_start += piece.len();
        span_of_word(start, piece.trim_end_matches(ends_word))
    })
}

fn ends_word(character: char) -> bool {
    !character.is_alphanumeric() && !"._-:/@+".contains(character)
}

/// The part of a word that could be a reference. A URL is none, but `docker://` and `oci://` lead
/// to one.
fn span_of_word(start: usize, word: &str) -> Option<Range<usize>> {
    let rest = match word.split_once("://") {
        Some(("docker" | "oci", rest)) => rest,
        Some(_) => return None,
        None => word,
    };
    let end = start + word.len();
    (!rest.is_empty()).then_some(end - rest.len()..end)
}

/// Whether `code` ends in a YAML tag such as `!Ref` or `!!int`, after which text is not a string's
/// value.
fn ends_in_yaml_tag(code: &str) -> bool {
    let last_word = code.trim_end_matches(QUOTES).split_whitespace().next_back();
    let Some(name) = last_word.and_then(|word| word.strip_prefix('!')) else {
        return false;
    };
    name != "!str" && name.starts_with(|c: char| c == '!' || c.is_alphabetic())
}

/// Whether the word at `span` is the name of a variable, a YAML anchor or an alias, or has
/// something joined to its start or its end.
fn touches_variable(code: &str, span: &Range<usize>) -> bool {
    variable_precedes(&code[..span.start]) || variable_follows(&code[span.end..])
}

fn variable_precedes(before: &str) -> bool {
    // As in `registry + "app:1"`.
    let is_concatenated = before
        .strip_suffix(QUOTES)
        .is_some_and(|outside| outside.trim_end().ends_with('+'));
    before.ends_with(['$', '}', ')', '%', '&', '*', '!'])
        || before.ends_with("${")
        || before.ends_with("$(")
        || is_concatenated
}

fn variable_follows(after: &str) -> bool {
    // As in `"app:1" + suffix` or `"app:1"$SUFFIX`.
    let is_concatenated = after
        .strip_prefix(QUOTES)
        .is_some_and(|outside| outside.trim_start().starts_with('+') || outside.starts_with('$'));
    let opens_angle_bracket = after.starts_with('<') && !after.starts_with("</");
    after.starts_with(['$', '{', '%', '#']) || opens_angle_bracket || is_concatenated
}
