//! Finds the entries of a kustomization, or of a built-in plugin's settings, that name paths.

use serde_json::Value;

use super::PathProblem;
use crate::outside::helm::error::shown;

/// The fields of a kustomization that name no path, in lower case.
const PLAIN_FIELDS: &str = "apiversion kind metadata nameprefix namesuffix namespace commonlabels \
    labels commonannotations images imagetags replicas vars sortoptions generatoroptions \
    buildmetadata";

/// The built-in plugins that name no path.
const PLAIN_PLUGINS: &str = "AnnotationsTransformer HashTransformer IAMPolicyGenerator \
    ImageTagTransformer LabelTransformer NamespaceTransformer PrefixSuffixTransformer \
    PrefixTransformer ReplicaCountTransformer SuffixTransformer";

/// What kustomize takes an entry to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    File,
    /// A file, or a folder with a kustomization of its own.
    FileOrFolder,
    /// A generator's `path`, or `key=path`.
    KeyAndFile,
    /// A patch that is written inline, or a file.
    PatchOrFile,
    /// The settings of plugins, inline or in a file.
    Plugin,
}

type Entries<'a> = Vec<(Use, &'a mut String)>;

/// A field that is not known is refused, since a later kustomize may read a path from it.
pub fn of_kustomization(kustomization: &mut Value) -> Result<Entries<'_>, PathProblem> {
    let mut entries = Entries::new();
    for (key, value) in kustomization.as_object_mut().into_iter().flatten() {
        match folded(key).as_str() {
            "resources" | "bases" | "components" => add(&mut entries, Use::FileOrFolder, value),
            "crds" | "configurations" => add(&mut entries, Use::File, value),
            "generators" | "transformers" | "validators" => add(&mut entries, Use::Plugin, value),
            "patchesstrategicmerge" => add(&mut entries, Use::PatchOrFile, value),
            "patches" | "patchesjson6902" | "replacements" | "openapi" | "configmapgenerator"
            | "secretgenerator" => add_settings(&mut entries, value),
            "helmcharts" | "helmchartinflationgenerator" if !is_empty(value) => {
                return Err(PathProblem::HelmCharts(shown(key)));
            }
            "helmcharts" | "helmchartinflationgenerator" | "helmglobals" => {}
            known if PLAIN_FIELDS.split(' ').any(|field| field == known) => {}
            _ => return Err(PathProblem::UnknownField(shown(key))),
        }
    }
    Ok(entries)
}

pub fn of_plugin(settings: &mut Value) -> Result<Entries<'_>, PathProblem> {
    let kind = settings["kind"].as_str().unwrap_or("with no kind");
    let names_paths = matches!(
        kind,
        "ConfigMapGenerator"
            | "SecretGenerator"
            | "PatchTransformer"
            | "PatchJson6902Transformer"
            | "PatchStrategicMergeTransformer"
            | "ReplacementTransformer"
            | "ValueAddTransformer"
    );
    let is_known = names_paths || PLAIN_PLUGINS.split(' ').any(|plain| plain == kind);
    if settings["apiVersion"] != "builtin" || !is_known {
        return Err(PathProblem::Plugin(shown(kind)));
    }
    let mut entries = Entries::new();
    if names_paths {
        add_settings(&mut entries, settings);
    }
    Ok(entries)
}

/// Adds the paths in the settings of a patch, a replacement or a generator, or in a list of those.
fn add_settings<'a>(entries: &mut Entries<'a>, settings: &'a mut Value) {
    let fields = match settings {
        Value::Object(fields) => fields,
        Value::Array(items) => {
            items
                .iter_mut()
                .for_each(|item| add_settings(entries, item));
            return;
        }
        _ => return,
    };
    for (key, value) in fields {
        match folded(key).as_str() {
            "path" | "env" | "envs" | "targetfilepath" => add(entries, Use::File, value),
            "files" => add(entries, Use::KeyAndFile, value),
            "paths" => add(entries, Use::PatchOrFile, value),
            "replacements" => add_settings(entries, value),
            _ => {}
        }
    }
}

/// Adds a string, or each string of a list.
fn add<'a>(entries: &mut Entries<'a>, usage: Use, value: &'a mut Value) {
    match value {
        Value::String(text) if !text.is_empty() => entries.push((usage, text)),
        Value::Array(items) => items.iter_mut().for_each(|item| add(entries, usage, item)),
        _ => {}
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}

/// Go matches keys in any case, and even takes `ſ` for `s`.
fn folded(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}
