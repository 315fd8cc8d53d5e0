use std::borrow::Cow;

use serde::Serialize;

use crate::image::Pin;

/// What became of a site. Reports list them in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Failed,
    Update,
    Held,
    Skipped,
    Current,
}

impl Outcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::Failed => "failed",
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
}

impl Decision {
    pub fn new(outcome: Outcome, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { outcome, to: None, reason: reason.into() }
    }

    pub fn to(self, pin: Pin) -> Self {
        Self { to: Some(pin), ..self }
    }

    /// The pin to write, if this is an update.
    pub fn update(&self) -> Option<&Pin> {
        self.to.as_ref().filter(|_| self.outcome == Outcome::Update)
    }

    /// Overrules an update that cannot be made after all.
    pub fn overrule(&mut self, outcome: Outcome, reason: impl Into<Cow<'static, str>>) {
        (self.outcome, self.reason) = (outcome, reason.into());
    }
}
