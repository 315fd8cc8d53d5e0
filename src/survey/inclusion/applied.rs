//! Works out which folders a Flux Kustomization or an Argo CD Application applies, and the unit
//! that it builds from each.

use std::sync::Arc;

use serde_json::Value;

use super::catalog::{Catalog, ObjectReference};
use super::graph::{Graph, PlainFolder, Unit};
use super::instance::Instance;
use super::reader::{Reader, head};
use crate::scan::deployers::flux::Kind;
use crate::scan::deployers::kustomize::{
    ImageRule, Kustomization, PatchBody, SettingsPlace, reference,
};
use crate::scan::paths::{self, joined};
use crate::survey::Tree;
use crate::survey::deployment::in_tree;
use crate::survey::tree::folder_prefix;
use crate::text::yaml;

/// The name that `flux bootstrap` gives to the source of the cluster's own repository.
pub const BOOTSTRAP_NAME: &str = "flux-system";

/// A folder of this tree that an object applies.
pub struct AppliedFolder {
    pub folder: Arc<str>,
    /// True if the path has a variable or a template. `folder` is then the part before it.
    pub is_vague: bool,
    /// The JSON pointer from the object to the settings that it adds.
    pub pointer: String,
    pub settings: Kustomization,
    /// True if, with no kustomization in the folder, the folders below it count too.
    pub is_recursive: bool,
    pub is_by_flux: bool,
}

/// The folders that `applier` applies. `sources` has the tree's GitRepositories.
pub fn folders(applier: &Instance, sources: &Catalog, reader: &mut Reader) -> Vec<AppliedFolder> {
    let mut folders = Vec::new();
    if applier.kind() == Kind::FluxKustomization {
        let spec = &applier.head["spec"];
        let path = path_before_copying(spec, sources).map(Value::from);
        let path = path.as_ref().unwrap_or(&spec["path"]);
        if let Some(mut applied) = AppliedFolder::new(applier, path, "/spec", reader)
            && has_this_tree_as_source(applier, &applied, sources, reader.tree)
        {
            applied.is_recursive = true;
            applied.is_by_flux = true;
            folders.push(applied);
        }
        return folders;
    }
    for (pointer, source) in argo_sources(applier) {
        let is_other_tool = ["chart", "helm", "plugin"].map(|key| source.get(key).is_some());
        if is_other_tool.contains(&true) || !source["path"].is_string() {
            continue;
        }
        let url = source["repoURL"].as_str().unwrap_or_default();
        if !url.contains("{{") && !in_tree::may_be_this_repository(reader.tree, url) {
            continue;
        }
        let pointer = format!("{pointer}/kustomize");
        if let Some(mut applied) = AppliedFolder::new(applier, &source["path"], &pointer, reader) {
            applied.is_recursive = source["directory"]["recurse"] == true;
            folders.push(applied);
        }
    }
    folders
}

/// The folder from which an ArtifactGenerator copies the `path` of this Flux Kustomization. `None`
/// if its source is no such artifact.
fn path_before_copying(spec: &Value, sources: &Catalog) -> Option<String> {
    if spec["sourceRef"]["kind"] != "ExternalArtifact" {
        return None;
    }
    let path = folder_prefix(&joined("", spec["path"].as_str().unwrap_or_default()));
    let generators = sources.of_kind(Kind::ArtifactGenerator);
    let artifacts = generators.filter_map(|one| one.head["spec"]["artifacts"].as_array());
    let named = artifacts
        .flatten()
        .filter(|one| one["name"] == spec["sourceRef"]["name"]);
    let mut copies = named.filter_map(|one| one["copy"].as_array()).flatten();
    copies.find_map(|copy| {
        // Both start with an alias, as in `@repo/apps/**` and `@artifact/apps/`.
        let (_, from) = copy["from"].as_str()?.split_once('/')?;
        let (_, to) = copy["to"].as_str()?.split_once('/')?;
        let below = path.strip_prefix(&folder_prefix(&joined("", to)))?;
        Some(joined(from.strip_suffix("**")?, below))
    })
}

/// Each source of an Application or an ApplicationSet, after the JSON pointer to it.
fn argo_sources(application: &Instance) -> Vec<(String, &Value)> {
    let spec = match application.kind() {
        Kind::ApplicationSet => "/spec/template/spec",
        _ => "/spec",
    };
    let list = application.head.pointer(&format!("{spec}/sources"));
    let count = list.and_then(Value::as_array).map_or(0, Vec::len);
    // Argo CD ignores `source` beside `sources`.
    let pointers = match count {
        0 => vec![format!("{spec}/source")],
        _ => (0..count).map(|i| format!("{spec}/sources/{i}")).collect(),
    };
    let with_source = |pointer: String| {
        let source = application.head.pointer(&pointer)?;
        Some((pointer, source))
    };
    pointers.into_iter().filter_map(with_source).collect()
}

/// An artifact or a bucket is often made from this tree, and a source is often made outside it. A
/// folder that is here is then evidence enough, unless it is the root, which every source has.
fn has_this_tree_as_source(
    applier: &Instance,
    applied: &AppliedFolder,
    sources: &Catalog,
    tree: &dyn Tree,
) -> bool {
    let reference = ObjectReference::read(&applier.head["spec"]["sourceRef"], applier);
    let found = match reference.kind.as_str() {
        "GitRepository" => sources.find(&reference, applier),
        _ => Vec::new(),
    };
    let may_be_this = |source: &Instance| {
        let url = source.head["spec"]["url"].as_str().unwrap_or_default();
        url.contains("${") || in_tree::may_be_this_repository(tree, url)
    };
    if !found.is_empty() && !found.iter().copied().any(may_be_this) {
        return false;
    }
    if !applied.folder.is_empty() || applied.is_vague || reference.name == BOOTSTRAP_NAME {
        return true;
    }
    let repositories = sources.of_kind(Kind::GitRepository);
    let mut rivals = repositories.filter(|source| source.name() != reference.name);
    reference.kind == "GitRepository" && !rivals.any(may_be_this)
}

impl AppliedFolder {
    /// `None` if the path leaves the tree.
    fn new(applier: &Instance, path: &Value, pointer: &str, reader: &mut Reader) -> Option<Self> {
        let path = path.as_str().unwrap_or_default().trim_start_matches('/');
        let before_variable = path.split_once(['$', '{', '<']).map(|(before, _)| before);
        let literal = before_variable.map_or(path, paths::folder);
        let folder = reference::resolve("", literal)?;
        let place = SettingsPlace {
            path: Arc::clone(&applier.object.written.path),
            folder: folder.to_string(),
            document: None,
            pointer: pointer.into(),
        };
        let text = applier.head.pointer(pointer).unwrap_or(&Value::Null);
        let text = text.to_string();
        let documents = yaml::parse(&text).ok()?;
        let mut settings = Kustomization::read(documents.first()?.root(), &place);
        credit_patches(&mut settings, applier, pointer, reader);
        Some(Self {
            folder,
            is_vague: before_variable.is_some(),
            pointer: pointer.into(),
            settings,
            is_recursive: false,
            is_by_flux: false,
        })
    }

    /// Flux and Argo CD edit the folder's kustomization, or make one, and then build it.
    pub fn unit(&self, graph: &Graph) -> Unit {
        let Some(own) = graph.kustomization_in(&self.folder) else {
            let mut unit = graph.unit_of(&Arc::new(self.settings.clone()));
            let members = graph.members_of_plain(&PlainFolder {
                folder: Arc::clone(&self.folder),
                is_recursive: self.is_recursive,
            });
            unit.members.extend(members.into_iter().map(|one| (one, 0)));
            return unit;
        };
        let mut settings = Kustomization::clone(own);
        edit(&mut settings, &self.settings, self.is_by_flux);
        if !self.is_by_flux {
            add_argo_overrides(&mut settings, &self.folder, graph);
        }
        graph.unit_of(&Arc::new(settings))
    }
}

/// Gives each patch and image that a patch of the applier has put there the path of that patch.
fn credit_patches(
    settings: &mut Kustomization,
    applier: &Instance,
    pointer: &str,
    reader: &mut Reader,
) {
    let written = head(&applier.object.written);
    let mut patch_that_sets = |list: &str, item_pointer: &str| {
        if written.pointer(item_pointer) == applier.head.pointer(item_pointer) {
            return None;
        }
        let keys: Vec<&str> = pointer.split('/').skip(1).chain([list]).collect();
        let (source, _) = reader.patches_touching(&applier.object, &keys).pop()?;
        Some(Arc::clone(&source.patch.path))
    };
    for patch in &mut settings.patches {
        if let PatchBody::Inline { pointer, .. } = &patch.body
            && let Some(path) = patch_that_sets("patches", pointer)
        {
            patch.path = path;
        }
    }
    for (index, rule) in settings.images.iter_mut().enumerate() {
        if let Some(path) = patch_that_sets("images", &format!("{pointer}/images/{index}")) {
            rule.path = path;
        }
    }
}

pub fn add_argo_overrides(settings: &mut Kustomization, folder: &str, graph: &Graph) {
    for added in graph.argo_overrides.get(folder).into_iter().flatten() {
        edit(settings, added, false);
    }
}

/// Adds an applier's settings to those of a kustomization.
fn edit(settings: &mut Kustomization, added: &Kustomization, is_by_flux: bool) {
    settings.namespace = added.namespace.clone().or(settings.namespace.take());
    settings.name_prefix = added.name_prefix.clone().or(settings.name_prefix.take());
    settings.name_suffix = added.name_suffix.clone().or(settings.name_suffix.take());
    settings.components.extend_from_slice(&added.components);
    settings.patches.extend_from_slice(&added.patches);
    settings.patch_files.extend_from_slice(&added.patch_files);
    settings.labels.extend_from_slice(&added.labels);
    settings.added_from.push(Arc::clone(&added.path));
    for rule in &added.images {
        add_image_rule(&mut settings.images, rule, is_by_flux);
    }
}

/// Argo CD replaces the entry of the same name. Flux keeps what its own entry leaves out, so the
/// version and the new name can come from two files. Each then stays a rule of its own.
fn add_image_rule(rules: &mut Vec<ImageRule>, added: &ImageRule, is_by_flux: bool) {
    let is_same =
        |own: &ImageRule| own.name == added.name && own.selected_tag == added.selected_tag;
    let Some(position) = rules.iter().position(is_same) else {
        rules.push(added.clone());
        return;
    };
    let own = std::mem::replace(&mut rules[position], added.clone());
    if !is_by_flux {
        return;
    }
    let (versioning, naming) = match (added.sets_version(), &added.new_name) {
        (true, Some(_)) => return,
        (true, None) => (added, &own),
        (false, _) => (&own, added),
    };
    rules[position] = versioning.clone();
    if let Some(renaming) = naming.renaming_of(versioning.final_name()) {
        rules.insert(position + 1, renaming);
    }
}
