//! Helm values: in files of their own, and inside the objects of Flux, Argo CD and k3s.

mod chart;
mod image;
mod map;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

pub use chart::TagUse;
pub use image::{ImageMap, Layer, Naming};
use map::{Entry, Keys};

use super::{Reader, kubernetes, objects};
use crate::config::Format;
use crate::scan::Subject;
use crate::scan::findings::{Finding, Findings};
use crate::scan::source::{self, Source};
use crate::scan::value::{self, clipped};
use crate::text::yaml::Node;

pub const READER: Reader = Reader {
    wants: |path| source::is_yaml_or_json(path) || chart::is_template(path),
    read,
};

pub fn is_values_file(path: &str) -> bool {
    source::yaml_stem(path).is_some_and(|stem| {
        stem.starts_with("values")
            || stem.ends_with("-values")
            || stem.ends_with(".values")
            || (stem != "kustomization"
                && source::folder(path)
                    .split('/')
                    .any(|folder| folder == "values"))
    })
}

fn read(source: &Source, findings: &mut Findings) {
    chart::read(source, findings);
    if !source::is_yaml_or_json(source.path) {
        return;
    }
    let (is_values, is_override) = (
        is_values_file(source.path),
        objects::is_argo_override(source),
    );
    let holds_values = || source.mentions("Helm") || source.mentions_key("helm");
    let holds_images = || {
        ["image", "Image", "tag"]
            .iter()
            .any(|word| source.mentions(word))
    };
    if !(is_values || holds_values()) || !holds_images() {
        return;
    }
    for root in source.roots() {
        let is_object = root.get("apiVersion").is_some()
            && root.get("kind").is_some()
            && root.get("spec").or(root.get("metadata")).is_some();
        if is_override {
            root.get("helm")
                .into_iter()
                .for_each(|helm| argo(helm, &Layer::File, findings));
        } else if is_values && !is_object {
            values(root, &Layer::File, findings);
        } else {
            in_objects(root, findings);
        }
    }
}

pub fn in_objects(root: Node, findings: &mut Findings) {
    for object in objects::in_document(root) {
        let key = match objects::kind(object) {
            "HelmRelease" => Some("values"),
            "HelmChart" | "HelmChartConfig" => Some("valuesContent"),
            _ => None,
        };
        let layer = object
            .at(&["metadata", "name"])
            .and(objects::label(object))
            .map_or(Layer::Alone, Layer::Release);
        findings.of_workload(objects::label(object), |findings| {
            key.and_then(|key| object.at(&["spec", key]))
                .into_iter()
                .for_each(|it| inline_values(it, &layer, findings));
            for source in objects::argo_sources(object, "helm sources", findings) {
                source
                    .get("helm")
                    .into_iter()
                    .for_each(|helm| argo(helm, &layer, findings));
            }
        });
    }
}

/// Values inside another document, as a map or as a string of YAML.
pub fn inline_values(node: Node, layer: &Layer, findings: &mut Findings) {
    match node.text() {
        Some(_) => findings.within(Format::Helm, node, |root, findings| {
            values(root, layer, findings)
        }),
        None => values(node, layer, findings),
    }
}

fn values(root: Node, layer: &Layer, findings: &mut Findings) {
    if findings.is_first_visit(root, "values") {
        let registry = |route: &[&str]| {
            root.text_at(route)
                .map(value::shown)
                .filter(|text| !text.is_empty())
        };
        let scope = Scope {
            layer: layer.clone(),
            global_registry: registry(&["global", "imageRegistry"]),
            default_registry: registry(&["global", "image", "registry"]),
            loose_registry: ["registry", "imageRegistry", "global.registry", "global.hub"]
                .into_iter()
                .find(|key| {
                    registry(&Vec::from_iter(key.split('.'))).is_some_and(|host| host.contains('.'))
                }),
        };
        scope.visit(root, Route::default(), findings);
        kubernetes::walk(root, Format::Helm, findings);
    }
}

fn argo(helm: Node, layer: &Layer, findings: &mut Findings) {
    let inline = ["values", "valuesObject"]
        .into_iter()
        .filter_map(|key| helm.get(key));
    let inline_layer = if *layer == Layer::File {
        &Layer::Alone
    } else {
        layer
    };
    inline.for_each(|values| inline_values(values, inline_layer, findings));

    // Parameters that share all of their name but the last part are one map.
    let mut maps: BTreeMap<&str, BTreeMap<&str, Entry>> = BTreeMap::new();
    for parameter in findings.new_items(helm.get("parameters"), "parameters") {
        if let Some((name, (key, value))) = parameter
            .text_at(&["name"])
            .map(clipped)
            .zip(parameter.entry("value"))
        {
            let (route, name) = name.rsplit_once('.').unwrap_or(("", name));
            maps.entry(route)
                .or_default()
                .insert(name, Entry { name, key, value });
        }
    }
    let parameter = |route, name| maps.get(route)?.get(name)?.value.text_at(&[]);
    let global_registry = parameter("global", "imageRegistry")
        .or_else(|| helm.text_at(&["valuesObject", "global", "imageRegistry"]))
        .map(value::shown)
        .filter(|text| !text.is_empty());
    let scope = Scope {
        layer: layer.clone(),
        global_registry,
        default_registry: None,
        loose_registry: None,
    };
    for (route, entries) in maps {
        let keys = Keys {
            map: None,
            entries: entries.into_values().collect(),
        };
        if !map::read(&keys, Route::of(route), &scope, findings) {
            keys.entries
                .iter()
                .for_each(|entry| string(entry, None, findings));
        }
    }
}

/// What holds for all of one set of values.
struct Scope {
    layer: Layer,
    /// `global.imageRegistry`, which beats each map's own.
    global_registry: Option<String>,
    /// `global.image.registry`, which beats it in some charts and not in others.
    default_registry: Option<String>,
    /// A key that names a registry, which the chart may put before a name of one word.
    loose_registry: Option<&'static str>,
}

/// The way from the top of the values to a node.
#[derive(Clone, Copy, Default)]
struct Route<'d> {
    /// Stands for all the keys.
    hash: u64,
    /// The first key, and what `hash` would be in a subchart of that name.
    in_subchart: Option<(&'d str, u64)>,
    key: &'d str,
    parent: &'d str,
    /// Where the last key is written.
    offset: Option<usize>,
}

impl<'d> Route<'d> {
    fn of(dotted: &'d str) -> Self {
        dotted
            .split('.')
            .filter(|key| !key.is_empty())
            .fold(Self::default(), Self::under)
    }

    fn under(self, key: &'d str) -> Self {
        self.step(clipped(key), clipped(key))
    }

    fn item(self, index: usize) -> Self {
        self.step("", index)
    }

    fn step(self, key: &'d str, step: impl Hash) -> Self {
        let after = |hash: u64| {
            let mut hasher = DefaultHasher::new();
            (hash, &step).hash(&mut hasher);
            hasher.finish()
        };
        let in_subchart = self
            .in_subchart
            .map_or((key, Self::default().hash), |(first, hash)| {
                (first, after(hash))
            });
        Self {
            hash: after(self.hash),
            in_subchart: Some(in_subchart),
            key,
            parent: self.key,
            offset: None,
        }
    }

    fn names_image(self) -> bool {
        self.key.to_ascii_lowercase().ends_with("image") || self.parent == "images"
    }
}

impl Scope {
    fn visit(&self, node: Node, route: Route, findings: &mut Findings) {
        if node.text().is_some() || node.is_computed() {
            return;
        }
        let may_be_image = node.is_map()
            && (route.names_image()
                || ["tag", "image", "imageTag"]
                    .iter()
                    .any(|key| node.get(key).is_some()));
        let is_image = may_be_image && map::read(&Keys::of_map(node), route, self, findings);
        self.descend(node, route, is_image, findings);
    }

    fn descend(&self, node: Node, route: Route, is_image: bool, findings: &mut Findings) {
        if node.is_anchored() && !findings.is_first_visit(node, "value") {
            return;
        }
        node.items()
            .enumerate()
            .for_each(|(index, item)| self.visit(item, route.item(index), findings));
        for (key, value) in node.pairs() {
            match key.text() {
                Some("<<") => self.descend(value, route, is_image, findings),
                Some("openAPIV3Schema") | None => {}
                Some(name) => {
                    if !(is_image && name == "image") {
                        string(&Entry { name, key, value }, Some(node), findings);
                    }
                    self.visit(
                        value,
                        Route {
                            offset: Some(key.own_offset()),
                            ..route.under(name)
                        },
                        findings,
                    );
                }
            }
        }
    }
}

/// A whole reference under `image` or `…Image` of `map`.
fn string(entry: &Entry, map: Option<Node>, findings: &mut Findings) {
    const REASON: &str =
        "a name with no tag may get one from the chart; write name:tag if the chart takes it whole";
    if entry.name != "image" && !entry.name.ends_with("Image") {
        return;
    }
    let text = clipped(entry.value.text().unwrap_or_default());
    if let Some(finding) = value::tagged_reference(Format::Helm, entry.value) {
        // With no `:` or `/` before its digest, it may be a bare tag that a marker has had pinned.
        let is_guess = text
            .split_once('@')
            .is_some_and(|(start, _)| !start.contains([':', '/']));
        let mut finding = finding.also_at(entry.key);
        finding.is_guess |= is_guess;
        if entry.name == "image"
            && matches!(finding.subject, Subject::Image(_))
            && map.is_some_and(value::is_never_pulled)
        {
            finding.skip(value::NEVER_PULLED);
        }
        findings.add(finding);
    } else if text.contains('/')
        && !value::is_picture(text)
        && text.parse::<crate::image::Name>().is_ok()
    {
        findings.add(Finding::guess(
            Format::Helm,
            entry.value.offset(),
            value::subject_of(text).skipped(REASON),
        ));
    }
}
