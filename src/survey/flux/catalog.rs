//! The objects of a whole tree, joined.

use std::collections::HashSet;
use std::sync::Arc;

use super::Tracked;
use crate::scan::flux::objects::Patchable;
use crate::scan::flux::patches::Patch;
use crate::scan::flux::place::Namesakes;
use crate::scan::flux::{Automation, ImagePolicy, ImageRepository, Meta, Objects};

#[derive(Debug, Default)]
pub struct Catalog {
    policies: Namesakes<Result<Tracked, String>>,
    automations: Vec<(Meta, Automation)>,
}

impl Catalog {
    pub fn new<'a>(files: impl IntoIterator<Item = &'a Objects>) -> Self {
        let files: Vec<&Objects> = files.into_iter().collect();
        let repositories =
            Namesakes::new(patched(files.iter().flat_map(|file| &file.repositories)));
        let patches: Vec<&Patch> = files.iter().flat_map(|file| &file.patches).collect();
        // A patch that is itself a partial object of the same name has been applied.
        let partial = files
            .iter()
            .flat_map(|file| &file.policies)
            .filter(|(_, policy)| !policy.is_whole());
        let applied: HashSet<_> = partial
            .map(|(meta, _)| (meta.path.rsplit('/').next(), &*meta.name))
            .collect();
        let unapplied = |meta: &Meta| {
            patches.iter().find(|patch| {
                patch.targets(meta) && !applied.contains(&(patch.file.as_deref(), &*meta.name))
            })
        };
        let policies = patched(files.iter().flat_map(|file| &file.policies)).into_iter().map(|(meta, policy)| {
            let tracked = match unapplied(&meta) {
                Some(patch) => Err(format!(
                    "{} patches it, and tagpin does not build kustomizations; write the result into the object, or \
                     add a policy named as in the marker to the config",
                    patch.path
                )),
                None => join(&meta, &policy, &repositories),
            };
            let tracked =
                tracked.map_err(|cause| format!("ImagePolicy {meta} in {} cannot be used: {cause}", meta.path));
            (meta, tracked)
        });
        Self {
            policies: Namesakes::new(policies),
            automations: patched(files.iter().flat_map(|file| &file.automations)),
        }
    }

    /// What the marker `namespace:name` in the file at `path` stands for, or why it cannot be used. Of several
    /// policies of that name, the one nearest to the file is meant.
    pub fn policy(&self, path: &str, id: &str) -> Option<Result<&Tracked, String>> {
        let nearest = self.nearest(path, id);
        let (meta, tracked) = nearest.first()?;
        let differs = |other: &Result<Tracked, String>| match (tracked, other) {
            (Ok(one), Ok(other)) => !one.does_the_same_as(other),
            (one, other) => one.is_ok() != other.is_ok(),
        };
        Some(match nearest.iter().find(|(_, other)| differs(other)) {
            Some((other, _)) => Err(format!(
                "ImagePolicy {id} differs between {} and {}, and neither is nearer to this file; rename one",
                meta.path, other.path
            )),
            None => tracked.as_ref().map_err(String::clone),
        })
    }

    /// The automation that would write at this marker, as `ImageUpdateAutomation namespace/name in path`.
    pub fn automation_covering(&self, path: &str, id: &str) -> Option<Arc<str>> {
        let (meta, _) = self.automations_covering(path, id).next()?;
        Some(format!("ImageUpdateAutomation {meta} in {}", meta.path).into())
    }

    /// Those that are not suspended, and whose path, namespace and selector all take in this marker.
    pub fn automations_covering(
        &self,
        path: &str,
        id: &str,
    ) -> impl Iterator<Item = &(Meta, Automation)> {
        let (policies, namespace) = (self.nearest(path, id), id.split(':').next());
        self.automations.iter().filter(move |(meta, automation)| {
            let selects = |(policy, _): &&(Meta, _)| {
                automation
                    .selector
                    .iter()
                    .all(|by| by.selects(&policy.labels))
            };
            // A policy that is not in the tree may be in the cluster, with any labels.
            meta.may_be_in(namespace)
                && automation.covers(path)
                && (policies.is_empty() || policies.iter().any(selects))
        })
    }

    fn nearest(&self, path: &str, id: &str) -> Vec<&(Meta, Result<Tracked, String>)> {
        id.split_once(':')
            .map(|(namespace, name)| self.policies.nearest(path, Some(namespace), name))
            .unwrap_or_default()
    }
}

/// Completes each partial object from its nearest whole namesake. A patch beside its base takes that one's place.
fn patched<'a, T: Patchable + 'a>(objects: impl Iterator<Item = &'a (Meta, T)>) -> Vec<(Meta, T)> {
    let (whole, partial): (Vec<_>, Vec<_>) = objects.partition(|(_, object)| object.is_whole());
    let bases = Namesakes::new(
        whole
            .iter()
            .enumerate()
            .map(|(index, (meta, _))| (meta.clone(), index)),
    );
    let mut all: Vec<(Meta, T)> = whole.into_iter().cloned().collect();
    for (mut meta, patch) in partial.into_iter().cloned() {
        let nearest = bases.nearest(&meta.path, meta.namespace.as_deref(), &meta.name);
        match nearest.first().and_then(|(_, index)| all.get_mut(*index)) {
            Some((at, base)) if at.is_above(&meta.path) && meta.is_above(&at.path) => {
                *base = patch.over(base.clone())
            }
            Some((at, base)) => {
                meta.is_patch = true;
                meta.namespace = meta.namespace.or(at.namespace.clone());
                meta.labels = at.labels.clone().into_iter().chain(meta.labels).collect();
                let object = patch.over(base.clone());
                all.push((meta, object));
            }
            None => all.push((meta, patch)),
        }
    }
    all
}

fn join(
    meta: &Meta,
    policy: &ImagePolicy,
    repositories: &Namesakes<ImageRepository>,
) -> Result<Tracked, String> {
    let (namespace, name) = policy
        .repository
        .as_ref()
        .ok_or("it has no `imageRepositoryRef`; add it")?;
    let nearest = repositories.nearest(
        &meta.path,
        namespace.as_deref().or(meta.namespace.as_deref()),
        name,
    );
    let missing = || {
        format!(
            "no ImageRepository {name} is in this repository; add it, or correct `imageRepositoryRef`"
        )
    };
    let (first, repository) = nearest.first().ok_or_else(missing)?;
    if let Some((second, _)) = nearest.iter().find(|(_, other)| other != repository) {
        return Err(format!(
            "ImageRepository {name} differs between {} and {}; rename one",
            first.path, second.path
        ));
    }
    let id = meta
        .namespace
        .as_ref()
        .map_or(meta.name.clone(), |namespace| {
            format!("{namespace}:{}", meta.name)
        });
    Tracked::new(id, policy, repository)
}
