//! Finds the charts under a kustomization's `helmCharts`.
//!
//! Kustomize joins `valuesFile` and `valuesInline` into one file, as `valuesMerge` says. It hands
//! Helm that file, and then each of `additionalValuesFiles`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::definitions::{self, DEFAULT_NAMESPACE, DEFAULT_RELEASE_NAME, Documents};
use super::definitions::{chart_field, first_name, plain_text, shown_url, texts};
use super::file_list::FileList;
use super::{ChartSource, Deployer, Deployment, Recipe, Release, ReleaseError, RemoteChart};
use super::{Search, UnknownChart, Values, ValuesPart, ValuesPlace, in_tree, merge_values};
use crate::scan::default_pins::PinHome;
use crate::scan::deployers::helm::{Definition, Fact};
use crate::scan::paths::{folder, joined};
use crate::survey::Tree;
use crate::text::yaml::Address;
use crate::text::{items, text_of};

pub(super) fn find(search: &Search) -> Vec<Deployment> {
    let mut deployments = Vec::new();
    for (path, fact) in definitions::facts(search) {
        let Fact::HelmCharts(entries) = fact else {
            continue;
        };
        let documents = Documents::read(search.tree, path);
        for definition in entries {
            if let Some(root) = documents.at(&Address::root(0))
                && let Some(entry) = documents.at(&definition.address)
            {
                deployments.push(deployment(search.tree, path, definition, root, entry));
            }
        }
    }
    deployments
}

/// How an entry's `valuesInline` meets its `valuesFile`, which is the chart's own by default.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Merge {
    InlineWins,
    FileWins,
    InlineAlone,
}

impl Merge {
    fn of(entry: &Value) -> Self {
        match entry["valuesMerge"].as_str() {
            Some("merge") => Self::FileWins,
            Some("replace") => Self::InlineAlone,
            _ => Self::InlineWins,
        }
    }
}

fn has_inline_values(entry: &Value) -> bool {
    let inline = entry["valuesInline"].as_object();
    inline.is_some_and(|values| !values.is_empty())
}

fn deployment(
    tree: &dyn Tree,
    path: &Arc<str>,
    definition: &Definition,
    root: &Value,
    entry: &Value,
) -> Deployment {
    let chart = chart(tree, folder(path), root, entry);
    let base_file = base_file(tree, folder(path), entry, &chart);
    let mut later_files = FileList::default();
    for name in texts(&entry["additionalValuesFiles"]) {
        add_file(tree, &mut later_files, folder(path), &name);
    }

    let mut first_places: Vec<ValuesPlace> = base_file.places().collect();
    if has_inline_values(entry) {
        first_places.push(ValuesPlace {
            path: Arc::clone(path),
            part: ValuesPart::Inline(None),
        });
    }
    if Merge::of(entry) == Merge::FileWins {
        first_places.reverse();
    }
    let mut stack = in_tree::own_values(tree, &chart);
    stack.extend(first_places);
    stack.extend(later_files.places());
    stack.dedup();

    let name = first_name(&[&entry["releaseName"], &entry["name"]], "");
    Deployment {
        deployer: Deployer::Kustomize,
        name: format!("the chart {name} in {path}").into(),
        path: Arc::clone(path),
        line: definition.line,
        workload: None,
        chart,
        stack,
        gaps: [&base_file.gaps[..], &later_files.gaps].concat(),
        pin_homes: pin_homes(definition, entry),
        caveat: None,
        version_place: None,
        recipe: Arc::new(EntryRecipe {
            path: Arc::clone(path),
            address: definition.address.clone(),
            base_file,
            later_files,
        }),
    }
}

/// A copy of the chart under `chartHome` is used whatever its version, and nothing is fetched.
fn chart(
    tree: &dyn Tree,
    folder: &str,
    root: &Value,
    entry: &Value,
) -> Result<ChartSource, UnknownChart> {
    let name = chart_field(entry, "name")?;
    let url = chart_field(entry, "repo")?;
    let version = chart_field(entry, "version")?;
    let home = first_name(&[&root["helmGlobals"]["chartHome"]], "charts");
    let mut home = joined(folder, &home);
    if !url.is_empty() && !version.is_empty() {
        home = joined(&home, &format!("{name}-{version}"));
    }
    let local = in_tree::chart(tree, &joined(&home, &name));
    if local.is_ok() || url.is_empty() {
        return local;
    }
    let remote = RemoteChart::in_repository(&url, &name, &version);
    Ok(ChartSource::Remote(remote))
}

/// The file that `valuesInline` is joined with, if that makes a difference.
fn base_file(
    tree: &dyn Tree,
    folder: &str,
    entry: &Value,
    chart: &Result<ChartSource, UnknownChart>,
) -> FileList {
    let merge = has_inline_values(entry).then(|| Merge::of(entry));
    let mut file = FileList::default();
    match (merge, text_of(&entry["valuesFile"]), chart) {
        (Some(Merge::InlineAlone), _, _) => {}
        (_, Some(name), _) => add_file(tree, &mut file, folder, &name),
        (Some(Merge::FileWins), None, Ok(ChartSource::InTree { folder, .. })) => {
            file.add(tree, &joined(folder, "values.yaml"), true);
        }
        (Some(Merge::FileWins), None, _) => file.add_in_chart("values.yaml".into(), true),
        (Some(Merge::InlineWins) | None, None, _) => {}
    }
    file
}

fn add_file(tree: &dyn Tree, files: &mut FileList, folder: &str, name: &str) {
    if name.contains("://") {
        files.add_gap(format!("the file at {}", shown_url(name)));
    } else {
        files.add(tree, &joined(folder, name), false);
    }
}

fn pin_homes(definition: &Definition, entry: &Value) -> Vec<PinHome> {
    let has_file = text_of(&entry["valuesFile"]).is_some();
    let takes_inline_pins = match Merge::of(entry) {
        Merge::InlineWins => true,
        // With no file of the entry's own, the chart's defaults would beat the pins.
        Merge::FileWins => has_file,
        // The first inline value would put the file out of use.
        Merge::InlineAlone => has_inline_values(entry) || !has_file,
    };
    let mut homes = vec![PinHome::Images(Address::root(0))];
    if takes_inline_pins {
        homes.push(PinHome::Values {
            owner: definition.address.clone(),
            keys: &["valuesInline"],
        });
    }
    homes
}

#[derive(Debug)]
struct EntryRecipe {
    path: Arc<str>,
    address: Address,
    base_file: FileList,
    later_files: FileList,
}

impl Recipe for EntryRecipe {
    fn files(&self) -> Vec<Arc<str>> {
        let mut paths = vec![Arc::clone(&self.path)];
        paths.extend(self.base_file.paths());
        paths.extend(self.later_files.paths());
        paths
    }

    fn release(&self, tree: &dyn Tree) -> Result<Release, ReleaseError> {
        let root = in_tree::value_at(tree, &self.path, &Address::root(0))?;
        let entry = in_tree::value_at(tree, &self.path, &self.address)?;
        let mut values = self.base_file.read(tree)?;
        if has_inline_values(&entry) {
            values = with_inline_values(values, &entry);
        }
        values.extend(self.later_files.read(tree)?);

        let mut post_renderers = Vec::new();
        if !items(&root["images"]).is_empty() {
            post_renderers.push(json!({ "images": root["images"] }));
        }
        let names = [&entry["releaseName"], &entry["nameTemplate"]];
        Ok(Release {
            name: first_name(&names, DEFAULT_RELEASE_NAME),
            namespace: first_name(
                &[&entry["namespace"], &root["namespace"]],
                DEFAULT_NAMESPACE,
            ),
            values,
            post_renderers,
            post_renders_hooks: true,
            kube_version: plain_text(&entry["kubeVersion"]),
            api_versions: texts(&entry["apiVersions"]),
            ..Release::default()
        })
    }
}

/// Joins the entry's inline values with the layers of its base file.
fn with_inline_values(file: Vec<Values>, entry: &Value) -> Vec<Values> {
    let inline = &entry["valuesInline"];
    let values = match (Merge::of(entry), file.first()) {
        (Merge::InlineAlone, _) => inline.clone(),
        (Merge::InlineWins, Some(Values::Given(base))) => merged(base, inline),
        (Merge::InlineWins, _) => merged(&json!({}), inline),
        (Merge::FileWins, Some(Values::Given(base))) => merged(inline, base),
        (Merge::FileWins, _) => return [vec![Values::Given(inline.clone())], file].concat(),
    };
    vec![Values::Given(values)]
}

/// Kustomize drops a key that the stronger values set to null. Helm never sees that null, so the
/// chart's default stays.
fn merged(weaker: &Value, stronger: &Value) -> Value {
    let mut values = weaker.clone();
    merge_values(&mut values, stronger);
    remove_nulls(&mut values, stronger);
    values
}

fn remove_nulls(values: &mut Value, stronger: &Value) {
    let (Value::Object(entries), Value::Object(stronger)) = (values, stronger) else {
        return;
    };
    for (key, value) in stronger {
        if value.is_null() {
            entries.remove(key);
        } else if let Some(inner) = entries.get_mut(key) {
            remove_nulls(inner, value);
        }
    }
}
