//! Tells whether two digests are the same image.
//!
//! A multi-platform image is an index with one child for each platform. A container runtime may
//! report the digest of the index, or that of the child which it pulled.

use std::collections::{BTreeSet, HashSet};

use crate::decide::{Fact, Facts, MissingFacts};
use crate::failure::Failure;
use crate::image::{Digest, Name, Variant};

/// Why a comparison has no answer.
pub enum NoAnswer {
    /// The registry has yet to be asked. The comparison is made again once it has been.
    MissingFacts(MissingFacts),
    RegistryFailed(Failure),
}

impl From<MissingFacts> for NoAnswer {
    fn from(missing: MissingFacts) -> Self {
        Self::MissingFacts(missing)
    }
}

/// The registry's answer, or `None` if it answered that there is no such thing.
pub fn value_of<T>(fact: &Fact<T>) -> Result<Option<&T>, NoAnswer> {
    match fact {
        Fact::Known(value) => Ok(Some(value)),
        Fact::Absent => Ok(None),
        Fact::Unknown(failure) => Err(NoAnswer::RegistryFailed(failure.clone())),
    }
}

/// Compares digests of one image name by what its registry says of them. It needs a fact only when
/// the digests alone do not give the answer.
#[derive(Clone, Copy)]
pub struct DigestComparer<'a> {
    pub name: &'a Name,
    pub facts: &'a Facts,
}

impl<'a> DigestComparer<'a> {
    /// True of an index and its child, and of two indexes that differ only in attestations or
    /// annotations.
    pub fn are_same(self, one: &Digest, other: &Digest) -> Result<bool, NoAnswer> {
        if one == other {
            return Ok(true);
        }
        let children_of_one = self.children(one)?;
        if children_of_one.contains(other) {
            return Ok(true);
        }
        let children_of_other = self.children(other)?;
        if children_of_other.contains(one) {
            return Ok(true);
        }
        Ok(!children_of_one.is_empty() && children_of_one == children_of_other)
    }

    /// True if `running` is the same image as one of the `candidates`.
    pub fn is_same_as_any(
        self,
        running: &Digest,
        candidates: impl IntoIterator<Item = &'a Digest>,
    ) -> Result<bool, NoAnswer> {
        for candidate in candidates {
            if self.are_same(candidate, running)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// True if each digest is the image of a single platform, and no two share one. They may then
    /// be children of an index that no tag leads to any more.
    pub fn may_be_siblings(self, digests: &BTreeSet<&Digest>) -> Result<bool, NoAnswer> {
        let mut platforms = HashSet::new();
        for digest in digests {
            let [variant] = self.variants(digest)? else {
                return Ok(false);
            };
            let is_new_platform = platforms.insert(&variant.platform);
            if !is_new_platform {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn children(self, digest: &Digest) -> Result<HashSet<&'a Digest>, NoAnswer> {
        let variants = self.variants(digest)?;
        Ok(variants.iter().map(|variant| &variant.digest).collect())
    }

    /// The image of each platform. The list is empty if the registry no longer has the digest.
    fn variants(self, digest: &Digest) -> Result<&'a [Variant], NoAnswer> {
        let fact = self.facts.variants(self.name, digest)?;
        match value_of(fact)? {
            Some(variants) => Ok(&variants.images),
            None => Ok(&[]),
        }
    }
}
