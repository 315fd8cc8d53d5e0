//! Finds the container that each `image` of a manifest belongs to. Only `drift` needs to know, so
//! sites do not carry the container's name.

use std::collections::{HashMap, HashSet};

use crate::text::{decode_text, yaml};

/// The `name` beside each `image`, by the image's line number. A line with several images is left
/// out, because a site's line would not tell which of them is meant.
pub fn by_image_line(manifest: &[u8]) -> HashMap<u32, String> {
    let text = decode_text(manifest);
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();

    let mut names = HashMap::new();
    let mut lines_with_image = HashSet::new();
    for document in &yaml::parse(&text).unwrap_or_default() {
        for (container, key, value) in document.scalars() {
            if key.and_then(yaml::Node::text) != Some("image") {
                continue;
            }
            let lines_above = line_ends.partition_point(|end| *end < value.offset());
            let Ok(line) = u32::try_from(lines_above + 1) else {
                continue;
            };
            let is_first_on_line = lines_with_image.insert(line);
            if !is_first_on_line {
                names.remove(&line);
            } else if let Some(name) = container.text_at(&["name"]) {
                names.insert(line, name.to_owned());
            }
        }
    }
    names
}
