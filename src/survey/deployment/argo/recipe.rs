//! Reads the `helm` settings of one source into a release, as Argo CD hands them to Helm.

use std::sync::Arc;

use serde_json::Value;

use super::generators::Choice;
use super::set;
use super::source::Position;
use crate::survey::Tree;
use crate::survey::deployment::definitions::{DEFAULT_NAMESPACE, DEFAULT_RELEASE_NAME};
use crate::survey::deployment::definitions::{first_name, inline_values, plain_text};
use crate::survey::deployment::definitions::{texts, with_commas_escaped};
use crate::survey::deployment::file_list::FileList;
use crate::survey::deployment::{Parameter, Recipe, Release, ReleaseError};
use crate::survey::deployment::{in_tree, merge_values};
use crate::text::yaml::Address;
use crate::text::{items, text_of};

/// Stands in for the commit, which would make every commit render differently.
const REVISION: &str = "abcdef0123456789abcdef0123456789abcdef01";

#[derive(Debug)]
pub struct SourceRecipe {
    pub path: Arc<str>,
    /// The address of the Application or ApplicationSet.
    pub address: Address,
    /// The choices that lead an ApplicationSet to this Application. `None` outside a set.
    pub choices: Option<Vec<Choice>>,
    pub position: Position,
    pub files: FileList,
    pub override_paths: Vec<Arc<str>>,
}

impl Recipe for SourceRecipe {
    fn files(&self) -> Vec<Arc<str>> {
        let mut paths = vec![Arc::clone(&self.path)];
        paths.extend(self.files.paths());
        paths.extend(self.override_paths.iter().cloned());
        paths.extend(self.choices.iter().flatten().filter_map(Choice::file));
        paths.sort();
        paths.dedup();
        paths
    }

    fn release(&self, tree: &dyn Tree) -> Result<Release, ReleaseError> {
        let mut application = in_tree::value_at(tree, &self.path, &self.address)?;
        if let Some(choices) = &self.choices {
            application = set::application_for(tree, &application, choices)
                .map_err(|error| ReleaseError::unusable(&self.path, error))?;
        }
        let source = self.position.of(&application);
        let mut settings = source["helm"].clone();
        let overriding = overriding_settings(tree, &self.override_paths)?;
        if overriding.is_object() {
            merge_values(&mut settings, &overriding);
        }

        let mut values = self.files.read(tree)?;
        let inline = match &settings["valuesObject"] {
            Value::Null => &settings["values"],
            object => object,
        };
        values.extend(inline_values(&self.path, inline)?);
        let names = [&settings["releaseName"], &application["metadata"]["name"]];
        let destination = &application["spec"]["destination"];
        let namespaces = [&settings["namespace"], &destination["namespace"]];
        Ok(Release {
            name: first_name(&names, DEFAULT_RELEASE_NAME),
            namespace: first_name(&namespaces, DEFAULT_NAMESPACE),
            values,
            parameters: parameters(&settings, &application, source),
            kube_version: plain_text(&settings["kubeVersion"]),
            api_versions: texts(&settings["apiVersions"]),
            ..Release::default()
        })
    }
}

/// The `helm` settings of these `.argocd-source` files, merged. They are null if there are none.
pub fn overriding_settings(tree: &dyn Tree, paths: &[Arc<str>]) -> Result<Value, ReleaseError> {
    let mut merged = Value::Null;
    for path in paths {
        let settings = in_tree::value_at(tree, path, &Address::root(0).under(&["helm"]))?;
        if settings.is_object() {
            merge_values(&mut merged, &settings);
        }
    }
    Ok(merged)
}

fn parameters(settings: &Value, application: &Value, source: &Value) -> Vec<Parameter> {
    let mut parameters = Vec::new();
    for parameter in items(&settings["parameters"]) {
        let Some(name) = text_of(&parameter["name"]) else {
            continue;
        };
        let written = text_of(&parameter["value"]).unwrap_or_default();
        let mut value = with_variables(&written, application, source);
        // A value in braces is a list, and keeps its commas.
        if !value.starts_with('{') || !value.ends_with('}') {
            value = with_commas_escaped(&value);
        }
        parameters.push(Parameter {
            name,
            value,
            is_string: parameter["forceString"] == true,
        });
    }
    parameters
}

/// The text with the variables of Argo CD's build environment filled in, and with `$$` as `$`.
pub fn with_variables(written: &str, application: &Value, source: &Value) -> String {
    let mut filled = String::new();
    let mut rest = written;
    while let Some((before, after)) = rest.split_once('$') {
        filled += before;
        if let Some(tail) = after.strip_prefix('$') {
            filled.push('$');
            rest = tail;
            continue;
        }
        let (name, tail) = split_variable(after);
        if let Some(value) = variable(name, application, source) {
            filled += &value;
            rest = tail;
        } else {
            filled.push('$');
            rest = after;
        }
    }
    filled + rest
}

/// Splits what follows a `$` into the variable's name and the rest.
fn split_variable(after: &str) -> (&str, &str) {
    if let Some(braced) = after.strip_prefix('{') {
        return braced.split_once('}').unwrap_or(("", after));
    }
    let is_past_name = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    after.split_at(after.find(is_past_name).unwrap_or(after.len()))
}

fn variable(name: &str, application: &Value, source: &Value) -> Option<String> {
    /// This keeps a text that repeats a variable from growing without bound.
    const MAX_VALUE_CHARS: usize = 256;
    let field = match name.strip_prefix("ARGOCD_APP_")? {
        "NAME" => &application["metadata"]["name"],
        "NAMESPACE" => &application["spec"]["destination"]["namespace"],
        "PROJECT_NAME" => &application["spec"]["project"],
        "SOURCE_PATH" => &source["path"],
        "SOURCE_REPO_URL" => &source["repoURL"],
        "SOURCE_TARGET_REVISION" => &source["targetRevision"],
        "REVISION" => return Some(REVISION.into()),
        "REVISION_SHORT" => return REVISION.get(..7).map(String::from),
        "REVISION_SHORT_8" => return REVISION.get(..8).map(String::from),
        _ => return None,
    };
    let value = field.as_str().unwrap_or_default();
    Some(value.chars().take(MAX_VALUE_CHARS).collect())
}
