//! What a gate says of a candidate.

use std::borrow::Cow;

use chrono::{DateTime, Utc};

use crate::decide::Verdict;
use crate::failure::{ErrorKind, Failure};
use crate::history::Hold;
use crate::image::{Name, Pin};

/// One gate's answer about one candidate. The search uses the status to choose what to try next,
/// and the user is shown the reason.
#[derive(Debug, Clone)]
pub struct GateResult {
    pub status: GateStatus,
    /// Why the candidate passed or did not, and what the user can do about that.
    pub reason: Cow<'static, str>,
    /// When the wait began, or when a person refused the candidate.
    pub since: Option<DateTime<Utc>>,
    /// Who refused the candidate.
    pub by: Option<String>,
    /// When time alone will change the answer, so that the daemon can wake then.
    pub until: Option<DateTime<Utc>>,
    /// The rollback or edit by a person that keeps the candidate out.
    pub hold: Option<Box<Hold>>,
    /// The error that kept the gate from checking.
    pub cause: Option<Failure>,
}

/// Whether a candidate passed and, if not, whether the next best one is tried.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GateStatus {
    Pass,
    /// The candidate must wait longer. The next best is tried.
    TooYoung,
    /// The candidate does not meet the policy. The next best is tried.
    Unsuitable,
    /// The registry lacks some or all of the candidate. The next best is tried. If the best
    /// candidate is incomplete and no other passes, the site fails.
    Incomplete,
    /// The tag ranks high, but is no release of the site's image, as a chart is not. The next best
    /// is tried, and the site does not count as held.
    PassedOver,
    /// A person rejected the candidate. That also goes for the tags below it, which are not tried.
    Rejected,
    /// Nothing may be written to the site now, as when its window is closed.
    Blocked,
    /// An error kept the gate from checking. That is never a pass, so the site fails.
    Unknown,
}

impl GateStatus {
    /// Whether the next best candidate is tried after one with this status.
    pub fn allows_next_candidate(self) -> bool {
        matches!(
            self,
            Self::TooYoung | Self::Unsuitable | Self::Incomplete | Self::PassedOver
        )
    }
}

impl GateResult {
    pub fn new(status: GateStatus, reason: impl Into<Cow<'static, str>>) -> Self {
        Self {
            status,
            reason: reason.into(),
            since: None,
            by: None,
            until: None,
            hold: None,
            cause: None,
        }
    }

    pub fn pass(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(GateStatus::Pass, reason)
    }

    /// The result of a gate that could not check, because of this error.
    pub fn unknown(cause: &Failure) -> Self {
        Self {
            cause: Some(cause.clone()),
            ..Self::new(GateStatus::Unknown, cause.to_string())
        }
    }

    /// The result of a gate that could not compare the candidate with the pinned image. An image
    /// that cannot be read for good, such as one that a scanner has blocked, must not keep its
    /// successor out, so a lasting error gives `None`.
    pub fn unknown_if_passing(cause: &Failure) -> Option<Self> {
        cause.is_passing().then(|| Self::unknown(cause))
    }

    /// The result of a gate that asked about a digest which the registry does not have.
    pub fn no_manifest(name: &Name, pin: &Pin) -> Self {
        let host = name.host();
        let reason = format!("{host} holds no manifest for {pin}; push the image again");
        Self::new(GateStatus::Incomplete, reason)
    }

    pub fn is_pass(&self) -> bool {
        self.status == GateStatus::Pass
    }

    /// Turns a result that is no pass into an error.
    pub fn to_failure(&self) -> Failure {
        if let Some(cause) = &self.cause {
            return cause.clone();
        }
        let kind = match self.status {
            GateStatus::Incomplete => ErrorKind::Absent,
            _ => ErrorKind::Lasting,
        };
        Failure::new(kind, self.reason.to_string())
    }

    pub fn to_verdict(&self, gate: &'static str, pin: &Pin) -> Verdict {
        Verdict {
            pin: pin.clone(),
            gate,
            passed: self.is_pass(),
            reason: self.reason.clone(),
        }
    }
}
