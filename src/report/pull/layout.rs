//! Arranges a pull request's description: warnings, the images, their release notes and a footer.
//!
//! A single image is shown in full. Several get a table with a row each, and folded details below.

use std::collections::BTreeSet;

use super::details::details;
use super::image::ImageUpdate;
use super::markdown::code;
use super::packages::package_sections;
use super::summary::{Priority, summary_row};
use crate::text::counted;

/// The bytes kept free for the sentences that count what was left out.
const OMISSIONS_ROOM: usize = 200;
const UPGRADE_FOOTER: &str = "<sub>**Close** this to refuse the upgrade; later versions will still \
     be proposed. To **pause** a chart, end its version's line with `# tagpin: pause`.</sub>";

/// A description that is being written, and the bytes that it may take.
struct Description {
    text: String,
    room: usize,
}

/// The description of these images, in at most `room` bytes. If not all fits, details are left out
/// first, and then rows of the table.
pub fn describe(images: &[ImageUpdate], room: usize) -> String {
    let has_new_version = |image: &ImageUpdate| image.is_chart() && image.old_tag != image.to.tag;
    let footer = if !images.is_empty() && images.iter().all(has_new_version) {
        UPGRADE_FOOTER.into()
    } else {
        footer(images.len())
    };
    let mut description = Description {
        text: String::new(),
        room: room.saturating_sub(footer.len() + OMISSIONS_ROOM),
    };
    let warnings: Vec<String> = images.iter().flat_map(ImageUpdate::warnings).collect();
    description.add_warnings(&warnings);
    description.add_images(images);
    let room_left = description.room.saturating_sub(description.text.len());
    description.text += &package_sections(images, room_left);
    let room_left = description.room.saturating_sub(description.text.len());
    description.text += &super::release_notes::section(images, room_left);
    description.text + &footer
}

impl Description {
    /// Adds the block and returns true, unless it does not fit.
    fn try_add(&mut self, block: &str) -> bool {
        let fits = self.text.len() + block.len() <= self.room;
        if fits {
            self.text += block;
        }
        fits
    }

    /// Adds warnings until they take half of the room, and counts the rest.
    fn add_warnings(&mut self, warnings: &[String]) {
        if warnings.is_empty() {
            return;
        }
        if !self.try_add("> [!WARNING]\n") {
            return;
        }
        let bullet = if warnings.len() > 1 { "- " } else { "" };
        for (shown, warning) in warnings.iter().enumerate() {
            let is_half_full = self.text.len() >= self.room / 2;
            if is_half_full || !self.try_add(&format!("> {bullet}{warning}\n")) {
                let left_out = counted(warnings.len() - shown, "more warning");
                self.text += &format!("> - and {left_out}\n");
                break;
            }
        }
        self.text += "\n";
    }

    fn add_images(&mut self, images: &[ImageUpdate]) {
        if let [image] = images {
            let heading = if image.is_chart() {
                image.chart_heading()
            } else {
                code(&image.label())
            };
            let in_full = format!("### {heading}\n\n{}", details(image));
            if self.try_add(&in_full) {
                return;
            }
        }
        let mut images: Vec<&ImageUpdate> = images.iter().collect();
        images.sort_by_cached_key(|image| Priority::of(image));
        let has_all_rows = self.add_table(&images);
        if has_all_rows {
            self.add_folded_details(&images);
        }
    }

    /// Adds a row for each image until one does not fit. Returns true if all did.
    fn add_table(&mut self, images: &[&ImageUpdate]) -> bool {
        let entries = images.iter().flat_map(|image| &image.entries);
        let paths: BTreeSet<&str> = entries.map(|entry| &*entry.site.path).collect();
        let image_count = counted(
            images.len(),
            if images.iter().all(|image| image.is_chart()) {
                "chart"
            } else {
                "image"
            },
        );
        let file_count = counted(paths.len(), "file");
        self.try_add(&format!(
            "### {image_count} in {file_count}\n\n| Image | Change | Notes |\n|:--|:--|:--|\n"
        ));
        for (shown, image) in images.iter().enumerate() {
            if !self.try_add(&summary_row(image)) {
                let left_out = counted(images.len() - shown, "more image");
                self.text += &format!("\nThere is no room for {left_out}; see the commits.\n\n");
                return false;
            }
        }
        self.text += "\n";
        true
    }

    /// Adds the details of each image for which there is room.
    fn add_folded_details(&mut self, images: &[&ImageUpdate]) {
        self.try_add("#### Details\n\n");
        let mut left_out = 0;
        for image in images {
            if !self.try_add(&folded_details(image)) {
                left_out += 1;
            }
        }
        if left_out > 0 {
            self.text += &format!(
                "There is no room for the details of {}; `tagpin explain IMAGE` shows them.\n\n",
                counted(left_out, "image")
            );
        }
    }
}

fn folded_details(image: &ImageUpdate) -> String {
    // The label needs no quoting: names and tags hold nothing that HTML reads, and Markdown is not
    // read inside a `<summary>`.
    let label = image.label();
    let details = details(image);
    format!("<details><summary><code>{label}</code></summary>\n\n{details}</details>\n\n")
}

/// Tells the reviewer how to reject the updates, and how to pause an image.
pub(super) fn footer(image_count: usize) -> String {
    let digests = if image_count == 1 {
        "this digest"
    } else {
        "these digests"
    };
    format!(
        "<sub>**Close** this to refuse {digests}; newer ones will still be proposed. To \
         **pause** an image, end its line with `# tagpin: pause`.</sub>"
    )
}
