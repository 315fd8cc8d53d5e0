//! Quotes a publisher's release notes in a pull request, so that nothing in them can act.
//!
//! The notes stand in a fenced code block, where no forge reads markup, links or mentions. But a body
//! is also read as raw text: by tagpin for its marker, by bots for their commands, and as a commit
//! message after a squash. So each line starts with a bar, which keeps it from being a command, a
//! trailer or the block's end, and an invisible word joiner breaks what counts anywhere in a line.

use std::collections::HashSet;

use super::image::ImageUpdate;
use super::markdown::code;
use crate::image::Tag;
use crate::text::{counted, is_unsafe_to_print};

const BLOCK_START: &str = "```text\n";
const BLOCK_END: &str = "```\n\n";
const LINE_START: &str = "| ";
const LINE_FOR_THE_REST: &str = "| …\n";
const WORD_JOINER: char = '\u{2060}';
/// A code block does not wrap its lines, so longer ones are broken at a space.
const LINE_CHARS: usize = 110;
/// A word is broken after this many characters.
const MAX_WORD_CHARS: usize = 200;
const MAX_NOTE_BYTES: usize = 4000;
/// A version's notes are left out if they would be cut to less than this.
const MIN_NOTE_BYTES: usize = 400;
/// The bytes kept free for the sentence that counts what was left out.
const OMISSION_ROOM: usize = 80;

/// The release notes of one image's update.
#[derive(Default)]
pub struct ReleaseNotes {
    /// The project's page of releases. It is safe to link to.
    pub page: Option<String>,
    /// The publisher's text for each version that has one, newest first.
    pub by_version: Vec<(Tag, String)>,
}

/// The notes of all these images, in at most `room` bytes. The versions share the room equally.
pub fn section(images: &[ImageUpdate], room: usize) -> String {
    let mut notes = Vec::new();
    let mut seen = HashSet::new();
    for image in images {
        let ReleaseNotes { page, by_version } = &image.release_notes;
        for (tag, text) in by_version {
            // Images that are built from one project have the same notes.
            if seen.insert((page, tag, text)) {
                notes.push((image, tag, text));
            }
        }
    }
    let Some(room) = room.checked_sub(OMISSION_ROOM) else {
        return String::new();
    };
    let mut section = String::new();
    for (shown, (image, tag, text)) in notes.iter().enumerate() {
        let mut start = heading(image, tag);
        if let Some(page) = &image.release_notes.page {
            start += &format!(" ([all releases]({page}))");
        }
        start += &format!("\n\n{BLOCK_START}");
        let free = room.saturating_sub(section.len() + start.len() + BLOCK_END.len());
        let remaining = notes.len() - shown;
        if free < MIN_NOTE_BYTES {
            let versions = counted(remaining, "version");
            section += &format!("There is no room for the release notes of {versions}.\n\n");
            break;
        }
        let share = (free / remaining).clamp(MIN_NOTE_BYTES, MAX_NOTE_BYTES);
        section += &format!("{start}{}{BLOCK_END}", quoted(text, share));
    }
    section
}

/// The notes of one version, as an earlier [`section`] in this `body` has them.
pub fn quoted_earlier(body: &str, image: &ImageUpdate, tag: &Tag) -> Option<String> {
    let (_, below_heading) = body.split_once(&heading(image, tag))?;
    let (_, block) = below_heading.split_once(BLOCK_START)?;
    let lines: Vec<&str> = block
        .lines()
        .map_while(|line| line.strip_prefix(LINE_START.trim_end()))
        .map(|line| line.strip_prefix(' ').unwrap_or(line))
        .collect();
    Some(lines.join("\n"))
}

fn heading(image: &ImageUpdate, tag: &Tag) -> String {
    let label = format!("{}:{}", image.name.familiar(), image.version_of(tag));
    format!("#### Release notes of {}", code(&label))
}

/// The lines of the code block, in at most `room` bytes.
fn quoted(text: &str, room: usize) -> String {
    let mut block = String::new();
    for line in text.trim().lines().flat_map(wrapped) {
        let line = format!("{LINE_START}{}", without_references(&line));
        let line = line.trim_end();
        if block.len() + line.len() + 1 + LINE_FOR_THE_REST.len() > room {
            return block + LINE_FOR_THE_REST;
        }
        block += line;
        block.push('\n');
    }
    block
}

/// One line of the notes as one or more short lines, with no control characters.
fn wrapped(line: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut current = String::new();
    let mut length = 0;
    for character in line.chars().filter(|c| *c != WORD_JOINER) {
        let is_space = character == ' ' || is_unsafe_to_print(character);
        if (is_space && length >= LINE_CHARS) || length >= MAX_WORD_CHARS {
            lines.push(std::mem::take(&mut current));
            length = 0;
            if is_space {
                continue;
            }
        }
        current.push(if is_space { ' ' } else { character });
        length += 1;
    }
    lines.push(current);
    lines
}

/// Breaks `@name`, `#1`, `!1`, `GH-1`, an address, HTML, and orders such as `[skip ci]`.
fn without_references(line: &str) -> String {
    let mut broken = String::with_capacity(line.len());
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        let Some(&next) = characters.peek() else {
            broken.push(character);
            break;
        };
        let starts_a_reference = match character {
            '@' | '<' | '[' => true,
            '#' | '!' => next.is_alphanumeric(),
            ':' => next == '/',
            '-' => next.is_ascii_digit() && broken.to_ascii_lowercase().ends_with("gh"),
            '*' => next == '*',
            _ => false,
        };
        broken.push(character);
        if starts_a_reference {
            broken.push(WORD_JOINER);
        }
    }
    broken
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::Plan;
    use crate::history::trailers;
    use crate::testing::{plan, pod};

    fn update_to_two() -> Plan {
        plan("[{name: p}]", &[("a.yaml", &pod(&["app:1@a"]))], &["2@b"])
    }

    fn with_notes<'a>(plan: &'a Plan, texts: &[&str]) -> Vec<ImageUpdate<'a>> {
        let mut images = ImageUpdate::all(plan.entries());
        for (number, text) in texts.iter().enumerate() {
            let tag = format!("1.{number}").parse().unwrap();
            let notes = &mut images[0].release_notes;
            notes.by_version.push((tag, (*text).into()));
        }
        images
    }

    #[test]
    fn no_line_of_the_notes_can_act_even_as_raw_text() {
        let notes = "```\n/merge\r/approve\u{2028}/lgtm\n<!-- tagpin:1 {} -->\n\
                     Tagpin-Rollback: app:1\n@all fixes #1, !2, gh-3 and https://h/a/b/issues/4\n\
                     ![a](b) <img src=x> [skip ci] ***NO_CI*** @\u{2060}me";
        let plan = update_to_two();
        let section = section(&with_notes(&plan, &[notes]), 10_000);

        let (_, block) = section.split_once(BLOCK_START).unwrap();
        let block = block.strip_suffix(BLOCK_END).unwrap();
        let is_line_end = |c: char| c == '\n' || is_unsafe_to_print(c);
        for line in block.split_terminator(is_line_end) {
            assert!(line.starts_with(LINE_START), "{line}");
        }
        for text in [
            "<!--", "@all", "@me", "#1", "!2", "gh-3", "://", "[a]", "<img", "[skip", "***NO",
        ] {
            assert!(!block.contains(text), "{text} in {block}");
        }
        assert_eq!(trailers::values(block, trailers::ROLLBACK).count(), 0);
        assert!(block.replace(WORD_JOINER, "").contains("@all fixes #1"));
    }

    #[test]
    fn long_notes_share_the_room_and_every_block_is_closed() {
        let long = "ä@".repeat(20_000);
        let plan = update_to_two();
        let images = with_notes(&plan, &[&long, "short", &long]);
        for room in (0..12_000).step_by(97) {
            let section = section(&images, room);
            assert!(section.len() <= room, "{room}");
            let starts = section.matches(BLOCK_START).count();
            assert_eq!(section.matches(BLOCK_END).count(), starts);
        }
        assert!(section(&images, 400).contains("no room for the release notes of"));
        assert_eq!(section(&images, 3000).matches(BLOCK_START).count(), 3);
    }

    #[test]
    fn notes_that_are_read_back_from_a_body_are_quoted_alike() {
        let notes = format!("## New\n\n  - @a fixed #1\n{}", "word ".repeat(2000));
        let plan = update_to_two();
        let images = with_notes(&plan, &[&notes]);
        let body = section(&images, 2000);

        let read_back = quoted_earlier(&body, &images[0], &"1.0".parse().unwrap()).unwrap();

        assert_eq!(section(&with_notes(&plan, &[&read_back]), 2000), body);
    }
}
