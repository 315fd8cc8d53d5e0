//! Reads what a kustomization includes, and what it does to the things that it includes.
//!
//! This file finds the kustomizations of a file, and `settings` reads one. `patch`, `generator` and
//! `image_rule` read the items of its lists, and `reference` tells paths from URLs.

mod generator;
mod image_rule;
mod patch;
pub mod reference;
mod settings;

use std::sync::Arc;

pub use generator::{Behavior, Generator};
pub use image_rule::ImageRule;
pub use patch::{Patch, PatchBody, Target};
pub use settings::{Kustomization, SettingsPlace};

use crate::scan::cross_file::CrossFileFact;
use crate::scan::findings::Findings;
use crate::scan::formats::objects;
use crate::scan::paths;
use crate::scan::source::Source;
use crate::text::yaml::Node;

/// The names under which kustomize looks for a folder's kustomization.
pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

const TRANSFORMER_KINDS: [&str; 2] = ["ImageTagTransformer", "PatchTransformer"];

#[derive(Debug)]
pub enum Fact {
    /// The kustomization of the file's folder.
    Folder(Arc<Kustomization>),
    /// A transformer, which acts where a kustomization lists the file under `transformers`.
    Transformer(Arc<Kustomization>),
    /// What an `.argocd-source.yaml` adds to the kustomization of its folder.
    ArgoOverride(Arc<Kustomization>),
    /// The `images` of the post-renderers of this HelmRelease.
    PostRenderer {
        workload: Option<Arc<str>>,
        images: Vec<ImageRule>,
    },
}

/// Whether kustomize takes this file for the kustomization of its folder.
pub fn is_folder_file(path: &str) -> bool {
    FILE_NAMES.contains(&paths::file_name(path))
}

pub(super) fn read(source: &Source, findings: &mut Findings) {
    if !paths::is_yaml(source.path) {
        return;
    }
    let mut facts = Vec::new();
    if is_folder_file(source.path) {
        facts.extend(of_folder(source).map(Arc::new).map(Fact::Folder));
    } else if objects::is_argo_override(source) {
        facts.extend(argo_override(source));
    } else if source.mentions_any(&TRANSFORMER_KINDS) {
        facts.extend(transformers(source));
    }
    if source.mentions("postRenderers") {
        facts.extend(post_renderers(source, findings));
    }
    let facts = facts.into_iter().map(Box::new);
    findings.facts.extend(facts.map(CrossFileFact::Kustomizes));
}

/// `None` if the file holds Flux's Kustomization instead.
fn of_folder(source: &Source) -> Option<Kustomization> {
    let path: Arc<str> = source.path.into();
    if !source.parses() {
        return Some(Kustomization::unreadable(path, source.text));
    }
    let mut roots = source.roots().enumerate();
    let Some((document, root)) = roots.find(|(_, root)| !root.is_null()) else {
        return Some(Kustomization::empty(path));
    };
    if root.get("spec").is_some() {
        return None;
    }
    let place = SettingsPlace::in_file(&path, document, "");
    Some(Kustomization::read(root, &place))
}

fn argo_override(source: &Source) -> Option<Fact> {
    let settings = source.roots().next()?.get("kustomize")?;
    let place = SettingsPlace::in_file(&source.path.into(), 0, "/kustomize");
    let kustomization = Kustomization::read(settings, &place);
    Some(Fact::ArgoOverride(Arc::new(kustomization)))
}

fn transformers(source: &Source) -> Vec<Fact> {
    let path: Arc<str> = source.path.into();
    let mut facts = Vec::new();
    for (document, root) in source.roots().enumerate() {
        if TRANSFORMER_KINDS.contains(&objects::kind(root)) {
            let place = SettingsPlace::in_file(&path, document, "");
            let transformer = Kustomization::of_transformer(root, &place);
            facts.push(Fact::Transformer(Arc::new(transformer)));
        }
    }
    facts
}

fn post_renderers(source: &Source, findings: &mut Findings) -> Vec<Fact> {
    let path: Arc<str> = source.path.into();
    let mut facts = Vec::new();
    for object in source.roots().flat_map(objects::in_document) {
        let list = object.at(&["spec", "postRenderers"]);
        let mut items: Vec<Node> = Vec::new();
        for renderer in findings.unvisited_items(list, "renderers' rules") {
            let images = renderer.at(&["kustomize", "images"]);
            items.extend(findings.unvisited_items(images, "image rules"));
        }
        let rules = items.into_iter().map(|item| ImageRule::read(item, &path));
        let images: Vec<ImageRule> = rules.flatten().collect();
        if !images.is_empty() {
            let workload = objects::workload_name(object);
            facts.push(Fact::PostRenderer { workload, images });
        }
    }
    facts
}
