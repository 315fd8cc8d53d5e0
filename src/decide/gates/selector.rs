//! Keeps the tag of an image that a kustomization selects by that tag, as in `name: web:1.4`.

use super::{Candidate, GateResult, GateStatus};
use crate::decide::Missing;

pub fn check(candidate: &Candidate) -> Result<Option<GateResult>, Missing> {
    let Some(path) = &candidate.context.site.selected_by else {
        return Ok(None);
    };
    let tag = candidate.current.tag_or_latest();
    if candidate.pin.tag == tag {
        return Ok(None);
    }
    let reason = format!(
        "{path} selects this image by the tag {tag}, and would stop applying with another; take \
         the tag out of its `name`, or change both by hand"
    );
    Ok(Some(GateResult::new(GateStatus::Unsuitable, reason)))
}
