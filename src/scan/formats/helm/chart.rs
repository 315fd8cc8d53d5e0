//! What a chart in the tree says about its values: which subcharts take them, and where a tag can hold no digest.

use std::sync::LazyLock;

use regex::Regex;

use super::Route;
use crate::scan::clue::Clue;
use crate::scan::findings::Findings;
use crate::scan::source::{self, Source};
use crate::scan::value::clipped;
use crate::text;

/// A use of a tag that `tag@digest` would break.
#[derive(Debug, Clone, Copy)]
pub enum TagUse {
    Label,
    OtherImage,
}

pub fn is_template(path: &str) -> bool {
    source::has_any_extension(path, "yaml yml tpl")
        && path.split('/').any(|folder| folder == "templates")
}

pub(super) fn read(source: &Source, findings: &mut Findings) {
    if is_template(source.path) && source.mentions(".tag") {
        findings
            .clues
            .extend(text::lines(source.text).filter_map(|(_, line)| tag_use(clipped(line).trim())));
    } else if source::yaml_stem(source.path).is_some_and(|stem| stem == "chart") {
        let listed = source
            .roots()
            .take(1)
            .filter_map(|root| root.get("dependencies"))
            .flat_map(|list| list.items());
        let subcharts = listed.filter_map(|dependency| {
            let text = |key| dependency.text_at(&[key]).map(clipped);
            let path = text("repository").and_then(|place| place.strip_prefix("file://"));
            let name = text("name")?;
            let path = path.map_or_else(|| format!("charts/{name}"), String::from);
            Some((
                text("alias").unwrap_or(name).into(),
                source::joined(source::folder(source.path), &path),
            ))
        });
        findings.clues.push(Clue::Chart {
            subcharts: subcharts.collect(),
        });
    }
}

fn tag_use(line: &str) -> Option<Clue> {
    static FIELD: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?-u)\.Values((?:\.\w+)*)\.(repository|tag)\b").ok());
    let fields = FIELD
        .as_ref()?
        .captures_iter(line)
        .map(|found| found.extract().1);
    let (tags, repositories): (Vec<_>, Vec<_>) = fields.partition(|[_, field]| *field == "tag");
    // With two tags, one is the other's default. A line that names `@` or a pattern may cut the digest off.
    let [[owner, _]] = tags[..] else { return None };
    let is_label = ["app.kubernetes.io/version:", "version:"]
        .iter()
        .any(|key| line.starts_with(key));
    let kind = match repositories[..] {
        [] if is_label && !line.contains('@') && !line.contains("regex") => TagUse::Label,
        [[other, _]] if other != owner && other.ends_with("mage") && !line.starts_with('#') => {
            TagUse::OtherImage
        }
        _ => return None,
    };
    Some(Clue::UsesTag {
        key: Route::of(owner).hash,
        kind,
    })
}
