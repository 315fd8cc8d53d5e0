//! Writes the kustomization that Flux or Argo CD would build: the one that Flux generates for a
//! plain folder, and the settings that both add to a folder's own.

use std::collections::BTreeSet;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde_json::{Value, json};

use super::object::Object;
use super::reader::Reader;
use super::root::Root;
use crate::scan::deployers::flux::Kind;
use crate::scan::deployers::kustomize::{is_folder_file, reference};
use crate::scan::paths::{folder, folders_above, is_yaml, joined};
use crate::survey::Tree;
use crate::survey::deployment::{ReleaseError, in_tree, merge_values};
use crate::survey::tree::folder_prefix;
use crate::text::{decode_text, text_of};

/// Lists each manifest below a folder, and each folder with a kustomization of its own. `None` if
/// there is neither.
pub fn generated(tree: &dyn Tree, top: &str) -> Option<Value> {
    let paths = tree.paths_under(top);
    let files = paths.iter().filter(|path| is_folder_file(path));
    let kustomized: BTreeSet<&str> = files.map(|path| folder(path)).collect();
    let ignored = source_ignores(tree, top, &paths);
    let prefix = folder_prefix(top);
    let mut resources = BTreeSet::new();
    for path in paths.iter().filter(|path| is_yaml(path)) {
        let is_ignored = |rules: &Gitignore| {
            let in_folder = std::path::Path::new(&**path).strip_prefix(rules.path());
            in_folder.is_ok_and(|path| rules.matched_path_or_any_parents(path, false).is_ignore())
        };
        if ignored.iter().any(is_ignored) {
            continue;
        }
        let outermost =
            folders_above(path).find(|one| kustomized.contains(one) && one.starts_with(&prefix));
        let resource = match outermost {
            Some(kustomized_folder) => kustomized_folder,
            None if is_manifest(tree, path) => path,
            None => continue,
        };
        resources.extend(resource.strip_prefix(&prefix));
    }
    let resources: Vec<String> = resources.iter().map(|one| format!("./{one}")).collect();
    (!resources.is_empty()).then(|| json!({"resources": resources}))
}

/// The rules of the `.sourceignore` files above `top`, and among the `paths` below it.
fn source_ignores(tree: &dyn Tree, top: &str, paths: &[Arc<str>]) -> Vec<Gitignore> {
    const NAME: &str = ".sourceignore";
    let below = paths.iter().filter(|path| path.ends_with(NAME));
    let folders = folders_above(top)
        .rev()
        .chain(below.map(|path| folder(path)));
    let rules_of = |folder: &str| {
        let bytes = tree.read(&joined(folder, NAME))?;
        let mut builder = GitignoreBuilder::new(folder);
        for line in decode_text(&bytes).lines() {
            // Flux, too, passes over a line that is no pattern.
            builder.add_line(None, line).ok();
        }
        builder.build().ok()
    };
    folders.filter_map(rules_of).collect()
}

/// Flux fails on other YAML unless its source leaves that out, which the tree may not show. A file
/// that does not parse counts, so that the build reports it.
fn is_manifest(tree: &dyn Tree, path: &Arc<str>) -> bool {
    let is_object = |one: &Value| one["apiVersion"].is_string() && one["kind"].is_string();
    match in_tree::values_in_file(tree, path) {
        Ok(documents) => documents.iter().any(is_object),
        Err(_) => true,
    }
}

/// Adds what the root's applier and its `.argocd-source` files set. Returns the files that it read.
pub fn add_settings(
    settings: &mut Value,
    root: &Root,
    reader: &mut Reader,
) -> Result<BTreeSet<Arc<str>>, ReleaseError> {
    let mut paths = BTreeSet::new();
    let mut added = json!({});
    let mut override_names = vec![".argocd-source.yaml".to_owned()];
    if let Some(applier) = &root.applier {
        let object = reader.value(&applier.object)?;
        paths = Object::files([&*applier.object]);
        added = object.pointer(&applier.pointer).cloned().unwrap_or(added);
        if applier.object.written.kind == Kind::FluxKustomization {
            edit(settings, &added, true);
            return Ok(paths);
        }
        let name = text_of(&object["metadata"]["name"]).unwrap_or_default();
        override_names.push(format!(".argocd-source-{name}.yaml"));
    }
    for name in override_names {
        let path: Arc<str> = joined(&root.folder, &name).into();
        if reader.tree.read(&path).is_none() {
            continue;
        }
        for document in in_tree::values_in_file(reader.tree, &path)? {
            merge_values(&mut added, document.get("kustomize").unwrap_or(&json!({})));
        }
        paths.insert(path);
    }
    edit(settings, &added, false);
    Ok(paths)
}

fn edit(settings: &mut Value, added: &Value, is_by_flux: bool) {
    let namespace_key = if is_by_flux {
        "targetNamespace"
    } else {
        "namespace"
    };
    let keys = [
        (namespace_key, "namespace"),
        ("namePrefix", "namePrefix"),
        ("nameSuffix", "nameSuffix"),
    ];
    for (added_key, key) in keys {
        if let Some(text) = text_of(&added[added_key]) {
            settings[key] = text.into();
        }
    }
    for key in ["patches", "components"] {
        let mut items = list(&settings[key]);
        items.extend(list(&added[key]));
        if !items.is_empty() {
            settings[key] = items.into();
        }
    }
    let mut images = list(&settings["images"]);
    for item in list(&added["images"]) {
        let entry = item.as_str().map(entry_of_argument).unwrap_or(item);
        match images.iter_mut().find(|own| own["name"] == entry["name"]) {
            Some(own) if is_by_flux => merge_image(own, entry),
            Some(own) => *own = entry,
            None => images.push(entry),
        }
    }
    if !images.is_empty() {
        settings["images"] = images.into();
    }
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

/// Flux keeps what its entry leaves out, but `newTag` and `digest` replace each other as a pair.
fn merge_image(own: &mut Value, entry: Value) {
    let (Value::Object(own), Value::Object(entry)) = (own, entry) else {
        return;
    };
    if entry.contains_key("newTag") || entry.contains_key("digest") {
        own.retain(|key, _| key != "newTag" && key != "digest");
    }
    own.extend(entry);
}

/// The entry that `kustomize edit set image` makes of `[old=]name[:tag][@digest]`.
fn entry_of_argument(argument: &str) -> Value {
    let (old, new) = argument.split_once('=').unwrap_or(("", argument));
    let (name_and_tag, digest) = new.split_once('@').unwrap_or((new, ""));
    let (name, tag) = match name_and_tag.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, tag),
        _ => (name_and_tag, ""),
    };
    let mut entry = json!({"name": if old.is_empty() { name } else { old }});
    for (key, text) in [("newName", name), ("newTag", tag), ("digest", digest)] {
        if !matches!(text, "" | "*") {
            entry[key] = text.into();
        }
    }
    entry
}

/// Gives every patch a target. One without fails the build if its object is missing, as the objects
/// of a remote base or a chart are.
pub fn let_patches_miss(settings: &mut Value, path: &Arc<str>, tree: &dyn Tree) {
    let Value::Object(entries) = settings else {
        return;
    };
    let mut items = Vec::new();
    for text in list(&entries.remove("patchesStrategicMerge").unwrap_or_default()) {
        let is_inline = text.as_str().is_some_and(|one| one.contains(['\n', '{']));
        let key = if is_inline { "patch" } else { "path" };
        items.push(json!({key: text}));
    }
    items.extend(list(entries.get("patches").unwrap_or(&Value::Null)));
    let mut patches = Vec::new();
    for item in items {
        let Some(documents) = untargeted_documents(&item, path, tree) else {
            patches.push(item);
            continue;
        };
        for document in documents {
            let target = json!({"kind": document["kind"], "name": document["metadata"]["name"]});
            patches.push(json!({"patch": document.to_string(), "target": target}));
        }
    }
    entries.insert("patches".into(), patches.into());
}

/// The documents of an item of `patches`. `None` if it has a target, or cannot be read.
fn untargeted_documents(item: &Value, path: &Arc<str>, tree: &dyn Tree) -> Option<Vec<Value>> {
    if item["target"].is_object() {
        return None;
    }
    if let Some(text) = item["patch"].as_str() {
        return in_tree::values_in_text(path, text).ok();
    }
    let file = reference::resolve(folder(path), item["path"].as_str()?)?;
    in_tree::values_in_file(tree, &file).ok()
}
