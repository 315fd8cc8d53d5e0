//! Which container each `image` of a manifest belongs to. Only `drift` needs that, so sites do not carry it.

use std::collections::HashMap;

use crate::text::{decode_text, yaml};

/// The `name` beside each `image`, by the image's line. A line that has several says nothing.
pub fn names(bytes: &[u8]) -> HashMap<u32, String> {
    let text = decode_text(bytes);
    let ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let mut names: HashMap<u32, Option<String>> = HashMap::new();
    for document in &yaml::parse(&text).unwrap_or_default() {
        for (map, key, value) in document.scalars() {
            if key.and_then(yaml::Node::text) == Some("image")
                && let Ok(line) =
                    u32::try_from(ends.partition_point(|end| *end < value.offset()) + 1)
            {
                let name = || map.text_at(&["name"]).map(Into::into);
                names
                    .entry(line)
                    .and_modify(|name| *name = None)
                    .or_insert_with(name);
            }
        }
    }
    names
        .into_iter()
        .filter_map(|(line, name)| Some((line, name?)))
        .collect()
}
