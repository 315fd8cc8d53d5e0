//! One site in a plan.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::decide::upgrade::ReleaseChanges;
use crate::decide::{Decision, HoldKind};
use crate::image::{Name, Pin, Reference};
use crate::scan::default_pins::Upkeep;
use crate::scan::site::WriteTarget;
use crate::scan::{Site, Subject};
use crate::survey::{MovingSet, Settings};

/// One site, the settings that apply to it, and what becomes of it. Every report has a line for
/// each entry.
#[derive(Debug, Clone)]
pub struct PlanEntry {
    pub site: Arc<Site>,
    pub settings: Arc<Settings>,
    pub decision: Decision,
    /// The open pull request that proposes a change here.
    pub pull_request: Option<Arc<PullLink>>,
    /// The upgrade of a chart with which this update lands.
    pub companion_of: Option<Arc<PlanEntry>>,
    /// What this upgrade of a chart would change. It is worked out only for a pull request.
    pub release_changes: Arc<[ReleaseChanges]>,
    /// The site's larger update, which waits for a review while this decision goes on.
    pub under_review: Option<Arc<PlanEntry>>,
}

/// The number and web address of a pull request, and when it was opened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PullLink {
    pub number: u64,
    pub url: String,
    pub opened: Option<DateTime<Utc>>,
}

impl PlanEntry {
    /// The reference that the site holds, if one can be read there.
    pub fn image(&self) -> Option<&Reference> {
        self.site.subject.image()
    }

    /// The image and the pin that it moves to, if this is an update.
    pub fn target(&self) -> Option<(&Name, &Pin)> {
        Some((self.image()?.name(), self.decision.update()?))
    }

    pub fn is_update(&self) -> bool {
        self.target().is_some()
    }

    /// Whether this is an update that undoes a failed one.
    pub fn is_rollback(&self) -> bool {
        self.is_update() && self.decision.rollback_cause.is_some()
    }

    /// What holds the site, if it is held.
    pub fn hold_kind(&self) -> Option<HoldKind> {
        Some(self.decision.hold_details.as_ref()?.kind)
    }

    /// Whether this is an update that the daemon pushes straight to the branch, with no pull
    /// request.
    pub fn is_push(&self) -> bool {
        self.is_update() && !self.settings.proposes()
    }

    /// Whether the update only adds a digest to the tag that is already there. The upkeep of a
    /// default image's pin counts too, since it deploys nothing that a person has not asked for.
    pub fn is_first_pin(&self) -> bool {
        match (self.image(), &self.decision.to) {
            (Some(image), Some(to))
                if self.site.default_pin().is_some() && image.pin().as_ref() == Some(to) =>
            {
                true
            }
            (Some(image), Some(to)) => image.is_first_pin(to),
            _ => false,
        }
    }

    /// The set with which the site's update lands. A first pin lands by itself, and so does the digest
    /// of a tag that a person typed.
    pub fn moving_set(&self) -> Option<MovingSet<'_>> {
        if self.is_first_pin() || self.decision.edited_tag.is_some() {
            return None;
        }
        MovingSet::of(&self.site, &self.settings)
    }

    /// Whether this is an edit of a default image's pin that writes no new digest: it removes the
    /// pin, or records the chart's new version.
    pub fn is_upkeep(&self) -> bool {
        let present_pin = self.image().and_then(Reference::pin);
        match self.site.upkeep() {
            Some(Upkeep::Remove) => self.decision.to.is_some(),
            Some(Upkeep::Renew(_)) => self.decision.to.is_some() && self.decision.to == present_pin,
            Some(Upkeep::Keep) | None => false,
        }
    }

    /// Whether the site is a tag whose image's name is not known.
    pub fn is_lone_tag(&self) -> bool {
        let WriteTarget::Split(split) = &self.site.place else {
            return false;
        };
        self.image().is_none() && self.site.subject.text() == Some(split.tag().as_str())
    }

    /// What stands at the site, without its digest.
    pub fn label(&self) -> String {
        match &self.site.subject {
            Subject::Image(image) => {
                format!("{}:{}", image.name().familiar(), image.tag_or_latest())
            }
            Subject::Skipped { text, .. } if self.is_lone_tag() => format!("tag {text}"),
            Subject::Skipped { text, .. } | Subject::Malformed { text, .. } => text.clone(),
        }
    }
}
