//! Keeps the notes on the remote's state ref.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::config::remote::Author;
use crate::config::repository::Repository;
use crate::history::{Notes, ObjectId, Recall, State};
use crate::image::Digest;
use crate::outside::files;
use crate::outside::git::{Error, Pushed, Remote, Tip};

const REF: &str = "refs/tagpin/state";
const FILE: &str = "state.json";
const ATTEMPTS: usize = 5;
/// A clock that gains more than this on the monotonic one has jumped.
const LEAP: TimeDelta = TimeDelta::seconds(30);

pub struct StateStore {
    author: Author,
    /// Stands in for the ref on a remote that refuses it.
    stand_in: Option<PathBuf>,
    read: Option<Read>,
    clock: (Instant, DateTime<Utc>),
    /// How far the clock has jumped ahead since the notes were last written.
    leap: TimeDelta,
}

/// The ref as it was last seen.
struct Read {
    commit: Option<ObjectId>,
    state: Result<State, Arc<str>>,
}

#[derive(Serialize, Deserialize)]
struct StandIn {
    /// Where the ref stood when it was refused.
    over: Option<ObjectId>,
    notes: Notes,
}

impl StateStore {
    pub fn new(config: &Config, repository: &Repository) -> Self {
        let identity = Digest::of(
            format!(
                "{}\n{}\n{:?}",
                repository.name, repository.url, repository.branch
            )
            .as_bytes(),
        );
        Self {
            author: repository.commit.author.clone(),
            stand_in: config.state_dir().map(|folder| {
                folder
                    .join("state/v1")
                    .join(format!("{}.json", identity.short()))
            }),
            read: None,
            clock: (Instant::now(), Utc::now()),
            leap: TimeDelta::zero(),
        }
    }

    /// The branch's notes. They are downloaded only when the ref has moved.
    pub async fn recall(&mut self, remote: &Remote, tip: &Tip) -> Result<Recall, Error> {
        let clock = (Instant::now(), Utc::now());
        self.leap += leap(std::mem::replace(&mut self.clock, clock), clock);
        Ok(match self.stored(remote, tip).await? {
            Ok(mut notes) => {
                notes.postpone(self.leap);
                Recall::Notes(Arc::new(notes))
            }
            Err(advice) => Recall::Unreadable(advice),
        })
    }

    /// Writes the notes if they have changed. A state that cannot be read is left as it is.
    pub async fn record(
        &mut self,
        remote: &Remote,
        tip: &Tip,
        mut notes: Notes,
    ) -> Result<(), Error> {
        let mut tip = tip.clone();
        for attempt in 0..ATTEMPTS {
            let Ok(stored) = self.stored(remote, &tip).await? else {
                return Ok(());
            };
            if attempt > 0 {
                notes.merge(&stored);
            }
            if notes == stored || self.write(remote, &tip.branch, &notes).await? {
                self.leap = TimeDelta::zero();
                return Ok(());
            }
            tip = Tip {
                branch: tip.branch,
                ..remote.fetch().await?
            };
        }
        tracing::warn!("{REF} moved before each of {ATTEMPTS} writes; the next pass tries again");
        Ok(())
    }

    async fn stored(
        &mut self,
        remote: &Remote,
        tip: &Tip,
    ) -> Result<Result<Notes, Arc<str>>, Error> {
        let commit = tip.refs.get(REF).copied();
        let read = match self.read.take().filter(|read| read.commit == commit) {
            Some(read) => read,
            None => Read {
                commit,
                state: download(remote, commit).await?,
            },
        };
        let notes = self
            .read
            .insert(read)
            .state
            .as_ref()
            .map(|state| state.of(&tip.branch))
            .map_err(Arc::clone);
        let stand_in = self
            .stand_in
            .as_ref()
            .and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok());
        Ok(notes.map(|remote_notes| match stand_in {
            Some(StandIn { over, notes }) if over == commit => notes,
            Some(StandIn { notes, .. }) => {
                let mut merged = remote_notes;
                merged.merge(&notes);
                merged
            }
            None => remote_notes,
        }))
    }

    /// False if the race was lost. Each commit has no parent, so the ref's history never grows.
    async fn write(&mut self, remote: &Remote, branch: &str, notes: &Notes) -> Result<bool, Error> {
        let Some(Read {
            commit: over,
            state: Ok(state),
        }) = &self.read
        else {
            return Ok(true);
        };
        let (over, mut state) = (*over, state.clone());
        state.set(branch, notes.clone());
        let (bytes, author) = (state.to_bytes(), self.author.clone());
        let commit = remote
            .with_store(move |store| {
                store.root_commit(FILE, bytes, &author, "Update tagpin's state")
            })
            .await?;
        match remote.replace(REF, over, Some(commit)).await? {
            Pushed::LostRace => return Ok(false),
            Pushed::Done => {
                self.read = Some(Read {
                    commit: Some(commit),
                    state: Ok(state),
                });
                self.stand_in
                    .iter()
                    .for_each(|path| drop(std::fs::remove_file(path)));
            }
            Pushed::Refused(words) => {
                let kept = match self.write_stand_in(&StandIn {
                    over,
                    notes: notes.clone(),
                }) {
                    Ok(()) => "the state directory stands in, so losing that restarts every wait"
                        .to_owned(),
                    Err(error) => format!(
                        "the state directory cannot stand in ({error}), so no wait will end"
                    ),
                };
                tracing::warn!(
                    "the remote refuses {REF} ({words}); {kept}. Allow pushes to refs/tagpin/* to end this"
                );
            }
        }
        Ok(true)
    }

    fn write_stand_in(&self, stand_in: &StandIn) -> std::io::Result<()> {
        let path = self
            .stand_in
            .as_ref()
            .ok_or_else(|| std::io::Error::other("`stateDir` is not set"))?;
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        files::replace(path, &serde_json::to_vec(stand_in)?)
    }
}

async fn download(
    remote: &Remote,
    commit: Option<ObjectId>,
) -> Result<Result<State, Arc<str>>, Error> {
    let Some(commit) = commit else {
        return Ok(Ok(State::default()));
    };
    remote.fetch_refs(&[(REF.into(), commit)], 1).await?;
    let state = match remote
        .with_store(move |store| store.read_path(commit, FILE))
        .await
    {
        Ok(Some(bytes)) => State::parse(&bytes),
        Ok(None) | Err(Error::Tree(_)) => Err(format!("has no readable {FILE}")),
        Err(error) => return Err(error),
    };
    Ok(state.map_err(|fault| {
        format!(
            "the state on {REF} {fault}; upgrade tagpin if a newer one wrote it, or else start the waits afresh with \
             `git push origin --delete {REF}`"
        )
        .into()
    }))
}

/// How far the wall clock jumped ahead between two readings of both clocks.
fn leap(before: (Instant, DateTime<Utc>), after: (Instant, DateTime<Utc>)) -> TimeDelta {
    let gained = (after.1 - before.1) - TimeDelta::from_std(after.0 - before.0).unwrap_or_default();
    if gained > LEAP {
        gained
    } else {
        TimeDelta::zero()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_jump_ahead_counts_as_a_leap() {
        let start = (Instant::now(), DateTime::UNIX_EPOCH);
        let after = |seconds| {
            leap(
                start,
                (
                    start.0 + std::time::Duration::from_secs(100),
                    start.1 + TimeDelta::seconds(seconds),
                ),
            )
        };
        assert_eq!(
            [after(101), after(-500), after(3700)],
            [TimeDelta::zero(), TimeDelta::zero(), TimeDelta::hours(1)]
        );
    }
}
