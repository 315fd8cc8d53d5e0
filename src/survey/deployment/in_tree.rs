//! Reads a chart and values files that are in the tree, for every kind of deployer.

use std::sync::Arc;

use serde_json::Value;

use super::{ChartSource, ReleaseError, UnknownChart, ValuesPart, ValuesPlace};
use crate::scan::paths::{file_name, folder, joined};
use crate::survey::Tree;
use crate::text::decode_text;
use crate::text::yaml::{self, Address};

/// Dependencies can name each other in a circle, so no more than this many are followed.
const MAX_DEPENDENCY_FOLDERS: usize = 64;

/// The chart whose `Chart.yaml` is in this folder.
pub fn chart(tree: &dyn Tree, folder: &str) -> Result<ChartSource, UnknownChart> {
    let path = joined(folder, "Chart.yaml");
    if tree.read(&path).is_none() {
        return Err(UnknownChart(format!("{path} is not in this repository")));
    }
    let about = contents(tree, folder, "Chart.yaml");
    let version = match &about["version"] {
        Value::String(version) => version.as_str().into(),
        other => other.to_string().into(),
    };
    Ok(ChartSource::InTree {
        folder: folder.into(),
        version,
        dependency_folders: dependency_folders(tree, folder),
    })
}

/// The contents of one of a chart's files. One that does not parse says nothing here; Helm reports it.
fn contents(tree: &dyn Tree, folder: &str, name: &str) -> Value {
    let path = joined(folder, name).into();
    value_at(tree, &path, &Address::root(0)).unwrap_or_default()
}

fn dependency_folders(tree: &dyn Tree, chart_folder: &str) -> Vec<Arc<str>> {
    let mut folders: Vec<Arc<str>> = vec![chart_folder.into()];
    let mut next = 0;
    while let Some(parent) = folders.get(next).cloned()
        && next < MAX_DEPENDENCY_FOLDERS
    {
        next += 1;
        // A chart of Helm 2 lists its dependencies in a file of their own.
        let lists = ["Chart.yaml", "requirements.yaml"].map(|name| contents(tree, &parent, name));
        let dependencies = lists
            .iter()
            .filter_map(|list| list["dependencies"].as_array());
        for dependency in dependencies.flatten() {
            let url = dependency["repository"].as_str().unwrap_or_default();
            let Some(relative) = url.strip_prefix("file://") else {
                continue;
            };
            let folder = joined(&parent, relative).into();
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
    }
    folders.split_off(1)
}

/// The `values.yaml` of a chart in the tree and of its subcharts, weakest first. A remote or unknown
/// chart has none.
pub fn own_values(tree: &dyn Tree, chart: &Result<ChartSource, UnknownChart>) -> Vec<ValuesPlace> {
    let Ok(ChartSource::InTree {
        folder: chart_folder,
        dependency_folders,
        ..
    }) = chart
    else {
        return Vec::new();
    };
    let mut folders: Vec<Arc<str>> = Vec::new();
    for top in [chart_folder].into_iter().chain(dependency_folders) {
        folders.push(Arc::clone(top));
        for path in tree.paths_under(&joined(top, "charts")) {
            if file_name(&path) == "Chart.yaml" {
                folders.push(folder(&path).into());
            }
        }
    }
    let paths = folders.iter().map(|folder| joined(folder, "values.yaml"));
    let present = paths.rev().filter(|path| tree.read(path).is_some());
    let place = |path: String| ValuesPlace {
        path: path.into(),
        part: ValuesPart::File,
    };
    present.map(place).collect()
}

/// Whether a source at `url` may be the tree's own repository.
///
/// A cluster often reaches a repository by another host or protocol than tagpin does, so only the
/// last parts of the two paths are compared. A repository on a local disk may be any.
pub fn may_be_this_repository(tree: &dyn Tree, url: &str) -> bool {
    let Some(own_url) = tree.url() else {
        return true;
    };
    let is_local = !own_url.contains(':') || own_url.starts_with("file:");
    is_local || repository_name(&own_url).eq_ignore_ascii_case(repository_name(url))
}

fn repository_name(url: &str) -> &str {
    let url = url.trim().trim_end_matches('/').trim_end_matches(".git");
    url.rsplit(['/', ':']).next().unwrap_or(url)
}

/// The value at an address of a file. It is null if the file has no such node.
pub fn value_at(
    tree: &dyn Tree,
    path: &Arc<str>,
    address: &Address,
) -> Result<Value, ReleaseError> {
    let bytes = read(tree, path)?;
    let text = decode_text(&bytes);
    let documents = yaml::parse(&text).map_err(|error| ReleaseError::unusable(path, error))?;
    match address.find(&documents) {
        Some(node) => node
            .to_value()
            .map_err(|error| ReleaseError::unusable(path, error)),
        None => Ok(Value::Null),
    }
}

/// The layers of a values file: one for each of its documents.
pub fn values_in_file(tree: &dyn Tree, path: &Arc<str>) -> Result<Vec<Value>, ReleaseError> {
    values_in_text(path, &decode_text(&read(tree, path)?))
}

/// The layers of values that are written in this text, which stands in the file at `path`.
pub fn values_in_text(path: &Arc<str>, text: &str) -> Result<Vec<Value>, ReleaseError> {
    let documents = yaml::parse(text).map_err(|error| ReleaseError::unusable(path, error))?;
    let roots = documents.iter().map(|document| document.root());
    roots
        .filter(|root| !root.is_null())
        .map(|root| {
            root.to_value()
                .map_err(|error| ReleaseError::unusable(path, error))
        })
        .collect()
}

fn read(tree: &dyn Tree, path: &Arc<str>) -> Result<Arc<[u8]>, ReleaseError> {
    tree.read(path).ok_or_else(|| ReleaseError::Missing {
        path: Arc::clone(path),
    })
}
