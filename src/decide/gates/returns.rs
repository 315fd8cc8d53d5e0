//! Recognises a tag that returns to a digest which the site had earlier, as when a mirror is stale,
//! and holds a tag that keeps returning. This gate is always on.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};

use super::{Candidate, GateResult, GateStatus};
use crate::decide::Missing;
use crate::history::{LoadedHistory, Move, format_time};
use crate::image::{Digest, Tag};

/// The reason for an update that is a return.
pub const RETURN_REASON: &str = "a return to a digest that was pinned here earlier";

/// This many returns within [`QUIET_TIME`] hold the next one.
const MOST_RETURNS: usize = 3;
const QUIET_TIME: TimeDelta = TimeDelta::hours(1);

/// What one file's history says about the digests of one tag.
#[derive(Default)]
struct TagHistory<'a> {
    /// The digests that another digest of the tag has replaced.
    replaced: HashSet<&'a Digest>,
    /// The returns that tagpin has written since the last new digest, oldest first.
    returns: Vec<&'a Move>,
}

/// `None` unless the candidate is a return.
pub fn check(candidate: &Candidate) -> Result<Option<GateResult>, Missing> {
    if candidate.current.digest().is_none() || !candidate.keeps_tag() {
        return Ok(None);
    }
    // The gate against rollbacks has already failed a site whose history cannot be read.
    let LoadedHistory::Readable(file) = candidate.file_history()? else {
        return Ok(None);
    };
    let history = TagHistory::new(file.history.of(candidate.name()), &candidate.pin.tag);
    if !history.replaced.contains(&candidate.pin.digest) {
        return Ok(None);
    }
    // A promoted site returns only after its source, which this gate or a person has let through.
    let settings = candidate.context.settings;
    let is_promoted = settings.get(|policy| &policy.promote).is_some();
    let result = match history.held_until(candidate.context.now) {
        Some(until) if !is_promoted => held(until),
        _ => GateResult::pass(RETURN_REASON),
    };
    Ok(Some(result))
}

fn held(until: DateTime<Utc>) -> GateResult {
    let reason = format!(
        "the tag has returned to an earlier digest {MOST_RETURNS} times in an hour, so this return \
         waits for a new digest or until {}; check the registry's mirrors, and what pushes the tag",
        format_time(until)
    );
    GateResult {
        until: Some(until),
        ..GateResult::new(GateStatus::Blocked, reason)
    }
}

impl<'a> TagHistory<'a> {
    /// `moves` are those of one image, oldest first.
    fn new(moves: &'a [Move], tag: &Tag) -> Self {
        let mut history = Self::default();
        for in_commit in moves.chunk_by(|one, other| one.commit.id == other.commit.id) {
            history.add_commit(in_commit, tag);
        }
        history
    }

    /// A commit counts as one return, however many sites it moves.
    fn add_commit(&mut self, moves: &'a [Move], tag: &Tag) {
        let mut replaced = Vec::new();
        let mut returning = None;
        for image_move in moves {
            let Some((old, new)) = digest_change(image_move, tag) else {
                continue;
            };
            if !self.replaced.contains(new) {
                self.returns.clear();
            } else if !image_move.by_person {
                returning = Some(image_move);
            }
            replaced.push(old);
        }
        self.returns.extend(returning);
        self.replaced.extend(replaced);
    }

    /// When a quiet hour will have passed. `None` if the next return need not wait.
    fn held_until(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let [first, .., last] = self.returns.last_chunk::<MOST_RETURNS>()?;
        let is_flapping = last.commit.time - first.commit.time <= QUIET_TIME;
        // A commit can claim any time, and one far in the future must not hold the site until then.
        let is_recent = (now - last.commit.time).abs() < QUIET_TIME;
        if !is_flapping || !is_recent {
            return None;
        }
        Some(last.commit.time + QUIET_TIME)
    }
}

/// The old and the new digest, if the move keeps `tag` and replaces its digest.
fn digest_change<'a>(image_move: &'a Move, tag: &Tag) -> Option<(&'a Digest, &'a Digest)> {
    let from = image_move.from.as_ref()?;
    let to = image_move.to.as_ref()?;
    if from.tag != *tag || to.tag != *tag {
        return None;
    }
    Some((from.digest.as_ref()?, to.digest.as_ref()?))
}
