//! What holds a site, in a form that programs can read.

use chrono::{DateTime, Utc};
use serde::{Serialize, Serializer};

use super::gates;

/// Why a site is held. The JSON report has these fields as a site's `hold`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct HoldDetails {
    pub kind: HoldKind,
    /// When the hold began, if that is known.
    pub since: Option<DateTime<Utc>>,
    /// When time alone ends it.
    pub until: Option<DateTime<Utc>>,
    /// The person or the policy that asked for it.
    pub by: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HoldKind {
    /// A marker or a policy pauses the site.
    Pause,
    /// A person replaced the candidate.
    Rollback,
    /// A person closed the candidate's pull request.
    Refusal,
    /// The site's registry lacks the digest that its source has under another name.
    MissingCopy,
    /// A gate or a limit holds it. This is the key that sets that, such as `minAge`.
    Key(&'static str),
}

/// The keys that choose when to update. `tagpin set` goes past them.
const WAITS: [&str; 8] = [
    gates::DIGEST,
    gates::MAX_CHANGES,
    gates::MIN_AGE,
    gates::PROMOTE,
    gates::REBUILDS,
    gates::RETURNS,
    gates::TOGETHER,
    gates::WINDOW,
];

impl HoldKind {
    pub fn of_gate(gate: &'static str) -> Self {
        match gate {
            gates::TAKEN_BACK => Self::Rollback,
            gates::CLOSED => Self::Refusal,
            gates::PROMOTE_RENAME => Self::MissingCopy,
            key => Self::Key(key),
        }
    }

    /// The name in reports and metrics.
    pub fn word(self) -> &'static str {
        match self {
            Self::Pause => "pause",
            Self::Rollback => "rollback",
            Self::Refusal => "refusal",
            Self::MissingCopy => gates::PROMOTE,
            Self::Key(key) => key,
        }
    }

    /// Whether the hold is a usual part of the site's pace, which needs nobody's attention.
    pub fn is_wait(self) -> bool {
        matches!(self, Self::Key(key) if WAITS.contains(&key))
    }

    /// Whether `tagpin set` is the way to deploy what is held.
    pub fn is_ended_by_set(self) -> bool {
        match self {
            Self::Pause | Self::MissingCopy => false,
            Self::Rollback | Self::Refusal => true,
            Self::Key(key) => WAITS.contains(&key),
        }
    }
}

impl Serialize for HoldKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.word())
    }
}

impl From<HoldKind> for HoldDetails {
    fn from(kind: HoldKind) -> Self {
        Self {
            kind,
            since: None,
            until: None,
            by: None,
        }
    }
}
