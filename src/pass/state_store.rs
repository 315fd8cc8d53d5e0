//! Keeps a branch's sightings and holds on the remote's state ref, where every replica and every
//! restart finds them.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::clock::Clock;
use super::error::PassError;
use super::git_repository::GitRepository;
use super::seen_tip::SeenTipStore;
use crate::config::Config;
use crate::config::repository::Repository;
use crate::failure::Failure;
use crate::history::{BranchState, InvalidStateFile, ObjectId, StateFile, StoredState};
use crate::image::Digest;
use crate::outside::files;
use crate::outside::git::{Error, PushOutcome, Tip};

pub const STATE_REF: &str = "refs/tagpin/state";
/// How many writes of the state one pass may lose to another replica.
const MOST_RACES: usize = 5;
/// A wall clock that gains more than this on the monotonic clock has been set forward.
const SMALLEST_JUMP: TimeDelta = TimeDelta::seconds(30);

/// Reads one repository's state at the start of a pass, and writes it at the end. It downloads the
/// state only when the ref has moved.
pub struct StateStore {
    clock: Clock,
    /// The file that holds the state while the remote refuses the ref. `None` if there is no state
    /// directory.
    fallback_file: Option<PathBuf>,
    downloaded: Option<Downloaded>,
    pub(super) seen_tip: SeenTipStore,
    last_reading: ClockReading,
    /// How far the wall clock has jumped ahead since the state was last written. That time counts
    /// towards no wait.
    clock_jump: TimeDelta,
}

/// The ref as it was last seen.
struct Downloaded {
    /// `None` if the remote has no such ref.
    commit: Option<ObjectId>,
    file: Result<StateFile, Failure>,
}

/// What the fallback file holds. This is a stored format, so its keys stay as they are.
#[derive(Serialize, Deserialize)]
struct Fallback {
    /// Where the ref stood when the remote refused to move it.
    #[serde(rename = "over")]
    refused_at: Option<ObjectId>,
    #[serde(rename = "notes")]
    state: BranchState,
}

/// One moment on both clocks.
#[derive(Clone, Copy)]
struct ClockReading {
    monotonic: Instant,
    wall: DateTime<Utc>,
}

impl StateStore {
    pub fn new(config: &Config, repository: &Repository, clock: Clock) -> Self {
        let identity = format!(
            "{}\n{}\n{:?}",
            repository.name, repository.url, repository.branch
        );
        let file_name = format!("{}.json", Digest::of(identity.as_bytes()).short());
        let file_in = |folder: &str| Some(config.state_dir()?.join(folder).join(&file_name));
        Self {
            fallback_file: file_in("state/v1"),
            seen_tip: SeenTipStore::new(file_in("tips/v1")),
            downloaded: None,
            last_reading: ClockReading::of(&clock),
            clock_jump: TimeDelta::zero(),
            clock,
        }
    }

    pub async fn read(
        &mut self,
        git: &impl GitRepository,
        tip: &Tip,
    ) -> Result<StoredState, Error> {
        let reading = ClockReading::of(&self.clock);
        self.clock_jump += reading.jump_since(self.last_reading);
        self.last_reading = reading;
        let mut stored = self.stored(git, tip).await?;
        if let StoredState::Readable(state) = &mut stored {
            Arc::make_mut(state).postpone(self.clock_jump);
        }
        Ok(stored)
    }

    /// Writes the state if it has changed. A stored state that cannot be read is left as it is.
    ///
    /// `tip` is the one that the state was read at, so that another replica's write since then is
    /// noticed and merged.
    pub async fn write(
        &mut self,
        git: &impl GitRepository,
        tip: &Tip,
        mut state: BranchState,
    ) -> Result<(), Error> {
        let mut tip = tip.clone();
        for lost_races in 0..MOST_RACES {
            let StoredState::Readable(stored) = self.stored(git, &tip).await? else {
                return Ok(());
            };
            if lost_races > 0 {
                state.merge(&stored);
            }
            if state == *stored
                || self.write_once(git, &tip.branch, &state).await? != PushOutcome::LostRace
            {
                self.clock_jump = TimeDelta::zero();
                return Ok(());
            }
            tip.refs = git.fetch().await?.refs;
        }
        tracing::warn!(
            "{STATE_REF} moved before each of {MOST_RACES} writes; the next pass tries again"
        );
        Ok(())
    }

    /// The branch's state on the ref. The fallback file replaces it if the ref has not moved since
    /// the refusal, and is otherwise merged in.
    async fn stored(&mut self, git: &impl GitRepository, tip: &Tip) -> Result<StoredState, Error> {
        let commit = tip.refs.get(STATE_REF).copied();
        let downloaded = match self.downloaded.take() {
            Some(downloaded) if downloaded.commit == commit => downloaded,
            _ => download(git, commit).await?,
        };
        let mut state = match &self.downloaded.insert(downloaded).file {
            Ok(file) => file.of(&tip.branch),
            Err(failure) => return Ok(StoredState::Unreadable(failure.clone())),
        };
        match self.read_fallback() {
            Some(fallback) if fallback.refused_at == commit => state = fallback.state,
            Some(fallback) => state.merge(&fallback.state),
            None => {}
        }
        Ok(StoredState::Readable(Arc::new(state)))
    }

    async fn write_once(
        &mut self,
        git: &impl GitRepository,
        branch: &str,
        state: &BranchState,
    ) -> Result<PushOutcome, Error> {
        let Some(Downloaded {
            commit: expected,
            file: Ok(file),
        }) = &self.downloaded
        else {
            // This is not reached, because `write` has just read the state.
            return Ok(PushOutcome::Done);
        };
        let expected = *expected;
        let mut file = file.clone();
        file.set(branch, state.clone());
        let (commit, pushed) = git
            .write_state(STATE_REF, expected, file.to_bytes())
            .await?;
        match &pushed {
            PushOutcome::LostRace => {}
            PushOutcome::Done => {
                self.downloaded = Some(Downloaded {
                    commit: Some(commit),
                    file: Ok(file),
                });
                if let Some(path) = &self.fallback_file {
                    // Usually there is none. One that stays is only merged in again.
                    let _ = std::fs::remove_file(path);
                }
            }
            PushOutcome::Refused(words) => {
                let consequence = match self.write_fallback(&Fallback {
                    refused_at: expected,
                    state: state.clone(),
                }) {
                    Ok(()) => "the state is kept in the state directory instead, so losing that \
                         restarts every wait"
                        .to_owned(),
                    Err(error) => format!(
                        "the state cannot be kept in the state directory either ({error}), so \
                         no wait will end"
                    ),
                };
                tracing::warn!(
                    "the remote refuses {STATE_REF} ({words}); {consequence}. \
                     Allow pushes to refs/tagpin/* to end this"
                );
            }
        }
        Ok(pushed)
    }

    fn read_fallback(&self) -> Option<Fallback> {
        let bytes = std::fs::read(self.fallback_file.as_ref()?).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    fn write_fallback(&self, fallback: &Fallback) -> io::Result<()> {
        let Some(path) = &self.fallback_file else {
            return Err(io::Error::other("`stateDir` is not set"));
        };
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        files::replace(path, &serde_json::to_vec(fallback)?)
    }
}

async fn download(git: &impl GitRepository, commit: Option<ObjectId>) -> Result<Downloaded, Error> {
    let parsed = match commit {
        None => Ok(StateFile::default()),
        Some(commit) => match git.read_state(STATE_REF, commit).await? {
            Some(bytes) => StateFile::parse(&bytes),
            None => Err(InvalidStateFile::Missing),
        },
    };
    let file = parsed.map_err(|invalid| PassError::ReadState(invalid).into());
    Ok(Downloaded { commit, file })
}

impl ClockReading {
    fn of(clock: &Clock) -> Self {
        Self {
            monotonic: Instant::now(),
            wall: clock.now(),
        }
    }

    /// How far the wall clock was set forward between the two readings.
    fn jump_since(self, earlier: Self) -> TimeDelta {
        let elapsed = TimeDelta::from_std(self.monotonic - earlier.monotonic).unwrap_or_default();
        let gained = (self.wall - earlier.wall) - elapsed;
        if gained > SMALLEST_JUMP {
            gained
        } else {
            TimeDelta::zero()
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_a_jump_ahead_counts() {
        let start = ClockReading {
            monotonic: Instant::now(),
            wall: DateTime::UNIX_EPOCH,
        };
        let jump_after = |wall_seconds| {
            let monotonic = start.monotonic + Duration::from_secs(100);
            let wall = start.wall + TimeDelta::seconds(wall_seconds);
            ClockReading { monotonic, wall }.jump_since(start)
        };
        assert_eq!(
            [101, -500, 3700].map(jump_after),
            [TimeDelta::zero(), TimeDelta::zero(), TimeDelta::hours(1)]
        );
    }
}
