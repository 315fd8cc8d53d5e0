//! A list of policies, indexed by their patterns.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::Origin;
use super::glob::GlobIndex;
use super::policy::Policy;

/// Policies in the order in which they apply. The survey asks it which policies may select a site,
/// and an index answers without trying each policy in turn. Clones share the list and the index.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Policies {
    list: Arc<[Arc<Policy>]>,
    /// It is built on first use.
    #[serde(skip)]
    index: Arc<OnceLock<PolicyIndex>>,
}

/// Finds the positions of policies in their list.
#[derive(Debug)]
struct PolicyIndex {
    by_image: GlobIndex,
    by_path: GlobIndex,
    /// By `promote.from`.
    by_source: GlobIndex,
    /// The policies that have neither `images` nor `paths`.
    without_images_or_paths: Vec<usize>,
}

impl Policies {
    /// The positions of the policies whose `images` match, once for each pattern that does.
    pub fn with_image(&self, name: &str) -> impl Iterator<Item = usize> {
        self.index().by_image.matching_lists(name)
    }

    /// The positions of the policies whose `paths` match. One may come several times.
    pub fn with_path(&self, path: &str) -> impl Iterator<Item = usize> {
        self.index().by_path.matching_lists(path)
    }

    /// The positions of the policies that have neither `images` nor `paths`.
    pub fn without_images_or_paths(&self) -> &[usize] {
        &self.index().without_images_or_paths
    }

    /// Each pattern of `paths` that matches none of these, after the position of its policy.
    pub fn unmatched_paths(&self, files_and_folders: &[&str]) -> Vec<(usize, &str)> {
        self.index().by_path.unmatched(files_and_folders)
    }

    /// Like [`Self::unmatched_paths`], for `promote.from`.
    pub fn unmatched_sources(&self, files_and_folders: &[&str]) -> Vec<(usize, &str)> {
        self.index().by_source.unmatched(files_and_folders)
    }

    /// Copies of the policies, marked as coming from `origin`.
    pub(super) fn with_origin(&self, origin: &Origin) -> Vec<Arc<Policy>> {
        let marked = self.iter().map(|policy| Policy {
            origin: origin.clone(),
            ..Policy::clone(policy)
        });
        marked.map(Arc::new).collect()
    }

    /// These policies, but as strict for `check` as the `earlier` ones were.
    pub(super) fn with_exemptions_of(&self, earlier: &Self) -> Self {
        let mut policies = Vec::new();
        for policy in self.iter() {
            policies.push(Arc::new(policy.without_strictness()));
        }
        for policy in earlier.iter() {
            policies.push(Arc::new(policy.strictness_alone()));
        }
        policies.as_slice().into()
    }

    fn index(&self) -> &PolicyIndex {
        self.index.get_or_init(|| PolicyIndex::new(&self.list))
    }
}

impl PolicyIndex {
    fn new(policies: &[Arc<Policy>]) -> Self {
        let mut image_lists = Vec::new();
        let mut path_lists = Vec::new();
        let mut source_lists = Vec::new();
        let mut without_images_or_paths = Vec::new();
        for (position, policy) in policies.iter().enumerate() {
            if let Some(images) = &policy.images {
                image_lists.push((position, images));
            }
            if let Some(paths) = &policy.paths {
                path_lists.push((position, paths));
            }
            if let Some(promote) = &policy.promote {
                source_lists.push((position, &promote.from));
            }
            if policy.images.is_none() && policy.paths.is_none() {
                without_images_or_paths.push(position);
            }
        }
        Self {
            by_image: GlobIndex::new(&image_lists),
            by_path: GlobIndex::new(&path_lists),
            by_source: GlobIndex::new(&source_lists),
            without_images_or_paths,
        }
    }
}

impl From<&[Arc<Policy>]> for Policies {
    fn from(list: &[Arc<Policy>]) -> Self {
        Self {
            list: list.into(),
            index: Arc::default(),
        }
    }
}

impl Deref for Policies {
    type Target = [Arc<Policy>];

    fn deref(&self) -> &[Arc<Policy>] {
        &self.list
    }
}
