//! What a pull request says of an image's versions: the size of the update, and the versions that it
//! passes over.

use super::image::ImageUpdate;
use super::markdown::{code, code_list};
use crate::decide::review::size_of_update;
use crate::image::Tag;
use crate::image::order::{UpdateSize, has_lower_version};

impl ImageUpdate<'_> {
    pub(super) fn size(&self) -> UpdateSize {
        let sizes = self
            .entries
            .iter()
            .map(|entry| size_of_update(&entry.settings, &self.old_tag, &self.to.tag));
        sizes.max().unwrap_or(UpdateSize::SameTag)
    }

    /// A tag as the reader knows it. A chart's version has `+` where its tag has `_`.
    pub fn version_of(&self, tag: &Tag) -> String {
        if self.is_chart() {
            tag.to_chart_version()
        } else {
            tag.to_string()
        }
    }
}

/// A paragraph, which is empty if the image keeps its tag.
pub fn paragraph(image: &ImageUpdate) -> String {
    let size = image.size();
    if size == UpdateSize::SameTag {
        return String::new();
    }
    let noun = if has_lower_version(&image.to.tag, &image.old_tag) {
        "downgrade"
    } else {
        "update"
    };
    let old = code(&image.version_of(&image.old_tag));
    let mut sentences = vec![match size.word() {
        Some(size) => format!("This is a **{size}** {noun} from {old}."),
        None => format!("The tags do not tell how large this {noun} from {old} is."),
    }];
    if size == UpdateSize::MinorBeforeOne {
        sentences.push("Before version 1, such a step may break anything.".into());
    }
    if !image.passed_over.is_empty() {
        let tags = image.passed_over.iter();
        let versions: Vec<String> = tags.map(|tag| image.version_of(tag)).collect();
        sentences.push(format!("It skips {}.", code_list(&versions)));
    }
    let mut entries = image.entries.iter();
    if entries.any(|entry| entry.settings.is_for_review()) {
        sentences.push(
            "It waits for a person to merge it, while smaller updates are still deployed.".into(),
        );
    }
    sentences.join(" ")
}
