//! Kustomize's `images` and inline patches, in a kustomization and wherever Flux or Argo CD take the same settings.

use super::{Reader, helm, kubernetes, objects};
use crate::config::Format;
use crate::scan::Subject;
use crate::scan::clue::Clue;
use crate::scan::findings::{Finding, Findings};
use crate::scan::source::{self, Source};
use crate::scan::split::{Content, Field, Form, Split};
use crate::scan::value::{self, clipped};
use crate::text::Slot;
use crate::text::yaml::Node;

pub const READER: Reader = Reader {
    wants: source::is_yaml_or_json,
    read,
};

const NO_TAG: &str =
    "this entry gives no tag, so the manifests' own tags stay; give it one to pin the image here";

pub fn is_kustomization_file(path: &str) -> bool {
    source::yaml_stem(path).is_some_and(|stem| stem == "kustomization")
}

fn read(source: &Source, findings: &mut Findings) {
    let by_name = is_kustomization_file(source.path);
    if by_name && source.mentions("images") && !source.parses() {
        findings.clues.push(Clue::Unreadable);
    }
    let by_content = || {
        ["kustomiz", "Kustomiz", "ImageTagTransformer"]
            .iter()
            .any(|word| source.mentions(word))
            && (source.mentions("image") || source.mentions("Image"))
    };
    if !by_name && !by_content() {
        return;
    }
    for root in source.roots() {
        if by_name && root.get("spec").is_none() {
            settings(root, findings);
        } else if objects::is_argo_override(source) {
            root.get("kustomize")
                .into_iter()
                .for_each(|node| settings(node, findings));
        } else {
            in_objects(root, findings);
        }
    }
}

fn in_objects(root: Node, findings: &mut Findings) {
    for object in objects::in_document(root) {
        let holders = match (objects::group(object), objects::kind(object)) {
            ("kustomize.config.k8s.io", "Kustomization" | "Component") => vec![object],
            ("kustomize.toolkit.fluxcd.io" | "", "Kustomization") => {
                vec![object.get("spec").unwrap_or(object)]
            }
            (_, "ImageTagTransformer") => {
                object
                    .get("imageTag")
                    .into_iter()
                    .for_each(|image| entry(image, findings));
                continue;
            }
            (_, kind) => {
                let renderers = object
                    .at(&["spec", "postRenderers"])
                    .filter(|_| kind == "HelmRelease");
                let mut parts = findings.new_items(renderers, "renderers");
                parts.extend(objects::argo_sources(object, "kustomize sources", findings));
                parts
                    .into_iter()
                    .filter_map(|part| part.get("kustomize"))
                    .collect()
            }
        };
        let workload = object.get("spec").and_then(|_| objects::label(object));
        findings.of_workload(workload, |findings| {
            holders.into_iter().for_each(|it| settings(it, findings))
        });
    }
}

fn settings(holder: Node, findings: &mut Findings) {
    for image in findings.new_items(holder.get("images"), "images") {
        if image.is_map() && !image.is_computed() {
            entry(image, findings)
        } else {
            argument(image, findings)
        }
    }
    for key in ["patches", "patchesJson6902", "patchesStrategicMerge"] {
        for item in findings.new_items(holder.get(key), "patches") {
            // A string of one line with no braces is the path of a file.
            let inline = item
                .get("patch")
                .or(Some(item).filter(|it| it.text().is_some_and(|it| it.contains(['\n', '{']))));
            match inline {
                Some(patch) if patch.text().is_some() => {
                    findings.within(Format::Kustomize, patch, read_patch)
                }
                _ => read_patch(inline.unwrap_or(item), findings),
            }
        }
    }
    for chart in findings.new_items(holder.get("helmCharts"), "charts") {
        chart
            .get("valuesInline")
            .into_iter()
            .for_each(|values| helm::inline_values(values, &helm::Layer::Alone, findings));
    }
}

fn read_patch(patch: Node, findings: &mut Findings) {
    if findings.is_first_visit(patch, "patch") {
        helm::in_objects(patch, findings);
        in_objects(patch, findings);
        kubernetes::walk(patch, Format::Kustomize, findings);
    }
}

/// `{name, newName, newTag, digest}`, in any mix.
fn entry(entry: Node, findings: &mut Findings) {
    let set = |key| {
        entry
            .entry(key)
            .filter(|(_, it)| it.is_computed() || it.text_at(&[]).is_some_and(|it| !it.is_empty()))
    };
    let text = |node: Node| value::shown(node.text().unwrap_or(node.source()));
    let Some((name_key, name)) = set("name") else {
        return;
    };
    let (new_name, new_tag) = (set("newName").map(|(_, value)| value), set("newTag"));
    let (old, new) = (text(name), text(new_name.unwrap_or(name)));
    let ((old_name, old_tag), (bare_name, own_tag)) = (name_and_tag(&old), name_and_tag(&new));
    let own_tag = own_tag.filter(|_| new_name.is_some());
    let keeps_tag =
        bare_name != old_name && new_tag.is_none() && own_tag.is_none() && set("digest").is_none();
    findings.clues.push(Clue::Replaces {
        name: old_name.into(),
        keeps_tag,
    });

    let (holder, split) = match (
        new_tag,
        new_name.zip(own_tag),
        old_tag.zip(entry.get("digest")),
    ) {
        (Some((key, tag)), Some(_), _) => (tag, Split::of_scalar(Some(&new), Some(key), tag)),
        (Some((key, tag)), None, _) => (tag, Split::of_scalar(Some(bare_name), Some(key), tag)),
        (None, Some((holder, tag)), _) => {
            let split = match holder
                .locate(new.len() - tag.len()..new.len())
                .filter(|_| holder.text() == Some(&new))
            {
                Some(span) => Split::new(Some(bare_name), tag, Some(Slot::bare(span))),
                None => Err(value::subject_of(&new).skipped(value::ESCAPED)),
            };
            (holder, split)
        }
        // `name` selects the images to change, so its tag must stay, and another goes in `newTag`.
        (None, None, Some((tag, _))) => {
            let opening = entry
                .opening_after(name_key, name)
                .filter(|_| entry.get("newTag").is_none());
            let split = Split::new(Some(bare_name), tag.split('@').next().unwrap_or(tag), None);
            let crowded =
                || value::subject_of(&old).skipped("its tag is in `name`; give it a `newTag` too");
            (
                name,
                opening
                    .ok_or_else(crowded)
                    .and_then(|opening| Ok(split?.with_opening(opening))),
            )
        }
        (None, None, None) => {
            let subject = match set("digest") {
                Some((_, digest)) if digest.is_computed() => value::skipped(&new, value::TEMPLATED),
                Some((_, digest)) => value::digest_alone(bare_name, &text(digest)),
                None => value::subject_of(&new).skipped_unless_none(NO_TAG),
            };
            (new_name.unwrap_or(name), Err(subject))
        }
    };
    let digest = entry.entry("digest");
    let split = split.and_then(|mut split| {
        split.fields.extend(
            digest
                .map(|(key, value)| digest_field(key, value))
                .transpose()?,
        );
        Ok(split)
    });
    let mut finding = Finding::split(Format::Kustomize, holder.offset(), split);
    for node in [
        Some(holder),
        Some(name),
        new_name,
        digest.map(|(key, _)| key),
    ]
    .into_iter()
    .flatten()
    {
        finding = finding.also_at(node);
    }
    finding.writes(holder);
    digest
        .into_iter()
        .for_each(|(_, value)| finding.writes(value));
    findings.add(finding);
}

fn digest_field(key: Node, value: Node) -> Result<Field, Subject> {
    let mut field = Field::new("digest", Some(key), value);
    if matches!(field.content, Content::Digest(_, Form::Hex | Form::Suffix)) {
        field.content = Content::Other;
    }
    field.bound(value)
}

/// Argo CD's `[old=]name[:tag][@digest]`, which it hands to `kustomize edit set image`.
fn argument(argument: Node, findings: &mut Findings) {
    let text = clipped(argument.text().unwrap_or_default());
    let (old, new) = text.split_once('=').unwrap_or((text, text));
    let finding = match argument.is_computed() {
        true => Some(value::computed(Format::Kustomize, argument)),
        false => value::reference_from(Format::Kustomize, argument, text.len() - new.len()),
    };
    let Some(mut finding) = finding else { return };
    let (old_name, (new_name, tag)) = (name_and_tag(old.trim()).0, name_and_tag(new.trim()));
    let keeps_tag = matches!(tag, None | Some("*")) && !new.contains('@');
    findings.clues.push(Clue::Replaces {
        name: old_name.into(),
        keeps_tag: keeps_tag && old_name != new_name,
    });
    if keeps_tag {
        finding.skip(NO_TAG);
    } else if new.contains('*') {
        finding.skip("`*` keeps a part that is set elsewhere; write the name and the tag out");
    }
    findings.add(finding);
}

/// The name, and the `tag[@digest]` after it. Placeholders and patterns are names here too, so this does not validate.
fn name_and_tag(text: &str) -> (&str, Option<&str>) {
    let tagged = text.split('@').next().unwrap_or(text);
    match tagged.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, text.get(name.len() + 1..)),
        _ => (tagged, None),
    }
}
