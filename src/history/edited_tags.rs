//! Finds a tag that a person changed while leaving its digest, as in `1.0@aaa` → `1.1@aaa`.
//!
//! A runtime pulls by the digest alone, so such an edit deploys the old image under a new name.

use std::collections::HashMap;

use super::{
    FileHistory, LoadedHistory, Memory, MissingHistory, Move, StoredState, Version, Watched,
};
use crate::image::{Name, Pin, Tag};
use crate::scan::{Site, SiteId};

/// For the sites of a working tree, another tag that stood beside the same digest in a commit.
/// The log does not show such an edit until it is committed.
pub type CommittedTags = HashMap<SiteId, Tag>;

impl Memory {
    /// The tag that the digest of `pin` belongs to, if a person typed the tag of `pin` in its
    /// place at this site. `None` if the typed tag was ever seen to point at that digest.
    pub fn tag_before_edit(
        &self,
        site: &Site,
        image: &Name,
        pin: &Pin,
    ) -> Result<Option<Tag>, MissingHistory> {
        if self.was_sighted(image, pin) {
            return Ok(None);
        }
        let LoadedHistory::Readable(file) = self.history(&site.path)? else {
            return Ok(None);
        };
        let former_tag = match self.committed_tags.get(&site.id()) {
            Some(committed) => own_tag_of_digest(file.history.of(image), pin, committed),
            None => tag_before_logged_edit(&file.history, image, pin),
        };
        Ok(former_tag.cloned())
    }

    /// Whether the stored state records that the tag of `pin` pointed at its digest.
    pub fn was_sighted(&self, image: &Name, pin: &Pin) -> bool {
        let StoredState::Readable(state) = &self.state else {
            return false;
        };
        let log = state.sighting_log(image, &Watched::Tag(pin.tag.clone()));
        log.is_some_and(|log| log.sightings.iter().any(|sighting| sighting.pin == *pin))
    }
}

/// As [`Memory::tag_before_edit`], from the log of one file alone.
///
/// Only the last edit that wrote `pin` counts. A person who reverts tagpin's correction has chosen
/// the digest, which is a rollback like any other.
pub fn tag_before_logged_edit<'a>(
    history: &'a FileHistory,
    image: &Name,
    pin: &Pin,
) -> Option<&'a Tag> {
    let moves = history.of(image);
    let written = Version::from(pin);
    let edit = moves
        .iter()
        .rfind(|edit| edit.from.is_some() && edit.to.as_ref() == Some(&written))?;
    let replaced = edit.from.as_ref()?;
    if !edit.by_person || replaced.digest != written.digest {
        return None;
    }
    own_tag_of_digest(moves, pin, &replaced.tag)
}

/// The tag that the digest of `pin` came into the file with, or else the `replaced` one. `None`
/// if the digest came with no tag, or if the log shows that `pin` was right once.
fn own_tag_of_digest<'a>(moves: &'a [Move], pin: &Pin, replaced: &'a Tag) -> Option<&'a Tag> {
    let has_digest = |version: &&Version| version.digest.as_ref() == Some(&pin.digest);
    let mut own_tag = None;
    for image_move in moves {
        if let Some(from) = image_move.from.as_ref().filter(has_digest) {
            own_tag.get_or_insert(&from.tag);
        }
        let Some(to) = image_move.to.as_ref().filter(has_digest) else {
            continue;
        };
        let was_resolved_by_tagpin = !image_move.by_person && to.tag == pin.tag;
        let came_without_tag = image_move.is_tagless && own_tag.is_none();
        if was_resolved_by_tagpin || came_without_tag {
            return None;
        }
        own_tag.get_or_insert(&to.tag);
    }
    let own_tag = own_tag.unwrap_or(replaced);
    (*own_tag != pin.tag).then_some(own_tag)
}
