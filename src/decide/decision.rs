use std::borrow::Cow;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::failure::Failure;
use crate::history::Hold;
use crate::image::Pin;

/// What became of a site. Reports list them in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Failed,
    /// Only `scan` and `check` say this, and `Pinned`.
    Unpinned,
    Update,
    Held,
    Skipped,
    Current,
    Pinned,
}

impl Outcome {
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

/// A site's outcome and the reason for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    pub outcome: Outcome,
    /// What is written, or would be if nothing held it.
    pub to: Option<Pin>,
    pub reason: Cow<'static, str>,
    /// What each gate said of each candidate, in the order in which they were tried.
    pub verdicts: Vec<Verdict>,
    /// When the passing of time alone may change the outcome.
    pub until: Option<DateTime<Utc>>,
    /// The candidates whose age matters, and when the tag was known to point at each.
    pub sighted: Vec<(Pin, DateTime<Utc>)>,
    /// The person's word that holds a candidate.
    pub hold: Option<Box<Hold>>,
    /// The error behind a failed outcome. A mistake in a file or in the config has none.
    pub cause: Option<Failure>,
}

/// One gate's word on one candidate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Verdict {
    pub pin: Pin,
    /// The policy key that asks for the gate.
    pub gate: &'static str,
    pub passed: bool,
    /// Plain text, which may quote a registry.
    pub reason: String,
}

/// What should become of an open proposal that is no longer a site's update.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProposalStatus {
    /// It stays, and may merge by itself.
    Valid,
    /// It stays, but must not merge by itself now: the window is closed, the site is paused, or something is unknown.
    Waiting,
    /// It is withdrawn, for this reason.
    Invalid(String),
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
            cause: None,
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
        self.to.as_ref().filter(|_| self.outcome == Outcome::Update)
    }

    /// Overrules an update that cannot be made after all.
    pub fn overrule(&mut self, outcome: Outcome, reason: impl Into<Cow<'static, str>>) {
        self.outcome = outcome;
        self.reason = reason.into();
        self.cause = None;
    }
}
