//! The steps of a pass that keep pinned digests in their registries.
//!
//! Before anything is published, `new_digests` gives each its keep-tags. Afterwards the earlier
//! digests get any that they lack, and `release` removes the old ones that `references` finds in no branch.
//! The stored state then records the image as done, so that an idle pass asks nothing.
//!
//! The calls to the registries are boxed, which keeps the future of a pass small.
//!
//! `vanished` warns of a pinned digest that is gone all the same.

mod new_digests;
mod references;
mod release;
mod vanished;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::join_all;

use self::new_digests::{images_not_kept, tag_new_digests};
use self::release::Release;
use super::Worker;
use super::git_repository::GitRepository;
use crate::decide::Plan;
use crate::decide::keep::KeptImage;
use crate::failure::{Classified, ErrorKind, Failure};
use crate::history::{KeepRecord, KeepRecords, Memory, StoredState};
use crate::image::{Digest, KeepOwner, Name};
use crate::outside::git::{self, Tip};
use crate::outside::registry::{self, Registries};
use crate::survey::Survey;

/// The work on keep-tags in one pass. It is begun before publishing, and finished afterwards.
pub(super) struct Keeping {
    pub owner: KeepOwner,
    /// The images whose tags are up to date.
    pub records: KeepRecords,
    /// The images whose pinned or earlier digests could not be tagged.
    pub failures: Vec<Failure>,
    changed: Vec<ChangedImage>,
    /// The digests that were tagged for the updates that wait for a review, by image.
    reviewed: HashMap<Name, BTreeSet<Digest>>,
}

/// An image whose sites have changed since its tags were last made, or are about to.
struct ChangedImage {
    kept: KeptImage,
    /// The digests on the branches of open pull requests. The plan may have moved on from them.
    proposed: BTreeSet<Digest>,
    /// False if a history or a pull request could not be read, so that a digest may be missed.
    knows_all_digests: bool,
    /// True if an update was withdrawn for want of its tag. Its site reports that.
    has_failed_update: bool,
}

/// The digests that an image's sites pin already could not be tagged.
#[derive(Debug, thiserror::Error)]
#[error(
    "`keep` cannot tag the pinned digests of {image}, so a clean-up may take them: {cause}; \
     or set `keep: 0` for this image"
)]
pub struct PinsNotKept {
    pub image: Name,
    #[source]
    cause: registry::Error,
}

impl Classified for PinsNotKept {
    fn kind(&self) -> ErrorKind {
        self.cause.kind()
    }
}

impl<Git: GitRepository> Worker<Git> {
    /// Tags each digest that the plan is about to push or propose. The plan comes back without the
    /// updates whose tags could not be made.
    pub(super) async fn begin_keeping(
        &mut self,
        tip: &Tip,
        survey: &Arc<Survey>,
        memory: &mut Memory,
        plan: Plan,
    ) -> Result<(Plan, Keeping), git::Error> {
        let url = self.repository.url.to_string();
        let mut keeping = Keeping {
            owner: KeepOwner::new(&self.repository.name, &url, &tip.branch),
            records: KeepRecords::new(),
            failures: Vec::new(),
            changed: Vec::new(),
            reviewed: HashMap::new(),
        };
        if self.registries_to_write().is_none() {
            return Ok((plan, keeping));
        }
        let changed = keeping.set_aside_unchanged(KeptImage::all_in(&plan), &memory.state);
        if changed.is_empty() {
            return Ok((plan, keeping));
        }
        keeping.changed = self.read_past(changed, tip, survey, memory).await?;
        let Some(registries) = self.registries_to_write() else {
            return Ok((plan, keeping));
        };
        let is_tagged = |name: &Name, _: &Digest| keeping.records.contains_key(name);
        let plan = tag_new_digests(registries, &keeping.owner, plan, is_tagged).await;
        let failed = images_not_kept(&plan);
        for image in &mut keeping.changed {
            image.has_failed_update = failed.contains(&image.kept.name);
        }
        Ok((plan, keeping))
    }

    /// As [`Self::begin_keeping`], for the plan of the updates that wait for a review.
    pub(super) async fn keep_reviewed(
        &mut self,
        keeping: &mut Keeping,
        memory: &Memory,
        plan: Plan,
    ) -> Plan {
        let Some(registries) = self.registries_to_write() else {
            return plan;
        };
        let is_tagged = |name: &Name, digest: &Digest| {
            let record = stored_record(&memory.state, &keeping.owner, name);
            record.is_some_and(|record| record.reviewed.contains(digest))
        };
        let plan = tag_new_digests(registries, &keeping.owner, plan, is_tagged).await;
        for entry in plan.updates() {
            if let Some((name, digest)) = entry.digest_to_keep()
                && !entry.goes_without_keep_tag()
            {
                let digests = keeping.reviewed.entry(name.clone()).or_default();
                digests.insert(digest.clone());
            }
        }
        plan
    }

    /// Tags the earlier digests, and removes the tags that are no longer needed. The plan comes
    /// back with a remark wherever old tags have to stay.
    pub(super) async fn finish_keeping(&self, keeping: &mut Keeping, plan: Plan) -> Plan {
        let mut changed = std::mem::take(&mut keeping.changed);
        let Some(registries) = self.registries_to_write() else {
            return plan;
        };
        let kept_pushes = plan
            .pushes()
            .filter(|entry| entry.digest_to_keep().is_some());
        let pushed: HashSet<_> = kept_pushes.map(|entry| entry.site.id()).collect();
        for image in &mut changed {
            image.kept.note_pushes(&pushed);
        }

        let owner = &keeping.owner;
        let results = join_all(changed.iter().map(|image| image.tag_all(registries, owner))).await;
        let mut done = Vec::new();
        for (image, result) in changed.iter().zip(results) {
            let name = image.kept.name.clone();
            match result {
                _ if image.has_failed_update => {}
                Err(cause) => {
                    let error = PinsNotKept { image: name, cause };
                    keeping.failures.push(error.into());
                }
                Ok(()) if image.knows_all_digests => {
                    keeping.records.insert(name, image.kept.record());
                    // A pull request may have moved on by now. If it has not, the search of all
                    // branches finds its digest.
                    let mut digests = image.kept.digests();
                    digests.extend(keeping.reviewed.get(&image.kept.name).into_iter().flatten());
                    done.push((&image.kept.name, digests));
                }
                Ok(()) => {}
            }
        }

        for (name, record) in &mut keeping.records {
            record.reviewed = keeping.reviewed.get(name).cloned().unwrap_or_default();
        }

        let release = Release {
            config: &self.config,
            registries,
            owner,
        };
        plan.with_keep_remarks(&release.remove_old_tags(&done).boxed().await)
    }

    /// `None` in a dry run.
    fn registries_to_write(&self) -> Option<&Registries> {
        if self.dry_run {
            return None;
        }
        self.fact_cache.shared_answers().registries.door()
    }

    /// Adds what the history and the open pull requests say of each image.
    async fn read_past(
        &mut self,
        images: Vec<KeptImage>,
        tip: &Tip,
        survey: &Arc<Survey>,
        memory: &mut Memory,
    ) -> Result<Vec<ChangedImage>, git::Error> {
        let paths = images.iter().flat_map(KeptImage::paths_with_past);
        let unread = paths.filter(|path| memory.history(path).is_err());
        let unread = Vec::from_iter(BTreeSet::from_iter(unread.cloned()));
        if !unread.is_empty() {
            let histories = self.read_histories(tip, survey, &unread).await?;
            for (path, history) in unread.into_iter().zip(histories) {
                memory.add_history(path, history);
            }
        }
        let open_pins = self.proposer.open_pins(tip).await?;

        let mut changed = Vec::new();
        for mut kept in images {
            let knows_history = kept.add_earlier_digests(memory);
            let pins = open_pins.iter().flatten();
            let own_pins = pins.filter(|(name, _)| *name == kept.name);
            changed.push(ChangedImage {
                proposed: own_pins.map(|(_, pin)| pin.digest.clone()).collect(),
                knows_all_digests: knows_history && open_pins.is_some(),
                has_failed_update: false,
                kept,
            });
        }
        Ok(changed)
    }
}

impl Keeping {
    /// Takes over the record of each image that needs no work, and gives the other images.
    fn set_aside_unchanged(
        &mut self,
        images: Vec<KeptImage>,
        state: &StoredState,
    ) -> Vec<KeptImage> {
        let mut changed = Vec::new();
        for image in images {
            match stored_record(state, &self.owner, &image.name) {
                Some(record) if image.is_unchanged_since(record) => {
                    self.records.insert(image.name, record.clone());
                }
                _ => changed.push(image),
            }
        }
        changed
    }
}

fn stored_record<'a>(
    state: &'a StoredState,
    owner: &KeepOwner,
    image: &Name,
) -> Option<&'a KeepRecord> {
    match state {
        StoredState::Readable(state) => state.keep_record(owner, image),
        StoredState::NotRead | StoredState::Unreadable(_) => None,
    }
}

impl ChangedImage {
    /// Tags every digest that the registry still has. One that fails does not hold up the others.
    async fn tag_all(
        &self,
        registries: &Registries,
        owner: &KeepOwner,
    ) -> Result<(), registry::Error> {
        let mut digests = self.kept.digests();
        digests.extend(&self.proposed);
        let tagging = digests
            .into_iter()
            .map(|digest| registries.keep(&self.kept.name, digest, owner).boxed());
        for result in join_all(tagging).await {
            result?;
        }
        Ok(())
    }
}
