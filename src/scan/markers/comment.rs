//! Finds the comments that are markers, in the comment syntax of any language.

use std::collections::BTreeMap;

use super::Marker;
use crate::image::Reference;
use crate::scan::value;
use crate::text;

pub const OURS: &str = "tagpin:";
pub const FLUXS: &str = "$imagepolicy";

const LEADERS: [&str; 7] = ["<!--", "/*", "//", "--", "#", ";", "%"];
const CLOSERS: [&str; 5] = ["*/", "-->", "#}", " #", " //"];
const DIRECTIVES: &str =
    "write `track`, `image=NAME`, `policy=NAME`, `pause` or `ignore` after `tagpin:`";

/// A line with a marker.
pub struct Comment<'a> {
    /// The offset of the line.
    pub start: usize,
    /// What comes before the comment. It is blank if the marker has the line to itself.
    pub code: &'a str,
    pub marker: Marker,
    /// What a Flux marker says that the value is.
    pub part: Part,
    /// Why the marker is not understood.
    pub mistake: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Whole,
    Name,
    Tag,
    Digest,
}

/// The markers of a file. One that stands alone comes with the next line that is no comment.
pub fn all(text: &str) -> Vec<(Comment<'_>, Option<(usize, &str)>)> {
    let (mut comments, mut answered) = (Vec::new(), 0);
    for (start, line) in text::lines(text) {
        if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            comments
                .iter_mut()
                .skip(answered)
                .for_each(|(_, next)| *next = Some((start, line)));
            answered = comments.len();
        }
        if line.contains(OURS) || line.contains(FLUXS) {
            comments.extend(read(start, line).map(|comment| (comment, None)));
        }
    }
    comments
}

fn read(start: usize, line: &str) -> Option<Comment<'_>> {
    let (code, remark) = line.split_at(comment_start(line)?);
    let mut comment = Comment {
        start,
        code,
        marker: Marker::default(),
        part: Part::Whole,
        mistake: None,
    };
    let stands_alone = code.trim().is_empty();
    let first_words = remark.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '$');
    // The line is commented out, or is prose about markers.
    if stands_alone && !first_words.starts_with(OURS) && !first_words.starts_with(FLUXS) {
        return None;
    }
    let ours = remark.split_once(OURS).is_some_and(|(before, directives)| {
        let is_own_comment = !stands_alone
            && LEADERS
                .iter()
                .any(|leader| before.trim_end().ends_with(leader));
        let is_word = !before.ends_with(|c: char| c.is_alphanumeric() || "-_.".contains(c));
        is_word && comment.take_directives(directives, is_own_comment)
    });
    let json = remark
        .split('#')
        .map(str::trim)
        .find(|part| part.contains(FLUXS))
        .map(|it| it.trim_start_matches(['/', ' ']));
    let json = json.filter(|json| json.starts_with(['{', '"', '\'', '$']));
    json.into_iter().for_each(|json| comment.take_flux(json));
    (ours || json.is_some()).then_some(comment)
}

/// Where the line's comment starts, outside quotes.
fn comment_start(line: &str) -> Option<usize> {
    let indent = line.len() - line.trim_start().len();
    let mut at = indent;
    while let Some(rest) = line.get(at..).filter(|rest| !rest.is_empty()) {
        let before = line.get(..at)?;
        let follows_blank = before.is_empty() || before.ends_with(char::is_whitespace);
        let leads = |leader: &&str| {
            let Some(after) = rest.strip_prefix(leader) else {
                return false;
            };
            let is_marker = after.trim_start().starts_with(OURS) && !before.ends_with(':');
            let opens_line = at == indent && (after.starts_with(' ') || *leader == "<!--");
            is_marker || opens_line || (follows_blank && matches!(*leader, "#" | "//"))
        };
        if LEADERS.iter().any(leads) {
            return Some(at);
        }
        let character = rest.chars().next()?;
        let follows_word = before.ends_with(|c: char| c.is_alphanumeric() || "._-".contains(c));
        let opens_string = matches!(character, '"' | '\'' | '`') && !follows_word;
        let quoted = rest
            .get(1..)
            .filter(|_| opens_string)
            .and_then(|rest| rest.find(character));
        at += character.len_utf8() + quoted.map_or(0, |length| length + 1);
    }
    None
}

impl Comment<'_> {
    /// Whether overlooking it could write what a person did not want.
    pub fn restrains(&self) -> bool {
        self.marker.ignore
            || self.marker.pause
            || !self.marker.policies.is_empty()
            || self.mistake.is_some()
    }

    /// Returns whether `text` is a marker. Within other prose, only one that is spelt right is.
    fn take_directives(&mut self, text: &str, is_own_comment: bool) -> bool {
        let end = CLOSERS
            .iter()
            .filter_map(|closer| text.find(closer))
            .min()
            .unwrap_or(text.len());
        let mut words = text
            .get(..end)
            .unwrap_or(text)
            .split([' ', '\t', ',', ';'])
            .filter(|it| !it.is_empty());
        let first = words.next().unwrap_or_default();
        if !self.take(first) {
            let is_near = ["track", "pause", "ignore"]
                .iter()
                .any(|it| strsim::osa_distance(&first.to_lowercase(), it) <= 2);
            let is_marker = is_own_comment || is_near || first.contains('=');
            self.mistake = is_marker.then(|| misspelt(first));
            return is_marker;
        }
        // What follows the directives is a note for people.
        if let Some(word) = words
            .find(|word| !self.take(word))
            .filter(|word| word.contains('='))
        {
            self.mistake = Some(misspelt(word));
        }
        true
    }

    fn take(&mut self, word: &str) -> bool {
        match word
            .split_once('=')
            .map(|(key, value)| (key, value.trim_matches(['"', '\''])))
        {
            None if word == "track" => {}
            None if word == "pause" => self.marker.pause = true,
            None if word == "ignore" => self.marker.ignore = true,
            Some(("policy", name)) if !name.is_empty() => {
                self.marker.policies.push(value::shown(name))
            }
            Some(("image", name))
                if name
                    .parse::<Reference>()
                    .is_ok_and(|image| image.typed_name() == name) =>
            {
                self.marker.image = Some(name.into());
            }
            _ => return false,
        }
        true
    }

    fn take_flux(&mut self, json: &str) {
        let keys: BTreeMap<String, String> = serde_json::from_str(json).unwrap_or_default();
        let parts: Vec<&str> = keys
            .get(FLUXS)
            .into_iter()
            .flat_map(|id| id.split(':'))
            .collect();
        self.part = match parts.as_slice() {
            [_, _] => Part::Whole,
            [_, _, "name"] => Part::Name,
            [_, _, "tag"] => Part::Tag,
            [_, _, "digest"] => Part::Digest,
            _ => {
                let form = r#"{"$imagepolicy": "NAMESPACE:NAME"}"#;
                self.mistake = Some(format!(
                    "its Flux marker is not understood; write {form}, and nothing after it"
                ));
                return;
            }
        };
        self.marker.flux = parts.get(..2).map(|id| value::shown(&id.join(":")));
    }
}

fn misspelt(word: &str) -> String {
    format!(
        "its marker `{}` is not understood; {DIRECTIVES}",
        value::shown(word)
    )
}
