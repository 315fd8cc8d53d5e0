//! Whether two digests are one image. A runtime may report an index, or the child that it took from it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::decide::{Fact, Facts, MissingFacts};
use crate::image::{Digest, Name, Variant};

/// Why a comparison has no answer.
pub enum Unsettled {
    MissingFacts(MissingFacts),
    /// The registry's error.
    Unknown(Arc<str>),
}

impl From<MissingFacts> for Unsettled {
    fn from(need: MissingFacts) -> Self {
        Self::MissingFacts(need)
    }
}

/// What is known of the digests of one image.
#[derive(Clone, Copy)]
pub struct Images<'a> {
    pub name: &'a Name,
    pub facts: &'a Facts,
}

impl<'a> Images<'a> {
    /// True of an index and its child, and of two indexes that differ only in attestations or annotations.
    pub fn are_same(self, one: &Digest, other: &Digest) -> Result<bool, Unsettled> {
        if one == other {
            return Ok(true);
        }
        let digests = |images: &'a [Variant]| {
            images
                .iter()
                .map(|image| &image.digest)
                .collect::<HashSet<_>>()
        };
        let of_one = digests(self.platforms(one)?);
        if of_one.contains(other) {
            return Ok(true);
        }
        let of_other = digests(self.platforms(other)?);
        Ok(of_other.contains(one) || (!of_one.is_empty() && of_one == of_other))
    }

    pub fn is_any(
        self,
        running: &Digest,
        wanted: impl IntoIterator<Item = &'a Digest>,
    ) -> Result<bool, Unsettled> {
        for digest in wanted {
            if self.are_same(digest, running)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Images for different platforms may be children of an index that no tag leads to any more.
    pub fn may_be_siblings(self, digests: &BTreeSet<&Digest>) -> Result<bool, Unsettled> {
        let mut platforms = HashSet::new();
        for digest in digests {
            if !matches!(self.platforms(digest)?, [lone] if platforms.insert(&lone.platform)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// None, if the registry no longer holds the digest.
    fn platforms(self, digest: &Digest) -> Result<&'a [Variant], Unsettled> {
        Ok(
            known(self.facts.variants(self.name, digest)?)?
                .map_or(&[], |variants| &variants.images),
        )
    }
}

pub fn known<T>(fact: &Fact<T>) -> Result<Option<&T>, Unsettled> {
    match fact {
        Fact::Known(value) => Ok(Some(value)),
        Fact::Absent => Ok(None),
        Fact::Unknown(error) => Err(Unsettled::Unknown(error.to_string().into())),
    }
}
