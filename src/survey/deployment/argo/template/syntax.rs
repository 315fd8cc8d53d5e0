//! Cuts a Go template into text, actions and blocks.

use std::vec;

/// Blocks are read and written by recursion, so their depth is bounded.
const MAX_DEPTH: usize = 32;

pub enum Part<'t> {
    Text(&'t str),
    /// What stands between a pair of braces.
    Action(&'t str),
    Block(Block<'t>),
}

/// `{{ if … }}`, `{{ with … }}` or `{{ range … }}`, up to its `{{ end }}`.
pub struct Block<'t> {
    pub keyword: &'t str,
    pub expression: &'t str,
    pub body: Vec<Part<'t>>,
    /// What follows its `{{ else }}`.
    pub otherwise: Vec<Part<'t>>,
}

/// Some parts, with the action that ends them. That is `None` at the end of the template.
struct Run<'t> {
    parts: Vec<Part<'t>>,
    ending: Option<&'t str>,
}

type Pieces<'t> = vec::IntoIter<Part<'t>>;

/// `None` if the template is malformed.
pub fn parse(template: &str) -> Option<Vec<Part<'_>>> {
    let run = run(&mut pieces(template)?.into_iter(), 0)?;
    run.ending.is_none().then_some(run.parts)
}

/// The length of the quoted string that this text starts with, quotes included.
pub fn quoted_length(text: &str) -> Option<usize> {
    let mut letters = text.char_indices();
    let (_, quote) = letters.next()?;
    while let Some((index, letter)) = letters.next() {
        if letter == quote {
            return Some(index + 1);
        }
        if letter == '\\' && quote == '"' {
            letters.next();
        }
    }
    None
}

/// The texts and actions in turn, with the blanks that `{{-` and `-}}` remove taken out.
fn pieces(template: &str) -> Option<Vec<Part<'_>>> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some((mut before, after)) = rest.split_once("{{") {
        let (mut action, tail) = after.split_at(action_length(after)?);
        rest = tail.strip_prefix("}}")?;
        if let Some(inner) = action.strip_prefix('-')
            && inner.starts_with(char::is_whitespace)
        {
            before = before.trim_end();
            action = inner;
        }
        if let Some(inner) = action.strip_suffix('-')
            && inner.ends_with(char::is_whitespace)
        {
            rest = rest.trim_start();
            action = inner;
        }
        pieces.push(Part::Text(before));
        if !is_comment(action) {
            pieces.push(Part::Action(action.trim()));
        }
    }
    pieces.push(Part::Text(rest));
    Some(pieces)
}

fn is_comment(action: &str) -> bool {
    action.trim_start_matches(['-', ' ']).starts_with("/*")
}

/// How far it is to the `}}` that ends an action. One inside a string or a comment does not.
fn action_length(text: &str) -> Option<usize> {
    if is_comment(text) {
        let end = text.find("*/")?;
        return Some(end + text.get(end..)?.find("}}")?);
    }
    let mut length = 0;
    loop {
        length += text.get(length..)?.find(['}', '"', '`'])?;
        let rest = text.get(length..)?;
        if rest.starts_with("}}") {
            return Some(length);
        }
        length += if rest.starts_with('}') {
            1
        } else {
            quoted_length(rest)?
        };
    }
}

fn run<'t>(pieces: &mut Pieces<'t>, depth: usize) -> Option<Run<'t>> {
    let mut parts = Vec::new();
    while let Some(piece) = pieces.next() {
        let Part::Action(action) = piece else {
            parts.push(piece);
            continue;
        };
        match split_keyword(action).0 {
            "end" | "else" => {
                let ending = Some(action);
                return Some(Run { parts, ending });
            }
            "if" | "with" | "range" | "define" | "block" => {
                parts.push(block(action, pieces, depth + 1)?);
            }
            _ => parts.push(piece),
        }
    }
    let ending = None;
    Some(Run { parts, ending })
}

fn block<'t>(action: &'t str, pieces: &mut Pieces<'t>, depth: usize) -> Option<Part<'t>> {
    if depth > MAX_DEPTH {
        return None;
    }
    let body = run(pieces, depth)?;
    let otherwise = match split_keyword(body.ending?) {
        ("end", _) => Vec::new(),
        (_, "") => {
            let otherwise = run(pieces, depth)?;
            if otherwise.ending != Some("end") {
                return None;
            }
            otherwise.parts
        }
        // `else if` starts a block that shares this one's `end`.
        (_, chained) => vec![block(chained, pieces, depth + 1)?],
    };
    let (keyword, expression) = split_keyword(action);
    Some(Part::Block(Block {
        keyword,
        expression,
        body: body.parts,
        otherwise,
    }))
}

/// Splits an action into the word that it starts with, and the rest.
fn split_keyword(action: &str) -> (&str, &str) {
    let end = action.find(|letter: char| !letter.is_ascii_alphanumeric());
    let (keyword, rest) = action.split_at(end.unwrap_or(action.len()));
    (keyword, rest.trim())
}
