//! Reads what a chart in the tree says about its values. `Chart.yaml` tells which subcharts take
//! them. The templates are searched, line by line, for uses of a tag that a digest would break.

use std::sync::LazyLock;

use regex::Regex;

use super::route::Route;
use crate::scan::cross_file::CrossFileFact;
use crate::scan::findings::Findings;
use crate::scan::paths;
use crate::scan::source::Source;
use crate::scan::value::clipped;
use crate::text;
use crate::text::yaml::Node;

/// A use of a tag that `tag@digest` would break.
#[derive(Debug, Clone, Copy)]
pub enum TagUse {
    /// The tag is the value of a label.
    Label,
    /// The tag is given to another repository too.
    OtherImage,
}

pub fn is_template(path: &str) -> bool {
    paths::has_any_extension(path, "yaml yml tpl") && paths::has_part(path, "templates")
}

pub fn read(source: &Source, findings: &mut Findings) {
    if is_template(source.path) && source.mentions(".tag") {
        for (_, line) in text::lines(source.text) {
            findings.facts.extend(tag_use(clipped(line).trim()));
        }
    } else if paths::yaml_stem(source.path).is_some_and(|stem| stem == "chart") {
        let root = source.roots().next();
        let dependencies = root.and_then(|root| root.get("dependencies"));
        let subcharts = dependencies
            .into_iter()
            .flat_map(Node::items)
            .filter_map(|dependency| subchart(source.path, dependency))
            .collect();
        findings.facts.push(CrossFileFact::Chart { subcharts });
    }
}

/// The key of a dependency's values, and its folder in the tree.
fn subchart(chart_path: &str, dependency: Node) -> Option<(String, String)> {
    let text = |key| dependency.text_at(&[key]).map(clipped);
    let name = text("name")?;
    let values_key = text("alias").unwrap_or(name);
    let relative_path = match text("repository").and_then(|url| url.strip_prefix("file://")) {
        Some(path) => path.into(),
        None => format!("charts/{name}"),
    };
    let folder = paths::joined(paths::folder(chart_path), &relative_path);
    Some((values_key.into(), folder))
}

/// The fact for a line of a template that uses a tag in one of the ways of [`TagUse`].
fn tag_use(line: &str) -> Option<CrossFileFact> {
    static VALUE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?-u)\.Values((?:\.\w+)*)\.(repository|tag)\b").ok());
    // The dotted keys of the maps whose `tag`, and whose `repository`, the line uses.
    let mut tag_maps = Vec::new();
    let mut repository_maps = Vec::new();
    for captures in VALUE.as_ref()?.captures_iter(line) {
        let (_, [map, field]) = captures.extract();
        if field == "tag" {
            tag_maps.push(map);
        } else {
            repository_maps.push(map);
        }
    }
    // With two tags, one is the other's default.
    let [tag_map] = tag_maps[..] else {
        return None;
    };
    let is_label = line.starts_with("app.kubernetes.io/version:") || line.starts_with("version:");
    let may_cut_digest_off = line.contains('@') || line.contains("regex");
    let is_comment = line.starts_with('#');
    let kind = match repository_maps[..] {
        [] if is_label && !may_cut_digest_off => TagUse::Label,
        [other] if other != tag_map && other.ends_with("mage") && !is_comment => TagUse::OtherImage,
        _ => return None,
    };
    Some(CrossFileFact::UsesTag {
        key: Route::of(tag_map).hash,
        kind,
    })
}
