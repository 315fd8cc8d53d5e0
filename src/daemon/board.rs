//! What the supervisor, the loops and the ports share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::desk::Desk;
use super::hints::Hints;
use super::lock;
use super::metrics::Tally;
use super::notify::Notifier;
use crate::config::Config;
use crate::outside::registry::Registries;
use crate::pass::SharedAnswers;

/// Every network call has a deadline, so a pass that takes this long will never end.
const STUCK_AFTER: Duration = Duration::from_secs(60 * 60);

pub struct Board {
    state: Mutex<State>,
    pub dry_run: bool,
    pub notifier: Notifier,
    /// By hook and result.
    pub webhooks: Tally<(&'static str, &'static str)>,
    /// Rings when the outbox has something new.
    pub outbox_bell: Notify,
}

pub struct State {
    pub config: Arc<Config>,
    /// Why the file on disk is not the config in force.
    pub config_error: Option<String>,
    /// The keys whose new values wait for a restart.
    pub needs_restart: Vec<&'static str>,
    pub role: Role,
    pub lease_error: Option<String>,
    /// A standby has none.
    pub desks: BTreeMap<String, Arc<Desk>>,
    pub registries: Option<(Arc<Registries>, Arc<SharedAnswers>)>,
    /// What a standby has yet to pass on.
    pub outbox: Hints,
    /// It stays set, so that neither a takeover nor a reload takes the webhook port out of its Service.
    pub has_been_ready: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// There is no election.
    Alone,
    /// With this replica's identity.
    Leader(String),
    /// With the leader's identity, if there is one.
    Standby(Option<String>),
}

/// What became of a webhook's hints.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    Accepted,
    Forwarded,
    Ignored,
}

impl Role {
    pub fn makes_passes(&self) -> bool {
        !matches!(self, Self::Standby(_))
    }
}

impl Board {
    pub fn new(config: Arc<Config>, role: Role, dry_run: bool) -> Self {
        let notifier = Notifier::for_daemon();
        let state = Mutex::new(State {
            config,
            config_error: None,
            needs_restart: Vec::new(),
            role,
            lease_error: None,
            desks: BTreeMap::new(),
            registries: None,
            outbox: Hints::default(),
            has_been_ready: false,
        });
        Self {
            state,
            dry_run,
            notifier,
            webhooks: Tally::default(),
            outbox_bell: Notify::new(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.state().config)
    }

    /// Hands hints to the repositories that they concern or, on a standby, to the election.
    pub fn deliver(&self, hints: Hints) -> Delivery {
        let (mut state, now) = (self.state(), Instant::now());
        if hints.is_empty() {
            Delivery::Ignored
        } else if !state.role.makes_passes() {
            state.outbox.merge(hints);
            self.outbox_bell.notify_one();
            Delivery::Forwarded
        } else if state
            .desks
            .values()
            .filter(|desk| desk.deliver(&hints, now))
            .count()
            > 0
        {
            Delivery::Accepted
        } else {
            Delivery::Ignored
        }
    }

    pub fn health(&self, now: Instant) -> Result<(), String> {
        let stuck = self.state().those(|desk| {
            desk.record()
                .busy_since
                .is_some_and(|since| now - since > STUCK_AFTER)
        });
        if stuck.is_empty() {
            Ok(())
        } else {
            Err(format!("stuck in a pass for over an hour: {stuck}"))
        }
    }

    pub fn readiness(&self) -> Result<(), String> {
        let mut state = self.state();
        let starting = state.those(|desk| desk.record().last_pass.is_none());
        state.has_been_ready |= !state.desks.is_empty() && starting.is_empty();
        match &state.lease_error {
            _ if state.has_been_ready => Ok(()),
            Some(error) => Err(error.clone()),
            None if starting.is_empty() => Err("starting".into()),
            None => Err(format!("in its first pass: {starting}")),
        }
    }
}

impl State {
    fn those(&self, wanted: impl Fn(&Desk) -> bool) -> String {
        let names = self
            .desks
            .iter()
            .filter(|(_, desk)| wanted(desk))
            .map(|(name, _)| name.as_str());
        names.collect::<Vec<_>>().join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::tracked::Tracked;
    use crate::report::Report;

    #[test]
    fn only_a_pass_that_never_ends_is_unhealthy_and_readiness_lasts() {
        let (board, desk) = (
            Board::new(Arc::default(), Role::Alone, false),
            Arc::new(Desk::default()),
        );
        board
            .state()
            .desks
            .insert("fleet".into(), Arc::clone(&desk));
        desk.begin();
        let much_later = Instant::now() + 2 * STUCK_AFTER;
        assert_eq!(board.health(Instant::now()), Ok(()));
        assert!(board.health(much_later).unwrap_err().ends_with("fleet"));
        assert_eq!(board.readiness(), Err("in its first pass: fleet".into()));

        desk.end(
            Report {
                failure: Some(crate::testing::outage("down")),
                ..Report::default()
            },
            Tracked::default(),
            None,
        );
        assert_eq!(
            (board.health(much_later), board.readiness()),
            (Ok(()), Ok(()))
        );
        board.state().desks.insert("new".into(), Arc::default());
        assert_eq!(board.readiness(), Ok(()));
    }
}
