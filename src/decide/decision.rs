//! What was decided for one site, and why.

use std::borrow::Cow;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::HoldDetails;
use super::gates::RETURNS;
use super::health::Health;
use crate::failure::Failure;
use crate::history::Hold;
use crate::image::Pin;

/// What became of a site. Reports list them in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// An error, or a mistake in a file or the config, kept the site from being decided or written.
    Failed,
    /// The site has no digest. Only `scan` and `check` say this.
    Unpinned,
    /// The site gets a new pin.
    Update,
    /// The site stays as it is for now, because of a gate, a pause or a person's edit.
    Held,
    /// The site is not tagpin's to update.
    Skipped,
    /// The site already holds what it should.
    Current,
    /// The site has a digest. Only `scan` and `check` say this.
    Pinned,
}

impl Outcome {
    /// The name of the outcome in reports and metrics.
    pub fn word(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Unpinned => "unpinned",
            Self::Pinned => "pinned",
            Self::Update => "update",
            Self::Held => "held",
            Self::Skipped => "skipped",
            Self::Current => "current",
        }
    }
}

/// A site's outcome and the reason for it. The plan has one for each site: publishing writes those
/// that are updates, and the reports show them all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    pub outcome: Outcome,
    /// The pin that is written, or that would be if the site were not held.
    pub to: Option<Pin>,
    pub reason: Cow<'static, str>,
    /// What each gate said of each candidate, in the order in which they were tried.
    pub verdicts: Vec<Verdict>,
    /// When the passing of time alone may change the outcome.
    pub until: Option<DateTime<Utc>>,
    /// The candidates that `minAge` checked, each with the time at which its tag pointed at it.
    /// They are recorded in the stored state.
    pub sighted: Vec<(Pin, DateTime<Utc>)>,
    /// The first rollback or edit by a person that kept a candidate out.
    pub hold: Option<Box<Hold>>,
    /// What holds the site, if its outcome is `Held`.
    pub hold_details: Option<Box<HoldDetails>>,
    /// The error behind a failed outcome. A mistake in a file or in the config has none.
    pub cause: Option<Failure>,
    /// If a person changed the tag beside its old digest: what really runs, and what to write.
    pub edited_tag: Option<Box<str>>,
    /// How a cluster runs what the site held when the pass began. `None` with no `health` key.
    pub health: Option<Arc<Health>>,
    /// If the update is an automatic rollback: what has failed.
    pub rollback_cause: Option<Arc<str>>,
    /// True if the registry no longer has the digest that the site held when the pass began.
    pub has_vanished_pin: bool,
}

/// What one gate said of one candidate, in the form in which reports show it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Verdict {
    pub pin: Pin,
    /// The policy key that asks for the gate.
    pub gate: &'static str,
    pub passed: bool,
    /// Plain text, which may quote a registry.
    pub reason: Cow<'static, str>,
}

impl Decision {
    pub fn new(outcome: Outcome, reason: impl Into<Cow<'static, str>>) -> Self {
        Self {
            outcome,
            to: None,
            reason: reason.into(),
            verdicts: Vec::new(),
            until: None,
            sighted: Vec::new(),
            hold: None,
            hold_details: None,
            cause: None,
            edited_tag: None,
            health: None,
            rollback_cause: None,
            has_vanished_pin: false,
        }
    }

    /// The outcome of a site that is held.
    pub fn held(details: impl Into<HoldDetails>, reason: impl Into<Cow<'static, str>>) -> Self {
        Self {
            hold_details: Some(Box::new(details.into())),
            ..Self::new(Outcome::Held, reason)
        }
    }

    /// The outcome of a site that failed for this error.
    pub fn failed(cause: Failure) -> Self {
        let decision = Self::new(Outcome::Failed, cause.to_string());
        Self {
            cause: Some(cause),
            ..decision
        }
    }

    /// The pin to write, if this is an update.
    pub fn update(&self) -> Option<&Pin> {
        match self.outcome {
            Outcome::Update => self.to.as_ref(),
            _ => None,
        }
    }

    /// Whether the site had this candidate earlier, and its tag has now returned to it.
    pub fn is_return(&self, pin: &Pin) -> bool {
        let mut verdicts = self.verdicts.iter();
        verdicts.any(|verdict| verdict.gate == RETURNS && verdict.pin == *pin)
    }

    /// Replaces the outcome and its reason. The candidate and the gates' verdicts stay.
    pub fn set_outcome(&mut self, outcome: Outcome, reason: impl Into<Cow<'static, str>>) {
        self.outcome = outcome;
        self.reason = reason.into();
        self.cause = None;
        self.hold_details = None;
    }

    /// As [`Self::set_outcome`], for the outcome `Held`.
    pub fn set_held(
        &mut self,
        details: impl Into<HoldDetails>,
        reason: impl Into<Cow<'static, str>>,
    ) {
        self.set_outcome(Outcome::Held, reason);
        self.hold_details = Some(Box::new(details.into()));
    }
}
