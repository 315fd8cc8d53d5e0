//! Collects Flux's image objects from a whole tree, and finds those that bear on a marker.

use std::sync::Arc;

use super::Tracked;
use super::error::{InvalidPolicy, UnusablePolicy};
use super::patches::{ListedPatches, apply_partial_objects};
use crate::scan::flux::metadata::ObjectsByName;
use crate::scan::flux::{Automation, ImagePolicy, ImageRepository, ObjectMeta, Objects};

/// An ImagePolicy as a policy of ours, or the reason why it cannot be one.
type Translation = Result<Tracked, UnusablePolicy>;

/// The ImagePolicies and ImageUpdateAutomations of one tree.
///
/// The survey and `tagpin import` ask it what a Flux marker stands for. They name the marker by the
/// `path` of its file and by its `id`, which is the ImagePolicy's `namespace:name`.
#[derive(Debug, Default)]
pub struct Catalog {
    policies: ObjectsByName<Translation>,
    automations: Vec<(ObjectMeta, Automation)>,
}

/// What the catalog has for the ImagePolicy that a marker names.
#[derive(Debug)]
pub enum PolicyLookup<'a> {
    Found(&'a Tracked),
    Unusable(UnusablePolicy),
    /// The tree has no ImagePolicy of that name.
    Absent,
}

impl Catalog {
    pub fn new<'a>(files: impl IntoIterator<Item = &'a Objects>) -> Self {
        let files: Vec<&Objects> = files.into_iter().collect();
        let repositories = apply_partial_objects(files.iter().flat_map(|file| &file.repositories));
        let repositories = ObjectsByName::new(repositories);
        let policies = apply_partial_objects(files.iter().flat_map(|file| &file.policies));
        let automations = apply_partial_objects(files.iter().flat_map(|file| &file.automations));
        let patches = ListedPatches::new(&files);

        let mut translations = Vec::new();
        for (meta, policy) in policies {
            let translation = translate(&meta, &policy, &repositories, &patches);
            let translation = translation.map_err(|source| UnusablePolicy::Invalid {
                name: meta.to_string(),
                path: Arc::clone(&meta.path),
                source,
            });
            translations.push((meta, translation));
        }
        Self {
            policies: ObjectsByName::new(translations),
            automations,
        }
    }

    /// Finds the ImagePolicy that a marker names. Of several with that name, the one nearest to the
    /// marker's file is meant.
    pub fn look_up(&self, path: &str, id: &str) -> PolicyLookup<'_> {
        let nearest = self.nearest_policies(path, id);
        let Some((meta, translation)) = nearest.first() else {
            return PolicyLookup::Absent;
        };
        let differing = nearest
            .iter()
            .find(|(_, other)| !have_same_effect(translation, other));
        if let Some((other_meta, _)) = differing {
            return PolicyLookup::Unusable(UnusablePolicy::Ambiguous {
                id: id.into(),
                first_path: Arc::clone(&meta.path),
                second_path: Arc::clone(&other_meta.path),
            });
        }
        match translation {
            Ok(tracked) => PolicyLookup::Found(tracked),
            Err(error) => PolicyLookup::Unusable(error.clone()),
        }
    }

    /// Describes the first automation that would write at a marker, as
    /// `ImageUpdateAutomation namespace/name in path`.
    pub fn automation_covering(&self, path: &str, id: &str) -> Option<Arc<str>> {
        let (meta, _) = self.automations_covering(path, id).next()?;
        Some(format!("ImageUpdateAutomation {meta} in {}", meta.path).into())
    }

    /// The automations that would write at a marker: they are not suspended, and their path,
    /// namespace and policy selector all include it.
    pub fn automations_covering(
        &self,
        path: &str,
        id: &str,
    ) -> impl Iterator<Item = &(ObjectMeta, Automation)> {
        let policies = self.nearest_policies(path, id);
        let namespace = id.split(':').next();
        self.automations.iter().filter(move |(meta, automation)| {
            meta.may_be_in(namespace)
                && automation.covers(path)
                && may_select(automation, &policies)
        })
    }

    /// The ImagePolicies that a marker most likely means. There are several if they are equally
    /// near to it.
    fn nearest_policies(&self, path: &str, id: &str) -> Vec<&(ObjectMeta, Translation)> {
        match id.split_once(':') {
            Some((namespace, name)) => self.policies.nearest(path, Some(namespace), name),
            None => Vec::new(),
        }
    }
}

/// Whether it does not matter which of two ImagePolicies a marker means.
fn have_same_effect(one: &Translation, other: &Translation) -> bool {
    match (one, other) {
        (Ok(one), Ok(other)) => one.does_the_same_as(other),
        (Err(_), Err(_)) => true,
        _ => false,
    }
}

/// Whether the automation's `policySelector` may select a marker that means one of `policies`.
fn may_select(automation: &Automation, policies: &[&(ObjectMeta, Translation)]) -> bool {
    // A policy that is not in the tree may be in the cluster, with any labels.
    if policies.is_empty() {
        return true;
    }
    policies.iter().any(|(policy, _)| {
        let mut requirements = automation.selector.iter();
        requirements.all(|requirement| requirement.selects(&policy.labels))
    })
}

/// Joins an ImagePolicy with its ImageRepository into a policy of ours.
fn translate(
    meta: &ObjectMeta,
    policy: &ImagePolicy,
    repositories: &ObjectsByName<ImageRepository>,
    patches: &ListedPatches,
) -> Result<Tracked, InvalidPolicy> {
    if let Some(patch) = patches.unapplied(meta) {
        return Err(InvalidPolicy::Patched {
            kustomization: patch.path.clone(),
        });
    }
    let repository = find_repository(meta, policy, repositories)?;
    let id = match &meta.namespace {
        Some(namespace) => format!("{namespace}:{}", meta.name),
        None => meta.name.clone(),
    };
    Tracked::new(id, policy, repository)
}

/// The ImageRepository that the policy's `imageRepositoryRef` means.
fn find_repository<'a>(
    meta: &ObjectMeta,
    policy: &ImagePolicy,
    repositories: &'a ObjectsByName<ImageRepository>,
) -> Result<&'a ImageRepository, InvalidPolicy> {
    let Some((namespace, name)) = &policy.repository else {
        return Err(InvalidPolicy::NoRepositoryRef);
    };
    let namespace = namespace.as_deref().or(meta.namespace.as_deref());
    let nearest = repositories.nearest(&meta.path, namespace, name);
    let Some((first_meta, repository)) = nearest.first() else {
        return Err(InvalidPolicy::RepositoryNotFound { name: name.clone() });
    };
    if let Some((second_meta, _)) = nearest.iter().find(|(_, other)| other != repository) {
        return Err(InvalidPolicy::AmbiguousRepository {
            name: name.clone(),
            first_path: Arc::clone(&first_meta.path),
            second_path: Arc::clone(&second_meta.path),
        });
    }
    Ok(repository)
}
