//! Tags the digests that a plan is about to publish, and withdraws each update that gets no tag.

use std::collections::{HashMap, HashSet};

use futures::FutureExt;
use futures::future::join_all;

use crate::decide::{Plan, PlanEntry, Withdrawal};
use crate::failure::{Classified, ErrorKind, Failure};
use crate::image::{Digest, KeepOwner, Name};
use crate::outside::registry::{self, Registries};

/// Why an update is not made.
#[derive(Debug, thiserror::Error)]
pub enum NewDigestNotKept {
    #[error(
        "`keep` cannot tag {}, and a pin without that tag could vanish, so it is not written: \
         {cause}; or set `keep: 0` for this image",
        digest.short()
    )]
    Refused {
        digest: Digest,
        #[source]
        cause: registry::Error,
    },
    #[error(
        "`keep` cannot tag {}, since {host} itself does not have it, so it is not written; \
         push the image there, or check the mirror",
        digest.short()
    )]
    Absent { digest: Digest, host: String },
}

impl Classified for NewDigestNotKept {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Refused { cause, .. } => cause.kind(),
            Self::Absent { .. } => ErrorKind::Absent,
        }
    }
}

/// The registry is not asked about a digest that `is_tagged` already.
pub async fn tag_new_digests(
    registries: &Registries,
    owner: &KeepOwner,
    plan: Plan,
    is_tagged: impl Fn(&Name, &Digest) -> bool,
) -> Plan {
    let mut new_digests = HashSet::new();
    for (name, digest) in plan.updates().filter_map(PlanEntry::digest_to_keep) {
        if !is_tagged(name, digest) {
            new_digests.insert((name.clone(), digest.clone()));
        }
    }
    let mut tagging = Vec::new();
    for (name, digest) in &new_digests {
        tagging.push(tag_new_digest(registries, name, digest, owner));
    }
    let results = join_all(tagging).await;

    let mut failures: HashMap<&(Name, Digest), Failure> = HashMap::new();
    for (new_digest, result) in new_digests.iter().zip(results) {
        if let Err(error) = result {
            failures.insert(new_digest, error.into());
        }
    }
    if failures.is_empty() {
        return plan;
    }
    plan.withdrawing(|entry| {
        if entry.goes_without_keep_tag() {
            return None;
        }
        let (name, digest) = entry.digest_to_keep()?;
        let failure = failures.get(&(name.clone(), digest.clone()))?;
        Some(Withdrawal::Failed(failure.clone()))
    })
}

/// The images of which [`tag_new_digests`] has withdrawn an update.
pub fn images_not_kept(plan: &Plan) -> HashSet<&Name> {
    let mut names = HashSet::new();
    for entry in plan.entries() {
        if let Some(cause) = &entry.decision.cause
            && cause.find::<NewDigestNotKept>().is_some()
            && let Some(image) = entry.image()
        {
            names.insert(image.name());
        }
    }
    names
}

async fn tag_new_digest(
    registries: &Registries,
    name: &Name,
    digest: &Digest,
    owner: &KeepOwner,
) -> Result<(), NewDigestNotKept> {
    let is_kept = registries.keep(name, digest, owner).boxed().await;
    let digest = digest.clone();
    match is_kept {
        Ok(true) => Ok(()),
        Ok(false) => Err(NewDigestNotKept::Absent {
            digest,
            host: name.host().into(),
        }),
        Err(cause) => Err(NewDigestNotKept::Refused { digest, cause }),
    }
}
