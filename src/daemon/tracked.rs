//! Which hints concern one repository.

use std::collections::{HashMap, HashSet};

use url::Position;

use super::hints::Hints;
use crate::config::registry::{Registry, canonical_host};
use crate::image::Name;
use crate::report::Report;

/// What a repository's last pass rested on.
#[derive(Debug, Default)]
pub struct Tracked {
    repository: String,
    branch: Option<String>,
    /// The commit that the branch was left at, if the pass went well.
    head: Option<String>,
    /// By each name that an event may use for them.
    images: HashMap<String, Vec<Name>>,
}

/// The reasons for a pass that a webhook gives.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Concern {
    pub everything: bool,
    pub images: HashSet<Name>,
    pub branch_moved: bool,
}

impl Tracked {
    pub fn new(report: &Report, asked_about: HashSet<Name>, registries: &[Registry]) -> Self {
        let mut images: HashMap<String, Vec<Name>> = HashMap::new();
        for image in asked_about {
            let entry = registries.iter().find(|entry| entry.host.matches(&image));
            if let Some(endpoint) = entry.and_then(|entry| entry.endpoint.as_ref()) {
                let host = &endpoint.api[Position::BeforeHost..Position::AfterPort];
                let mirrored = key(host, &format!("{}{}", endpoint.namespace, image.path()));
                images.entry(mirrored).or_default().push(image.clone());
            }
            images
                .entry(key(image.host(), image.path()))
                .or_default()
                .push(image);
        }
        let tip = report.tip.as_ref();
        let head = report.head().map(|head| head.commit);
        Self {
            repository: report.repository.clone().unwrap_or_default(),
            branch: tip.map(|tip| tip.branch.clone()),
            head: head
                .filter(|_| report.failure.is_none())
                .map(|head| head.to_string()),
            images,
        }
    }

    /// A push that left the branch where we did, as our own does, is of no concern.
    pub fn concern(&self, hints: &Hints) -> Option<Concern> {
        let named = hints
            .images
            .iter()
            .filter_map(|image| self.images.get(&key(image.host(), image.path())));
        let branch_moved = hints
            .pushes
            .get(&self.repository)
            .into_iter()
            .flatten()
            .any(|(branch, head)| {
                self.branch.as_ref().is_none_or(|ours| ours == branch)
                    && (head.is_none() || *head != self.head)
            });
        let concern = Concern {
            everything: hints.everything,
            images: named.flatten().cloned().collect(),
            branch_moved,
        };
        (concern != Concern::default()).then_some(concern)
    }
}

fn key(host: &str, path: &str) -> String {
    let host = host
        .strip_suffix(":443")
        .or(host.strip_suffix(":80"))
        .unwrap_or(host);
    format!("{}/{path}", canonical_host(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_may_name_an_image_by_its_own_host_or_by_its_endpoint() {
        let registries: Vec<Registry> = serde_yaml::from_str(
            "[{host: docker.io, endpoint: 'https://mirror.example:8443/v2/hub'}]",
        )
        .unwrap();
        let names = ["nginx", "ghcr.io/acme/app"].map(|name| name.parse::<Name>().unwrap());
        let tracked = Tracked::new(&Report::default(), names.clone().into(), &registries);
        for (event, meant) in [
            ("nginx", Some(0)),
            ("registry-1.docker.io/library/nginx", Some(0)),
            ("mirror.example:8443/hub/library/nginx", Some(0)),
            ("GHCR.io:443/acme/app", Some(1)),
            ("mirror.example:8443/hub/acme/app", None),
            ("quay.io/acme/app", None),
        ] {
            let concern = tracked.concern(&Hints::images([event.parse().unwrap()]));
            assert_eq!(
                concern.map(|concern| concern.images),
                meant.map(|n| [names[n].clone()].into()),
                "{event}"
            );
        }
    }

    #[test]
    fn only_a_push_that_moved_our_branch_calls_for_a_pass() {
        let (branch, head) = (Some("main".into()), Some("ours".into()));
        let tracked = Tracked {
            repository: "fleet".into(),
            branch,
            head,
            images: HashMap::new(),
        };
        for (repository, branch, head, calls) in [
            ("fleet", "main", Some("theirs"), true),
            ("fleet", "main", None, true),
            ("fleet", "main", Some("ours"), false),
            ("fleet", "tagpin/main/app", Some("theirs"), false),
            ("other", "main", Some("theirs"), false),
        ] {
            assert_eq!(
                tracked
                    .concern(&Hints::push(repository, branch, head))
                    .is_some(),
                calls,
                "{branch} {head:?}"
            );
        }
    }
}
