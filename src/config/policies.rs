//! A list of policies, indexed by their patterns.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::glob::GlobIndex;
use super::policy::Policy;

/// Policies in the order in which they apply. Finding those for an image or a path does not try each in turn.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Policies {
    list: Arc<[Arc<Policy>]>,
    #[serde(skip)]
    index: Arc<OnceLock<Index>>,
}

#[derive(Debug)]
struct Index {
    images: GlobIndex,
    paths: GlobIndex,
    unbound: Vec<usize>,
}

impl Policies {
    /// The positions of those whose `images` match.
    pub fn with_image(&self, name: &str) -> impl Iterator<Item = usize> {
        self.index().images.owners(name)
    }

    /// The positions of those whose `paths` match.
    pub fn with_path(&self, path: &str) -> impl Iterator<Item = usize> {
        self.index().paths.owners(path)
    }

    /// The positions of those that have neither key.
    pub fn unbound(&self) -> &[usize] {
        &self.index().unbound
    }

    fn index(&self) -> &Index {
        let all = || self.list.iter().enumerate();
        let is_unbound = |policy: &Policy| policy.images.is_none() && policy.paths.is_none();
        self.index.get_or_init(|| Index {
            images: GlobIndex::new(
                all().filter_map(|(at, policy)| Some((at, policy.images.as_ref()?))),
            ),
            paths: GlobIndex::new(
                all().filter_map(|(at, policy)| Some((at, policy.paths.as_ref()?))),
            ),
            unbound: all()
                .filter(|(_, policy)| is_unbound(policy))
                .map(|(at, _)| at)
                .collect(),
        })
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
