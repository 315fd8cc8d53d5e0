//! The text of a pull request.

mod image;
mod markdown;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use image::Image;
use markdown::{code, prose};

use crate::text::counted;

/// How each notice starts, so that one can be told from the text below it.
pub const NOTICE: &str = "> **tagpin ";

/// Room for the sentences that count what was left out.
const OMISSIONS: usize = 200;

/// The description of these images, in at most `room` bytes: details are dropped first, then rows.
pub fn describe(images: &[Image], room: usize) -> String {
    let footer = footer(images.len());
    let mut page = Page {
        text: String::new(),
        room: room.saturating_sub(footer.len() + OMISSIONS),
    };
    page.warn(&images.iter().flat_map(Image::warnings).collect::<Vec<_>>());
    let is_told = match images {
        [image] => page.add(&format!(
            "### {}\n\n{}",
            code(&image.label()),
            image.details()
        )),
        _ => false,
    };
    if !is_told {
        page.tabulate(images);
    }
    page.text + &footer
}

/// Says that a pull request is closed by us, and why.
pub fn withdrawal(reasons: &BTreeSet<String>) -> String {
    const MOST_REASONS: usize = 3;
    let mut reasons: Vec<String> = reasons
        .iter()
        .take(MOST_REASONS)
        .map(|reason| prose(reason))
        .collect();
    // Prose grows where it is quoted, and a notice has only so much room.
    reasons.retain(|reason| reason.len() <= NOTICE_ROOM / (MOST_REASONS + 1));
    let because = if reasons.is_empty() {
        "it is no longer needed".into()
    } else {
        reasons.join("; ")
    };
    format!(
        "{NOTICE}withdrew this:** {because}. That refuses nothing: it is proposed again if it is needed."
    )
}

/// Says why a branch with a person's work on it stays behind.
pub fn standstill(cause: &str) -> String {
    let cause = Some(prose(cause)).filter(|cause| cause.len() <= NOTICE_ROOM / 2);
    format!(
        "{NOTICE}cannot bring this up to date:** the branch has commits by someone else, and {}. \
         Merge or close it, or take those commits off the branch, and tagpin goes on.",
        cause
            .as_deref()
            .unwrap_or("the new changes do not fit on top of them")
    )
}

/// No notice is longer, in bytes.
pub const NOTICE_ROOM: usize = 2000;

struct Page {
    text: String,
    room: usize,
}

impl Page {
    fn add(&mut self, block: &str) -> bool {
        let fits = self.text.len() + block.len() <= self.room;
        if fits {
            self.text += block;
        }
        fits
    }

    fn warn(&mut self, warnings: &[String]) {
        if warnings.is_empty() || !self.add("> [!WARNING]\n") {
            return;
        }
        let (bullet, half) = (if warnings.len() > 1 { "- " } else { "" }, self.room / 2);
        let fits = |warning: &&String| {
            self.text.len() < half && self.add(&format!("> {bullet}{warning}\n"))
        };
        match warnings.len() - warnings.iter().take_while(fits).count() {
            0 => self.text += "\n",
            more => self.text += &format!("> - and {}\n\n", counted(more, "more warning")),
        }
    }

    fn tabulate(&mut self, images: &[Image]) {
        let files: BTreeSet<&str> = images
            .iter()
            .flat_map(|image| &image.entries)
            .map(|e| &*e.site.path)
            .collect();
        let (count, files) = (counted(images.len(), "image"), counted(files.len(), "file"));
        self.add(&format!(
            "### {count} in {files}\n\n| Image | Change | Notes |\n|:--|:--|:--|\n"
        ));
        let mut images: Vec<&Image> = images.iter().collect();
        images.sort_by_cached_key(|image| image.routineness());
        let rows = images
            .iter()
            .take_while(|image| self.add(&image.summary()))
            .count();
        if rows < images.len() {
            self.text += &format!(
                "\nThere is no room for {}; see the commits.\n\n",
                counted(images.len() - rows, "more image")
            );
            return;
        }
        self.text += "\n";
        // Names and tags hold nothing that HTML reads, and Markdown is not read inside the summary.
        let folded = |image: &Image| {
            format!(
                "<details><summary><code>{}</code></summary>\n\n{}</details>\n\n",
                image.label(),
                image.details()
            )
        };
        self.add("#### Details\n\n");
        let told = images
            .iter()
            .filter(|image| self.add(&folded(image)))
            .count();
        if told < images.len() {
            let count = counted(images.len() - told, "image");
            self.text += &format!(
                "There is no room for the details of {count}; `tagpin explain IMAGE` shows them.\n\n"
            );
        }
    }
}

fn footer(images: usize) -> String {
    let these = if images == 1 {
        "this digest"
    } else {
        "these digests"
    };
    format!(
        "<sub>**Close** this to refuse {these}; newer ones still come. \
         To **pause** an image, end its line with `# tagpin: pause`.</sub>"
    )
}
