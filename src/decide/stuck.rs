//! Keeps a site that its `tags` rule cannot move from passing for up to date.

use super::from_registry::{TagLookup, look_up_tag};
use super::gates::{self, Origin};
use super::search::Search;
use super::tags::{self, Standstill};
use super::{HoldKind, Missing, Outcome};
use crate::config::tags::Tags;
use crate::image::Tag;

/// Completes the decision of a site that has found no better tag. The site is held if a later image
/// seems to exist. `has_more_tags` says that the search gave up before the end of the better tags.
pub fn report(search: &mut Search, rule: &Tags, has_more_tags: bool) -> Result<(), Missing> {
    if let Some(passed_over) = search.passed_over.take() {
        if has_more_tags {
            let reason = format!(
                "{passed_over}, and there are too many such tags above the current one to try \
                 them all; leave them out with `exclude` or `pattern`"
            );
            hold(search, &reason);
            return Ok(());
        }
        add_to_reason(search, &passed_over);
    }
    match tags::standstill(rule, search.current, search.facts)? {
        None => {}
        Some(Standstill::BrokenTag(reason)) => add_to_reason(search, &reason),
        Some(Standstill::NoOrder(reason)) => hold(search, &reason),
        Some(Standstill::OtherShape(successors)) => {
            if let Some(successor) = first_real_release(search, successors)? {
                let reason = format!(
                    "`bump` cannot go from {} to {successor}, which has another shape; write that \
                     tag by hand, or say which tags count with `pattern`",
                    search.current.tag_or_latest()
                );
                hold(search, &reason);
            }
        }
    }
    Ok(())
}

/// The first of the tags that exists, and is neither a chart nor a relic.
fn first_real_release(search: &Search, tags: Vec<Tag>) -> Result<Option<Tag>, Missing> {
    for tag in tags {
        if let TagLookup::Found(pin) = look_up_tag(search.current.name(), tag, search.facts)?
            && !gates::is_passed_over(&search.candidate(&pin, Origin::Tag))?
        {
            return Ok(Some(pin.tag));
        }
    }
    Ok(None)
}

/// A new digest of the site's own tag is still written, and a failure stays one.
fn hold(search: &mut Search, reason: &str) {
    if search.decision.outcome == Outcome::Current {
        search
            .decision
            .set_held(HoldKind::Key("tags"), reason.to_owned());
    } else {
        add_to_reason(search, reason);
    }
}

fn add_to_reason(search: &mut Search, remark: &str) {
    search.decision.reason = format!("{}; {remark}", search.decision.reason).into();
}
