//! Puts a site's candidates to the gates, best first, and builds the decision from the results.

use std::borrow::Cow;

use super::gates::{Candidate, GATES, GateResult, GateStatus, MIN_AGE, Origin, RETURN_REASON};
use super::{Decision, Facts, HoldDetails, HoldKind, Missing, Outcome, SiteContext};
use crate::image::{Pin, Reference};

/// The search for one site's update. `from_registry` and `promote` give it candidates until one
/// passes. If none does, the decision reports what stopped the best one.
pub struct Search<'a> {
    pub context: SiteContext<'a>,
    /// What the site holds now.
    pub current: &'a Reference,
    pub facts: &'a Facts,
    pub decision: Decision,
    /// Why the best of the tags that were passed over is no candidate.
    pub passed_over: Option<String>,
}

impl<'a> Search<'a> {
    pub fn new(context: SiteContext<'a>, current: &'a Reference, facts: &'a Facts) -> Self {
        Self {
            context,
            current,
            facts,
            decision: Decision::new(Outcome::Current, "the tag still points at this digest"),
            passed_over: None,
        }
    }

    /// True until a candidate has passed or has been stopped.
    pub fn has_tried_nothing(&self) -> bool {
        self.decision.outcome == Outcome::Current
    }

    pub fn candidate<'p>(&self, pin: &'p Pin, origin: Origin) -> Candidate<'p>
    where
        'a: 'p,
    {
        Candidate {
            context: self.context,
            facts: self.facts,
            current: self.current,
            pin,
            origin,
        }
    }

    /// Puts `pin` to each gate, up to the first that stops it. If none does, it becomes the update,
    /// with this `reason`.
    pub fn try_pin(
        &mut self,
        pin: &Pin,
        origin: Origin,
        reason: &'static str,
    ) -> Result<GateStatus, Missing> {
        let candidate = self.candidate(pin, origin);
        for gate in GATES {
            let Some(result) = gate.check(&candidate)? else {
                continue;
            };
            if gate.name == MIN_AGE && origin == Origin::Tag {
                self.decision.sighted.push((pin.clone(), self.context.now));
            }
            self.record_verdict(gate.name, pin, &result);
            if !result.is_pass() {
                return Ok(self.record_obstacle(result, Some((gate.name, pin))));
            }
        }
        self.accept(pin, reason);
        Ok(GateStatus::Pass)
    }

    /// Adds one gate's result to the decision's details. The outcome is not changed.
    pub fn record_verdict(&mut self, gate: &'static str, pin: &Pin, result: &GateResult) {
        let decision = &mut self.decision;
        // Most sites have one verdict, and there may be tens of thousands of sites.
        decision.verdicts.reserve_exact(1);
        decision.verdicts.push(result.to_verdict(gate, pin));
        decision.until = [decision.until, result.until].into_iter().flatten().min();
        if decision.hold.is_none() {
            decision.hold.clone_from(&result.hold);
        }
    }

    /// Makes a result that is no pass the site's outcome, unless a better candidate's already is. A
    /// failed request always becomes the outcome, since it is why the search ends.
    ///
    /// `stopped` is the gate and the pin that it stopped, or `None` if the tag could not be looked up.
    pub fn record_obstacle(
        &mut self,
        obstacle: GateResult,
        stopped: Option<(&'static str, &Pin)>,
    ) -> GateStatus {
        let status = obstacle.status;
        if status == GateStatus::PassedOver {
            self.passed_over.get_or_insert(obstacle.reason.into_owned());
            return status;
        }
        if !self.has_tried_nothing() && status != GateStatus::Unknown {
            return status;
        }
        if let Some((gate, pin)) = stopped
            && !matches!(status, GateStatus::Incomplete | GateStatus::Unknown)
        {
            let details = self.hold_details(gate, &obstacle);
            self.decision.set_held(details, obstacle.reason);
            self.decision.to = Some(pin.clone());
        } else {
            let cause = obstacle.to_failure();
            self.decision.set_outcome(Outcome::Failed, obstacle.reason);
            self.decision.cause = Some(cause);
            self.decision.to = None;
        }
        status
    }

    fn hold_details(&self, gate: &'static str, result: &GateResult) -> HoldDetails {
        let mut details = HoldDetails {
            kind: HoldKind::of_gate(gate),
            since: result.since,
            until: result.until,
            by: result.by.clone(),
        };
        if let Some(hold) = &result.hold {
            details.since = self.context.memory.time_of(hold);
            details.by = Some(hold.author.clone());
        }
        details
    }

    /// Makes `pin` the update. If a better candidate is held, the reason says so too.
    fn accept(&mut self, pin: &Pin, mut reason: &'static str) {
        if self.decision.is_return(pin) {
            reason = RETURN_REASON;
        }
        let reason = match &self.decision.to {
            Some(best) => Cow::Owned(format!(
                "{reason}; {}@{} is held: {}",
                best.tag,
                best.digest.short(),
                self.decision.reason
            )),
            None => Cow::Borrowed(reason),
        };
        self.decision.set_outcome(Outcome::Update, reason);
        self.decision.to = Some(pin.clone());
    }
}
