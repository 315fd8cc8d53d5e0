//! Answers Kubernetes' liveness and readiness probes.

use std::time::{Duration, Instant};

use crate::daemon::repository::RepositoryStatus;
use crate::daemon::state::{DaemonState, MutableState};

/// Every request has a deadline, so a pass that takes this long will never end.
const STUCK_AFTER: Duration = Duration::from_secs(60 * 60);

/// Why a probe fails. The message is the body of the response.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProbeError {
    #[error("stuck in a pass for over an hour: {}", repositories.join(", "))]
    Stuck { repositories: Vec<String> },
    #[error("{message}")]
    LeaseUnusable { message: String },
    #[error("starting")]
    Starting,
    #[error("in its first pass: {}", repositories.join(", "))]
    InFirstPass { repositories: Vec<String> },
}

/// The daemon is healthy unless a pass is stuck. A pass that fails does not count, since a restart
/// would not help.
pub fn check_health(daemon: &DaemonState, now: Instant) -> Result<(), ProbeError> {
    let is_stuck = |status: &RepositoryStatus| {
        let started = status.running_since;
        started.is_some_and(|started| now - started > STUCK_AFTER)
    };
    let repositories = repositories_where(&daemon.lock(), is_stuck);
    if repositories.is_empty() {
        return Ok(());
    }
    Err(ProbeError::Stuck { repositories })
}

/// The daemon becomes ready when every repository has had a pass, successful or not, and then stays
/// ready. A standby makes no passes, so the election marks it as ready.
pub fn check_readiness(daemon: &DaemonState) -> Result<(), ProbeError> {
    let mut state = daemon.lock();
    let in_first_pass = repositories_where(&state, |status| status.last_pass.is_none());
    if !state.repositories.is_empty() && in_first_pass.is_empty() {
        state.has_been_ready = true;
    }
    if state.has_been_ready {
        return Ok(());
    }
    if let Some(message) = state.lease_error.clone() {
        return Err(ProbeError::LeaseUnusable { message });
    }
    if in_first_pass.is_empty() {
        return Err(ProbeError::Starting);
    }
    Err(ProbeError::InFirstPass {
        repositories: in_first_pass,
    })
}

fn repositories_where(
    state: &MutableState,
    is_wanted: impl Fn(&RepositoryStatus) -> bool,
) -> Vec<String> {
    let mut names = Vec::new();
    for (name, repository) in &state.repositories {
        if is_wanted(&repository.status()) {
            names.push(name.clone());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::daemon::repository::{Dependencies, RepositoryState};
    use crate::daemon::state::Role;
    use crate::report::Report;
    use crate::testing::outage;

    fn add_repository(daemon: &DaemonState, name: &str) -> Arc<RepositoryState> {
        let mut state = daemon.lock();
        Arc::clone(state.repositories.entry(name.into()).or_default())
    }

    #[test]
    fn only_a_pass_that_never_ends_is_unhealthy_and_readiness_lasts() {
        let daemon = DaemonState::new(Arc::default(), Role::Single, false);
        let fleet = add_repository(&daemon, "fleet");
        let start = Instant::now();
        let much_later = start + 2 * STUCK_AFTER;
        fleet.begin_pass(start);
        assert_eq!(check_health(&daemon, start), Ok(()));
        let unhealthy = check_health(&daemon, much_later).unwrap_err();
        assert!(unhealthy.to_string().ends_with("fleet"));
        let not_ready = check_readiness(&daemon).unwrap_err();
        assert_eq!(not_ready.to_string(), "in its first pass: fleet");

        let failed = Report {
            failure: Some(outage("down")),
            ..Report::default()
        };
        fleet.end_pass(failed, Dependencies::default(), None);
        assert_eq!(check_health(&daemon, much_later), Ok(()));
        assert_eq!(check_readiness(&daemon), Ok(()));

        add_repository(&daemon, "new");
        assert_eq!(check_readiness(&daemon), Ok(()));
    }
}
