//! Corrects who made a move, where the trailers of its commit mislead.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::history::{Commit, Move, ObjectId, SiteTimeline, StepKind, Version};

/// A commit among the `own_merges` is tagpin's, although a squash may have dropped its trailers.
///
/// A person who goes back by cherry-picking or quoting one of tagpin's commits copies its trailers.
/// So a version that is claimed again is tagpin's only if the committer is the same as at first.
pub(super) fn correct(timeline: &mut SiteTimeline, own_merges: &HashSet<ObjectId>) {
    let mut first_claims: HashMap<Version, Arc<Commit>> = HashMap::new();
    for step in &mut timeline.steps {
        let change = &mut step.change;
        if !change.by_person
            && step.kind != StepKind::Summary
            && let Some(written) = &change.to
        {
            let first = first_claims
                .entry(written.clone())
                .or_insert_with(|| Arc::clone(&change.commit));
            change.by_person = first.committer != change.commit.committer;
        }
        if own_merges.contains(&change.commit.id) {
            change.by_person = false;
        }
    }
}

/// If the commit has the digest that its trailer names beside another tag, a person has amended it.
/// The result is then tagpin's part of the move, followed by the person's.
pub(super) fn parts_if_amended(whole: &Move) -> Option<Vec<Move>> {
    let written = whole.to.as_ref()?;
    if whole.is_tagless || whole.from.is_none() {
        return None;
    }
    let with_digest = whole.commit.claims.with_digest(written.digest.as_ref()?);
    if with_digest.iter().any(|pin| pin.tag == written.tag) {
        return None;
    }
    let claimed = Version::from(with_digest.first()?);
    let update = Move {
        to: Some(claimed.clone()),
        ..whole.clone()
    };
    let edit = Move {
        from: Some(claimed),
        by_person: true,
        ..whole.clone()
    };
    let mut parts = vec![update, edit];
    parts.retain(|part| part.from != part.to);
    Some(parts)
}
