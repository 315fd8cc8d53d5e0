//! Decides a site for which a person has chosen the image, with `tagpin set` or `tagpin rollback`.

use super::from_registry::{TagLookup, look_up_tag};
use super::gates::Origin;
use super::search::Search;
use super::{Decision, Fact, Facts, Missing, Outcome, SiteContext};
use crate::failure::{ErrorKind, Failure};
use crate::history::Version;
use crate::image::{Pin, Reference};

/// What a person wants at one site.
#[derive(Debug, Clone)]
pub struct Choice {
    /// With no digest, it means what its tag points at now.
    pub version: Version,
    /// True if the site has run this very version before.
    pub ran_before: bool,
}

pub(super) fn decide(
    context: SiteContext,
    current: &Reference,
    choice: &Choice,
    facts: &Facts,
) -> Result<Decision, Missing> {
    let name = current.name();
    let tag = choice.version.tag.clone();
    if context.site.default_pin().is_some() && tag != current.tag_or_latest() {
        let reason = "its chart chooses the tag; change the chart's version, or the tag in values";
        return Ok(Decision::new(Outcome::Skipped, reason));
    }
    let pin = match choice.version.digest.clone() {
        Some(digest) => Pin { tag, digest },
        None => match look_up_tag(name, tag, facts)? {
            TagLookup::Found(pin) => pin,
            TagLookup::Failed(result) => return Ok(Decision::failed(result.to_failure())),
        },
    };
    if context.has_pin(current, &pin) {
        return Ok(Decision::new(Outcome::Current, "it has this image already"));
    }
    // A cache may still have the manifest of an image that the registry has dropped.
    if choice.version.digest.is_some() {
        match facts.presence(name, &pin.digest)? {
            Fact::Known(()) => {}
            Fact::Unknown(error) => return Ok(Decision::failed(error.clone())),
            Fact::Absent => {
                let reason = format!(
                    "{} does not have {pin}, so no Pod could start from it; push it again, or \
                     choose another image; a policy's `keep` keeps earlier digests in the registry",
                    name.host()
                );
                return Ok(Decision::failed(Failure::new(ErrorKind::Absent, reason)));
            }
        }
    }

    let mut search = Search::new(context, current, facts);
    if choice.ran_before {
        search.try_pin(&pin, Origin::Restored, "it ran here before")?;
    } else {
        search.try_pin(&pin, Origin::Set, "a person chose it")?;
    }
    Ok(search.decision)
}
