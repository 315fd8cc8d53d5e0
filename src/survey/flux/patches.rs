//! Deals with overlays that patch Flux's image objects.
//!
//! A patch that is written as a partial object, with the name of the object that it changes, is
//! applied. Any other patch of an ImagePolicy is only detected, because tagpin does not build
//! kustomizations.

use std::collections::HashSet;

use crate::scan::flux::Patchable;
use crate::scan::flux::metadata::ObjectsByName;
use crate::scan::flux::patches::Patch;
use crate::scan::flux::{ObjectMeta, Objects};

/// Completes each partial object from the nearest whole object of its name, which is its base.
///
/// A patch in the folder of its base replaces the base. A patch elsewhere gives a second object,
/// for the files of that overlay.
pub fn apply_partial_objects<'a, T: Patchable + 'a>(
    objects: impl Iterator<Item = &'a (ObjectMeta, T)>,
) -> Vec<(ObjectMeta, T)> {
    let (mut result, partial_objects): (Vec<_>, Vec<_>) =
        objects.cloned().partition(|(_, object)| object.is_whole());
    let whole_metas = result.iter().map(|(meta, _)| meta.clone());
    let base_positions: ObjectsByName<usize> = ObjectsByName::new(whole_metas.zip(0..));

    for (meta, patch) in partial_objects {
        let nearest = base_positions.nearest(&meta.path, meta.namespace.as_deref(), &meta.name);
        let Some(&&(_, base_position)) = nearest.first() else {
            result.push((meta, patch));
            continue;
        };
        let (base_meta, base) = &mut result[base_position];
        let patched = patch.over(base.clone());
        let is_in_same_folder = base_meta.is_above(&meta.path) && meta.is_above(&base_meta.path);
        if is_in_same_folder {
            *base = patched;
        } else {
            let meta = patched_meta(meta, base_meta);
            result.push((meta, patched));
        }
    }
    result
}

/// A patch keeps the namespace and the labels of its base, unless it sets them itself.
fn patched_meta(patch: ObjectMeta, base: &ObjectMeta) -> ObjectMeta {
    let labels = base.labels.clone().into_iter().chain(patch.labels);
    ObjectMeta {
        is_patch: true,
        namespace: patch.namespace.or_else(|| base.namespace.clone()),
        labels: labels.collect(),
        ..patch
    }
}

/// The patches of ImagePolicies that the kustomizations of a tree list. The catalog refuses a
/// policy if one of them may change it and has not been applied.
pub struct ListedPatches<'a> {
    patches: Vec<&'a Patch>,
    /// The patches that [`apply_partial_objects`] applies.
    applied: HashSet<AppliedPatch<'a>>,
}

#[derive(PartialEq, Eq, Hash)]
struct AppliedPatch<'a> {
    file_name: &'a str,
    policy_name: &'a str,
}

impl<'a> ListedPatches<'a> {
    pub fn new(files: &[&'a Objects]) -> Self {
        let mut applied = HashSet::new();
        for (meta, policy) in files.iter().flat_map(|file| &file.policies) {
            if !policy.is_whole() {
                applied.insert(AppliedPatch {
                    file_name: meta.path.rsplit('/').next().unwrap_or_default(),
                    policy_name: &meta.name,
                });
            }
        }
        Self {
            patches: files.iter().flat_map(|file| &file.patches).collect(),
            applied,
        }
    }

    /// The first patch that targets this ImagePolicy and has not been applied to it.
    pub fn unapplied(&self, policy: &ObjectMeta) -> Option<&'a Patch> {
        let mut patches = self.patches.iter().copied();
        patches.find(|patch| patch.targets(policy) && !self.is_applied(patch, policy))
    }

    fn is_applied(&self, patch: &Patch, policy: &ObjectMeta) -> bool {
        let Some(file_name) = &patch.file else {
            return false;
        };
        self.applied.contains(&AppliedPatch {
            file_name,
            policy_name: &policy.name,
        })
    }
}
