//! Who signed each pinned image, for `signer: same`. This is stored because whoever can push an
//! image can also delete the signatures of the pinned one, or add their own to it.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::image::{Digest, Identity, Name};

/// A pipeline signs an image after it has pushed it. So an image that is found unsigned is looked at
/// again on each pass, until one that comes this much later.
const SIGNING_DELAY: TimeDelta = TimeDelta::hours(1);
/// How many records of an image are kept that no site needs now, for reverts and open pull requests.
const SPARE_RECORDS: usize = 5;

/// The records of each image, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct KnownSigners(BTreeMap<Name, Vec<SignerRecord>>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SignerRecord {
    digest: Digest,
    /// Without their refs. None is ever removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    signed_by: Vec<Identity>,
    /// Until when passes go on looking for a signature of an unsigned image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    awaited_until: Option<DateTime<Utc>>,
}

/// The digests that sites hold or are to get, by image.
pub type DigestsInUse<'a> = HashMap<&'a Name, HashSet<&'a Digest>>;

impl KnownSigners {
    pub(super) const fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Who signed this digest. It is empty if nobody is known to have.
    pub fn of(&self, image: &Name, digest: &Digest) -> &[Identity] {
        match self.find(image, digest) {
            Some(record) => &record.signed_by,
            None => &[],
        }
    }

    /// Who signed the digest of this image that was recorded last.
    pub fn latest(&self, image: &Name) -> &[Identity] {
        match self.0.get(image).and_then(|records| records.last()) {
            Some(record) => &record.signed_by,
            None => &[],
        }
    }

    /// Whether a pass with nothing else to do should look for this digest's signers.
    pub fn awaits(&self, image: &Name, digest: &Digest) -> bool {
        let record = self.find(image, digest);
        record.is_none_or(|record| record.awaited_until.is_some())
    }

    /// Records who has signed a digest as of `now`, which may be nobody.
    pub fn record(
        &mut self,
        image: &Name,
        digest: &Digest,
        signers: &[Identity],
        now: DateTime<Utc>,
    ) {
        let record = self.add(
            image,
            SignerRecord {
                digest: digest.clone(),
                signed_by: signers.to_vec(),
                awaited_until: signers.is_empty().then(|| now + SIGNING_DELAY),
            },
        );
        record.awaited_until.take_if(|until| *until <= now);
    }

    /// Adds what another daemon has recorded.
    pub(super) fn merge(&mut self, other: &Self) {
        for (image, records) in &other.0 {
            for record in records {
                self.add(image, record.clone());
            }
        }
    }

    /// Drops the images that are not in use, and all but the latest of the digests that are not.
    pub fn keep_only(&mut self, in_use: &DigestsInUse) {
        self.0.retain(|image, records| {
            let Some(digests) = in_use.get(image) else {
                return false;
            };
            let is_spare = |record: &SignerRecord| !digests.contains(&record.digest);
            while records.iter().filter(|record| is_spare(record)).count() > SPARE_RECORDS
                && let Some(oldest) = records.iter().position(is_spare)
            {
                records.remove(oldest);
            }
            true
        });
    }

    fn find(&self, image: &Name, digest: &Digest) -> Option<&SignerRecord> {
        self.0
            .get(image)?
            .iter()
            .find(|record| record.digest == *digest)
    }

    /// Gives the digest's record. A new image needs the signature of every recorded signer, so adding
    /// to an earlier record never lets more through.
    fn add(&mut self, image: &Name, new: SignerRecord) -> &mut SignerRecord {
        let records = self.0.entry(image.clone()).or_default();
        let Some(position) = records
            .iter()
            .position(|record| record.digest == new.digest)
        else {
            return records.push_mut(new);
        };
        let record = &mut records[position];
        if !new.signed_by.is_empty() {
            record.signed_by.extend(new.signed_by);
            record.signed_by.sort();
            record.signed_by.dedup();
            record.awaited_until = None;
        }
        record
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{digest, identity};

    const START: DateTime<Utc> = DateTime::UNIX_EPOCH;

    fn app() -> Name {
        "a.example/app".parse().unwrap()
    }

    #[test]
    fn a_recorded_signer_is_neither_removed_nor_replaced() {
        let ours = [identity("ours@a.example")];
        let mut known = KnownSigners::default();
        let theirs = [identity("theirs@a.example")];
        for signers in [&[][..], &theirs, &[], &ours, &theirs] {
            known.record(&app(), &digest("a"), signers, START);
        }
        assert_eq!(known.of(&app(), &digest("a")), [ours, theirs].concat());
        assert!(!known.awaits(&app(), &digest("a")));

        let mut other_daemon = KnownSigners::default();
        other_daemon.record(&app(), &digest("a"), &[], START);
        other_daemon.merge(&known);
        assert_eq!(other_daemon, known);
    }

    #[test]
    fn an_unsigned_image_is_awaited_for_an_hour() {
        let mut known = KnownSigners::default();
        let is_awaited = [0, 59, 60, 61].map(|minutes| {
            known.record(
                &app(),
                &digest("a"),
                &[],
                START + TimeDelta::minutes(minutes),
            );
            known.awaits(&app(), &digest("a"))
        });
        assert_eq!(is_awaited, [true, true, false, false]);
    }

    #[test]
    fn what_is_in_use_is_kept_with_the_latest_of_the_rest() {
        let image = app();
        let digests = Vec::from_iter((0..10).map(|number| digest(&number.to_string())));
        let mut known = KnownSigners::default();
        for digest in &digests {
            known.record(&image, digest, &[identity("ours@a.example")], START);
        }

        known.keep_only(&HashMap::from([(&image, HashSet::from([&digests[1]]))]));
        let kept = (0..10).filter(|&number| !known.of(&image, &digests[number]).is_empty());
        assert_eq!(Vec::from_iter(kept), [1, 5, 6, 7, 8, 9]);

        known.keep_only(&HashMap::new());
        assert!(known.is_empty());
    }
}
