//! Finds the images of the services in a Compose file.
//!
//! An image that Compose builds is in no registry. One file may build a service and another name
//! its image, so this reader leaves facts about both, and the survey skips such images.

use std::collections::HashSet;

use super::Reader;
use crate::config::Format;
use crate::scan::cross_file::CrossFileFact;
use crate::scan::findings::Findings;
use crate::scan::source::Source;
use crate::scan::value::clipped;
use crate::scan::{Subject, paths, reference};
use crate::text::yaml::Node;

pub const READER: Reader = Reader {
    wants: is_compose_file,
    read,
};

/// One entry of `services`.
struct Service<'d> {
    name: &'d str,
    settings: Node<'d>,
}

pub fn is_compose_file(path: &str) -> bool {
    paths::yaml_stem(path).is_some_and(|stem| stem.contains("compose"))
}

fn read(source: &Source, findings: &mut Findings) {
    if !source.mentions_key("services") {
        return;
    }
    for map in source.roots().filter_map(|root| root.get("services")) {
        let mut services = Vec::new();
        collect_services(map, &mut services, findings);
        let names_with_build: HashSet<&str> = services
            .iter()
            .filter(|service| service.has_build())
            .map(|service| service.name)
            .collect();
        for service in &services {
            read_service(service, &names_with_build, findings);
        }
    }
}

/// Adds the services of `map` to `services`, with those that it merges. The value of a merge key
/// (`<<`) is a map or a list of maps.
fn collect_services<'d>(map: Node<'d>, services: &mut Vec<Service<'d>>, findings: &mut Findings) {
    if !findings.is_first_visit(map, "services") {
        return;
    }
    for merged in map.items() {
        collect_services(merged, services, findings);
    }
    for (key, value) in map.entries() {
        if key == "<<" {
            collect_services(value, services, findings);
        } else {
            services.push(Service {
                name: clipped(key),
                settings: value,
            });
        }
    }
}

fn read_service(service: &Service, names_with_build: &HashSet<&str>, findings: &mut Findings) {
    let parent = service.parent_in_same_file();
    let is_built =
        service.has_build() || parent.is_some_and(|name| names_with_build.contains(name));

    let Some(mut finding) = reference::under_key(Format::Compose, service.settings, "image") else {
        if is_built {
            findings.facts.push(CrossFileFact::Builds {
                service: service.name.into(),
            });
        }
        return;
    };
    if let Subject::Image(image) = &finding.subject {
        findings.facts.push(CrossFileFact::Runs {
            service: service.name.into(),
            image: image.clone(),
            is_built,
        });
        let pull_policy = service.settings.text_at(&["pull_policy"]);
        if matches!(pull_policy, Some("never" | "build")) {
            finding.skip("its `pull_policy` runs a local image, not one from a registry");
        }
    } else if is_built {
        finding.skip("Compose builds this image (`build`), so no registry has its digest");
    }
    finding.workload = Some(format!("service {}", service.name).into());
    findings.add(finding);
}

impl<'d> Service<'d> {
    fn has_build(&self) -> bool {
        let build = self.settings.get("build");
        build.is_some_and(|build| !build.is_null())
    }

    /// The name of the service that this one `extends`, unless that is in another file.
    fn parent_in_same_file(&self) -> Option<&'d str> {
        let extends = self.settings.get("extends")?;
        if extends.get("file").is_some() {
            return None;
        }
        let name = extends.text_at(&["service"]).or(extends.text_at(&[]));
        name.map(clipped)
    }
}
