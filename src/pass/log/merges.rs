//! Adds to each timeline what happened to its site on the branches that a merge brings in.
//!
//! The first parent alone does not tell. After a colleague's `git pull`, both an update and its
//! revert may lie behind the second parent, and the merge itself changes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::commits::LoggedCommit;
use super::context::LogContext;
use super::file_history::FileName;
use crate::history::{Move, Place, SiteTimeline, Step, StepKind, Version};
use crate::outside::git::Error;
use crate::scan::Site;
use crate::survey::follow_across_registries;

/// The `timelines` must already have the steps that `merge` makes against its first parent.
pub(super) fn add_merged_steps(
    context: LogContext,
    file: &FileName,
    merge: &LoggedCommit,
    timelines: &mut [SiteTimeline],
) -> Result<(), Error> {
    if merge.merged().is_empty() {
        return Ok(());
    }
    let places = timelines.iter().flat_map(|timeline| &timeline.places);
    let paths: BTreeSet<Arc<str>> = places.map(|place| Arc::clone(&place.path)).collect();
    let mut moves_by_timeline: Vec<Vec<Move>> = vec![Vec::new(); timelines.len()];
    // A merge on the branch only repeats the commits that it merges, which are listed too.
    for merged in merge.merged().iter().filter(|one| one.parents.len() == 1) {
        for change in paths.iter().filter_map(|path| merged.change_of(path)) {
            let scan = |blob| context.contents_of_renamed(&file.scanned_as, &change.path, blob);
            let before = scan(change.before)?;
            let mut after = scan(change.after)?;
            after.assume_hidden_sites_unchanged(&before);
            let successors = follow_across_registries(&before.sites, &after.sites);
            for (old, successor) in before.sites.iter().zip(successors) {
                let new = successor.map(|position| &*after.sites[position]);
                if let Some(site_move) = Move::between(Some(old), new, &merged.commit)
                    && site_move.to.is_some()
                    && let Some(position) = find_timeline(timelines, old, &change.path)
                {
                    moves_by_timeline[position].push(site_move);
                }
            }
        }
    }
    for (timeline, moves) in timelines.iter_mut().zip(moves_by_timeline) {
        join(timeline, moves, merge);
    }
    Ok(())
}

/// The position of the timeline that a site of the file at `path` belongs to.
fn find_timeline(timelines: &[SiteTimeline], site: &Site, path: &Arc<str>) -> Option<usize> {
    let place = Place::of(site, path)?;
    let positions = timelines.iter().enumerate();
    let of_object = positions.filter(|(_, timeline)| timeline.places.contains(&place));
    let best = of_object.max_by_key(|(_, timeline)| {
        let has_keys = timeline.site.key_path == site.key_path;
        let has_occurrence = timeline.site.occurrence == site.occurrence;
        (has_keys, has_occurrence, timeline.is_present)
    });
    best.map(|(position, _)| position)
}

/// Puts the `branch_moves` of a site before the merge's own step, and says what the merge chose.
fn join(timeline: &mut SiteTimeline, branch_moves: Vec<Move>, merge: &LoggedCommit) {
    let Some(last) = branch_moves.last().cloned() else {
        return;
    };
    let Some(image) = timeline.site.subject.image() else {
        return;
    };
    let indirect = |change: Move| Step {
        image: image.name().clone(),
        change,
        kind: StepKind::Indirect,
        landed_in: merge.commit.id,
    };
    let is_of_merge = |step: &mut Step| step.landed_in == merge.commit.id;
    let mut own_steps: Vec<Step> = timeline.steps.extract_if(.., is_of_merge).collect();
    for step in &mut own_steps {
        let from = &step.change.from;
        let branch_had_it = from.is_none() || branch_moves.iter().any(|one| one.from == *from);
        if step.kind == StepKind::Direct && branch_had_it && step.change.to == last.to {
            step.kind = StepKind::Summary;
            step.change.by_person = last.by_person;
        }
    }
    timeline
        .steps
        .extend(branch_moves.into_iter().map(indirect));

    // Whoever resolves a conflict against the branch replaces what the branch had.
    let result = Some(Version::of(image));
    let branch_is_overruled = timeline.is_present && result != last.to;
    if branch_is_overruled {
        timeline.steps.push(indirect(Move {
            commit: Arc::clone(&merge.commit),
            by_person: true,
            from: last.to,
            to: result,
            is_tagless: false,
            ..last
        }));
    }
    timeline.steps.extend(own_steps);
}
