//! What a new digest must pass before it is written. A gate is a file here and a line in `GATES`.

mod closed;
mod freeze;
mod min_age;
mod platforms;
mod rebuilds;
mod signed_by;
mod taken_back;
mod verify;
mod window;

use chrono::{DateTime, Utc};

pub use taken_back::order;
pub use verify::ruling as verification;

use super::{Decision, Fact, Facts, Missing, MissingFacts, SiteContext, Verdict};
use crate::failure::{ErrorKind, Failure};
use crate::history::Hold;
use crate::image::{Name, Pin, Reference};
use crate::survey::Settings;

/// Gives nothing if the site's settings do not ask for it.
type Gate = fn(&Trial) -> Result<Option<Ruling>, Missing>;

/// Those that need no request come first.
const GATES: [(&str, Gate); 9] = [
    ("takenBack", taken_back::judge),
    ("digest", freeze::judge),
    (MIN_AGE, min_age::judge),
    ("window", window::judge),
    ("verify", verify::judge),
    ("platforms", |trial| {
        Ok(platforms::judge(
            trial.case.settings,
            trial.name(),
            trial.pin,
            trial.facts,
        )?)
    }),
    ("signedBy", |trial| {
        Ok(signed_by::judge(
            trial.case.settings,
            trial.name(),
            trial.pin,
            trial.facts,
        )?)
    }),
    ("rebuilds", rebuilds::judge),
    // Only an update is looked up in the pull requests, so this must see no more than the others let through.
    ("closed", closed::judge),
];

pub const MIN_AGE: &str = "minAge";

/// One candidate for one site.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub case: SiteContext<'a>,
    pub facts: &'a Facts,
    /// What the site holds now.
    pub image: &'a Reference,
    pub pin: &'a Pin,
    pub origin: Origin,
}

/// How a candidate was come by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Its tag points at it now.
    Tag,
    /// Its tag was first seen to point at it at this time, and has moved on.
    Superseded(DateTime<Utc>),
    /// It has done its waiting: it is promoted, or was proposed earlier.
    Aged,
}

#[derive(Debug, Clone)]
pub struct Ruling {
    pub word: Word,
    pub reason: String,
    pub until: Option<DateTime<Utc>>,
    /// The person's word that it rests on.
    pub hold: Option<Box<Hold>>,
    /// The error that kept the gate from checking.
    pub cause: Option<Failure>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Word {
    Pass,
    /// Not yet; the next best may do.
    TooYoung,
    /// Not this one; the next best may do.
    Unfit,
    /// The registry lacks some or all of it; the next best may do.
    Broken,
    /// A person said no, which also goes for those below it.
    Refused,
    /// Nothing may be written now.
    NotNow,
    /// It could not be checked, which is never a pass.
    Unknown,
}

impl Trial<'_> {
    pub fn name(&self) -> &Name {
        self.image.name()
    }

    /// Each gate's ruling, in order. A gate is asked only when its ruling is taken.
    pub fn rulings(&self) -> impl Iterator<Item = Result<(&'static str, Ruling), Missing>> {
        GATES
            .iter()
            .filter_map(|(name, gate)| gate(self).transpose().map(|ruling| Ok((*name, ruling?))))
    }

    /// The first ruling that is no pass. Each one up to it is noted in `decision`.
    pub fn obstacle(&self, decision: &mut Decision) -> Result<Option<Ruling>, Missing> {
        for ruling in self.rulings() {
            let (gate, ruling) = ruling?;
            if gate == MIN_AGE && self.origin == Origin::Tag {
                decision.sighted.push((self.pin.clone(), self.case.now));
            }
            if let Some(obstacle) = ruling.noted(gate, self.pin, decision) {
                return Ok(Some(obstacle));
            }
        }
        Ok(None)
    }
}

impl Ruling {
    pub fn new(word: Word, reason: impl Into<String>) -> Self {
        Self {
            word,
            reason: reason.into(),
            until: None,
            hold: None,
            cause: None,
        }
    }

    /// The ruling of a gate that could not check, because of this error.
    pub fn unknown(cause: &Failure) -> Self {
        Self {
            cause: Some(cause.clone()),
            ..Self::new(Word::Unknown, cause.to_string())
        }
    }

    /// A ruling that is no pass, as an error.
    pub fn to_failure(&self) -> Failure {
        let kind = match self.word {
            Word::Broken => ErrorKind::Absent,
            _ => ErrorKind::Lasting,
        };
        self.cause
            .clone()
            .unwrap_or_else(|| Failure::new(kind, self.reason.clone()))
    }

    pub fn verdict(&self, gate: &'static str, pin: &Pin) -> Verdict {
        Verdict {
            pin: pin.clone(),
            gate,
            passed: self.word == Word::Pass,
            reason: self.reason.clone(),
        }
    }

    /// Notes it in `decision`, and gives it back unless it is a pass.
    pub fn noted(mut self, gate: &'static str, pin: &Pin, decision: &mut Decision) -> Option<Self> {
        // Most sites have one, and there may be tens of thousands of sites.
        decision.verdicts.reserve_exact(1);
        decision.verdicts.push(self.verdict(gate, pin));
        decision.until = decision.until.into_iter().chain(self.until).min();
        decision.hold = decision.hold.take().or(self.hold.take());
        (self.word != Word::Pass).then_some(self)
    }
}

/// Why a pinned image fails, or cannot be checked against, the gates that judge it alone.
pub fn intrinsic(
    settings: &Settings,
    name: &Name,
    pin: &Pin,
    facts: &Facts,
) -> Result<Option<String>, MissingFacts> {
    let rulings = MissingFacts::all([
        platforms::judge(settings, name, pin, facts),
        signed_by::judge(settings, name, pin, facts),
    ])?;
    Ok(rulings
        .into_iter()
        .flatten()
        .find(|ruling| ruling.word != Word::Pass)
        .map(|ruling| ruling.reason))
}

/// A fact about a candidate, or the ruling that its lack calls for.
fn known<'a, T>(fact: &'a Fact<T>, name: &Name, pin: &Pin) -> Result<&'a T, Ruling> {
    match fact {
        Fact::Known(known) => Ok(known),
        Fact::Absent => Err(Ruling::new(
            Word::Broken,
            format!(
                "{} holds no manifest for {pin}; push the image again",
                name.host()
            ),
        )),
        Fact::Unknown(error) => Err(Ruling::unknown(error)),
    }
}
