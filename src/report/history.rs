//! The text of `tagpin history`: which versions of an image each file has had, and when.

use std::fmt;

use chrono::{DateTime, Utc};

use super::text::{BOLD, DIM, style};
use crate::decide::Outcome;
use crate::history::{Stay, Timeline};
use crate::image::{Digest, Reference, Tag};
use crate::text::one_line;

/// Displays an image's timeline, with a heading for each file and a line for each version.
pub struct HistoryText<'a> {
    pub image: &'a Reference,
    pub timeline: &'a Timeline,
}

impl fmt::Display for HistoryText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stays = &self.timeline.stays;
        if stays.is_empty() {
            writeln!(
                f,
                "No commit of this checkout has {}; \
                 `tagpin scan` lists the names that it has now.",
                self.image
            )?;
        }
        let tag_width = stays.iter().map(|stay| tag(stay).len()).max().unwrap_or(0);
        for in_file in stays.chunk_by(|a, b| a.path == b.path) {
            writeln!(f, "{BOLD}{}{BOLD:#}", one_line(&in_file[0].path))?;
            for stay in in_file {
                write_stay(f, stay, tag_width)?;
            }
            writeln!(f)?;
        }
        if !self.timeline.is_whole {
            writeln!(
                f,
                "This clone is shallow, so earlier commits are missing; \
                 `git fetch --unshallow` gets them."
            )?;
        }
        if !stays.is_empty() {
            writeln!(f, "Times are those of the commits, in UTC.")?;
        }
        Ok(())
    }
}

/// Writes the line for one period in which a file had one version.
fn write_stay(f: &mut fmt::Formatter<'_>, stay: &Stay, tag_width: usize) -> fmt::Result {
    let from = format_time(stay.from);
    let until = stay.until.map_or("now".into(), format_time);
    let tag = tag(stay);
    let digest = stay.digest.as_ref().map_or("not pinned", Digest::short);
    write!(
        f,
        "  {from} to {until:<20}  {tag:<tag_width$}  {digest:<12}"
    )?;

    let commit = stay.commit.short();
    let author = one_line(&stay.author);
    write!(f, "  {DIM}{commit} {author}{DIM:#}")?;

    if stay.rollback {
        let yellow = style(Outcome::Held);
        write!(f, "  {yellow}rollback{yellow:#}")?;
    }
    writeln!(f)
}

fn format_time(time: DateTime<Utc>) -> String {
    time.format("%a %Y-%m-%d %H:%M").to_string()
}

fn tag(stay: &Stay) -> &str {
    stay.tag.as_ref().map_or("no tag", Tag::as_str)
}
