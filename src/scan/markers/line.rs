//! Reads the reference or the bare tag of a marked line, in a language that we do not parse.

use std::ops::Range;

use crate::config::Format;
use crate::scan::findings::Finding;
use crate::scan::source::has_any_extension;
use crate::scan::split::Split;
use crate::scan::{Subject, value};
use crate::text::Slot;

/// Here a value without quotes is a number or a variable, and a digest after it would not compile.
const PROGRAMS: &str =
    "bicep bzl cs cue go hcl java js jsonnet kt kts libsonnet mjs nix py rb rs tf tfvars toml ts";
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// The line's one tagged reference. `code` starts at `start` in the file.
pub fn reference(start: usize, code: &str) -> Finding {
    let skipped = |reason: &str| Finding::new(Format::Marker, start, value::skipped(code, reason));
    if code.contains("<none>") {
        return Finding::new(Format::Marker, start, value::subject_of(code));
    }
    let words = words(code).filter_map(|span| Some((code.get(span.clone())?, span)));
    let (mut tagged, mut other): (Vec<_>, Vec<_>) = words
        .filter(|(word, span)| word.contains(':') && !word.ends_with(':') && !touches_variable(code, span))
        .map(|(word, span)| (word, value::reference_in_text(Format::Marker, start + span.start, word)))
        .partition(|(_, finding)| matches!(&finding.subject, Subject::Image(image) if image.tag().is_some()));
    // `host:5000` or a port mapping can stand beside the image.
    if tagged.iter().any(|(word, _)| word.contains('/')) {
        tagged.retain(|(word, _)| word.contains('/'));
    }
    if tagged.len() > 1 {
        tagged.retain(|(word, _)| {
            !word
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b':')
        });
    }
    other.retain(|(word, _)| word.contains('@'));
    match (tagged.pop(), other.pop()) {
        (Some(_), _) if !tagged.is_empty() => {
            skipped("this marked line has several references; give each its own line")
        }
        (Some((_, finding)), _) | (None, Some((_, finding))) => finding,
        (None, None) if code.contains(['$', '{', '<', '%', '+']) && code.contains(':') => {
            skipped(value::TEMPLATED)
        }
        (None, None) => skipped(
            "this marked line has no name:tag; move the marker to the line that has, or use `image=NAME`",
        ),
    }
}

/// The bare tag that the line ends with.
pub fn tag(
    path: &str,
    start: usize,
    code: &str,
    name: Option<&str>,
) -> (usize, Result<Split, Subject>) {
    let code = code.trim_end();
    let before_element_end = code
        .rfind("</")
        .filter(|_| code.ends_with('>'))
        .and_then(|at| code.get(..at));
    let head = before_element_end
        .unwrap_or(code)
        .trim_end_matches(|c| QUOTES.contains(&c) || " \t,;)]}\\".contains(c));
    let span = words(head)
        .last()
        .filter(|span| span.end == head.len())
        .unwrap_or(head.len()..head.len());
    let (before, word) = (
        head.get(..span.start).unwrap_or_default(),
        head.get(span.clone()).unwrap_or_default(),
    );
    let is_tag = !word.is_empty() && !word.split('@').next().unwrap_or(word).contains([':', '/']);
    let split = if touches_variable(code, &span)
        || ends_in_yaml_tag(before)
        || code.ends_with("}}")
        || code.ends_with("}}\"")
    {
        Err(value::skipped(code, value::TEMPLATED))
    } else if !is_tag {
        Err(value::skipped(
            code,
            "this marked line does not end in a bare tag; for name:tag, write `tagpin: track`",
        ))
    } else if has_any_extension(path, PROGRAMS) && !before.ends_with(QUOTES) {
        Err(value::skipped(
            code,
            "this marked value is no string; put the tag in quotes",
        ))
    } else {
        Split::new(
            name,
            word,
            Some(Slot::bare(start + span.start..start + span.end)),
        )
    };
    (start + span.start, split)
}

/// The stretches that could be a reference. URLs are none, but `docker://` leads to one.
fn words(code: &str) -> impl Iterator<Item = Range<usize>> {
    let is_part = |c: char| c.is_alphanumeric() || "._-:/@+".contains(c);
    let pieces = code
        .split_inclusive(move |c| !is_part(c))
        .scan(0, move |next, piece| {
            Some((
                std::mem::replace(next, *next + piece.len()),
                piece.trim_end_matches(|c| !is_part(c)),
            ))
        });
    pieces.filter_map(|(start, word)| {
        let rest = match word.split_once("://") {
            Some(("docker" | "oci", rest)) => rest,
            Some(_) => return None,
            None => word,
        };
        (!rest.is_empty()).then(|| start + word.len() - rest.len()..start + word.len())
    })
}

/// After `!Ref` or `!!int`, text is not a string's value.
fn ends_in_yaml_tag(code: &str) -> bool {
    let last = code
        .trim_end_matches(QUOTES)
        .split_whitespace()
        .next_back()
        .and_then(|word| word.strip_prefix('!'));
    last.is_some_and(|name| {
        name != "!str" && name.starts_with(|c: char| c == '!' || c.is_alphabetic())
    })
}

/// Whether a variable, or a YAML anchor or alias, is or adds to the start or the end of this word.
fn touches_variable(code: &str, span: &Range<usize>) -> bool {
    let (before, after) = (
        code.get(..span.start).unwrap_or_default(),
        code.get(span.end..).unwrap_or_default(),
    );
    let is_joined = |outside: &str| outside.starts_with('+');
    before.ends_with(['$', '}', ')', '%', '&', '*', '!'])
        || before.ends_with("${")
        || before.ends_with("$(")
        || after.starts_with(['$', '{', '%', '#'])
        || (after.starts_with('<') && !after.starts_with("</"))
        || after
            .strip_prefix(QUOTES)
            .is_some_and(|rest| is_joined(rest.trim_start()) || rest.starts_with('$'))
        || before
            .strip_suffix(QUOTES)
            .is_some_and(|rest| rest.trim_end().ends_with('+'))
}
