//! Kubernetes objects whose fields hold Helm values or Kustomize settings.

use std::sync::Arc;

use crate::scan::findings::Findings;
use crate::scan::source::{self, Source};
use crate::scan::value::clipped;
use crate::text::yaml::Node;

/// A document's own object, and those that it lists, as a `List` or Flux's `ResourceSet` does.
pub fn in_document(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let lists = [
        Some(root),
        root.get("items"),
        root.at(&["spec", "resources"]),
    ];
    [root]
        .into_iter()
        .chain(lists.into_iter().flatten().flat_map(Node::items))
}

pub fn kind(object: Node<'_>) -> &str {
    object.text_at(&["kind"]).map_or("", clipped)
}

/// The API group, which is empty for the core group and for a patch that names none.
pub fn group(object: Node<'_>) -> &str {
    object
        .text_at(&["apiVersion"])
        .and_then(|text| clipped(text).split_once('/'))
        .map_or("", |(group, _)| group)
}

/// Such as `Deployment shop/web`.
pub fn label(object: Node) -> Option<Arc<str>> {
    let kind = clipped(object.text_at(&["kind"])?);
    let metadata = |key| object.text_at(&["metadata", key]).map(clipped);
    Some(
        match (
            metadata("namespace"),
            metadata("name").or_else(|| metadata("generateName")),
        ) {
            (Some(namespace), Some(name)) => format!("{kind} {namespace}/{name}").into(),
            (None, Some(name)) => format!("{kind} {name}").into(),
            (_, None) => kind.into(),
        },
    )
}

/// The sources of an Argo CD Application, or of an ApplicationSet's template.
pub fn argo_sources<'d>(
    object: Node<'d>,
    role: &'static str,
    findings: &mut Findings,
) -> Vec<Node<'d>> {
    let spec = match (group(object), kind(object)) {
        ("argoproj.io" | "", "Application") => object.get("spec"),
        ("argoproj.io" | "", "ApplicationSet") => object.at(&["spec", "template", "spec"]),
        _ => None,
    };
    let Some(spec) = spec else { return Vec::new() };
    spec.get("source")
        .into_iter()
        .chain(findings.new_items(spec.get("sources"), role))
        .collect()
}

/// Whether this is the file with which Argo CD overrides a source's settings.
pub fn is_argo_override(source: &Source) -> bool {
    source::yaml_stem(source.path).is_some_and(|stem| stem.starts_with(".argocd-source"))
}
