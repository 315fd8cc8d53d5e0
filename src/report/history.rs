//! Where an image has stood, for people.

use std::fmt;

use super::text::{BOLD, DIM, style};
use crate::decide::Outcome;
use crate::history::{Stay, Timeline};
use crate::image::Reference;
use crate::text::one_line;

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
                "No commit of this checkout has {}; `tagpin scan` lists the names that it has now.",
                self.image
            )?;
        }
        let width = stays.iter().map(|stay| tag(stay).len()).max().unwrap_or(0);
        let time =
            |time: chrono::DateTime<chrono::Utc>| time.format("%a %Y-%m-%d %H:%M").to_string();
        for in_file in stays.chunk_by(|a, b| a.path == b.path) {
            writeln!(f, "{BOLD}{}{BOLD:#}", one_line(&in_file[0].path))?;
            for stay in in_file {
                let (from, until) = (time(stay.from), stay.until.map_or("now".into(), time));
                let digest = stay
                    .digest
                    .as_ref()
                    .map_or("not pinned", |digest| digest.short());
                let (commit, author, yellow) = (
                    stay.commit.short(),
                    one_line(&stay.author),
                    style(Outcome::Held),
                );
                let mark = if stay.rollback {
                    format!("  {yellow}rollback{yellow:#}")
                } else {
                    String::new()
                };
                writeln!(
                    f,
                    "  {from} to {until:<20}  {:<width$}  {digest:<12}  {DIM}{commit} {author}{DIM:#}{mark}",
                    tag(stay)
                )?;
            }
            writeln!(f)?;
        }
        if !self.timeline.is_whole {
            writeln!(
                f,
                "This clone is shallow, so earlier commits are missing; `git fetch --unshallow` gets them."
            )?;
        }
        if stays.is_empty() {
            Ok(())
        } else {
            writeln!(f, "Times are those of the commits, in UTC.")
        }
    }
}

fn tag(stay: &Stay) -> &str {
    stay.tag.as_ref().map_or("no tag", |tag| tag.as_str())
}
