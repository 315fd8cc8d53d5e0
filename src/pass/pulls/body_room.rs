//! Divides a forge's limit on a body among the notice, the marker and the text, and finds the edits
//! for which the marker has no room.

use std::collections::HashSet;

use super::proposal::Proposal;
use crate::config::abilities::Abilities;
use crate::decide::{Plan, PlanEntry};
use crate::image::Pin;
use crate::report::pull::NOTICE_ROOM;
use crate::scan::SiteId;

/// The bytes kept free for the marker's fields other than its pins. Some are written later.
const OTHER_FIELDS_ROOM: usize = 400;
/// The bytes that the marker's pins must leave for the text, where the limit allows.
const MIN_TEXT_ROOM: usize = 2000;

/// What a marker takes for a pin with a short digest, without its tag and its sites.
const PIN_BYTES: usize = 27;
/// What it takes for one site of a pin.
const SITE_BYTES: usize = 20;
/// What it takes to say what a pin replaces.
const UPDATE_BYTES: usize = 51;
/// What it takes for the brackets around all of these.
const BRACKETS_BYTES: usize = 12;

/// The bytes that each part of a body may take on one forge.
pub struct BodyRoom {
    pub notice: usize,
    /// For the marker's record of pins, sites and updates.
    pub record: usize,
    /// For the text, that record, and whatever a person has added.
    pub content: usize,
}

impl BodyRoom {
    pub fn of(forge: &Abilities) -> Self {
        let limit = forge.body_limit;
        let notice = NOTICE_ROOM.min(limit / 8);
        let content = limit.saturating_sub(notice + OTHER_FIELDS_ROOM);
        Self {
            notice,
            record: content.saturating_sub(MIN_TEXT_ROOM.min(limit / 4)),
            content,
        }
    }

    /// The proposal's sites that must wait, so that its marker can record all the others in full.
    /// Those that the pull request changes already come first, and one change set always fits.
    pub fn sites_past_record(&self, proposal: &Proposal, plan: &Plan) -> Vec<SiteId> {
        let edits = proposal.as_part_of(plan);
        let present = proposal.already_changed_sites();
        let mut change_sets = edits.all_change_sets();
        change_sets.sort_by_cached_key(|members| {
            let is_present = |entry: &&PlanEntry| present.contains(&entry.site.id());
            let first_target = members.iter().filter_map(|entry| entry.target()).min();
            (!members.iter().any(is_present), first_target)
        });

        let mut size = RecordSize::default();
        let mut waiting = Vec::new();
        for (position, members) in change_sets.iter().enumerate() {
            for entry in members {
                size.add(entry);
            }
            if position > 0 && size.bytes + BRACKETS_BYTES > self.record {
                waiting.extend(members.iter().map(|entry| entry.site.id()));
            }
        }
        waiting
    }
}

/// Adds up how many bytes a marker needs for some edits.
#[derive(Default)]
struct RecordSize<'a> {
    bytes: usize,
    pins: HashSet<&'a Pin>,
    updates: HashSet<&'a Pin>,
}

impl<'a> RecordSize<'a> {
    fn add(&mut self, entry: &'a PlanEntry) {
        let Some(pin) = entry.decision.update() else {
            return;
        };
        self.bytes += SITE_BYTES;
        if self.pins.insert(pin) {
            self.bytes += PIN_BYTES + pin.tag.as_str().len();
        }
        let is_update = !entry.is_first_pin() || entry.companion_of.is_some();
        if is_update && self.updates.insert(pin) {
            self.bytes += UPDATE_BYTES;
        }
    }
}
