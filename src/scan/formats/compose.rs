//! The services of a Compose file.

use std::collections::HashSet;

use super::Reader;
use crate::config::Format;
use crate::scan::Subject;
use crate::scan::clue::Clue;
use crate::scan::findings::Findings;
use crate::scan::source::{self, Source};
use crate::scan::value::{self, clipped};
use crate::text::yaml::Node;

pub const READER: Reader = Reader { wants, read };

fn wants(path: &str) -> bool {
    source::yaml_stem(path).is_some_and(|stem| stem.contains("compose"))
}

fn read(source: &Source, findings: &mut Findings) {
    if !source.mentions_key("services") {
        return;
    }
    for all in source.roots().filter_map(|root| root.get("services")) {
        let mut services = Vec::new();
        collect(all, &mut services, findings);
        let builders: HashSet<&str> = services
            .iter()
            .filter(|(_, it)| has_build(*it))
            .map(|(name, _)| *name)
            .collect();
        let is_built = |service: Node| {
            let extended = service
                .text_at(&["extends", "service"])
                .or(service.text_at(&["extends"]));
            let parent = extended.filter(|_| service.at(&["extends", "file"]).is_none());
            has_build(service) || parent.is_some_and(|parent| builders.contains(clipped(parent)))
        };
        for (name, service) in services {
            let Some(mut finding) = value::reference_under(Format::Compose, service, "image")
            else {
                findings
                    .clues
                    .extend(is_built(service).then(|| Clue::Builds {
                        service: name.into(),
                    }));
                continue;
            };
            if let Subject::Image(image) = &finding.subject {
                findings.clues.push(Clue::Runs {
                    service: name.into(),
                    image: image.clone(),
                    is_built: is_built(service),
                });
                if matches!(service.text_at(&["pull_policy"]), Some("never" | "build")) {
                    finding.skip("its `pull_policy` runs a local image, not one from a registry");
                }
            } else if is_built(service) {
                finding.skip("Compose builds this image (`build`), so no registry has its digest");
            }
            finding.workload = Some(format!("service {name}").into());
            findings.add(finding);
        }
    }
}

/// The services of a map, those that it merges included.
fn collect<'d>(map: Node<'d>, services: &mut Vec<(&'d str, Node<'d>)>, findings: &mut Findings) {
    if findings.is_first_visit(map, "services") {
        map.items()
            .for_each(|merged| collect(merged, services, findings));
        for (name, service) in map.entries() {
            if name == "<<" {
                collect(service, services, findings)
            } else {
                services.push((clipped(name), service))
            }
        }
    }
}

fn has_build(service: Node) -> bool {
    service.get("build").is_some_and(|build| !build.is_null())
}
