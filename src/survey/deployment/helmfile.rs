//! Finds the releases of each helmfile that is plain YAML.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::definitions::{self, DEFAULT_NAMESPACE, DEFAULT_RELEASE_NAME, Documents};
use super::definitions::{chart_at_oci_url, chart_field, first_name, is_template};
use super::definitions::{plain_text, shown_url, texts};
use super::file_list::FileList;
use super::{ChartSource, Deployer, Deployment, Gap, Parameter, Recipe, Release, ReleaseError};
use super::{RemoteChart, Search, UnknownChart, Values, ValuesPart, ValuesPlace, in_tree};
use crate::scan::default_pins::PinHome;
use crate::scan::deployers::helm::{Fact, HelmfileRelease};
use crate::scan::paths::{folder, joined};
use crate::survey::Tree;
use crate::text::yaml::{self, Address, Node};
use crate::text::{decode_text, items, text_of};

/// No more of a helmfile's `bases` are searched for repositories.
const MAX_BASES: usize = 16;

/// The keys of a release that bring in values which are not read here.
const UNREAD_KEYS: [&str; 3] = ["inherit", "valuesTemplate", "setTemplate"];

pub(super) fn find(search: &Search) -> Vec<Deployment> {
    let mut deployments = Vec::new();
    for (path, fact) in definitions::facts(search) {
        let Fact::Releases(releases) = fact else {
            continue;
        };
        let documents = Documents::read(search.tree, path);
        let helmfile = Helmfile {
            tree: search.tree,
            path,
            repositories: repositories(search.tree, folder(path), &documents),
        };
        for found in releases {
            if let Some(release) = documents.at(&found.definition.address)
                && release["installed"] != false
            {
                deployments.push(helmfile.deployment(found, release));
            }
        }
    }
    deployments
}

/// The items of `repositories` in a helmfile and in its `bases`, by name.
fn repositories(tree: &dyn Tree, folder: &str, own: &Documents) -> HashMap<String, Value> {
    let names = own.0.iter().flat_map(|root| texts(&root["bases"]));
    let read = |name: String| Documents::read(tree, &joined(folder, &name)).0;
    let bases: Vec<Value> = names.take(MAX_BASES).flat_map(read).collect();
    let roots = bases.iter().chain(&own.0);
    let listed = roots.flat_map(|root| items(&root["repositories"]));
    let named = |repository: &Value| Some((text_of(&repository["name"])?, repository.clone()));
    listed.filter_map(named).collect()
}

struct Helmfile<'a> {
    tree: &'a dyn Tree,
    path: &'a Arc<str>,
    repositories: HashMap<String, Value>,
}

impl Helmfile<'_> {
    fn deployment(&self, found: &HelmfileRelease, release: &Value) -> Deployment {
        let chart = self.chart(release);
        let mut stack = in_tree::own_values(self.tree, &chart);
        let mut gaps = Vec::new();
        let mut layers = Vec::new();
        let mut workloads = found.values_workloads.iter().cloned();
        for (index, item) in items(&release["values"]).iter().enumerate() {
            if let Some(name) = item.as_str() {
                let files = self.files(name, release);
                stack.extend(files.places());
                gaps.extend_from_slice(&files.gaps);
                layers.push(Layer::Files(files));
            } else if item.is_object() {
                stack.push(ValuesPlace {
                    path: Arc::clone(self.path),
                    part: ValuesPart::Inline(workloads.next()),
                });
                layers.push(Layer::Inline(index));
            }
        }
        // The items of `set` beat all values.
        stack.push(ValuesPlace {
            path: Arc::clone(self.path),
            part: ValuesPart::Inline(found.definition.workload.clone()),
        });
        stack.dedup();
        gaps.extend(other_gaps(release));

        let definition = &found.definition;
        Deployment {
            deployer: Deployer::Helmfile,
            name: definition.workload.clone().unwrap_or_default(),
            path: Arc::clone(self.path),
            line: definition.line,
            workload: definition.workload.clone(),
            chart,
            stack,
            gaps,
            pin_homes: vec![PinHome::Parameters {
                owner: definition.address.clone(),
                keys: &["set"],
            }],
            caveat: None,
            version_place: None,
            recipe: Arc::new(ReleaseRecipe {
                path: Arc::clone(self.path),
                address: definition.address.clone(),
                layers,
            }),
        }
    }

    fn chart(&self, release: &Value) -> Result<ChartSource, UnknownChart> {
        let chart = chart_field(release, "chart")?;
        let version = chart_field(release, "version")?;
        let inherits = !release["inherit"].is_null();
        if chart.is_empty() || (inherits && version.is_empty() && !chart.starts_with('.')) {
            let clause = "it leaves its chart or its version to a release template";
            return Err(UnknownChart(clause.into()));
        }
        if chart.starts_with("oci://") {
            return Ok(ChartSource::Remote(chart_at_oci_url(&chart, &version)));
        }
        if chart.contains("://") || chart.contains("::") {
            let clause = format!("its chart is the download {}", shown_url(&chart));
            return Err(UnknownChart(clause));
        }

        let local = in_tree::chart(self.tree, &joined(folder(self.path), &chart));
        let is_local = local.is_ok() || chart.starts_with(['.', '/']);
        let (repository_name, name) = match chart.split_once('/') {
            Some(parts) if !is_local => parts,
            _ => return local,
        };
        let Some(repository) = self.repositories.get(repository_name) else {
            let clause = format!("its helmfile does not list the repository {repository_name}");
            return Err(UnknownChart(clause));
        };
        // The URL of a repository with `oci: true` has no scheme.
        let url = chart_field(repository, "url")?;
        let remote = RemoteChart::in_repository(&url, name, &version);
        Ok(ChartSource::Remote(remote))
    }

    /// The files that one item of `values` names.
    fn files(&self, written: &str, release: &Value) -> FileList {
        let name = with_release_fields(written, release);
        let mut files = FileList::default();
        if name.contains("://") {
            files.add_gap(format!("the file at {}", shown_url(&name)));
        } else if is_template(&name) || name.ends_with(".gotmpl") {
            files.add_gap(format!("the template {name}"));
        } else {
            let handler = release["missingFileHandler"].as_str();
            let may_be_missing = handler.is_some_and(|handler| handler != "Error");
            let pattern = joined(folder(self.path), &name);
            files.add_matching(self.tree, &pattern, may_be_missing);
        }
        files
    }
}

/// A file's name with `{{ .Release.Name }}` and `{{ .Release.Namespace }}` filled in.
fn with_release_fields(written: &str, release: &Value) -> String {
    /// Longer texts are no names, and are not worth multiplying.
    const MAX_BYTES: usize = 512;
    let mut name = written.to_owned();
    for (field, key) in [
        (".Release.Name", "name"),
        (".Release.Namespace", "namespace"),
    ] {
        let value = plain_text(&release[key]).filter(|value| value.len() <= MAX_BYTES);
        if let Some(value) = value
            && written.len() <= MAX_BYTES
        {
            name = name.replace(&["{{ ", field, " }}"].concat(), &value);
            name = name.replace(&["{{", field, "}}"].concat(), &value);
        }
    }
    name
}

/// What a release takes from elsewhere, apart from the files under `values`.
fn other_gaps(release: &Value) -> Vec<Gap> {
    let secrets = texts(&release["secrets"]).into_iter();
    let mut gaps: Vec<Gap> = secrets.map(|name| Gap::Secret(shown_url(&name))).collect();
    for key in UNREAD_KEYS {
        if !release[key].is_null() {
            gaps.push(Gap::Elsewhere(format!("what its `{key}` brings in")));
        }
    }
    for parameter in items(&release["set"]) {
        if let Some(file) = text_of(&parameter["file"]) {
            let description = format!("the file {} under `set`", shown_url(&file));
            gaps.push(Gap::Elsewhere(description));
        }
    }
    gaps
}

/// One item of a release's `values`.
#[derive(Debug)]
enum Layer {
    Files(FileList),
    /// The map at this position.
    Inline(usize),
}

#[derive(Debug)]
struct ReleaseRecipe {
    path: Arc<str>,
    address: Address,
    layers: Vec<Layer>,
}

impl Recipe for ReleaseRecipe {
    fn files(&self) -> Vec<Arc<str>> {
        let mut paths = vec![Arc::clone(&self.path)];
        for layer in &self.layers {
            if let Layer::Files(files) = layer {
                paths.extend(files.paths());
            }
        }
        paths
    }

    fn release(&self, tree: &dyn Tree) -> Result<Release, ReleaseError> {
        let release = in_tree::value_at(tree, &self.path, &self.address)?;
        let mut values = Vec::new();
        for layer in &self.layers {
            match layer {
                Layer::Files(files) => values.extend(files.read(tree)?),
                Layer::Inline(index) => {
                    values.push(Values::Given(release["values"][index].clone()))
                }
            }
        }
        let root = in_tree::value_at(tree, &self.path, &Address::root(self.address.document))?;
        let own_or_shared = |key: &str| release.get(key).unwrap_or(&root[key]);
        Ok(Release {
            name: first_name(&[&release["name"]], DEFAULT_RELEASE_NAME),
            namespace: first_name(
                &[&root["namespace"], &release["namespace"]],
                DEFAULT_NAMESPACE,
            ),
            values,
            parameters: self.parameters(tree),
            kube_version: plain_text(own_or_shared("kubeVersion")),
            api_versions: texts(own_or_shared("apiVersions")),
            ..Release::default()
        })
    }
}

impl ReleaseRecipe {
    /// helmfile takes these values as they are written, so `1.10` must not become a number here.
    fn parameters(&self, tree: &dyn Tree) -> Vec<Parameter> {
        let bytes = tree.read(&self.path).unwrap_or_default();
        let text = decode_text(&bytes);
        let documents = yaml::parse(&text).unwrap_or_default();
        let mut parameters = Vec::new();
        for (key, is_string) in [("set", false), ("setString", true)] {
            let list = self.address.clone().under(&[key]).find(&documents);
            let items = list.into_iter().flat_map(Node::items);
            parameters.extend(items.filter_map(|item| parameter(item, is_string)));
        }
        parameters
    }
}

fn parameter(item: Node, is_string: bool) -> Option<Parameter> {
    let value = match item.text_at(&["value"]) {
        Some(value) if !value.is_empty() => escaped(value),
        _ => {
            let listed = item.get("values")?.items().filter_map(Node::text);
            format!("{{{}}}", listed.map(escaped).collect::<Vec<_>>().join(","))
        }
    };
    Some(Parameter {
        name: escaped(item.text_at(&["name"])?),
        value,
        is_string,
    })
}

fn escaped(text: &str) -> String {
    text.replace('{', "\\{")
        .replace('}', "\\}")
        .replace(',', "\\,")
}
