//! Reads the definitions that `scan::deployers::helm` has located, as plain values.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::{ReleaseError, RemoteChart, Search, UnknownChart, Values, in_tree};
use crate::scan::cross_file::CrossFileFact;
use crate::scan::deployers::helm::Fact;
use crate::scan::paths::folder;
use crate::survey::Tree;
use crate::text::yaml::{self, Address, Step};
use crate::text::{count_values, decode_text, items, text_of};

/// Aliases let a small file stand for huge values. The documents past this size are not read.
const MAX_VALUES_IN_FILE: usize = 2_000_000;

/// What `helm template` calls a release that has no name.
pub(super) const DEFAULT_RELEASE_NAME: &str = "release-name";

pub(super) const DEFAULT_NAMESPACE: &str = "default";

/// Stands for a value that a template takes from outside the tree, such as a cluster's name.
pub(super) const STAND_IN: &str = "tagpin-stand-in";

/// Each fact, after the path of its file.
pub(super) fn facts<'a>(search: &Search<'a>) -> impl Iterator<Item = (&'a Arc<str>, &'a Fact)> {
    search.facts.iter().filter_map(|(path, fact)| match fact {
        CrossFileFact::HelmDeploys(fact) => Some((*path, &**fact)),
        _ => None,
    })
}

/// The folders that hold a `Chart.yaml`.
pub(super) fn chart_folders<'a>(search: &Search<'a>) -> BTreeSet<&'a str> {
    let charts = facts(search).filter(|(_, fact)| matches!(fact, Fact::Chart { .. }));
    charts.map(|(path, _)| folder(path)).collect()
}

/// The documents of one file, which is parsed once however many definitions it has.
pub(super) struct Documents(pub Vec<Value>);

impl Documents {
    /// A file that is missing or does not parse has no documents. Its scan reports that.
    pub fn read(tree: &dyn Tree, path: &str) -> Self {
        let bytes = tree.read(path).unwrap_or_default();
        let text = decode_text(&bytes);
        let mut values = Vec::new();
        let mut total = 0;
        for document in &yaml::parse(&text).unwrap_or_default() {
            let Ok(value) = document.root().to_value() else {
                break;
            };
            total += count_values(&value);
            if total > MAX_VALUES_IN_FILE {
                break;
            }
            values.push(value);
        }
        Self(values)
    }

    pub fn at(&self, address: &Address) -> Option<&Value> {
        let root = self.0.get(address.document)?;
        let mut steps = address.steps.iter();
        steps.try_fold(root, |value, step| match step {
            Step::Key(key) => value.get(&**key),
            Step::Index(index) => value.get(index),
        })
    }
}

/// The scalars of a list, as text.
pub(super) fn texts(value: &Value) -> Vec<String> {
    items(value).iter().filter_map(text_of).collect()
}

/// Whether another program fills in a part of this text.
pub(super) fn is_template(text: &str) -> bool {
    ["{{", "${", STAND_IN]
        .iter()
        .any(|mark| text.contains(mark))
}

/// The text of a field that helps to name a chart. It is empty if the field is missing.
pub(super) fn chart_field(map: &Value, key: &str) -> Result<String, UnknownChart> {
    let value = &map[key];
    let written = text_of(value).unwrap_or_default();
    // An unquoted `{{ x }}` parses as a map.
    if value.is_object() || is_template(&written) {
        return Err(UnknownChart(format!("its `{key}` is a template")));
    }
    // YAML reads `1.10` as the number 1.1.
    if value.is_f64() {
        return Err(UnknownChart(format!(
            "its `{key}` is a number that needs quotes"
        )));
    }
    Ok(written)
}

/// The text of a scalar, unless it is a template.
pub(super) fn plain_text(value: &Value) -> Option<String> {
    text_of(value).filter(|text| !is_template(text))
}

/// The first of these values that is a plain name, or else the default.
pub(super) fn first_name(candidates: &[&Value], default: &str) -> String {
    let name = candidates.iter().find_map(|value| plain_text(value));
    name.unwrap_or_else(|| default.into())
}

/// The chart in a registry whose whole name is this URL, such as `oci://ghcr.io/acme/web`.
pub(super) fn chart_at_oci_url(url: &str, version: &str) -> RemoteChart {
    let url = url.trim_end_matches('/');
    let (repository, name) = url.rsplit_once('/').unwrap_or_default();
    RemoteChart::in_repository(repository, name, version)
}

/// The layers of values that are written as a map, or as a string of YAML, in the file at `path`.
pub(super) fn inline_values(path: &Arc<str>, inline: &Value) -> Result<Vec<Values>, ReleaseError> {
    let layers = match inline {
        Value::Null => Vec::new(),
        Value::String(yaml) => in_tree::values_in_text(path, yaml)?,
        map => vec![map.clone()],
    };
    Ok(layers.into_iter().map(Values::Given).collect())
}

/// The value with a backslash before each comma that has none, so that `--set` takes it whole.
pub(super) fn with_commas_escaped(value: &str) -> String {
    value.replace("\\,", ",").replace(',', "\\,")
}

/// A URL as a message may show it: with no login, query or fragment.
pub(super) fn shown_url(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let after_login = rest.rsplit('@').next().unwrap_or_default();
    let place = after_login.split(['?', '#']).next().unwrap_or_default();
    if scheme.is_empty() {
        return place.into();
    }
    format!("{scheme}://{place}")
}
