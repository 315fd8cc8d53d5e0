//! Records for which pins `keep` has made its tags, so that an idle pass need ask no registry.
//!
//! Losing a record is harmless: the next pass looks at the tags again.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::BranchState;
use crate::image::{Digest, KeepOwner, Name};

/// What the sites of one image held when its keep-tags were last brought up to date.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeepRecord {
    /// The largest `keep` among the sites.
    pub keep: usize,
    /// The digests that were pinned, or were waiting to be.
    pub in_use: BTreeSet<Digest>,
    /// The digests of the updates that were waiting for a `review`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub reviewed: BTreeSet<Digest>,
}

/// The records of one owner, by image.
pub type KeepRecords = BTreeMap<Name, KeepRecord>;

impl BranchState {
    pub fn keep_record(&self, owner: &KeepOwner, image: &Name) -> Option<&KeepRecord> {
        self.kept.get(owner.as_str())?.get(image)
    }

    /// Replaces one owner's records. Those of other config entries on the same branch stay.
    pub fn set_keep_records(&mut self, owner: &KeepOwner, records: KeepRecords) {
        self.kept.insert(owner.as_str().into(), records);
        self.kept.retain(|_, records| !records.is_empty());
    }
}
