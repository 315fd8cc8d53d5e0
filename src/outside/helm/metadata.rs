//! Reads what a chart says about itself: its name, its versions, its dependencies and subcharts.

use std::sync::Arc;

use super::error::BadChart;
use crate::survey::{Files, Tree};
use crate::text::decode_text;
use crate::text::yaml::{self, Node};

/// A chart may have this many dependencies, those of its subcharts included.
pub const MAX_DEPENDENCIES: usize = 500;
/// Subcharts may stand within each other this deep.
pub const MAX_DEPTH: usize = 16;
/// Aliases could repeat a huge text in every field, so a longer one counts as missing.
const MAX_FIELD_BYTES: usize = 4096;
const MAX_SOURCES: usize = 10;

/// The parts of `Chart.yaml` that tagpin needs. A missing field is empty.
#[derive(Default)]
pub struct Metadata {
    pub name: String,
    pub version: String,
    pub app_version: String,
    pub sources: Vec<String>,
    pub dependencies: Vec<Dependency>,
}

/// One entry of `dependencies`. A missing field is empty.
pub struct Dependency {
    pub name: String,
    /// A version or a range.
    pub version: String,
    pub repository: String,
    pub alias: String,
}

/// A chart that lies in another's `charts` folder.
pub enum Subchart {
    Packed { path: Arc<str>, content: Arc<[u8]> },
    Unpacked { folder: String },
}

impl Metadata {
    /// `chart` has the chart's files, by their paths within it.
    pub fn of(chart: &Files) -> Result<Self, BadChart> {
        let mut metadata = read(chart, "Chart.yaml")?.ok_or(BadChart::NoChartFile)?;
        // A chart of `apiVersion: v1` lists its dependencies here.
        if let Some(requirements) = read(chart, "requirements.yaml")? {
            metadata.dependencies.extend(requirements.dependencies);
        }
        Ok(metadata)
    }
}

/// The dependencies with the exact versions that the chart's lock file gives them.
pub fn locked_dependencies(chart: &Files) -> Result<Vec<Dependency>, BadChart> {
    for path in ["Chart.lock", "requirements.lock"] {
        if let Some(lock) = read(chart, path)? {
            return Ok(lock.dependencies);
        }
    }
    Ok(Vec::new())
}

/// `None` if there is no such file.
fn read(chart: &Files, path: &'static str) -> Result<Option<Metadata>, BadChart> {
    let Some(bytes) = chart.read(path) else {
        return Ok(None);
    };
    let text = decode_text(&bytes);
    let documents = yaml::parse(&text).map_err(|cause| BadChart::BadYaml {
        path,
        cause: cause.into(),
    })?;
    let mut roots = documents.iter().map(|document| document.root());
    let Some(root) = roots.find(|root| root.is_map()) else {
        return Ok(Some(Metadata::default()));
    };
    let listed = root.get("dependencies").into_iter().flat_map(Node::items);
    let mut dependencies = Vec::new();
    for item in listed {
        if dependencies.len() == MAX_DEPENDENCIES {
            return Err(BadChart::TooManySubcharts);
        }
        dependencies.push(Dependency {
            name: field(item, "name"),
            version: field(item, "version"),
            repository: field(item, "repository"),
            alias: field(item, "alias"),
        });
    }
    let sources = root.get("sources").into_iter().flat_map(Node::items);
    Ok(Some(Metadata {
        name: field(root, "name"),
        version: field(root, "version"),
        app_version: field(root, "appVersion"),
        sources: sources.take(MAX_SOURCES).map(short_text).collect(),
        dependencies,
    }))
}

fn field(map: Node, key: &str) -> String {
    let node = map.get(key).filter(|node| !node.is_null());
    node.map(short_text).unwrap_or_default()
}

fn short_text(node: Node) -> String {
    let text = node.text().filter(|text| text.len() <= MAX_FIELD_BYTES);
    text.unwrap_or_default().trim().into()
}

/// The archives and the folders in the chart's `charts` folder that Helm would load.
pub fn subcharts(chart: &Files) -> Vec<Subchart> {
    let mut found = Vec::new();
    for (path, content) in &chart.0 {
        let Some(below) = path.strip_prefix("charts/") else {
            continue;
        };
        if below.starts_with(['_', '.']) {
            continue;
        }
        match below.split_once('/') {
            Some((name, "Chart.yaml")) => found.push(Subchart::Unpacked {
                folder: format!("charts/{name}"),
            }),
            None if below.ends_with(".tgz") => found.push(Subchart::Packed {
                path: Arc::clone(path),
                content: Arc::clone(content),
            }),
            _ => {}
        }
    }
    found
}

/// The files in this folder and below it, by their paths within it.
pub fn files_within(files: &Files, folder: &str) -> Files {
    let mut within = Files::default();
    for path in files.paths_under(folder) {
        if let Some(content) = files.read(&path) {
            let relative = &path[folder.len()..];
            within.insert(relative.strip_prefix('/').unwrap_or(relative), content);
        }
    }
    within
}
