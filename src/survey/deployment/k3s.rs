//! Finds the charts that the HelmChart objects of k3s and RKE2 deploy.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::definitions::with_commas_escaped;
use super::definitions::{self, DEFAULT_NAMESPACE, DEFAULT_RELEASE_NAME, Documents};
use super::definitions::{chart_at_oci_url, chart_field, first_name, inline_values};
use super::{ChartSource, Deployer, Deployment, Gap, Parameter, Recipe, Release, ReleaseError};
use super::{RemoteChart, Search, UnknownChart, ValuesPart, ValuesPlace, in_tree};
use crate::scan::default_pins::PinHome;
use crate::scan::deployers::helm::{Definition, Fact};
use crate::survey::Tree;
use crate::text::{items, text_of};

/// A HelmChart, or the HelmChartConfig of the same name, whose values lie over the HelmChart's.
#[derive(Debug, Clone)]
struct Object {
    path: Arc<str>,
    definition: Definition,
}

pub(super) fn find(search: &Search) -> Vec<Deployment> {
    let mut charts = Vec::new();
    let mut configs: HashMap<&str, Vec<Object>> = HashMap::new();
    for (path, fact) in definitions::facts(search) {
        let Fact::K3s(found) = fact else {
            continue;
        };
        for definition in found {
            let object = Object {
                path: Arc::clone(path),
                definition: definition.clone(),
            };
            let workload = definition.workload.as_deref().unwrap_or_default();
            match workload.split_once(' ') {
                Some(("HelmChart", name)) => charts.push((name, object)),
                Some(("HelmChartConfig", name)) => configs.entry(name).or_default().push(object),
                _ => {}
            }
        }
    }

    let mut deployments = Vec::new();
    for in_one_file in charts.chunk_by(|(_, one), (_, next)| one.path == next.path) {
        let mut documents = None;
        for (name, chart) in in_one_file {
            let documents =
                documents.get_or_insert_with(|| Documents::read(search.tree, &chart.path));
            let configs = configs.get(name).map(Vec::as_slice).unwrap_or_default();
            if let Some(value) = documents.at(&chart.definition.address) {
                deployments.push(deployment(chart, &value["spec"], configs));
            }
        }
    }
    deployments
}

fn deployment(object: &Object, spec: &Value, configs: &[Object]) -> Deployment {
    let secrets = items(&spec["valuesSecrets"]).iter();
    let names = secrets.filter_map(|secret| text_of(&secret["name"]));
    let mut gaps: Vec<Gap> = names.map(Gap::Secret).collect();
    let mut objects = vec![object.clone()];
    if configs.len() > 1 {
        gaps.push(Gap::Elsewhere("one of several HelmChartConfigs".into()));
    } else {
        objects.extend_from_slice(configs);
    }
    let stack = objects.iter().map(|one| ValuesPlace {
        path: Arc::clone(&one.path),
        part: ValuesPart::Inline(one.definition.workload.clone()),
    });

    let definition = &object.definition;
    let mut pin_homes = Vec::new();
    // A missing `valuesContent` would be added as a map, but must be a string.
    if text_of(&spec["valuesContent"]).is_some() {
        pin_homes.push(PinHome::Values {
            owner: definition.address.clone().under(&["spec"]),
            keys: &["valuesContent"],
        });
    }
    Deployment {
        deployer: Deployer::K3s,
        name: definition.workload.clone().unwrap_or_default(),
        path: Arc::clone(&object.path),
        line: definition.line,
        workload: definition.workload.clone(),
        chart: chart(spec).map(ChartSource::Remote),
        stack: stack.collect(),
        gaps,
        pin_homes,
        caveat: None,
        version_place: None,
        recipe: Arc::new(ChartRecipe {
            chart: object.clone(),
            config: objects.get(1).cloned(),
        }),
    }
}

fn chart(spec: &Value) -> Result<RemoteChart, UnknownChart> {
    let name = chart_field(spec, "chart")?;
    let url = chart_field(spec, "repo")?;
    let version = chart_field(spec, "version")?;
    if !spec["chartContent"].is_null() {
        return Err(UnknownChart(
            "its chart is packed into `chartContent`".into(),
        ));
    }
    if name.starts_with("oci://") {
        return Ok(chart_at_oci_url(&name, &version));
    }
    if url.is_empty() || name.contains("://") {
        return Err(UnknownChart("it names no chart in a `repo`".into()));
    }
    Ok(RemoteChart::in_repository(&url, &name, &version))
}

#[derive(Debug)]
struct ChartRecipe {
    chart: Object,
    config: Option<Object>,
}

impl ChartRecipe {
    fn objects(&self) -> impl Iterator<Item = &Object> {
        [&self.chart].into_iter().chain(&self.config)
    }
}

impl Recipe for ChartRecipe {
    fn files(&self) -> Vec<Arc<str>> {
        self.objects().map(|one| Arc::clone(&one.path)).collect()
    }

    fn release(&self, tree: &dyn Tree) -> Result<Release, ReleaseError> {
        let read = |one: &Object| in_tree::value_at(tree, &one.path, &one.definition.address);
        let mut values = Vec::new();
        for object in self.objects() {
            let spec = &read(object)?["spec"];
            values.extend(inline_values(&object.path, &spec["valuesContent"])?);
            values.extend(inline_values(&object.path, &spec["values"])?);
        }
        let chart = read(&self.chart)?;
        let metadata = &chart["metadata"];
        let namespaces = [&chart["spec"]["targetNamespace"], &metadata["namespace"]];
        let set = chart["spec"]["set"].as_object().into_iter().flatten();
        Ok(Release {
            name: first_name(&[&metadata["name"]], DEFAULT_RELEASE_NAME),
            namespace: first_name(&namespaces, DEFAULT_NAMESPACE),
            values,
            parameters: set.map(|(name, value)| parameter(name, value)).collect(),
            ..Release::default()
        })
    }
}

/// k3s sets every value as a string, except numbers and the words that Helm gives a type.
fn parameter(name: &str, value: &Value) -> Parameter {
    let written = text_of(value).unwrap_or_default();
    let is_typed_word = ["true", "false", "null"].contains(&written.to_lowercase().as_str());
    Parameter {
        name: name.into(),
        value: with_commas_escaped(&written),
        is_string: !value.is_number() && !is_typed_word,
    }
}
