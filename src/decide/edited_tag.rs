//! Decides a site whose tag a person changed while leaving the old tag's digest beside it.
//!
//! The person meant to deploy the tag that they typed, so its digest is written without any wait.

use super::from_registry::{TagLookup, look_up_tag};
use super::gates::Origin;
use super::search::Search;
use super::{Decision, Fact, Facts, Missing, SiteContext};
use crate::history::Memory;
use crate::image::{Pin, Reference, Tag};
use crate::scan::Site;

/// A tag that stands beside the digest of another tag.
pub struct EditedTag<'a> {
    /// What the site holds.
    image: &'a Reference,
    /// The tag of the image that really runs.
    running_tag: Tag,
    /// What the registry says of the typed tag.
    typed: TagLookup,
}

impl<'a> EditedTag<'a> {
    /// The registry is asked first, so no history is read while the tag points at the digest.
    pub fn find(
        site: &Site,
        image: &'a Reference,
        memory: &Memory,
        facts: &Facts,
    ) -> Result<Option<Self>, Missing> {
        let Some(pin) = image.pin() else {
            return Ok(None);
        };
        // The chart chooses the tag of a default image.
        if site.default_pin().is_some() {
            return Ok(None);
        }
        match facts.digest(image.name(), &pin.tag)? {
            Fact::Known(digest) if *digest == pin.digest => return Ok(None),
            Fact::Unknown(_) => return Ok(None),
            Fact::Known(_) | Fact::Absent => {}
        }
        let Some(running_tag) = memory.tag_before_edit(site, image.name(), &pin)? else {
            return Ok(None);
        };
        let typed = look_up_tag(image.name(), pin.tag, facts)?;
        Ok(Some(Self {
            image,
            running_tag,
            typed,
        }))
    }

    /// The typed tag with its own digest. `None` if the registry has no such tag.
    pub fn correction(&self) -> Option<&Pin> {
        match &self.typed {
            TagLookup::Found(pin) => Some(pin),
            TagLookup::Failed(_) => None,
        }
    }

    /// Says what really runs, and what to write in its place.
    pub fn describe(&self) -> String {
        let running = &self.running_tag;
        let typed = self.image.tag_or_latest();
        let advice = match self.correction() {
            Some(pin) => format!("to deploy {typed}, write {}", self.image.pinned(pin)),
            None => format!("{typed} is not in the registry, so push it or correct the tag"),
        };
        format!("the tag was edited but not the digest, so {running} still runs; {advice}")
    }

    /// Puts the typed tag's digest, and no other candidate, to the gates.
    pub fn decide(&self, context: SiteContext, facts: &Facts) -> Result<Decision, Missing> {
        let mut search = Search::new(context, self.image, facts);
        match &self.typed {
            TagLookup::Found(pin) => {
                let reason = "a person changed the tag, so it gets its own digest";
                search.try_pin(pin, Origin::TypedTag, reason)?;
            }
            TagLookup::Failed(result) => {
                search.record_obstacle(result.clone(), None);
            }
        }
        Ok(search.decision)
    }
}
